"""Streams samples, conflicts and gaps out of the store."""

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import groupby
from operator import itemgetter

from pqmqtt._protocol import body, frames
from pqmqtt._protocol.body import FIRST_UNIX_TIME, Gap, Sample, parse_sample
from pqmqtt._protocol.model import Mode
from pqmqtt._store import EVERYTHING, LATEST_TIME, Selection, StoredGap, StoredSample, holes
from pqmqtt._store.boots import derived_time
from pqmqtt._store.database import Row
from pqmqtt._store.tables import Tables

_PAGE_ROWS = 256
_POINTS = 16_384
_START = "(SELECT start_us FROM boots b WHERE b.device = s.device AND b.boot = s.boot)"
WHEN = f"""CASE WHEN time_us >= {FIRST_UNIX_TIME} THEN time_us
    ELSE coalesce(time_us + {_START}, s.received_us) END"""

# A device, and the first and last instant.
_Bounds = tuple[int, int, int]


def signed_in(tables: Tables, frame: bytes) -> Sequence[Sample]:
    """The samples of a stored frame."""
    with tables.decoding("a signed frame"):
        if not isinstance(signed := frames.parse(frame), frames.Signed):
            raise ValueError
        return body.parse(signed.body, sealed=False).samples


class Samples:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db

    def read(self, which: Selection = EVERYTHING) -> Iterator[StoredSample]:
        """Streams in order of device, boot and count, as do conflicts() and gaps().

        They hold no snapshot while the caller has a row, so a stalled one costs nothing.
        """
        for name, values, last in self._as_of_now(which):
            yield from (row for row, _ in self._samples(name, values, last))

    def points(self, name: str, since_us: int, until_us: int) -> Iterator[list[Row]]:
        """As read(), but in pages of each one's time, 1 if it is unsigned, and its bytes."""
        query = f"""SELECT {WHEN}, CASE WHEN evidence IS NULL THEN 1 ELSE 0 END, data FROM samples s
            WHERE device = ? AND {WHEN} BETWEEN ? AND ? AND (boot, count) > (?, ?)
            ORDER BY boot, count LIMIT {_POINTS}"""
        values, after = (self._tables.id_of(name), since_us, until_us - 1), (-1, -1)
        with self._tables.decoding(f"a sample of {name}"):
            while rows := self._db.rows(query, (*values, *after)):
                yield rows
                if len(rows) < _POINTS:
                    return
                after = parse_sample(rows[-1][2])[:2]

    def conflicts(self, which: Selection = EVERYTHING) -> Iterator[StoredSample]:
        query = f"""SELECT boot, count, digest, data, mode, key_id, s.received_us, {_START}
            FROM conflicts s LEFT JOIN evidence e ON e.id = s.evidence
            WHERE s.device = ? AND s.received_us BETWEEN ? AND ?
                AND (boot, count, digest) > (?, ?, ?) ORDER BY boot, count, digest"""
        for name, values in self._selected(which, "conflicts"):
            with self._tables.decoding(f"a sample of {name}"):
                for *_, data, mode, key_id, received_us, start_us in self._pages(
                    query, values, (-1, -1, b"")
                ):
                    sample = parse_sample(data)
                    derived_us = derived_time(sample.time_us, start_us)
                    yield StoredSample(name, sample, Mode(mode), key_id, received_us, derived_us)

    def evidence(
        self, which: Selection = EVERYTHING
    ) -> Iterator[tuple[StoredSample, bytes | None]]:
        """Every sample from the last signed one before the range to the first one after it.

        Each comes with its signed frame, and with all else that such a frame holds. It leaves out
        the frames that come after the call, whose keys may be newer.
        """
        return self._evidence(which, self._db.value("SELECT max(id) FROM evidence") or 0)

    def _evidence(
        self, which: Selection, newest: int
    ) -> Iterator[tuple[StoredSample, bytes | None]]:
        for name, values, last in self._as_of_now(which):
            added: set[tuple[int, int]] = set()
            first, last = self._enclosing(values, last, newest)
            run = (values[0], *first, *last)
            rows = self._samples(name, (values[0], 0, LATEST_TIME), last, newest, first)
            for frame, group in groupby(rows, itemgetter(1)):
                if frame is None:
                    yield from group
                    continue
                listed = [row for row, _ in group]
                # A verifier would take a signed sample that is left out for one that was removed.
                for sample in self._left_out(frame, listed, run):
                    if sample[:2] not in added:
                        added.add(sample[:2])
                        listed.append(listed[0]._replace(sample=sample))
                yield from ((row, frame) for row in sorted(listed, key=lambda row: row.sample[:2]))

    def _enclosing(self, values: _Bounds, newest: Row, newest_frame: int) -> tuple[Row, Row]:
        """The first and the last boot and count of a range's evidence."""
        device, since_us, until_us = values

        def end(order: str, condition: str, *given: int) -> Row | None:
            query = f"""SELECT boot, count FROM samples s WHERE device = ? AND {condition}
                ORDER BY boot {order}, count {order} LIMIT 1"""
            return next(iter(self._db.rows(query, (device, *given))), None)

        first = end("ASC", f"{WHEN} >= ?", since_us) or (newest[0], newest[1] + 1)
        last = end("DESC", f"{WHEN} <= ?", until_us) or (0, -1)
        # Only a time that the device signed shows that a sample is outside the range.
        dated = f"evidence <= ? AND time_us >= {FIRST_UNIX_TIME} AND (boot, count)"
        before = end("DESC", f"{dated} < (?, ?)", newest_frame, *first)
        after = end("ASC", f"{dated} > (?, ?)", newest_frame, *last)
        return before or first, min(after or last, newest)

    def _left_out(self, frame: bytes, listed: list[StoredSample], run: Row) -> list[Sample]:
        """Those in the frame that are pruned, or outside the run of the evidence."""
        here = {row.sample[:2] for row in listed}
        others = [each for each in signed_in(self._tables, frame) if each[:2] not in here]
        query = """SELECT boot, count FROM samples WHERE device = ?
            AND (boot, count) >= (?, ?) AND (boot, count) <= (?, ?) AND boot = ? AND count = ?"""
        elsewhere = set(self._db.rows_of_each(query, [(*run, *each[:2]) for each in others]))
        return [each for each in others if each[:2] not in elsewhere]

    def _samples(
        self,
        name: str,
        values: _Bounds,
        last: Row,
        newest_frame: int | None = None,
        first: Row = (0, 0),
    ) -> Iterator[tuple[StoredSample, bytes | None]]:
        """With `newest_frame`, gives the frames too, and all as it was when that one came."""
        query = f"""SELECT boot, count, data, mode, s.received_us, {_START}, key_id,
                {"NULL" if newest_frame is None else "frame"}, e.id, e.received_us
            FROM samples s LEFT JOIN evidence e ON e.id = s.evidence
            WHERE s.device = ? AND {WHEN} BETWEEN ? AND ?
                AND (boot, count) <= (?, ?) AND (boot, count) > (?, ?) ORDER BY boot, count"""
        with self._tables.decoding(f"a sample of {name}"):
            for row in self._pages(query, (*values, *last), (first[0], first[1] - 1)):
                _, _, data, mode, received_us, start_us, key_id, frame, frame_id, signed_us = row
                if newest_frame is not None and (frame_id or 0) > newest_frame:
                    if signed_us == received_us:
                        continue
                    key_id = frame = None
                sample = parse_sample(data)
                derived_us = derived_time(sample.time_us, start_us)
                yield StoredSample(name, sample, Mode(mode), key_id, received_us, derived_us), frame

    def _pages(self, query: str, values: Row, after: Row) -> Iterator[Row]:
        """Its last values are a key, with which its rows start and by which they are ordered.

        An open snapshot would make SQLite's log grow, and keep PostgreSQL from vacuuming.
        """
        while True:
            with self._db.snapshot():
                rows = self._db.rows(f"{query} LIMIT {_PAGE_ROWS}", (*values, *after))
            yield from rows
            if len(rows) < _PAGE_ROWS:
                return
            after = rows[-1][: len(after)]

    def gaps(self, which: Selection = EVERYTHING) -> Iterator[StoredGap]:
        query = """SELECT first_boot, first_count, last_boot, last_count, dropped,
                (SELECT count(*) FROM samples s WHERE s.device = g.device
                    AND (boot, count) >= (first_boot, first_count)
                    AND (boot, count) <= (last_boot, last_count))
                + (SELECT CAST(coalesce(sum(1
                    + CASE WHEN boot = g.last_boot AND p.last_count > g.last_count
                        THEN g.last_count ELSE p.last_count END
                    - CASE WHEN boot = g.first_boot AND p.first_count < g.first_count
                        THEN g.first_count ELSE p.first_count END), 0) AS BIGINT)
                    FROM pruned p WHERE p.device = g.device
                    AND (boot, p.last_count) >= (g.first_boot, g.first_count)
                    AND (boot, p.first_count) <= (g.last_boot, g.last_count)),
                received_us
            FROM gaps g WHERE device = ? AND received_us BETWEEN ? AND ?
                AND (first_boot, first_count) > (?, ?)
            ORDER BY first_boot, first_count"""
        for name, values in self._selected(which, "gaps", "holes"):
            device, first_us, last_us = values
            declared = (
                StoredGap(name, Gap(*gap), stored, received_us)
                for *gap, stored, received_us in self._pages(query, values, (-1, -1))
            )
            inferred = (
                StoredGap(name, Gap(boot, first, boot, last, last - first + 1), 0, at_us, True)
                for _, boot, last, first, at_us in holes.undeclared(self._db, device)[device]
                if first_us <= at_us <= last_us
            )
            yield from merge(declared, inferred)

    def _as_of_now(self, which: Selection) -> list[tuple[str, _Bounds, Row]]:
        """With each device's last boot and count, so that a stream leaves out later samples."""
        query = """SELECT device, boot, count FROM samples WHERE device = ?
            ORDER BY boot DESC, count DESC LIMIT 1"""
        with self._db.snapshot():
            selected = list(self._selected(which, "samples"))
            rows = self._db.rows_of_each(query, [values[:1] for _, values in selected])
        last = {row[0]: row[1:] for row in rows}
        return [(name, values, last[values[0]]) for name, values in selected if values[0] in last]

    def _selected(self, which: Selection, *tables: str) -> Iterator[tuple[str, _Bounds]]:
        """A query for each device follows the primary key, so neither database has to sort."""
        first = 0 if which.since_us is None else which.since_us
        last = LATEST_TIME if which.until_us is None else which.until_us - 1
        has_rows = (f"(SELECT 1 FROM {table} WHERE device = d.id LIMIT 1) = 1" for table in tables)
        query = f"SELECT name, id FROM devices d WHERE {' OR '.join(has_rows)} ORDER BY name"
        with self._db.snapshot():
            chosen = [(name, self._tables.id_of(name)) for name in sorted(which.devices or ())]
            listed = self._db.rows(query) if which.devices is None else chosen
        for name, device in listed:
            yield name, (device, first, last)
