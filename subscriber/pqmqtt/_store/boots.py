"""When each boot began, which dates the samples that a device took before it had a clock."""

from collections.abc import Iterable, Mapping

from pqmqtt._protocol.body import FIRST_UNIX_TIME, UNKNOWN
from pqmqtt._protocol.receiver import Accepted
from pqmqtt._store.database import Database

# A probe's delay can only make the start seem later. Those that come once the device has its
# clock are further from the samples in question, so drift would count against them.
_NOTE = """INSERT INTO boots VALUES (?, ?, ?)
    ON CONFLICT (device, boot) DO UPDATE SET start_us = excluded.start_us
    WHERE ? = 1 AND excluded.start_us < boots.start_us"""


def note(db: Database, frames: Iterable[Accepted], ids: Mapping[str, int]) -> None:
    rows = [
        (ids[frame.device], probe.boot, start_us, int(probe.error_us == UNKNOWN))
        for frame in frames
        if (probe := frame.body.probe)
        and probe.t1 < FIRST_UNIX_TIME <= (start_us := frame.received_us - probe.t1)
    ]
    db.run_each(_NOTE, rows)


def derived_time(time_us: int, start_us: int | None) -> int | None:
    """None for a sample that has a Unix time of its own, or whose boot sent no probe."""
    return start_us + time_us if start_us and time_us < FIRST_UNIX_TIME else None
