"""The closing table: a `summary` record, with a column for each QoS level."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from pqmqtt._views.records import Record
from pqmqtt._views.summary import DEVICE_STAGES, HOST_STAGES

_STATISTICS = ("mean", "median", "p95", "p99")


def printable(text: str) -> str:
    """Spells out whatever could steer a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Nothing is cut to fit the terminal, so a line is whole in a pipe too."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)


def totals(summary: Record) -> str:
    parts = [f"{summary['samples']:,} stored", f"{summary['signed']:,} came signed"]
    for name in ("attested", "duplicates", "conflicts", "gaps"):
        if summary[name]:
            parts.append(f"{name}: {summary[name]:,}")
    parts += (f"rejected as {reason}: {count:,}" for reason, count in summary["rejected"].items())
    return ", ".join(parts)


def summary_table(summary: Record) -> RenderableType:
    levels = summary["levels"]
    if not levels:
        return Text(totals(summary))
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for level in levels:
        table.add_column(f"QoS {level['qos']}", justify="right")

    def row(label: str, *path: str, form: str = ",.2f") -> None:
        cells: list[Any] = levels
        for key in path:
            cells = [cell and cell[key] for cell in cells]
        table.add_row(label, *("-" if cell is None else format(cell, form) for cell in cells))

    def spread(heading: str, key: str) -> None:
        table.add_row(Text(heading, "bold"))
        for name in _STATISTICS:
            row(f"  {name}", key, name)

    def stages(names: tuple[str, ...]) -> None:
        for name in names:
            row(f"  {name}, mean", "stages_ms", name)

    emulated = summary["emulated"]
    row("Samples", "samples", form=",")
    row("Frames", "frames", form=",")
    for name in ("mean", "min", "max"):
        row(f"Frame bytes, {name}", "bytes", name, form=",.0f")
    second = "a second of host time" if emulated else "a second"
    row(f"Samples {second}", "samples_per_s", form=",.1f")
    row(f"Bytes {second}", "bytes_per_s", form=",.0f")
    if emulated:
        spread("Device: due to sent (emulated ms)", "device_ms")
        stages(DEVICE_STAGES)
        spread("Host: received to verified (ms)", "host_ms")
    else:
        spread("Latency: due to verified (ms)", "latency_ms")
        row("  clock error, at most", "latency_error_ms")
        if any(level["latency_unbounded"] for level in levels):
            row("  samples with no such bound", "latency_unbounded", form=",")
        table.add_row(Text("Device stages (ms)", "bold"))
        stages(DEVICE_STAGES)
        table.add_row(Text("Host stages (ms)", "bold"))
    stages(HOST_STAGES)
    return Group(table, Text(totals(summary)))
