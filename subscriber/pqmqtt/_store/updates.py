"""Each device's part in a rollout of firmware. Only the holder of a device's row changes it."""

import enum
from typing import NamedTuple

from pqmqtt._protocol import update
from pqmqtt._protocol.body import Pull, Status
from pqmqtt._protocol.status import details
from pqmqtt._protocol.update import Fault, Phase, Report, Version
from pqmqtt._store.database import Values
from pqmqtt._store.tables import Tables

_LONGEST_PIECE = 4096
_LAST_OFFSET = 2**31 - 2


class Stage(enum.StrEnum):
    WAITING = "waiting"
    ORDERED = "ordered"
    DOWNLOADING = "downloading"
    RESTARTING = "restarting"
    TRIAL = "trial"
    UPDATED = "updated"
    REFUSED = "refused"
    REVERTED = "reverted"
    FAILED = "failed"
    STOPPED = "stopped"
    CANCELLED = "cancelled"


# In these the device still needs the subscriber's help, so it can be held back.
UNCOMMITTED = (Stage.WAITING, Stage.ORDERED, Stage.DOWNLOADING)

_UNFINISHED = (*UNCOMMITTED, Stage.RESTARTING, Stage.TRIAL)
_STAGES: dict[int, Stage] = {
    Phase.DOWNLOADING: Stage.DOWNLOADING,
    Phase.READY: Stage.RESTARTING,
    Phase.TRIAL: Stage.TRIAL,
    Phase.DONE: Stage.UPDATED,
    Phase.REFUSED: Stage.REFUSED,
    Phase.REVERTED: Stage.REVERTED,
}


class Update(NamedTuple):
    """`counter` and `outcome` are its order's, once that is sent and once it is finished."""

    device: str
    rollout: int
    version: Version
    size: int
    received: int
    stage: Stage
    detail: str | None
    last_seen_us: int | None
    counter: int | None
    outcome: str | None

    @property
    def finished(self) -> bool:
        return self.stage not in _UNFINISHED


def _judge(row: Update, report: Report | None) -> tuple[Stage, str | None] | None:
    """Where a status leaves an update whose order was queued."""
    if report and report.counter == row.counter and (stage := _STAGES.get(report.phase)):
        # One that was called off stays so, unless the device had all of the image by then.
        if row.finished and (stage is Stage.DOWNLOADING or report.fault == Fault.WITHDRAWN):
            return None
        failed = stage in (Stage.REFUSED, Stage.REVERTED)
        return stage, update.cause(report.fault) if failed else None
    if row.finished or row.outcome is None:
        return None
    if report and report.runs(row.version):
        return Stage.UPDATED, None
    if row.outcome == "done":
        return Stage.FAILED, "the device has forgotten the order, as when it is erased"
    return Stage.FAILED, f"its order ended as {row.outcome}"


class Updates:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db

    def where(self, condition: str, values: Values = (), end: str = "") -> list[Update]:
        query = f"""SELECT name, rollout, version, size, received, u.state, detail, last_seen_us,
                counter, CASE WHEN c.finished_us IS NOT NULL THEN c.state END
            FROM updates u CROSS JOIN devices d ON d.id = u.device
                CROSS JOIN rollouts r ON r.id = u.rollout LEFT JOIN commands c ON c.id = u.command
            WHERE {condition} {end}"""
        rows = self._db.rows(query, values)
        with self._tables.decoding("an update"):
            return [
                Update._make((*row[:2], Version.of(row[2]), *row[3:5], Stage(row[5]), *row[6:]))
                for row in rows
            ]

    def of_rollout(self, rollout: int) -> list[Update]:
        return self.where("rollout = ?", (rollout,), "ORDER BY name")

    def latest(self) -> dict[str, Update]:
        newest = "rollout = (SELECT max(rollout) FROM updates WHERE device = u.device)"
        return {each.device: each for each in self.where(newest)}

    def move(self, row: Update, stage: Stage, detail: str | None, now_us: int) -> bool:
        """False if it has moved on since it was read."""
        statement = """UPDATE updates SET state = ?, detail = ?, finished_us = ?
            WHERE device = ? AND rollout = ? AND state = ?"""
        finished_us = None if stage in _UNFINISHED else now_us
        key = self._tables.id_of(row.device), row.rollout, row.stage.value
        return bool(self._db.run(statement, (stage.value, detail, finished_us, *key)))

    def take_status(self, device: int, status: Status, now_us: int) -> None:
        report = details(status).firmware
        # A newer update may be waiting while the device still reports on this one.
        chosen = """u.device = ? AND command IS NOT NULL AND (u.finished_us IS NULL
            OR (u.state IN ('stopped', 'cancelled') AND counter = ?))"""
        for row in self.where(chosen, (device, report.counter if report else 0)):
            if (verdict := _judge(row, report)) and verdict[0] is not row.stage:
                self.move(row, *verdict, now_us)

    def take_pull(self, device: int, pull: Pull) -> bytes:
        """No bytes tell the device to give up."""
        query = """SELECT rollout, substr(image, CAST(? AS INTEGER), CAST(? AS INTEGER))
            FROM updates u CROSS JOIN commands c ON c.id = u.command
                CROSS JOIN rollouts r ON r.id = u.rollout
            WHERE u.device = ? AND counter = ? AND u.finished_us IS NULL"""
        span = min(pull.offset, _LAST_OFFSET) + 1, min(pull.length, _LONGEST_PIECE)
        for rollout, piece in self._db.rows(query, (*span, device, pull.counter)):
            if piece:
                statement = "UPDATE updates SET received = ? WHERE device = ? AND rollout = ?"
                self._db.run(statement, (pull.offset + len(piece), device, rollout))
                return bytes(piece)
        return b""
