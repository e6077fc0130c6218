"""The terms that the rest of the protocol shares."""

import enum
import functools
import os
import re
import time
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from pqmqtt._protocol.crypto import EncapsulationKey, SignatureSet, VerifyingKey

DEVICE_NAME = re.compile(r"[a-z0-9_-]{1,32}")
DEFAULT_PREFIX = "pqmqtt"
LAST_KEY_ID = 0xFFFF


class Mode(enum.IntEnum):
    SIGNED_SEALED = 0
    SIGNED = 1
    SEALED = 2
    SIGN_LATER = 3
    PLAIN = 4

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")

    @property
    def needs_session(self) -> bool:
        return self not in (Mode.SIGNED, Mode.PLAIN)


def mask_of(modes: Set[Mode]) -> int:
    """As an image, a voucher and the store hold them: a bit for each mode."""
    return sum(1 << mode for mode in modes)


@functools.cache
def modes_of(bits: int) -> frozenset[Mode]:
    return frozenset(mode for mode in Mode if bits >> mode & 1)


class Reason(enum.StrEnum):
    TOO_LARGE = "too-large"
    UNKNOWN_DEVICE = "unknown-device"
    REVOKED = "revoked"
    MALFORMED = "malformed"
    MODE_NOT_ALLOWED = "mode-not-allowed"
    UNKNOWN_KEY = "unknown-key"
    BAD_SIGNATURE = "bad-signature"
    UNKNOWN_SESSION = "unknown-session"
    REPLAYED = "replayed"
    BAD_SEAL = "bad-seal"
    RATE_LIMITED = "rate-limited"


class PeerError(Exception):
    """The peer's mistake. `detail` is our own text, and never holds the peer's."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason = reason
        self.detail = detail


def malformed(detail: str) -> PeerError:
    return PeerError(Reason.MALFORMED, detail)


@dataclass(frozen=True)
class Enrolment:
    """What a device may do. `keys` maps key ids to the signing keys that are not retired.

    In the middle of a rotation it has two signing keys, and `next_kem_key`. `has_image` says
    that it is known to hold the site's keys.
    """

    name: str
    modes: frozenset[Mode]
    keys: Mapping[int, VerifyingKey]
    kem_key: EncapsulationKey | None = None
    hybrid: bool = False
    revoked: bool = False
    revoked_keys: frozenset[int] = frozenset()
    next_kem_key: EncapsulationKey | None = None
    has_image: bool = field(default=False, compare=False)

    @property
    def kem_keys(self) -> list[EncapsulationKey]:
        return [key for key in (self.kem_key, self.next_kem_key) if key]

    @property
    def signature(self) -> SignatureSet | None:
        return self.keys[max(self.keys)].parameters if self.keys else None

    @property
    def awaits_keys(self) -> bool:
        """It was provisioned to make its own keys, and they are not enrolled yet."""
        keyless = not (self.keys or self.kem_key or self.revoked)
        return keyless and (self.has_image or not self.revoked_keys)


class SiteKeys(NamedTuple):
    """Which of the site's keys a device holds, named as in a status."""

    key_id: int
    kem: bytes


class Clock(Protocol):
    def unix_us(self) -> int:
        """The time that devices are told, and that latency is measured against."""

    def monotonic_us(self) -> int:
        """The time for durations and expiry."""


class SystemClock:
    def unix_us(self) -> int:
        return time.time_ns() // 1000

    def monotonic_us(self) -> int:
        return time.monotonic_ns() // 1000


@dataclass(frozen=True)
class Randomness:
    """A handshake encapsulates to ek_E, then to ek_D, and draws 32 bytes if it is hybrid."""

    token: Callable[[int], bytes] = os.urandom
    encapsulate: Callable[[EncapsulationKey], tuple[bytes, bytes]] = EncapsulationKey.encapsulate
