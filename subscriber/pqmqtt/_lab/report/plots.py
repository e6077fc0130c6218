"""The plots of a run. Each holds one time base."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from pqmqtt._lab.report.canvas import COLOURS, bars, literal, new_canvas, scale, svg
from pqmqtt._lab.report.series import Series, describe, varying
from pqmqtt._lab.runs import DEVICE_STAGES, STAGES, Cell, Figure, TimeBase

_LOADS = ("payload", "batch", "rate", "baud")
_MARKERS = "os^DvP<>X*"
# The share of a plot's width that a label such as 16,384 takes, with a space.
_LABEL_WIDTH = 0.07


def _colours(canvas: Canvas, cells: Sequence[Series], markers: Mapping[int, str]) -> dict[str, str]:
    """A colour for each scheme, with a legend of them and of the payloads' markers."""
    schemes = dict.fromkeys(each.scheme for each in cells)
    colours = {name: COLOURS[at % len(COLOURS)] for at, name in enumerate(schemes)}
    keys = [Line2D([], [], color=colour, label=literal(name)) for name, colour in colours.items()]
    for payload, marker in markers.items():
        keys.append(Line2D([], [], color="grey", ls="", marker=marker, label=f"{payload} B"))
    canvas.legend(handles=keys, loc="outside lower center", ncols=3, frameon=False)
    return colours


def distributions(cells: Sequence[Series], base: TimeBase) -> bytes | None:
    """A column for each QoS and a row for each load, so that a panel has a colour only once."""
    if not (cells := [each for each in cells if each.latencies]):
        return None
    levels = sorted({each.cell.qos for each in cells})
    settings = [name for name in varying(each.cell for each in cells) if name in _LOADS]
    loads = list(dict.fromkeys(describe(each.cell, settings) for each in cells))
    canvas, panels = new_canvas(1.8 + 2.2 * len(loads), len(levels), rows=len(loads))
    colours = _colours(canvas, cells, {})
    for (load, qos), axes in zip(product(loads, levels), panels, strict=True):
        for each in cells:
            if (describe(each.cell, settings), each.cell.qos) == (load, qos):
                axes.ecdf(each.latencies, color=colours[each.scheme], linewidth=1.1, compress=True)
        axes.set_title(", ".join(filter(None, (f"QoS {qos}", load))), fontsize=10)
        axes.set(xlabel=f"latency, ms ({base})", ylabel="share at or below")
        axes.label_outer()
    scale(panels[0], "x", (f(each.latencies) for each in cells for f in (min, max)))
    return svg(canvas)


def stages_of(base: TimeBase) -> list[str]:
    """The stages that add up to a latency."""
    return list(DEVICE_STAGES) if base == "emulated" else [s for s in STAGES if s != "commit"]


def stages(cells: Sequence[Series], base: TimeBase) -> bytes | None:
    means = [(each, mean) for each in cells if (mean := each.figure("latency.mean"))]
    if not means:
        return None
    canvas, (axes,) = new_canvas(1.3 + max(0.22 * len(means), min(2.2, 0.45 * len(means))))
    places = np.arange(len(means))
    right, left = np.zeros(len(means)), np.zeros(len(means))
    for colour, name in zip(COLOURS, stages_of(base), strict=False):
        found = (each.figure(f"stage.{name}") for each, _ in means)
        widths = np.array([figure.value if figure else 0 for figure in found])
        # The network's stage is a remainder, which the clock's error can make negative.
        axes.barh(places, widths, 0.7, np.where(widths < 0, left, right), color=colour, label=name)
        right, left = right + np.maximum(widths, 0), left + np.minimum(widths, 0)
    totals = [mean for _, mean in means]
    values = [mean.value for mean in totals]
    axes.errorbar(values, places, xerr=bars(totals), fmt="k|", capsize=2, label="mean, 95%")
    axes.set_yticks(places, [literal(each.label) for each, _ in means], fontsize=9)
    axes.set(xlabel=f"mean latency, ms ({base})", ylim=(len(means) - 0.5, -0.5))
    axes.grid(False, axis="y")
    canvas.legend(loc="outside upper center", ncols=8, frameon=False)
    return svg(canvas)


def _label(axes: Axes, places: Sequence[float], width: float) -> None:
    """Ticks at the places, but for any that is nearer to the last than `width` of the axis."""
    along = axes.xaxis.get_transform().transform
    low, high = along(np.array(axes.get_xlim()))
    ticks, last = [], -np.inf
    for place, at in zip(places, along(np.array(places)), strict=True):
        if at - last >= width * (high - low):
            ticks.append(place)
            last = at
    axes.set_xticks(ticks, [f"{x:,.0f}" for x in ticks])
    axes.set_xticks([], minor=True)


def _curves(
    cells: Sequence[Series],
    name: str,
    place: Callable[[Series], float],
    curve: Callable[[Cell], Cell],
    labels: tuple[str, str],
) -> bytes | None:
    """A figure against `place`, with a line through the cells that `curve` makes equal.

    There is no plot if all have one place.
    """
    lines: defaultdict[Cell, list[tuple[float, Figure, Series]]] = defaultdict(list)
    for each in cells:
        if figure := each.figure(name):
            lines[curve(each.cell)].append((place(each), figure, each))
    points = [point for line in lines.values() for point in line]
    if len(places := sorted({x for x, _, _ in points})) < 2:
        return None
    levels = sorted({each.cell.qos for _, _, each in points})
    payloads = sorted({each.cell.payload for _, _, each in points})
    markers = {payload: _MARKERS[at % len(_MARKERS)] for at, payload in enumerate(payloads)}
    canvas, panels = new_canvas(4.5, len(levels))
    colours = _colours(canvas, cells, markers)
    for line in lines.values():
        line.sort(key=lambda point: point[0])
        xs, figures, first = [x for x, _, _ in line], [figure for _, figure, _ in line], line[0][2]
        axes, colour = panels[levels.index(first.cell.qos)], colours[first.scheme]
        values = [figure.value for figure in figures]
        axes.errorbar(xs, values, bars(figures), color=colour, linewidth=1, capsize=2)
        for x, figure, each in line:
            axes.plot(x, figure.value, markers[each.cell.payload], color=colour, markersize=5)
    scale(panels[0], "x", places)
    scale(panels[0], "y", (figure.value for _, figure, _ in points))
    if len(places) <= 6:
        _label(panels[0], places, _LABEL_WIDTH * len(levels))
    for qos, axes in zip(levels, panels, strict=True):
        axes.set_title(f"QoS {qos}", fontsize=10)
        axes.set_xlabel(labels[0])
    panels[0].set_ylabel(labels[1])
    return svg(canvas)


def size_against_latency(cells: Sequence[Series], base: TimeBase) -> bytes | None:
    return _curves(
        [each for each in cells if each.figure("bytes.frame")],
        "latency.mean",
        lambda each: each.result.figures["bytes.frame"].value,
        lambda cell: replace(cell, payload=0),
        ("frame, bytes", f"mean latency, ms ({base})"),
    )


def throughput_against_batch(cells: Sequence[Series]) -> bytes | None:
    bases = {figure.time_base for each in cells if (figure := each.figure("rate.sustained"))}
    return _curves(
        cells,
        "rate.sustained",
        lambda each: each.cell.batch,
        lambda cell: replace(cell, batch=0),
        ("samples in a frame", f"sustained samples a second ({', '.join(map(str, bases))})"),
    )
