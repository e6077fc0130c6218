"""What follows a status's first fields. Released devices send none of it."""

import enum
import struct
from contextlib import suppress
from typing import NamedTuple

from pqmqtt._protocol import body
from pqmqtt._protocol.model import PeerError
from pqmqtt._protocol.update import Report

_FIELDS = struct.Struct(">BBH")
_CAN_RESTART = 0x01
_REPLY, _FIRMWARE = 0x01, 0x02
_REPLY_BYTES = 64


class Second(enum.IntEnum):
    """What the network that a device holds in reserve is."""

    NONE = 0
    NEXT = 1
    FORMER = 2


class Details(NamedTuple):
    """`second` is None for firmware that keeps no second network. `trial_s` is what is left."""

    can_restart: bool = False
    second: Second | None = None
    trial_s: int = 0
    reply: bytes | None = None
    firmware: Report | None = None


def details(status: body.Status | None) -> Details:
    if status is None or len(status.more) < _FIELDS.size:
        return Details()
    abilities, second, trial_s = _FIELDS.unpack_from(status.more)
    values: dict[int, bytes] = {}
    with suppress(PeerError):
        values.update(body.split(status.more, _FIELDS.size))
    return Details(
        bool(abilities & _CAN_RESTART),
        Second(second) if second <= Second.FORMER else Second.NONE,
        trial_s,
        values.get(_REPLY, b"")[:_REPLY_BYTES] or None,
        Report.unpack(values.get(_FIRMWARE, b"")),
    )
