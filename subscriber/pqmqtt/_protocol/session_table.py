"""Which sessions each device has.

    state      enters by                   leaves by
    pending    an answered message 1       its first authentic frame (to live); its age; a newer
                                           one's confirmation; too many newer ones
    live       confirmation                the next confirmation (to replaced); its age
    replaced   the next confirmation       a short wait; one more confirmation

Nothing that a stranger can send touches a live or replaced session.
"""

from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass, field

from pqmqtt._protocol.bucket import Bucket
from pqmqtt._protocol.handshake import Answer
from pqmqtt._protocol.model import PeerError, Reason
from pqmqtt._protocol.session import Session

_SECOND = 1_000_000
_SWEEP_US = 60 * _SECOND


@dataclass(frozen=True)
class Limits:
    pending_us: int = 30 * _SECOND
    replaced_us: int = 60 * _SECOND
    session_us: int = 25 * 3600 * _SECOND
    pending_per_device: int = 8
    pending_in_all: int = 10_000
    handshakes_per_second_per_device: float = 2
    handshake_burst_per_device: int = 16
    handshakes_per_second: float = 2000
    handshake_burst: int = 20_000


@dataclass(slots=True, eq=False)
class _Entry:
    hello_digest: bytes
    answer: Answer
    expires: int


@dataclass(slots=True)
class _Device:
    bucket: Bucket
    pending: list[_Entry] = field(default_factory=list)
    live: _Entry | None = None
    replaced: _Entry | None = None


class SessionTable:
    """Every `now` is monotonic microseconds."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._devices: dict[str, _Device] = {}
        self._pending: OrderedDict[_Entry, _Device] = OrderedDict()
        self._bucket = Bucket(limits.handshakes_per_second, limits.handshake_burst)
        self._next_sweep = 0

    @property
    def pending(self) -> int:
        return len(self._pending)

    def cached_reply(self, name: str, hello_digest: bytes, now: int) -> bytes | None:
        device = self._device(name, now)
        for entry in (device.live, *device.pending):
            if entry and entry.hello_digest == hello_digest:
                return entry.answer.message
        return None

    def admit(self, name: str, now: int) -> None:
        """Charges one handshake. A device over its own limit costs the others nothing.

        Each device may have one pending however full the table is, so none can be crowded out.
        """
        device = self._device(name, now)
        if not device.bucket.has_token(now):
            raise PeerError(Reason.RATE_LIMITED, "too many handshakes for this device")
        crowded = device.pending and self.pending >= self._limits.pending_in_all
        if crowded or not self._bucket.has_token(now):
            raise PeerError(Reason.RATE_LIMITED, "too many handshakes for this site")
        device.bucket.take()
        self._bucket.take()

    def add(self, name: str, hello_digest: bytes, answer: Answer, now: int) -> None:
        device = self._device(name, now)
        if len(device.pending) >= self._limits.pending_per_device:
            self._drop_pending(device, 1)
        entry = _Entry(hello_digest, answer, now + self._limits.pending_us)
        device.pending.append(entry)
        self._pending[entry] = device

    def find(self, name: str, session_name: bytes, now: int) -> Answer:
        device = self._device(name, now)
        for entry in (device.live, device.replaced, *device.pending):
            if entry and entry.answer.session.name == session_name:
                return entry.answer
        raise PeerError(Reason.UNKNOWN_SESSION, "the device has no session of that name")

    def confirm(self, name: str, session: Session, now: int) -> bool:
        """Notes an authentic frame of a session just found. True if that made it live."""
        device = self._devices[name]
        for position, entry in enumerate(device.pending):
            if entry.answer.session is session:
                self._drop_pending(device, position + 1)
                if old := device.live:
                    old.expires = min(old.expires, now + self._limits.replaced_us)
                device.live, device.replaced = entry, old
                entry.expires = now + self._limits.session_us
                return True
        return False

    def live(self, name: str, now: int) -> Session | None:
        entry = self._device(name, now).live if name in self._devices else None
        return entry.answer.session if entry else None

    def forget(self, name: str, keep: Collection[bytes] = ()) -> None:
        """Ends the device's sessions, but for those under the ML-KEM keys with these digests."""
        if (device := self._devices.get(name)) is None:
            return
        for entry in [each for each in device.pending if each.answer.kem_digest not in keep]:
            device.pending.remove(entry)
            del self._pending[entry]
        if device.live and device.live.answer.kem_digest not in keep:
            device.live = None
        if device.replaced and device.replaced.answer.kem_digest not in keep:
            device.replaced = None

    def _drop_pending(self, device: _Device, oldest: int) -> None:
        for entry in device.pending[:oldest]:
            del self._pending[entry]
        del device.pending[:oldest]

    def _device(self, name: str, now: int) -> _Device:
        while self._pending and (first := next(iter(self._pending))).expires <= now:
            self._drop_pending(self._pending[first], 1)
        # The keys of a device that has gone silent must not stay in memory for ever.
        if now >= self._next_sweep:
            self._next_sweep = now + _SWEEP_US
            for each in self._devices.values():
                _expire(each, now)
        if (device := self._devices.get(name)) is None:
            limits = self._limits
            device = self._devices[name] = _Device(
                Bucket(limits.handshakes_per_second_per_device, limits.handshake_burst_per_device)
            )
        _expire(device, now)
        return device


def _expire(device: _Device, now: int) -> None:
    if device.live and device.live.expires <= now:
        device.live = None
    if device.replaced and device.replaced.expires <= now:
        device.replaced = None
