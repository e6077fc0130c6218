"""Version 1 of the topics and payloads, and Home Assistant's discovery messages."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pqmqtt._protocol.body import Number
from pqmqtt._protocol.kinds import KINDS, Kinds
from pqmqtt._store.feed import Latest, Queued
from pqmqtt._views import records

VERSION = 1


class Message(NamedTuple):
    """An empty payload removes what the broker retains."""

    topic: str
    payload: bytes
    retain: bool = True


def _json(record: records.Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode()


def _derived(time_us: int | None) -> records.Record:
    return {} if time_us is None else {"derived_time_us": time_us}


def _slug(number: Number) -> str:
    """Never a name from site.toml, which may change, and may hold anything."""
    kind = KINDS.get(number.tag)
    return kind.name if kind and kind.named_in_topics else f"0x{number.tag:02x}"


@dataclass(frozen=True)
class Messages:
    """`discovery` is Home Assistant's discovery prefix, or None to leave it out."""

    prefix: str
    discovery: str | None
    kinds: Kinds

    @property
    def birth_topic(self) -> str | None:
        return self.discovery and f"{self.discovery}/status"

    @property
    def status_topic(self) -> str:
        return f"{self._root}/status"

    def sample(self, queued: Queued) -> Message:
        sample = queued.sample
        record = {
            "version": VERSION,
            "device": queued.device,
            "boot": sample.boot,
            "count": sample.number,
            "time_us": sample.time_us,
            **_derived(queued.derived_us),
            "signed": queued.signed,
            "received_us": queued.received_us,
            "readings": [records.reading(each, self.kinds) for each in sample.readings],
        }
        return Message(f"{self._root}/{queued.device}/sample", _json(record), retain=False)

    def state(self, latest: Latest, *, with_config: bool) -> list[Message]:
        record = {
            "version": VERSION,
            "device": latest.device,
            "boot": latest.boot,
            "count": latest.number,
            "time_us": latest.time_us,
            **_derived(latest.derived_us),
            "signed": latest.signed,
            **records.reading(latest.reading, self.kinds),
        }
        state = Message(self._state_topic(latest), _json(record))
        return [self._config(latest), state] if with_config and self.discovery else [state]

    def availability(self, device: str, *, silent: bool) -> Message:
        return Message(f"{self._root}/{device}/availability", b"offline" if silent else b"online")

    def removal(self, latest: Latest) -> list[Message]:
        retained = self.state(latest, with_config=True)
        if self.discovery:
            retained.append(self.availability(latest.device, silent=True))
        return [each._replace(payload=b"") for each in retained]

    @cached_property
    def _root(self) -> str:
        return f"{self.prefix}/v{VERSION}"

    @cached_property
    def _site_id(self) -> str:
        """A prefix may hold characters that Home Assistant's ids may not."""
        return f"pqmqtt_{hashlib.sha256(self.prefix.encode()).hexdigest()[:8]}"

    def _state_topic(self, latest: Latest) -> str:
        number = latest.reading
        return f"{self._root}/{latest.device}/state/{_slug(number)}/{number.channel}"

    def _config(self, latest: Latest) -> Message:
        number, kind = latest.reading, self.kinds.get(latest.reading.tag)
        device_id = f"{self._site_id}_{latest.device}"
        unique_id = f"{device_id}_{_slug(number)}_{number.channel}"
        name = kind.name if kind else f"Reading {_slug(number)}"
        if number.tag in KINDS:
            name = name.capitalize()
        config = {
            "name": f"{name} {number.channel}" if number.channel else name,
            "unique_id": unique_id,
            "state_topic": self._state_topic(latest),
            # The only field that Home Assistant runs as a template, so no name goes into it.
            "value_template": "{{ value_json.value }}",
            "availability": [
                {"topic": self.status_topic},
                {"topic": self.availability(latest.device, silent=False).topic},
            ],
            "availability_mode": "all",
            "state_class": kind.state_class if kind else "measurement",
            "device_class": kind and kind.device_class,
            "unit_of_measurement": kind and kind.unit,
            "suggested_display_precision": kind and kind.decimals,
            "device": {"identifiers": [device_id], "name": latest.device},
            "origin": {"name": "pqmqtt"},
        }
        payload = _json({key: value for key, value in config.items() if value not in (None, "")})
        return Message(f"{self.discovery}/sensor/{unique_id}/config", payload)
