"""The commands of docs/reference/protocol.md, and what can become of one."""

import enum
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field

from pqmqtt._errors import Error
from pqmqtt._protocol import body, frames, image
from pqmqtt._protocol.crypto import EncapsulationKey, SigningKey, VerifyingKey
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.update import Facts

LAST_COUNTER = 0xFFFF_FFFF
MAX_ARGUMENT = 1024


class Operation(enum.IntEnum):
    SET = 1
    ROTATE = 2
    APPLICATION = 3
    UPDATE = 4
    RESTART = 5
    NEXT_NETWORK = 6


class State(enum.StrEnum):
    QUEUED = "queued"
    SENT = "sent"
    TRYING = "trying"
    DONE = "done"
    UNKNOWN = "unknown"
    INVALID = "invalid"
    MODE_NOT_ALLOWED = "mode-not-allowed"
    ROLLED_BACK = "rolled-back"
    REFUSED = "refused"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    CANCELLED = "cancelled"
    UNCONFIRMED = "unconfirmed"
    UNSENDABLE = "unsendable"

    @property
    def final(self) -> bool:
        return self not in (State.QUEUED, State.SENT, State.TRYING)

    @classmethod
    def of(cls, status: body.Status) -> "State":
        return _OUTCOMES.get(status.outcome, cls.FAILED)


_OUTCOMES = {
    0: State.DONE,
    1: State.UNKNOWN,
    2: State.INVALID,
    3: State.MODE_NOT_ALLOWED,
    4: State.ROLLED_BACK,
    5: State.TRYING,
    6: State.REFUSED,
    7: State.INTERRUPTED,
}


@dataclass(frozen=True)
class Command:
    """`summary` is kept and shown, so it holds no secret. `mode` is one that it switches to."""

    operation: int
    argument: bytes = field(repr=False)
    summary: str
    mode: Mode | None = None


def change(
    *,
    mode: Mode | None = None,
    network: Mapping[str, str | int | None] | None = None,
    **settings: int | None,
) -> Command:
    """Names are those of settings.SETTINGS, and of image.NETWORK. None restores a default."""
    values = {} if mode is None else {image.MODE: bytes([mode])}
    shown = [] if mode is None else [f"mode={mode.label}"]
    values |= image.setting_values(settings) | image.network_values(network or {})
    for name, value in {**settings, **(network or {})}.items():
        text = "(default)" if value is None else "(hidden)" if "password" in name else value
        shown.append(f"{name}={text}")
    if not values:
        raise Error("the command changes nothing: name a setting")
    argument = b"".join(body.tlv(tag, value) for tag, value in sorted(values.items()))
    return Command(Operation.SET, argument, f"set {' '.join(shown)}", mode)


def next_network(network: Mapping[str, str | int | None]) -> Command:
    """What is not named stays as in the network in use. With nothing named, there is none."""
    if not network:
        return Command(Operation.NEXT_NETWORK, b"", "no second network")
    settings = change(network=network)
    summary = f"next network {settings.summary.removeprefix('set ')}"
    return Command(Operation.NEXT_NETWORK, settings.argument, summary)


def restart() -> Command:
    return Command(Operation.RESTART, b"", "restart")


def update(image: Facts) -> Command:
    return Command(Operation.UPDATE, image.order, f"update to {image.version}")


def rotate() -> Command:
    return Command(Operation.ROTATE, b"", "rotate")


def application(data: bytes) -> Command:
    if len(data) > MAX_ARGUMENT:
        raise Error(f"the command has {len(data)} bytes: a device takes up to {MAX_ARGUMENT}")
    return Command(Operation.APPLICATION, data, f"application, {len(data)} B")


def site_kem_key(key_id: int, key: EncapsulationKey) -> Command:
    argument = body.tlv(image.SITE_KEM_KEY, key.raw)
    return Command(Operation.SET, argument, f"site key {key.parameters.name} {key_id}")


def site_signing_key(key_id: int, key: VerifyingKey) -> Command:
    argument = body.tlv(image.SITE_KEY, image.key_value(key.parameters, key_id, key.raw))
    return Command(Operation.SET, argument, f"site key {key.parameters.name} {key_id}")


def signed(
    device: str, counter: int, command: Command, key_id: int, key: SigningKey, time_s: int
) -> bytes:
    value = struct.pack(">IB", counter, command.operation) + command.argument
    return frames.signed_by(key, key_id, "down", device, body.tlv(body.COMMAND, value), time_s)
