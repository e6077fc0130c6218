"""What each device is doing now, and the alerts that only the passing of time changes."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from pqmqtt._protocol.body import Number, Status, parse_sample
from pqmqtt._protocol.durations import SECOND_US
from pqmqtt._protocol.limits import Limit
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.status import details
from pqmqtt._protocol.update import Version
from pqmqtt._store.alerts import About, Alert, Alerts, limit_in
from pqmqtt._store.database import Row
from pqmqtt._store.samples import WHEN
from pqmqtt._store.tables import Tables, only

# A gap or a conflict is an instant. Its alert lasts until there has been none for this long.
QUIET_US = 3600 * SECOND_US

_HEALTH_VERSION = str(0x0C)
_SAMPLES_SEARCHED = 8
_MOST_READINGS = 64
_UNKNOWN_PATIENCE_US = 900 * SECOND_US
_LEAST_PATIENCE_US = 30 * SECOND_US


class Pulse(NamedTuple):
    """It is overdue when no new sample has come for `patience_us`."""

    id: int
    name: str
    label: str | None
    location: str | None
    revoked: bool
    heard_us: int | None
    sampled_us: int | None
    patience_us: int
    version: Version | None

    @property
    def due_us(self) -> int | None:
        return None if self.sampled_us is None else self.sampled_us + self.patience_us

    def is_overdue(self, now_us: int) -> bool:
        return not self.revoked and (due_us := self.due_us) is not None and now_us > due_us


class Recent(NamedTuple):
    """A reading's newest value. One that is not `verified` came in `plain` mode."""

    number: Number
    time_us: int
    signed: bool
    verified: bool


def _pulse(row: Row, silent_after_us: int | None) -> Pulse:
    device, name, label, location, revoked_us, heard_us, sampled_us, period_ms = row[:8]
    fields = Status.unpack(row[8]) if row[8] else None
    if silent_after_us is None:
        if fields:
            period_ms = fields.interval_ms * fields.batch
        silent_after_us = _UNKNOWN_PATIENCE_US
        if period_ms:
            silent_after_us = max(3000 * period_ms, _LEAST_PATIENCE_US)
    revoked = revoked_us is not None
    # After a restart, a status comes some seconds before a health report.
    if report := details(fields).firmware:
        version: Version | None = report.version
    else:
        number = json.loads(row[9] or "{}").get(_HEALTH_VERSION)
        version = None if number is None else Version.of(number)
    times = heard_us, sampled_us, silent_after_us
    return Pulse(device, name, label, location, revoked, *times, version)


class Watching:
    def __init__(self, tables: Tables, alerts: Alerts) -> None:
        self._tables, self._db, self._alerts = tables, tables.db, alerts

    def pulses(self, silent_after_us: int | None, name: str | None = None) -> list[Pulse]:
        chosen, values = only("name", name)
        query = f"""SELECT id, name, label, location, revoked_us, last_seen_us, sampled_us,
            period_ms, status, health FROM devices WHERE {chosen}"""
        rows = self._db.rows(query, values)
        with self._tables.decoding("a device's state"):
            return [_pulse(row, silent_after_us) for row in rows]

    def recent(self, devices: Sequence[Pulse]) -> dict[int, list[Recent]]:
        """From each one's last few samples, since a sample need not hold every reading."""
        query = f"""SELECT device, {WHEN}, evidence, mode, data FROM samples s
            WHERE device = ? ORDER BY boot DESC, count DESC LIMIT {_SAMPLES_SEARCHED}"""
        found: defaultdict[int, dict[tuple[int, int], Recent]] = defaultdict(dict)
        rows = self._db.rows_of_each(query, [(each.id,) for each in devices])
        with self._tables.decoding("a sample"):
            for device, time_us, evidence, mode, data in rows:
                known, signed = found[device], evidence is not None
                for each in parse_sample(data).readings[: _MOST_READINGS - len(known)]:
                    if type(each) is Number and each[:2] not in known:
                        verified = signed or mode != Mode.PLAIN
                        known[each[:2]] = Recent(each, time_us, signed, verified)
        return {each.id: sorted(found[each.id].values()) for each in devices}

    def review(
        self,
        limits_of: Callable[[str], Sequence[Limit]],
        silent_after_us: int | None,
        now_us: int,
        listening_us: int,
    ) -> None:
        """It writes only if there is a change. `listening_us` is how long it could have heard."""

        def changes(name: str | None) -> dict[str, list[Callable[[], object]]]:
            found: defaultdict[str, list[Callable[[], object]]] = defaultdict(list)
            pulses = {each.name: each for each in self.pulses(silent_after_us, name)}
            chosen, values = only("name", name)
            overdue = {
                each.name
                for each in pulses.values()
                if each.is_overdue(now_us)
                and listening_us >= min(each.patience_us, _LEAST_PATIENCE_US)
            }
            for alert in self._alerts.where(f"cleared_us IS NULL AND {chosen}", values, end=""):
                if alert.about is About.SILENT:
                    overdue.discard(alert.device)
                if end := _end(alert, pulses[alert.device], limits_of, now_us):
                    found[alert.device].append(partial(self._alerts.clear, alert.id, *end, now_us))
            for each in map(pulses.__getitem__, overdue):
                add = partial(self._alerts.add, each.id, About.SILENT, each.sampled_us or 0, now_us)
                found[each.name].append(add)
            query = f"""SELECT name, id, subject FROM excursions e
                CROSS JOIN devices d ON d.id = e.device WHERE {chosen}"""
            for device, *key in self._db.rows(query, values):
                if pulses[device].revoked or not _holds(limit_in(key[1]), limits_of(device)):
                    statement = "DELETE FROM excursions WHERE device = ? AND subject = ?"
                    found[device].append(partial(self._db.run, statement, key))
            return found

        with self._db.snapshot():
            names = sorted(changes(None))
        if names:
            with self._tables.writing():
                self._tables.hold(names)
                # Another subscriber may have been first.
                for name in names:
                    for change in changes(name)[name]:
                        change()


def _holds(subject: Limit, limits: Sequence[Limit]) -> bool:
    channel = subject.channel or 0
    return any(e.covers(subject.tag, channel) and e.on(channel) == subject for e in limits)


def _end(
    alert: Alert, pulse: Pulse, limits_of: Callable[[str], Sequence[Limit]], now_us: int
) -> tuple[int | None] | None:
    """When an alert that is over ended, with None for one that is withdrawn."""
    if pulse.revoked or (alert.limit and not _holds(alert.limit, limits_of(pulse.name))):
        return (None,)
    if alert.about is About.SILENT and pulse.sampled_us != alert.began_us:
        return (pulse.sampled_us,)
    if alert.about is About.SILENT and not pulse.is_overdue(now_us):
        return (None,)
    if alert.about in (About.GAP, About.CONFLICT) and now_us - (alert.worst or 0) > QUIET_US:
        return (alert.worst,)
    return None
