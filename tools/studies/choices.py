"""Writes the measured tables of docs/results/choices.md, and the README's plot, from runs."""

import argparse
import sys
from pathlib import Path

from pqmqtt._errors import Error
from pqmqtt._lab import runs
from pqmqtt._lab.report import document, plots, sections, series
from tools.support.markdown import splice
from tools.support.paths import ROOT, ToolError

PAGE = ROOT / "docs/results/choices.md"
PLOT = ROOT / "docs/results/stages.svg"
PAYLOAD = 50
COLUMNS = {
    "mean": "latency.mean",
    "p95": "latency.p95",
    "clock error": "clock.error",
    "sustained": "rate.sustained",
    "wire": "bytes.wire",
}


def describe(run: runs.Run) -> str:
    manifest = run.manifest
    cell, machine = manifest.cells[0], manifest.machine
    facts = f"{manifest.options['samples']} samples a cell, at {cell.rate:g} a second"
    if manifest.time_base == "host":
        return f"{facts}; {machine['processor']}, {machine['cores']} cores, load {machine['load']}."
    return f"{facts}; {cell.baud:,} baud."


def update(page: str, run: runs.Run) -> str:
    target = run.manifest.target
    cells = [each for each in series.load(run) if each.cell.payload == PAYLOAD]
    if not cells:
        raise ToolError(f"{run.folder} has no cell of {PAYLOAD} bytes: measure with --payload 50")
    for each in cells:
        each.label = each.label.removesuffix(f", {PAYLOAD} B")
    columns = dict(COLUMNS)
    if run.manifest.time_base == "emulated":
        # It includes waits for the host's receipts, so it says as much about the host.
        del columns["sustained"]
    blocks: list[document.Block] = [document.Text(describe(run)), sections.table(cells, columns)]
    text, _ = document.as_markdown(blocks, "")
    page = splice(page, {target: text.rstrip()}, "measure")
    if target == "rpi_pico" and (svg := plots.stages(cells, run.manifest.time_base)):
        PLOT.write_bytes(svg)
    return page


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="runs on the host or the virtual Pico")
    try:
        for folder in parser.parse_args().runs:
            PAGE.write_text(update(PAGE.read_text(), runs.read(folder)))
    except (Error, ToolError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
