"""Room beside a SQLite file for `prune`, which must write its log before it frees anything."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Twice the log of one of its transactions, with the largest signed frames.
BYTES = 6 << 20


def keep(database: Path) -> None:
    """Takes as much of it as the disk has."""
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
            keep(database)
