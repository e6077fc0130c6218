"""What the rest of the package asks of a database.

Any method may raise StoreUnavailable, which is worth another try, or Error, which is not.
A method that writes does all of its work or none, and has made it durable when it returns.
"""

import enum
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from pqmqtt._protocol.body import Gap, Sample, Status
from pqmqtt._protocol.commands import Command, State
from pqmqtt._protocol.crypto import VerifyingKey
from pqmqtt._protocol.model import Enrolment, Mode, SiteKeys
from pqmqtt._protocol.receiver import Accepted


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


class Committed(NamedTuple):
    """What a frame did.

    `outcomes` has one for each sample, and `gaps` those that are new or have grown. Its status
    changed the state of `command`, and left others `waiting`. `refusal` says why its new keys
    earn no key receipt. `rotated_to` is the key id of a rotation that it completed.
    """

    outcomes: list[Outcome]
    gaps: list[Gap]
    command: QueuedCommand | None
    waiting: bool
    refusal: str | None
    rotated_to: int | None


@dataclass(frozen=True)
class Device:
    """`decided_us` is when the owner last enrolled it."""

    enrolment: Enrolment
    highest_boot: int
    command_counter: int
    decided_us: int


class StoredSample(NamedTuple):
    """`derived_us` is the Unix time of one that has only uptime, if its boot's start is known."""

    device: str
    sample: Sample
    mode: Mode
    key_id: int | None
    received_us: int
    derived_us: int | None = None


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

    `cloned_us` is when two boards last used its keys at once.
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


class Store(Protocol):
    def claim(self) -> None:
        """Makes this process a subscriber until the store is closed. SQLite admits only one."""

    def is_claimed(self) -> bool:
        """Whether a subscriber is running."""

    def close(self) -> None: ...

    def enrol(
        self,
        devices: Sequence[Enrolment],
        now_us: int,
        *,
        replace: bool = False,
        provisioned: Mapping[str, SiteKeys] | None = None,
    ) -> None:
        """Enrolling the same again does nothing. Any other change needs `replace`.

        That retires the keys that are no longer listed. A new key's id must be the highest yet.
        `provisioned` names the devices with a new image, and the site keys in it.
        """

    def recover(self, device: Enrolment, issued_us: int, restored_us: int) -> bool:
        """Enrols what a voucher of that date names, unless the owner has decided since."""

    def revoke(self, name: str, now_us: int, key_id: int | None = None) -> list[int]:
        """Revokes one signing key, or else the device.

        A successor that nobody ordered goes too, with all of its own. Returns their ids.
        """

    def note_clone(self, name: str, now_us: int) -> None: ...

    def device(self, name: str) -> Device | None: ...

    def next_key_id(self, name: str) -> int: ...

    def kem_sets(self) -> set[str]:
        """The names of the ML-KEM parameter sets that devices are enrolled with."""

    def changes(self, since: int | None) -> tuple[int, list[str]]:
        """The enrolments' revision, and the devices changed after revision `since`, if given."""

    def commit(self, frames: Sequence[Accepted]) -> list[Committed]:
        """Keeps the best-proved bytes for each (device, boot, count), and others as conflicts."""

    def samples(self, which: Selection = EVERYTHING) -> Iterator[StoredSample]:
        """Streams in order of device, boot and count, as do conflicts() and gaps().

        They hold no snapshot while the caller has a row, so a stalled one costs nothing.
        """

    def conflicts(self, which: Selection = EVERYTHING) -> Iterator[StoredSample]: ...

    def gaps(self, which: Selection = EVERYTHING) -> Iterator[StoredGap]: ...

    def evidence(
        self, which: Selection = EVERYTHING
    ) -> Iterator[tuple[StoredSample, bytes | None]]:
        """As samples(), each with its signed frame, and with all else that such a frame holds.

        It leaves out the frames that come after the call, whose keys may be newer.
        """

    def prune(self, before_us: int) -> Pruned:
        """Deletes the samples that arrived earlier, and the signed frames that only they needed.

        It takes many transactions, and may be interrupted. A sample with a conflict stays.
        """

    def prunable(self, before_us: int) -> Pruned:
        """What prune() would delete."""

    def unrepublished(self, before_us: int) -> int:
        """Counts the samples of that age in the republisher's queue, which prune() spares."""

    def drop_unrepublished(self, before_us: int) -> int: ...

    def snapshot(self) -> AbstractContextManager[None]:
        """Within it, reads see the store as it was at one instant."""

    def overview(self, name: str | None = None) -> list[Overview]:
        """One device or all, by name. It reads no sample."""

    def signing_keys(self, name: str | None = None) -> Iterator[StoredKey]:
        """Every one that a device has had, in order of device and id."""

    def queue_commands(self, commands: Sequence[tuple[str, Command]], now_us: int) -> list[int]:
        """Their arguments are locked already. Returns their ids."""

    def command(self, command_id: int) -> QueuedCommand: ...

    def commands(self, name: str, most: int) -> list[QueuedCommand]:
        """The device's latest, oldest first."""

    def start_commands(
        self, offers: Mapping[str, Command | None], now_us: int, spent: int = 0
    ) -> dict[str, QueuedCommand]:
        """Each device's first unfinished command, or else its offer, with a counter if one is left.

        The state is the one from before the call. A new counter is above `spent`.
        """

    def end_command(self, command_id: int, state: State, now_us: int) -> list[QueuedCommand]:
        """Returns the command, unless it was finished already."""

    def cancel_commands(self, name: str, now_us: int) -> list[QueuedCommand]:
        """Ends all of the device's unfinished commands."""
