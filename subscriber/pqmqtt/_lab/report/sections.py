"""What a report says of one run, and of several."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from pqmqtt._lab.report import anova, compare, plots, series
from pqmqtt._lab.report.document import Block, Heading, Plot, Table, Text
from pqmqtt._lab.report.series import Series
from pqmqtt._lab.runs import STAGES, Figure, Run
from pqmqtt._lab.stats import Estimate

INTRODUCTION: list[Block] = [
    Heading(1, "pqmqtt report"),
    Text(
        "Brackets hold 95% confidence intervals, and ? is an end that the data cannot give. "
        "Every time is labelled host, emulated, board or modelled, and no figure mixes them."
    ),
]

_LATENCY_ENDS = {
    "host": "the end of its verification",
    "board": "the end of its verification",
    "emulated": "the handing over of its frame's last byte",
}
_LATENCY = {name: f"latency.{name}" for name in ("mean", "median", "p95", "p99", "max")}
_TABLES = {
    "Latency": _LATENCY | {"clock error": "clock.error"},
    "Stages": {name: f"stage.{name}" for name in STAGES},
    "Size": {name: f"bytes.{name}" for name in ("payload", "frame", "wire", "up", "down")},
    "Throughput": {name: f"rate.{name}" for name in ("offered", "delivered", "sustained")}
    | {"lost": "samples.lost", "loss": "loss", "duplicates": "samples.duplicates"},
    "Signing and handshakes": {"mean attempts": "attempts.mean", "most": "attempts.max"}
    | {"handshake": "handshake.time", "its size": "handshake.bytes"},
}
_EFFECT = ("difference, ms", "ratio", "Cliff's δ")


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value % 1 == 0 else f"{value:.3g}"


def with_interval(figure: Figure | Estimate | None) -> str:
    if figure is None:
        return "-"
    if figure.low is None and figure.high is None:
        return number(figure.value)
    low, high = ("?" if end is None else number(end) for end in (figure.low, figure.high))
    return f"{number(figure.value)} [{low}, {high}]"


def table(cells: Sequence[Series], columns: Mapping[str, str]) -> Table:
    """Leaves out a column that no cell has. Each heading has its figure's unit and time base."""
    head, names = ["cell"], []
    for heading, name in columns.items():
        if known := next(filter(None, (each.figure(name) for each in cells)), None):
            unit = f", {known.unit}" if known.unit else ""
            head.append(heading + unit + (f" ({known.time_base})" if known.time_base else ""))
            names.append(name)
    rows = [[each.label, *(with_interval(each.figure(name)) for name in names)] for each in cells]
    return Table(head, rows)


def _effect(first: Series, second: Series) -> list[str]:
    found = compare.effect(first, second)
    ratio = "-" if found.ratio is None else f"{found.ratio:.2f}"
    return [with_interval(found.difference), ratio, f"{found.cliffs_delta:+.2f}"]


def _with_baselines(cells: Sequence[Series]) -> Iterator[tuple[Series, Series]]:
    """Each protected cell, after the plain one that has the same settings."""
    plain = {each.cell: each for each in cells if each.cell.mode == "plain" and each.blocks}
    for each in cells:
        baseline = plain.get(replace(each.cell, mode="plain", signature="", signing=""))
        if baseline and baseline is not each and each.blocks:
            yield baseline, each


def _values(cells: Sequence[Series], name: str) -> list[float]:
    return [figure.value for each in cells if (figure := each.figure(name))]


def _span(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(number(end(values)) for end in (min, max))) if values else "-"


def _conclusion(run: Run, cells: Sequence[Series]) -> Iterator[Block]:
    base = run.manifest.time_base
    said = []
    if means := _values(cells, "latency.mean"):
        said.append(f"A cell's mean latency is {_span(means)} ms ({base}).")
    stages = {name: _values(cells, f"stage.{name}") for name in plots.stages_of(base)}
    if averages := {name: fmean(values) for name, values in stages.items() if values}:
        name = max(averages, key=averages.__getitem__)
        said.append(f"The longest stage is {name}, at {number(averages[name])} ms over all cells.")
    if lost := _values(cells, "samples.lost"):
        said.append(f"Samples lost: {number(sum(lost))}.")
    warned = sum(bool(each.result.warnings) for each in cells)
    absent = len(run.manifest.cells) - len(cells)
    if warned or absent:
        said.append(f"Cells with a warning: {warned}. Cells not measured: {absent}.")
    if said:
        yield Text(" ".join(["In short.", *said]))

    pairs = list(_with_baselines(cells))
    rows = []
    for scheme in dict.fromkeys(each.scheme for each in cells):
        ours = [each for each in cells if each.scheme == scheme]
        added, clear = [], 0
        for pair in (pair for pair in pairs if pair[1].scheme == scheme):
            difference = compare.effect(*pair).difference
            added.append(difference.value)
            clear += (difference.low or 0) > sum(_values(pair, "clock.error"))
        spans = [_span(_values(ours, name)) for name in ("latency.mean", "bytes.frame")]
        cost = [number(fmean(added)), f"{clear} of {len(added)}"] if added else ["-", "-"]
        rows.append([scheme, *spans, *(cost if pairs else ())])
    if len(rows) > 1:
        head = ["scheme", f"mean latency, ms ({base})", "frame, B"]
        yield Table(head + ["added to plain, ms", "cells clearly slower"] * bool(pairs), rows)
    if pairs:
        yield Text(
            "What a scheme adds is the average over its cells. One is clearly slower than plain if "
            "the whole interval of the difference lies above both cells' clock errors."
        )


def _against_plain(cells: Sequence[Series]) -> Iterator[Block]:
    if rows := [[each.label, *_effect(plain, each)] for plain, each in _with_baselines(cells)]:
        yield Heading(3, "What protection costs")
        yield Text(
            "Each cell's latency against plain with the same settings. Cliff's δ is 1 if every "
            "sample is slower, and 0 if either is as likely to be. Both cells' clock errors "
            "come on top of the interval."
        )
        yield Table(["cell", *_EFFECT], rows)


def _facts(facts: Mapping[str, object]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in facts.items())


def _doubts(run: Run, cells: Sequence[Series]) -> Iterator[Block]:
    warned: defaultdict[str, list[str]] = defaultdict(list)
    for each in cells:
        for warning in each.result.warnings:
            warned[warning].append(each.label)
    for result in run.results:
        if result.status != "done":
            warned[f"{result.status}: {result.reason}"].append(result.cell.label)
    if warned:
        yield Heading(3, "Warnings, and cells not measured")
    for what, labels in warned.items():
        yield Text(
            f"{what} ({'every cell' if len(labels) == len(run.results) else '; '.join(labels)})"
        )


def one_run(run: Run, cells: Sequence[Series]) -> Iterator[Block]:
    manifest, base = run.manifest, run.manifest.time_base
    yield Heading(2, f"{run.folder} ({base})")
    yield from _conclusion(run, cells)
    yield Text(
        f"{len(cells)} of {len(manifest.cells)} cells, measured on {manifest.target} at "
        f"{manifest.created}. Latency runs from the instant a sample was due to "
        f"{_LATENCY_ENDS.get(base, 'its end')}."
    )
    yield from map(Text, manifest.notes)
    for caption, svg in (
        (
            "Where the time goes. A bar covers the samples whose timing report arrived.",
            plots.stages(cells, base),
        ),
        (
            "The distribution of latency, with a curve for each cell.",
            plots.distributions(cells, base),
        ),
        ("Size against latency. A line joins payloads.", plots.size_against_latency(cells, base)),
        ("Throughput against batch size.", plots.throughput_against_batch(cells)),
    ):
        if svg:
            yield Plot(caption, svg)
    yield from _against_plain(cells)
    for heading, columns in _TABLES.items():
        if len((found := table(cells, columns)).head) > 1:
            yield from (Heading(3, heading), found)
    yield from _doubts(run, cells)
    yield Heading(3, "How it was made")
    if cells:
        yield Text(f"The first cell in full: {cells[0].cell.label}.")
    for facts in ({"seed": manifest.seed, **manifest.options}, manifest.versions, manifest.machine):
        if facts:
            yield Text(_facts(facts))


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def _comparison(runs: Sequence[tuple[Run, Sequence[Series]]]) -> Iterator[Block]:
    """Cells match on what varies within a run, so whole runs may differ in any other setting."""
    varying = {name for _, cells in runs for name in series.varying(each.cell for each in cells)}
    settings = sorted(varying, key=lambda name: (name != "mode", name != "signature", name))
    groups: defaultdict[str, list[tuple[Run, Series]]] = defaultdict(list)
    for run, cells in runs:
        for each in (each for each in cells if each.blocks):
            groups[series.describe(each.cell, settings) or "the only cell"].append((run, each))
    shared = {label: group for label, group in groups.items() if len(group) > 1}
    if not shared:
        yield Text("These runs have no cell in common.")
        return

    gaps = [
        compare.effect(first, each).difference
        for (_, first), *others in shared.values()
        for _, each in others
    ]
    slower, faster = sum((d.low or 0) > 0 for d in gaps), sum((d.high or 0) < 0 for d in gaps)
    yield Text(
        f"In short. Of {len(gaps)} comparisons, the later run is slower in {slower} and faster in "
        f"{faster}, by intervals that leave out the clocks' errors."
    )
    yield Text("The latency of each cell, against the first run that has it.")
    rows = [
        [f"{label}: {run.folder} against {first_run.folder}", *_effect(first, each)]
        for label, ((first_run, first), *others) in shared.items()
        for run, each in others
    ]
    yield Table(["cell", *_EFFECT], rows)

    tested = {
        label: found
        for label, group in shared.items()
        if (found := compare.verdict([each for _, each in group]))
    }
    if tested:
        yield Text(
            "Whether the runs differ at all, by the means of consecutive blocks of samples. The "
            "p-values have Holm's adjustment for the number of cells. Prefer Kruskal-Wallis where "
            "latencies have a long tail. η² is the share of the blocks' variance between runs."
        )
        by_anova = anova.holm([each.anova_p for each in tested.values()])
        kruskal = anova.holm([each.kruskal_p for each in tested.values()])
        yield Table(
            ["cell", "ANOVA p", "Kruskal-Wallis p", "η²"],
            [
                [label, p_value(by_means), p_value(by_ranks), f"{each.eta_squared:.2f}"]
                for (label, each), by_means, by_ranks in zip(
                    tested.items(), by_anova, kruskal, strict=True
                )
            ],
        )


def comparisons(runs: Sequence[tuple[Run, Sequence[Series]]]) -> Iterator[Block]:
    for base in dict.fromkeys(run.manifest.time_base for run, _ in runs if len(runs) > 1):
        alike = [each for each in runs if each[0].manifest.time_base == base]
        yield Heading(2, f"Runs compared ({base})")
        if len(alike) > 1:
            yield from _comparison(alike)
        else:
            yield Text(f"{alike[0][0].folder} is alone in this time base, so it is not compared.")
