"""What all plots share: their size, colours and scales, and their form as SVG."""

import io
from collections.abc import Iterable, Sequence

import matplotlib as mpl
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from pqmqtt._lab.runs import Figure
from pqmqtt._lab.stats import Estimate
from pqmqtt._views.table import printable

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999")
_WIDTH = 10


def literal(text: str) -> str:
    """A dollar sign would start matplotlib's mathematics."""
    return printable(text).replace("$", r"\$")


def new_canvas(
    height: float, panels: int = 1, *, shared: bool = True, rows: int = 1
) -> tuple[Canvas, list[Axes]]:
    """Each row has `panels` axes, and they are listed row by row."""
    canvas = Canvas(figsize=(_WIDTH, height), layout="constrained", facecolor="white")
    grid = list(canvas.subplots(rows, panels, sharex=shared, sharey=shared, squeeze=False).flat)
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return canvas, grid


def svg(canvas: Canvas) -> bytes:
    out = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "pqmqtt", "svg.fonttype": "none"}):
        canvas.savefig(out, format="svg", metadata={"Date": None, "Creator": None})
    return out.getvalue()


def scale(axes: Axes, axis: str, values: Iterable[float]) -> None:
    """Logarithmic if the values span a decade. A clock's error can put a latency below zero."""
    known = list(values)
    if min(known) > 0 and max(known) > 10 * min(known):
        getattr(axes, f"set_{axis}scale")("log")
        getattr(axes, f"{axis}axis").set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))


def bars(figures: Sequence[Figure | Estimate]) -> list[list[float]]:
    return [
        [0 if each.low is None else max(0, each.value - each.low) for each in figures],
        [0 if each.high is None else max(0, each.high - each.value) for each in figures],
    ]
