"""What a running subscriber reports. Durations are microseconds."""

from dataclasses import dataclass
from typing import NamedTuple

from pqmqtt._protocol.body import Gap, Sample, Timing
from pqmqtt._protocol.model import Mode, Reason
from pqmqtt._protocol.receiver import Confirmed, Rejected
from pqmqtt._store import Outcome, QueuedCommand
from pqmqtt._store.alerts import Alert


class Delivery(NamedTuple):
    """How a frame with samples came. `commit_us` runs from verification to the commit's end."""

    mode: Mode
    signed: bool
    qos: int
    size: int
    samples: int
    received_us: int
    open_us: int
    verify_us: int
    commit_us: int


@dataclass(slots=True)
class Stored:
    """Not frozen, which would make it several times as slow to create."""

    device: str
    sample: Sample
    delivery: Delivery
    latency_us: int | None
    latency_error_us: int | None


@dataclass(frozen=True, slots=True)
class SeenAgain:
    """A duplicate, a conflict, or the signature for a stored sample."""

    device: str
    sample: Sample
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class GapReported:
    device: str
    gap: Gap


@dataclass(frozen=True, slots=True)
class HealthReported:
    device: str
    fields: tuple[tuple[int, int], ...]


@dataclass(frozen=True, slots=True)
class TimingReported:
    device: str
    timing: Timing


@dataclass(frozen=True, slots=True)
class CommandChanged:
    """It is finished, or on trial."""

    command: QueuedCommand


@dataclass(frozen=True, slots=True)
class Rotated:
    device: str
    key_id: int


@dataclass(frozen=True, slots=True)
class Recovered:
    """A restored site has enrolled keys that its backup lacked."""

    device: str
    key_id: int


@dataclass(frozen=True, slots=True)
class Cloned:
    """Two boards are using the device's keys at once."""

    device: str


@dataclass(frozen=True, slots=True)
class AlertChanged:
    alert: Alert


@dataclass(frozen=True, slots=True)
class Suppressed:
    """Counts the rejections that got no event, with the enrolled devices that had the most."""

    reasons: dict[Reason, int]
    devices: dict[str, int]


@dataclass(frozen=True, slots=True)
class Ready:
    """The first subscription is in place."""


@dataclass(frozen=True, slots=True)
class Shares:
    """The shares of the devices that it now serves, as one of so many subscribers."""

    served: tuple[int, ...]
    subscribers: int


@dataclass(frozen=True, slots=True)
class Trouble:
    """`part`, such as "broker" or "store", has failed, or is `ok` again."""

    part: str
    ok: bool
    message: str


Event = (
    Stored
    | SeenAgain
    | Rejected
    | Suppressed
    | Confirmed
    | GapReported
    | HealthReported
    | TimingReported
    | CommandChanged
    | Rotated
    | Recovered
    | Cloned
    | AlertChanged
    | Ready
    | Shares
    | Trouble
)
