"""Loads the real subscriber with simulated devices, and sets each figure beside its baseline."""

import argparse
import json
import os
import platform
import re
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from pqmqtt._errors import Error
from tools.bench.load import figures, model, rates, stored, units, upsets
from tools.bench.load.figures import Figure, Plan
from tools.support import paths
from tools.support.markdown import splice
from tools.support.mosquitto import find_tool

PAGE = paths.ROOT / "docs/results/load.md"
ROWS: dict[str, Callable[[Plan], list[Figure]]] = {
    "frames": rates.frames,
    "batches": rates.batches,
    "sessions": rates.sessions,
    "storm": upsets.storm,
    "store": stored.store,
    "flood": upsets.flood,
}
UNITS = "units"
RUNS = 5


def _parse(words: Sequence[str] | None) -> argparse.Namespace:
    known = [*ROWS, UNITS]
    parser = argparse.ArgumentParser(prog="make load", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(known)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="shrinks every size: 0.001 to 1")
    parser.add_argument("--runs", type=int, default=RUNS, help=f"of each figure (default: {RUNS})")
    parser.add_argument(
        "--output",
        type=Path,
        default=paths.BUILD / "load",
        help="takes the results, and its disk is the one measured (default: build/load)",
    )
    parser.add_argument("--docs", action="store_true", help=f"rewrite the tables in {PAGE.name}")
    arguments = parser.parse_args(words)
    if unknown := [row for row in arguments.rows if row not in known]:
        parser.error(f"there is no row {unknown[0]}: choose from {', '.join(known)}")
    if not 0.001 <= arguments.scale <= 1 or arguments.runs < 1:
        parser.error("give a --scale from 0.001 to 1, and at least one run")
    if arguments.docs and (arguments.rows or arguments.scale != 1 or arguments.runs != RUNS):
        parser.error("--docs takes the whole run: leave out the rows, --scale and --runs")
    arguments.rows = arguments.rows or known
    return arguments


def _machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else platform.machine()
    usage = subprocess.run([find_tool("mosquitto"), "-h"], capture_output=True, text=True).stdout
    return (
        f"Measured on a host with {os.cpu_count()} cores of {name}: "
        f"Python {platform.python_version()},\n"
        f"SQLite {sqlite3.sqlite_version}, Mosquitto {usage.split()[2]}, "
        f"cryptography {version('cryptography')}, paho-mqtt {version('paho-mqtt')}."
    )


def main(words: Sequence[str] | None = None) -> None:
    arguments = _parse(words)
    arguments.output.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def planned(row: str) -> Iterator[Plan]:
        print(f"{row}...", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory(prefix=f"{row}-", dir=arguments.output) as folder:
            yield Plan(Path(folder), arguments.scale, arguments.runs)

    found: list[Figure] = []
    for row in (row for row in ROWS if row in arguments.rows):
        with planned(row) as plan:
            found += ROWS[row](plan)
    judged = arguments.scale == 1
    note = "" if judged else f"\nAt {arguments.scale:g} of the full size, so no target is judged."
    sections = {
        "figures": f"{figures.as_table(found, judged=judged)}\n\n{_machine()}{note}".strip()
    }
    record = {"scale": arguments.scale, "figures": [each._asdict() for each in found]}
    if UNITS in arguments.rows:
        with planned(UNITS) as plan:
            costs = units.measure(plan)
        sections |= {"units": units.as_table(costs), "model": model.as_table(costs)}

    print(text := "\n\n".join(sections.values()))
    (arguments.output / "load.md").write_text(f"{text}\n")
    (arguments.output / "load.json").write_text(json.dumps(record, indent=1) + "\n")
    if arguments.docs:
        PAGE.write_text(splice(PAGE.read_text(), sections, "load"))


if __name__ == "__main__":
    try:
        main()
    except (paths.ToolError, Error, OSError) as error:
        sys.exit(f"load: {error}")
    except KeyboardInterrupt:
        sys.exit("load: interrupted")
