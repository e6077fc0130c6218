"""The queue of samples to republish, and the newest republished value of each reading.

On PostgreSQL ids commit out of order, so the queue is emptied by id and never by a cursor. One
device's ids are in order all the same, since a commit holds that device's row.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from pqmqtt._protocol.body import FIRST_UNIX_TIME, Number, Sample, parse_sample
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.receiver import Accepted
from pqmqtt._store import Committed, Outcome
from pqmqtt._store.boots import derived_time
from pqmqtt._store.database import Database, Lock, Values
from pqmqtt._store.tables import Tables

# The most samples that a crash can repeat.
BATCH = 500
# A device could name 20,480. Being under BATCH, all of one device's fit a page.
MOST_READINGS = 256

_FROZEN_S = 20
_START = "(SELECT start_us FROM boots b WHERE b.device = d.id AND b.boot = l.boot)"
_LATEST = f"""SELECT name, boot, count, time_us, signed, {_START}, tag, channel, millionths
    FROM devices d CROSS JOIN latest l ON l.device = d.id WHERE {{}} ORDER BY name LIMIT ?"""
_ADVANCE = """INSERT INTO latest VALUES (?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (device, tag, channel) DO UPDATE SET boot = excluded.boot, count = excluded.count,
        time_us = excluded.time_us, signed = excluded.signed, millionths = excluded.millionths
    WHERE (excluded.boot, excluded.count) >= (latest.boot, latest.count)"""


class Queued(NamedTuple):
    id: int
    device_id: int
    device: str
    revoked: bool
    received_us: int
    signed: bool
    sample: Sample
    derived_us: int | None = None


class Latest(NamedTuple):
    device: str
    boot: int
    number: int
    time_us: int
    signed: bool
    reading: Number
    derived_us: int | None = None


def enqueue(
    db: Database,
    frames: Sequence[Accepted],
    ids: Mapping[str, int],
    results: Sequence[Committed],
    promoted: Collection[int],
) -> None:
    """Within a commit: queues each sample that it is the first to verify.

    `promoted` has the id() of each that took the place of one less well proved.
    """
    mode_of = "SELECT mode FROM samples WHERE device = ? AND boot = ? AND count = ?"
    rows: list[Values] = []
    for frame, result in zip(frames, results, strict=True):
        if frame.mode is Mode.PLAIN:
            continue
        device, signed = ids[frame.device], int(frame.evidence is not None)
        pairs = list(zip(frame.body.samples, result.outcomes, strict=True))
        attested = [(device, s.boot, s.number) for s, seen in pairs if seen is Outcome.ATTESTED]
        first_modes = (mode for (mode,) in db.rows_of_each(mode_of, attested))
        for sample, seen in pairs:
            was_plain = seen is Outcome.ATTESTED and next(first_modes, None) == Mode.PLAIN
            if seen is Outcome.NEW or was_plain or id(sample) in promoted:
                rows.append((device, frame.received_us, signed, sample.data))
    db.insert("feed", rows, "device, received_us, signed, data")


class Feed:
    """The republisher's side, on a connection that does nothing else."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db

    def take_turn(self) -> bool:
        """Whether this connection is the site's one drainer. Ask again every few seconds."""
        return self._db.take_turn(Lock.REPUBLISHER, _FROZEN_S)

    def oldest(self) -> list[Queued]:
        query = """SELECT f.id, d.id, name, revoked_us, received_us, signed, data
            FROM (SELECT * FROM feed ORDER BY id LIMIT ?) f CROSS JOIN devices d ON d.id = f.device
            ORDER BY f.id"""
        rows = self._db.rows(query, (BATCH,))
        with self._tables.decoding("a sample to republish"):
            batch = [
                Queued(n, device, name, gone is not None, at_us, bool(signed), parse_sample(data))
                for n, device, name, gone, at_us, signed, data in rows
            ]
        undated = {
            (q.device_id, q.sample.boot) for q in batch if q.sample.time_us < FIRST_UNIX_TIME
        }
        query = "SELECT device, boot, start_us FROM boots WHERE device = ? AND boot = ?"
        starts = {row[:2]: row[2] for row in self._db.rows_of_each(query, list(undated))}
        return [
            each._replace(derived_us=derived_time(each.sample.time_us, start_us))
            if (start_us := starts.get((each.device_id, each.sample.boot)))
            else each
            for each in batch
        ]

    def advance(self, batch: Sequence[Queued]) -> list[tuple[Latest, bool]]:
        """Stores and returns the batch's newest values, each with whether its reading is new.

        Call it before publishing them, so that a batch repeated after a crash sets none back.
        """
        query = "SELECT device, tag, channel, boot, count FROM latest WHERE device = ?"
        devices = [(device,) for device in {each.device_id for each in batch}]
        known = {row[:3]: row[3:] for row in self._db.rows_of_each(query, devices)}
        readings = Counter(device for device, _, _ in known)
        newest: dict[tuple[int, ...], tuple[Latest, bool]] = {}
        by_age = sorted(batch, key=lambda each: (each.sample.boot, each.sample.number))
        for each in reversed(by_age):
            boot, count, time_us, found, _ = each.sample
            for reading in found:
                if each.revoked or not isinstance(reading, Number):
                    continue
                key = (each.device_id, reading.tag, reading.channel)
                if key in newest or (boot, count) < known.get(key, (0, 0)):
                    continue
                if key not in known:
                    if readings[each.device_id] >= MOST_READINGS:
                        continue
                    readings[each.device_id] += 1
                latest = Latest(
                    each.device, boot, count, time_us, each.signed, reading, each.derived_us
                )
                newest[key] = latest, key not in known
        if newest:
            with self._db.writing():
                self._db.run_each(_ADVANCE, [_row(key, each) for key, (each, _) in newest.items()])
        return list(newest.values())

    def latest_after(self, name: str) -> list[Latest]:
        """A page of whole devices that are not revoked, by name."""
        return self._page("revoked_us IS NULL AND name > ?", name)

    def latest_of_revoked(self) -> list[Latest]:
        return self._page("revoked_us IS NOT NULL")

    def forget(self, ids: Sequence[int], devices: Collection[str]) -> None:
        """Deletes those queued samples, and the values of those devices."""
        runs = ([n for _, n in run] for _, run in groupby(enumerate(ids), lambda p: p[1] - p[0]))
        with self._db.writing():
            self._db.run_each(
                "DELETE FROM feed WHERE id BETWEEN ? AND ?", [(run[0], run[-1]) for run in runs]
            )
            self._db.run_each(
                "DELETE FROM latest WHERE device = (SELECT id FROM devices WHERE name = ?)",
                [(name,) for name in devices],
            )

    def _page(self, condition: str, *values: str) -> list[Latest]:
        rows = self._db.rows(_LATEST.format(condition), (*values, BATCH))
        cut = rows[-1][0] if len(rows) == BATCH else None
        return [
            Latest(
                name,
                boot,
                count,
                time_us % 2**64,
                bool(signed),
                Number(*reading),
                derived_time(time_us % 2**64, start_us),
            )
            for name, boot, count, time_us, signed, start_us, *reading in rows
            if name != cut
        ]


def _row(key: tuple[int, ...], latest: Latest) -> Values:
    # The databases' integers are signed, and a sample's time is not.
    time_us = (latest.time_us + 2**63) % 2**64 - 2**63
    signed, millionths = int(latest.signed), latest.reading.millionths
    return *key, latest.boot, latest.number, time_us, signed, millionths
