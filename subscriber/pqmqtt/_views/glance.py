"""The fleet at a glance: each device's state, newest readings and open alerts."""

import enum
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pqmqtt._protocol import durations
from pqmqtt._protocol.kinds import Kinds, kind_of, title
from pqmqtt._protocol.limits import Limit
from pqmqtt._site.rules import Rules
from pqmqtt._store.alerts import About, Alert
from pqmqtt._store.rollouts import PRESENT_US
from pqmqtt._store.store import Store
from pqmqtt._store.watching import Pulse, Recent
from pqmqtt._views import records
from pqmqtt._views.records import Record


class State(enum.StrEnum):
    """The first that applies."""

    REVOKED = "revoked"
    SILENT = "silent"
    NO_SAMPLES = "no-samples"
    ALERTING = "alerting"
    OK = "ok"


class Glance(NamedTuple):
    pulse: Pulse
    state: State
    readings: Sequence[Recent]
    alerts: list[Alert]
    limits: Sequence[Limit]

    def is_outside(self, reading: Recent) -> bool:
        tag, channel, value = reading.number
        return any(limit.covers(tag, channel) and limit.excess(value) for limit in self.limits)


def as_people_count(text: str) -> tuple[list[str | int], str]:
    """A key by which fridge-2 comes before fridge-10."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], text


def _state(pulse: Pulse, alerts: list[Alert], now_us: int) -> State:
    if pulse.revoked:
        return State.REVOKED
    if pulse.heard_us is None:
        return State.NO_SAMPLES
    if pulse.due_us is None or pulse.is_overdue(now_us):
        lately_us = max(pulse.due_us or 0, now_us - max(pulse.patience_us, PRESENT_US))
        return State.NO_SAMPLES if pulse.heard_us > lately_us else State.SILENT
    return State.ALERTING if any(a.about is not About.SILENT for a in alerts) else State.OK


def fleet(
    store: Store, rules: Rules, now_us: int, name: str | None = None, *, readings: bool = True
) -> list[Glance]:
    alerts: defaultdict[str, list[Alert]] = defaultdict(list)
    with store.snapshot():
        pulses = store.watching.pulses(rules.silent_after_us, name)
        recent = store.watching.recent(pulses) if readings else {}
        for alert in store.alerts.open():
            alerts[alert.device].append(alert)
    return [
        Glance(
            each,
            _state(each, alerts[each.name], now_us),
            recent.get(each.id, ()),
            alerts[each.name],
            rules.limits_of(each.name),
        )
        for each in sorted(pulses, key=lambda each: as_people_count(each.name))
    ]


def ago(then_us: int | None, now_us: int) -> str:
    return "never" if then_us is None else f"{durations.roughly(now_us - then_us)} ago"


def taken_us(device: Glance) -> int | None:
    """When its newest reading was taken, which in a backlog is long before it came."""
    return max((each.time_us for each in device.readings), default=device.pulse.sampled_us)


def reading_text(each: Recent, kinds: Kinds) -> str:
    tag, channel, value = each.number
    text = f"{title(kinds, tag, channel)} {records.quantity(value, tag, kinds)}"
    return text if each.verified else f"{text} (unverified)"


def record(device: Glance, kinds: Kinds) -> Record:
    pulse = device.pulse
    return {
        "device": pulse.name,
        "label": pulse.label,
        "location": pulse.location,
        "state": device.state.value,
        "version": pulse.version and str(pulse.version),
        "last_seen_us": pulse.heard_us,
        "last_sample_us": pulse.sampled_us,
        "readings": [
            {
                **records.reading(each.number, kinds),
                "unit": kind_of(kinds, each.number.tag).unit,
                "time_us": each.time_us,
                "signed": each.signed,
                "verified": each.verified,
                "outside": device.is_outside(each),
            }
            for each in device.readings
        ],
        "alerts": [records.alert(each, kinds) for each in device.alerts],
    }
