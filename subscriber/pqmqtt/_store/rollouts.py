"""Decides which devices get an image next. Any subscriber may do so, for any device.

One device goes first. Each that confirms lets three more be under way at once, and a revert stops
all that can still be stopped. Only a device that is there is given an order.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pqmqtt._protocol import commands
from pqmqtt._protocol.body import Status
from pqmqtt._protocol.durations import SECOND_US
from pqmqtt._protocol.status import details
from pqmqtt._protocol.update import Facts, Version
from pqmqtt._store.commands import Commands
from pqmqtt._store.database import Lock
from pqmqtt._store.tables import Tables
from pqmqtt._store.updates import UNCOMMITTED, Stage, Update, Updates

# Three probes, at the usual interval.
PRESENT_US = 90 * SECOND_US
NOT_BUILT_FOR_IT = "its firmware was not built for updates: flash it once by hand"

_GROWTH = 3
_MOST_AT_ONCE = 50
# A device that is unheard for this long in mid-download gives up its place.
_ABSENT_US = 600 * SECOND_US


class _Step(NamedTuple):
    row: Update
    stage: Stage
    detail: str | None = None
    image: Facts | None = None


class Rollouts:
    def __init__(self, tables: Tables, updates: Updates, queue: Commands) -> None:
        self._tables, self._db, self._updates, self._queue = tables, tables.db, updates, queue

    def start(self, image: bytes, facts: Facts, names: Sequence[str], now_us: int) -> int:
        """It takes the place of these devices' unfinished updates."""
        with self._tables.writing():
            self._db.lock(Lock.ROLLOUTS)
            devices = self._tables.hold(names)
            self._cancel(names, "a later update took its place", now_us)
            [rollout] = self._db.new_ids("rollouts", 1)
            self._db.insert("rollouts", [(rollout, facts.version.number, *facts[1:], image)])
            rows = [(each, rollout, Stage.WAITING.value, 0) for each in devices.values()]
            self._db.insert("updates", rows, "device, rollout, state, received")
            return rollout

    def cancel(self, names: Sequence[str], now_us: int) -> list[Update]:
        """Returns the updates as they were."""
        with self._tables.writing():
            self._tables.hold(names)
            return self._cancel(names, None, now_us)

    def _cancel(self, names: Sequence[str], why: str | None, now_us: int) -> list[Update]:
        wanted = set(names)
        rows = [e for e in self._updates.where("u.finished_us IS NULL") if e.device in wanted]
        return [row for row in rows if self._updates.move(row, Stage.CANCELLED, why, now_us)]

    def advance(self, lock: Callable[[str, bytes], bytes], now_us: int) -> None:
        """`lock` is the keyring's. It writes only if there is a step to take."""
        with self._db.snapshot():
            if all(each[2] and not any(self._steps(*each, now_us)) for each in self._active()):
                return
        with self._tables.writing():
            self._db.lock(Lock.ROLLOUTS)
            steps: list[_Step] = []
            for rollout, facts, rows in self._active():
                steps += self._steps(rollout, facts, rows, now_us)
                if not rows:
                    self._db.run("UPDATE rollouts SET image = NULL WHERE id = ?", (rollout,))
            devices = self._tables.hold(step.row.device for step in steps)
            for row, stage, detail, image in steps:
                if self._updates.move(row, stage, detail, now_us) and image:
                    order = commands.update(image)
                    order = replace(order, argument=lock(row.device, order.argument))
                    self._order(devices[row.device], row.rollout, order, now_us)

    def _order(self, device: int, rollout: int, order: commands.Command, now_us: int) -> None:
        statement = "UPDATE updates SET command = ? WHERE device = ? AND rollout = ?"
        self._db.run(statement, (self._queue.add(device, order, now_us), device, rollout))
        self._tables.touch(device)

    def _active(self) -> list[tuple[int, Facts, list[Update]]]:
        """Each rollout that has its image, with its unfinished updates."""
        query = "SELECT id, version, board, size, fingerprint FROM rollouts WHERE image IS NOT NULL"
        return [
            (
                rollout,
                Facts(Version.of(version), *rest),
                self._updates.where("rollout = ? AND u.finished_us IS NULL", (rollout,)),
            )
            for rollout, version, *rest in self._db.rows(query)
        ]

    def _steps(
        self, rollout: int, image: Facts, rows: list[Update], now_us: int
    ) -> Iterator[_Step]:
        query = "SELECT state, count(*) FROM updates WHERE rollout = ? GROUP BY state"
        counts: Counter[str] = Counter(dict(self._db.rows(query, (rollout,))))
        query = "SELECT name FROM devices WHERE revoked_us IS NOT NULL"
        revoked = {name for (name,) in self._db.rows(query)}
        room = min(1 + _GROWTH * counts[Stage.UPDATED], _MOST_AT_ONCE)
        room -= sum(_is_under_way(row, now_us) for row in rows)
        for row in sorted(rows):
            if row.device in revoked:
                yield _Step(row, Stage.CANCELLED, "the device was revoked")
            elif counts[Stage.REVERTED] and row.stage in UNCOMMITTED:
                yield _Step(row, Stage.STOPPED, "the image reverted on another device")
            elif room > 0 and row.stage is Stage.WAITING and is_present(row, now_us):
                step = self._first_step(row, image)
                room -= step.stage is Stage.ORDERED
                yield step

    def _first_step(self, row: Update, image: Facts) -> _Step:
        status = self._db.value("SELECT status FROM devices WHERE name = ?", (row.device,))
        if (report := details(status and Status.unpack(status)).firmware) is None:
            return _Step(row, Stage.REFUSED, NOT_BUILT_FOR_IT)
        if objection := report.objection(image):
            return _Step(row, Stage.REFUSED, objection)
        if report.runs(image.version):
            return _Step(row, Stage.UPDATED)
        return _Step(row, Stage.ORDERED, image=image)


def is_present(row: Update, now_us: int) -> bool:
    return row.last_seen_us is not None and now_us - row.last_seen_us < PRESENT_US


def _is_under_way(row: Update, now_us: int) -> bool:
    """One that falls silent after its restart keeps its place, since the image may be to blame."""
    absent = now_us - (row.last_seen_us or 0) > _ABSENT_US
    return row.stage is not Stage.WAITING and not (absent and row.stage in UNCOMMITTED)
