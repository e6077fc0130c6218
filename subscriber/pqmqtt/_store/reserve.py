"""Room beside a SQLite file for `prune`, which must write its log before it frees anything."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Twice the log of one of its transactions, with the largest signed frames.
BYTES = 6 << 20


def keep(database: Path) -> None:
    """Takes it only if that leaves as much again for samples."""
    if shutil.disk_usage(database.parent).free >= 2 * BYTES:
        _take(database)


def _take(database: Path) -> None:
    with suppress(OSError), database.with_suffix(".reserve").open("ab") as file:
        file.write(bytes(max(0, BYTES - file.tell())))


@contextmanager
def released(database: Path) -> Iterator[None]:
    path = database.with_suffix(".reserve")
    if kept := path.exists():
        path.unlink()
    try:
        yield
    finally:
        if kept:
            _take(database)
