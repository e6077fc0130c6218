"""`make measure`: runs `pqmqtt measure` on a device that it builds, and then `pqmqtt report`."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

from pqmqtt import _cli
from pqmqtt._errors import Error
from pqmqtt._lab import runs
from tools import firmware
from tools.bench.launchers import Launchers
from tools.support import paths

OUTPUT = paths.BUILD / "measure"


def _is_unfinished(folder: Path, board: str) -> bool:
    """Whether a sweep of the same board and source was cut short there."""
    with suppress(Error):
        run = runs.read(folder)
        same = run.manifest.target == board
        if same and Launchers().versions(board).items() <= run.manifest.versions.items():
            return sum(each.status != "failed" for each in run.results) < len(run.manifest.cells)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to `pqmqtt measure`.", allow_abbrev=False
    )
    parser.add_argument("--board", choices=("host", *firmware.BOARDS), default="host")
    parser.add_argument("--output", type=Path, default=OUTPUT)
    arguments, others = parser.parse_known_args()
    output: Path = arguments.output
    # A folder that the user names is never emptied unasked.
    fresh = ["--fresh"] if output == OUTPUT and not _is_unfinished(output, arguments.board) else []
    written = (output / runs.CELLS, output / runs.MANIFEST)
    before = [path.stat().st_mtime_ns if path.exists() else None for path in written]
    words = ["measure", "--target", arguments.board, "--output", str(output), *fresh, *others]
    status = _cli.main(words, Launchers())
    untouched = before == [path.stat().st_mtime_ns if path.exists() else None for path in written]
    if untouched and (status or "--dry-run" in others):
        return status
    return _cli.main(["report", str(output), "--output", str(output / "report.html")]) or status


if __name__ == "__main__":
    sys.exit(main())
