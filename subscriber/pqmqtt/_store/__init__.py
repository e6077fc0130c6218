"""What goes into the store and comes out of it. `store.Store` has the parts that do the work.

Any method may raise StoreUnavailable, which is worth another try, or Error, which is not.
A method that writes does all of its work or none, and has made it durable when it returns.
"""

import enum
from dataclasses import dataclass
from typing import NamedTuple

from pqmqtt._protocol.body import FIRST_UNIX_TIME, Gap, Sample, Status
from pqmqtt._protocol.commands import State
from pqmqtt._protocol.crypto import VerifyingKey
from pqmqtt._protocol.model import Enrolment, Mode, SiteKeys

# The databases' integers are signed. A sample's own bytes keep any later time.
LATEST_TIME = (1 << 63) - 1


class Outcome(enum.StrEnum):
    NEW = "sample"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"
    ATTESTED = "attested"


class QueuedCommand(NamedTuple):
    """`locked` is the argument under Keyring.lock(), and is erased when the command finishes."""

    id: int
    device: str
    operation: int
    summary: str
    counter: int | None
    queued_us: int
    finished_us: int | None
    state: State
    locked: bytes
    reply: bytes | None = None


class Committed(NamedTuple):
    """What a frame did.

    `outcomes` has one for each sample, and `gaps` those that are new or have grown. Its status
    changed the state of `command`, and left others `waiting`. `refusal` says why its new keys
    earn no key receipt. `rotated_to` is the key id of a rotation that it completed. `piece`
    answers its pull.
    """

    outcomes: list[Outcome]
    gaps: list[Gap]
    command: QueuedCommand | None
    waiting: bool
    refusal: str | None
    rotated_to: int | None
    piece: bytes | None


@dataclass(frozen=True)
class Device:
    """`decided_us` is when the owner last enrolled it."""

    enrolment: Enrolment
    highest_boot: int
    command_counter: int
    decided_us: int


class Description(NamedTuple):
    """None leaves a field as it is, and "" empties it. `period_ms` is the time between frames."""

    label: str | None = None
    location: str | None = None
    period_ms: int | None = None


class StoredSample(NamedTuple):
    """`derived_us` is the Unix time of one that has only uptime, if its boot's start is known."""

    device: str
    sample: Sample
    mode: Mode
    key_id: int | None
    received_us: int
    derived_us: int | None = None

    @property
    def when_us(self) -> int:
        """As a Selection places it."""
        time_us = self.sample.time_us
        return time_us if time_us >= FIRST_UNIX_TIME else self.derived_us or self.received_us


class StoredGap(NamedTuple):
    """`stored` counts the samples of the range that arrived all the same.

    One that is `inferred` was not reported by the device: it is a hole in the numbering.
    """

    device: str
    gap: Gap
    stored: int
    received_us: int
    inferred: bool = False


class Selection(NamedTuple):
    """From `since_us` up to, but without, `until_us`. None sets no bound.

    A sample goes by when it was read, or by its arrival if that cannot be told. Conflicts and gaps
    go by their arrival.
    """

    devices: frozenset[str] | None = None
    since_us: int | None = None
    until_us: int | None = None


EVERYTHING = Selection()


class Pruned(NamedTuple):
    samples: int = 0
    frames: int = 0

    def plus(self, samples: int, frames: int) -> "Pruned":
        return Pruned(self.samples + samples, self.frames + frames)


class StoredKey(NamedTuple):
    """A signing key. One that came by rotation has the two frames that announced it."""

    device: str
    key_id: int
    key: VerifyingKey
    enrolled_us: int
    retired_us: int | None
    revoked_us: int | None
    by_old: bytes | None
    by_new: bytes | None


class Overview(NamedTuple):
    """`key_ids` are the signing keys in use, and `commands` counts the unfinished.

    `cloned_us` is when two boards last used its keys at once. A `mute` one has been heard since it
    was enrolled, and has sent no status, so its firmware takes no commands.
    """

    name: str
    modes: frozenset[Mode]
    revoked_us: int | None
    last_seen_us: int | None
    last_mode: Mode | None
    health: tuple[tuple[int, int], ...]
    status: Status | None
    site_keys: SiteKeys | None
    key_ids: tuple[int, ...]
    signature: str | None
    kem: str | None
    gaps: int
    dropped: int
    holes: int
    missing: int
    commands: int
    cloned_us: int | None
    mute: bool
