"""The measurement command, and what a device says in return (docs/reference/protocol.md)."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from pqmqtt._protocol.body import Opaque, Sample

VERSION = 1
BACKENDS = ("tuned", "pqclean")
SIGNING = ("packed", "cached", "online")

_PLAN = struct.Struct(">4sBHBHIIH")
_STAMP = struct.Struct(">HII")
_OPAQUE = 0x7F
_BUILD, _BAUD, _PAYLOAD, HANDSHAKE_US, ENDED = range(0x40, 0x45)

LEAST_PAYLOAD = _STAMP.size
MOST_PAYLOAD = 947


@dataclass(frozen=True)
class Plan:
    """With no interval, the device keeps `window` samples on their way."""

    samples: int = 0
    payload: int = LEAST_PAYLOAD
    interval_us: int = 0
    window: int = 0
    resend: bool = True
    handshake: bool = False
    ecdsa_key: bytes = field(default=b"", repr=False)

    def encode(self, tag: int) -> bytes:
        flags = (not self.resend) | bool(self.ecdsa_key) << 1 | self.handshake << 2
        values = self.payload, self.samples, self.interval_us, self.window
        return _PLAN.pack(b"PQML", VERSION, tag, flags, *values) + self.ecdsa_key


class Stamp(NamedTuple):
    """`due_us` is the low 32 bits of the device's uptime."""

    tag: int
    place: int
    due_us: int


def stamp(sample: Sample) -> Stamp | None:
    reading = sample.readings[0] if sample.readings else None
    if isinstance(reading, Opaque) and reading.tag == _OPAQUE and len(reading.value) >= _STAMP.size:
        return Stamp(*_STAMP.unpack_from(reading.value))
    return None


def unwrap(low_bits: int, near: int) -> int:
    """The uptime with those low 32 bits that is within 35 minutes of `near`."""
    return near + (low_bits - near + 2**31) % 2**32 - 2**31


class Build(NamedTuple):
    backend: str
    signing: str
    baud: int
    most_payload: int

    @classmethod
    def of(cls, health: Mapping[int, int]) -> Self | None:
        """None for firmware that does not take this version's commands."""
        version, backend, signing = struct.unpack(">HBB", health.get(_BUILD, 0).to_bytes(4))
        if version != VERSION or backend >= len(BACKENDS) or signing >= len(SIGNING):
            return None
        baud, payload = health.get(_BAUD, 0), health.get(_PAYLOAD, 0)
        return cls(BACKENDS[backend], SIGNING[signing], baud, payload)


def mqtt_bytes(topic: str, payload: int, qos: int) -> tuple[int, int]:
    """What one message costs in MQTT 3.1.1, from its sender and towards it."""
    remaining = 2 + len(topic.encode()) + (2 if qos else 0) + payload
    length_bytes = max(1, -(-remaining.bit_length() // 7))
    # PUBACK; or PUBREC, PUBREL and PUBCOMP. Each has four bytes.
    return 1 + length_bytes + remaining + (4 if qos == 2 else 0), 4 * qos
