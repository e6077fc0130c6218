"""Opens the messages that arrive, and holds the results until they are committed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pqmqtt._protocol.frames import INTRODUCTION, MESSAGE_1
from pqmqtt._protocol.model import Clock, Reason
from pqmqtt._protocol.receiver import Accepted, Receiver, Rejected, Result, Unverified
from pqmqtt._store.devices import Devices
from pqmqtt._subscriber import events, introductions, verifier
from pqmqtt._subscriber.directory import Directory, Known
from pqmqtt._subscriber.handshakes import HANDSHAKES_AT_ONCE, HandshakeQueue
from pqmqtt._subscriber.key_watch import KeyWatch

# What may wait for a commit. Parsed, it takes many times its size on the wire.
MAX_HELD_MESSAGES = 1024
MAX_HELD_BYTES = 2 << 20

_LONGEST_NAME_SHOWN = 64
_INTRODUCTION = bytes([INTRODUCTION])
_MESSAGE_1 = bytes([MESSAGE_1])


@dataclass(slots=True)
class Held:
    result: Result | Unverified | events.Recovered
    qos: int


class Inbox:
    """`refresh` is Service.refresh. With `shared`, other subscribers use the store too."""

    def __init__(
        self,
        devices: Devices,
        directory: Directory,
        receiver: Receiver,
        keys: KeyWatch,
        clock: Clock,
        *,
        refresh: Callable[[], None],
        shared: bool,
    ) -> None:
        self._devices = devices
        self._directory, self._known = directory, directory.known
        self._receiver = receiver
        self._keys = keys
        self._clock = clock
        self._refresh = refresh
        self._shared = shared
        self.waiting = HandshakeQueue()
        self._held: list[Held] = []
        self._unverified: list[tuple[Held, Unverified]] = []
        self._held_bytes = self._handshakes = 0

    @property
    def full(self) -> bool:
        return len(self._held) >= MAX_HELD_MESSAGES or self._held_bytes >= MAX_HELD_BYTES

    def add(self, name: str, payload: bytes, qos: int) -> None:
        if payload[:1] != _MESSAGE_1 or not self._made_to_wait(name, payload):
            self._open(name, self._directory.find(name), payload, qos)

    def add_stray(self, name: str, payload: bytes, qos: int) -> None:
        """Takes a message from a topic that is no device's."""
        self._open(name, None, payload, qos)

    def batch(self) -> list[Held]:
        """All that is held, verified, with some waiting handshakes. It stays until clear()."""
        self._verify()
        for _ in range(HANDSHAKES_AT_ONCE):
            if not self.waiting or len(self._held) >= MAX_HELD_MESSAGES + HANDSHAKES_AT_ONCE:
                break
            name, message = self.waiting.pop()
            self._open(name, self._directory.find(name), message, 0)
        return self._held

    def clear(self) -> None:
        self._held = []
        self._held_bytes = self._handshakes = 0

    def _made_to_wait(self, name: str, message: bytes) -> bool:
        """Reads nothing of the device, so that a storm's messages soon make way for live frames."""
        self._handshakes += 1
        if self._handshakes <= HANDSHAKES_AT_ONCE and name not in self.waiting:
            return False
        if not self._directory.lists(name):
            return False
        if not self.waiting.push(name, message):
            crowded = Rejected(name, Reason.RATE_LIMITED, "too many handshakes are waiting")
            self._held.append(Held(crowded, 0))
        return True

    def _open(self, name: str, device: Known | None, payload: bytes, qos: int) -> None:
        results: Sequence[Result | Unverified | events.Recovered]
        if (kind := payload[:1]) == _INTRODUCTION:
            results = self._introduce(name[:_LONGEST_NAME_SHOWN], device, payload)
        elif device is None:
            results = self._receiver.open(name[:_LONGEST_NAME_SHOWN], None, payload)
        else:
            if kind == _MESSAGE_1:
                # Message 2 tells the highest boot, to which the frames before this one may add.
                self._verify()
                if self._shared:
                    self._directory.catch_up(name)
                # The backup may have lacked the device, and so all of its numbers.
                device.skip_to(self._keys.keyring.restored_s)
            results = self._receiver.open(
                name, device.enrolment, payload, device.highest_boot, device.command_counter
            )
        for result in results:
            self._held.append(held := Held(result, qos))
            if type(result) is Unverified:
                self._unverified.append((held, result))
                self._held_bytes += len(payload)
            elif type(result) is Accepted:
                self._accept(result)
                self._held_bytes += len(payload)

    def _verify(self) -> None:
        if not self._unverified:
            return
        results = verifier.verify([frame for _, frame in self._unverified], self._clock)
        for (held, _), result in zip(self._unverified, results, strict=True):
            held.result = result
            if type(result) is Accepted:
                self._accept(result)
        self._unverified.clear()

    def _accept(self, frame: Accepted) -> None:
        if device := self._known.get(frame.device):
            device.highest_boot = max(device.highest_boot, frame.highest_boot)

    def _introduce(
        self, name: str, device: Known | None, payload: bytes
    ) -> list[events.Recovered | Rejected]:
        known, now_us = device.enrolment if device else None, self._clock.unix_us()
        recovery = self._keys.keyring.recovery
        results = introductions.take(self._devices, recovery, name, known, payload, now_us)
        if self._keys.keyring.restored_s:
            # Message 1 is close behind.
            self._refresh()
        return results
