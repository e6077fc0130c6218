"""Adds to a restored store the samples that a surviving one has.

They go in as frames do, so duplicates, conflicts and holes follow the same rules.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby, islice
from typing import NamedTuple

from pqmqtt._protocol import body
from pqmqtt._protocol.body import Gap, parse_sample
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.receiver import Accepted, Evidence
from pqmqtt._store import Outcome, holes
from pqmqtt._store.database import Row
from pqmqtt._store.ingest import Ingest
from pqmqtt._store.tables import Tables

_SAMPLES_AT_ONCE = 512
# More than any signed frame holds, so that none is split and stored twice.
_MOST_IN_FRAME = 1024
_EMPTY = body.parse(b"", sealed=False)


class Part(NamedTuple):
    """Some of one device's rows. Samples, conflicts and gaps are in `frames`."""

    name: str
    frames: Sequence[Accepted] = ()
    boots: Sequence[Row] = ()
    pruned: Sequence[Row] = ()


def _frame(
    name: str, mode: int, received_us: int, content: body.Body, signed: Evidence | None = None
) -> Accepted:
    return Accepted(name, Mode(mode), content, signed, None, 0, received_us, received_us, 0, 0)


class Surviving:
    """parts() reads the surviving store, and take() writes the restored one."""

    def __init__(self, tables: Tables, ingest: Ingest) -> None:
        self._tables, self._db = tables, tables.db
        self._ingest = ingest

    def parts(self) -> Generator[Part, None, None]:
        """In constant memory, but for a device's boots, gaps and pruned ranges."""
        gap = "first_boot, first_count, last_boot, last_count, dropped"
        for name, device in self._db.rows("SELECT name, id FROM devices ORDER BY name"):
            with self._tables.decoding(f"a sample of {name}"):
                for table in ("samples", "conflicts"):
                    yield from self._samples(name, device, table)
            gaps, boots, pruned = (
                self._db.rows(f"SELECT {what} WHERE device = ?", (device,))
                for what in (
                    f"received_us, {gap} FROM gaps",
                    "boot, start_us FROM boots",
                    "boot, first_count, last_count FROM pruned",
                )
            )
            frames = [_frame(name, 0, at, _EMPTY._replace(gaps=(Gap(*g),))) for at, *g in gaps]
            yield Part(name, frames, boots, pruned)

    def _samples(self, name: str, device: int, table: str) -> Iterator[Part]:
        """Signatures follow apart, since samples of one signed frame may have arrived apart."""
        for query in (
            f"""SELECT data, mode, received_us, NULL FROM {table}
                WHERE device = ? ORDER BY boot, count""",
            f"""SELECT data, mode, 0, evidence FROM {table}
                WHERE device = ? AND evidence IS NOT NULL ORDER BY evidence, boot, count""",
        ):
            with closing(self._db.stream(query, (device,))) as rows:
                frames, size = [], 0
                for (mode, at, frame_id), group in groupby(rows, lambda row: row[1:]):
                    at, signed = (at, None) if frame_id is None else self._signed(frame_id)
                    while some := tuple(parse_sample(r[0]) for r in islice(group, _MOST_IN_FRAME)):
                        frames.append(_frame(name, mode, at, _EMPTY._replace(samples=some), signed))
                        if (size := size + len(some)) >= _SAMPLES_AT_ONCE:
                            yield Part(name, frames)
                            frames, size = [], 0
                yield Part(name, frames)

    def _signed(self, frame_id: int) -> tuple[int, Evidence]:
        query = "SELECT received_us, key_id, frame FROM evidence WHERE id = ?"
        [(received_us, key_id, frame)] = self._db.rows(query, (frame_id,))
        return received_us, Evidence(key_id, frame)

    def take(self, parts: Iterator[Part]) -> int:
        """Returns the number of samples that were new. It has all of their devices already."""
        new = 0
        with self._tables.writing():
            for name, frames, boots, pruned in parts:
                device = self._tables.id_of(name)
                if frames:
                    results = self._ingest.add_frames(frames, {name: device})
                    new += sum(each.outcomes.count(Outcome.NEW) for each in results)
                self._db.run_each(
                    "INSERT INTO boots VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                    [(device, *row) for row in boots],
                )
                if pruned:
                    self._add_pruned(device, pruned)
            self._db.run("DELETE FROM holes")
            self._db.run(holes.FIND)
        return new

    def _add_pruned(self, device: int, theirs: Sequence[Row]) -> None:
        """What the survivor has pruned is no hole. What the backup still has of it stays."""
        query = "SELECT boot, first_count, last_count FROM pruned WHERE device = ?"
        runs = _united((device, *row) for row in [*theirs, *self._db.rows(query, (device,))])
        query = """SELECT count FROM samples WHERE device = ? AND boot = ? AND count BETWEEN ? AND ?
            ORDER BY count"""
        ranges = []
        for run in runs:
            _, boot, first, last = run
            for (count,) in chain(self._db.stream(query, run), [(last + 1,)]):
                if first < count:
                    ranges.append((device, boot, first, count - 1))
                first = count + 1
        self._db.run("DELETE FROM pruned WHERE device = ?", (device,))
        self._db.insert("pruned", ranges, "device, boot, first_count, last_count")


def _united(runs: Iterable[Row]) -> list[list[int]]:
    """A run is a device, a boot, and the first and last count. These may overlap."""
    united: list[list[int]] = []
    for device, boot, first, last in sorted(runs):
        if united and united[-1][1] == boot and first <= united[-1][3] + 1:
            united[-1][3] = max(united[-1][3], last)
        else:
            united.append([device, boot, first, last])
    return united
