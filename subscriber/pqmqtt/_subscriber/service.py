"""Joins the protocol to the store, with no transport.

receive() opens a message, and holds the result. commit() verifies all that is held, stores it in
one transaction, and only then gives out its events and its answers. Commands leave from
commit() too, so call it several times a second even when nothing has come.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pqmqtt._errors import Error, StoreUnavailable
from pqmqtt._protocol import body, rotation
from pqmqtt._protocol.crypto import DecapsulationKey
from pqmqtt._protocol.frames import INTRODUCTION, MESSAGE_1
from pqmqtt._protocol.model import (
    DEFAULT_PREFIX,
    Clock,
    Enrolment,
    Randomness,
    Reason,
    SystemClock,
)
from pqmqtt._protocol.receiver import Accepted, Answered, Receiver, Rejected, Result, Unverified
from pqmqtt._protocol.session_table import Limits
from pqmqtt._site.keyring import Keyring
from pqmqtt._store import Committed, Outcome
from pqmqtt._store.store import Store
from pqmqtt._subscriber import events, introductions, verifier
from pqmqtt._subscriber.commander import Commander, Round
from pqmqtt._subscriber.directory import Directory, Known
from pqmqtt._subscriber.events import Delivery, Event, Stored
from pqmqtt._subscriber.floods import Lobby, RejectionLog, Tally

# What may wait for a commit. Parsed, it takes many times its size on the wire.
MAX_HELD_MESSAGES = 1024
MAX_HELD_BYTES = 2 << 20

# Between two commits. Later handshakes wait in the lobby, of which each commit serves as many.
HANDSHAKES_AT_ONCE = 32

_LONGEST_NAME_SHOWN = 64
_INTRODUCTION = bytes([INTRODUCTION])
_MESSAGE_1 = bytes([MESSAGE_1])


class Downlink(NamedTuple):
    """To be published at QoS 0."""

    topic: str
    payload: bytes


@dataclass
class Output:
    """`rejections` counts them all, while in a flood `events` holds only the first."""

    events: list[Event]
    downlinks: list[Downlink] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    rejections: Tally = field(default_factory=Counter)


@dataclass(slots=True)
class _Held:
    result: Result | Unverified | events.Recovered
    qos: int


class Service:
    """With `emulated`, the devices' time is not the host's, so no latency is given.

    `site_keys` is Site.keyring, which gives a new object when the keys have changed. With ML-KEM
    keys alone, no command can be signed. With `shared`, other subscribers use the store too.
    """

    def __init__(
        self,
        store: Store,
        site_keys: Callable[[], Keyring] | Iterable[DecapsulationKey],
        *,
        prefix: str = DEFAULT_PREFIX,
        clock: Clock | None = None,
        randomness: Randomness | None = None,
        limits: Limits | None = None,
        emulated: bool = False,
        shared: bool = False,
    ) -> None:
        self._store = store
        self._prefix = prefix
        self._clock = clock or SystemClock()
        self._read_keys = site_keys if callable(site_keys) else None
        self._keyring = site_keys() if callable(site_keys) else Keyring({})
        self._keys_trouble: str | None = None
        kem_keys = self._keyring.handshake_keys() if callable(site_keys) else site_keys
        self._receiver = Receiver(kem_keys, self._clock, randomness, limits)
        self._commander = Commander(store, self._receiver, self._clock, self._keyring)
        self._emulated = emulated
        self._shared = shared
        self._directory = Directory(store)
        self._devices = self._directory.known
        self._refreshed = False
        self._held: list[_Held] = []
        self._unverified: list[tuple[_Held, Unverified]] = []
        self._held_bytes = self._handshakes = 0
        self._lobby = Lobby()
        self._log = RejectionLog()

    @property
    def topic_filter(self) -> str:
        return f"{self._prefix}/+/up"

    @property
    def full(self) -> bool:
        return len(self._held) >= MAX_HELD_MESSAGES or self._held_bytes >= MAX_HELD_BYTES

    @property
    def busy(self) -> bool:
        """Handshakes are waiting, so the next commit should not wait for a message."""
        return bool(self._lobby)

    def receive(self, topic: str, payload: bytes, qos: int) -> None:
        """Raises StoreUnavailable, having taken nothing, if it is full or cannot read the store."""
        if self.full:
            raise StoreUnavailable("too much is waiting for the store: commit first")
        if not self._refreshed:
            self.refresh()
            self._refreshed = True
        name = topic.removeprefix(f"{self._prefix}/").removesuffix("/up")
        if topic != f"{self._prefix}/{name}/up":
            self._take(name, None, payload, qos)
        elif payload[:1] != _MESSAGE_1 or not self._made_to_wait(name, payload):
            self._take(name, self._directory.find(name), payload, qos)

    def _made_to_wait(self, name: str, message: bytes) -> bool:
        """Reads nothing of the device, so that a storm's messages soon make way for live frames."""
        self._handshakes += 1
        if self._handshakes <= HANDSHAKES_AT_ONCE and name not in self._lobby:
            return False
        if not self._directory.lists(name):
            return False
        if not self._lobby.enter(name, message):
            crowded = Rejected(name, Reason.RATE_LIMITED, "too many handshakes are waiting")
            self._held.append(_Held(crowded, 0))
        return True

    def _take(self, name: str, device: Known | None, payload: bytes, qos: int) -> None:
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
                device.skip_to(self._keyring.restored_s)
            results = self._receiver.open(
                name, device.enrolment, payload, device.highest_boot, device.command_counter
            )
        for result in results:
            self._held.append(held := _Held(result, qos))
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
        if device := self._devices.get(frame.device):
            device.highest_boot = max(device.highest_boot, frame.highest_boot)

    def commit(self) -> Output:
        """When it returns, every message taken may be acknowledged. If it raises, all are kept."""
        self._verify()
        self._serve_lobby()
        frames = [held.result for held in self._held if type(held.result) is Accepted]
        committed = iter(self._store.ingest.commit(frames) if frames else ())
        now, now_us = self._clock.monotonic_us(), self._clock.unix_us()
        batch, self._held = self._held, []
        self._held_bytes = self._handshakes = 0
        self._refreshed = False

        output = Output([])
        for held in batch:
            if isinstance(result := held.result, Accepted):
                commit_us = max(0, now_us - result.verified_us)
                self._report(output, result, next(committed), held.qos, commit_us)
            elif isinstance(result, Rejected):
                self._reject(output, result, now)
            elif isinstance(result, Answered):
                output.downlinks.append(self._downlink(result.device, result.message))
            elif not isinstance(result, Unverified):
                output.events.append(result)
        if summary := self._log.summary(now):
            output.events.append(summary)
        output.downlinks += [
            self._downlink(name, frame) for name, frame in self._answers(frames) if frame
        ]
        self._follow_keys(output)
        self._command(output)
        return output

    def keep_only(self, serves: Callable[[str], bool]) -> None:
        """Forgets the other devices. What is held of theirs is still stored, with no receipt."""
        self._lobby.keep_only(serves)
        for name in [name for name in self._devices if not serves(name)]:
            del self._devices[name]
            self._receiver.end_sessions(name)
            self._commander.forget(name)

    def _serve_lobby(self) -> None:
        for _ in range(HANDSHAKES_AT_ONCE):
            if not self._lobby or len(self._held) >= MAX_HELD_MESSAGES + HANDSHAKES_AT_ONCE:
                return
            name, message = self._lobby.leave()
            self._take(name, self._directory.find(name), message, 0)

    def _reject(self, output: Output, rejected: Rejected, now: int) -> None:
        source = rejected.device if self._directory.has_met(rejected.device) else None
        output.rejections[source, rejected.reason] += 1
        if self._log.shows(source, rejected.reason, now):
            output.events.append(rejected)

    def _introduce(
        self, name: str, device: Known | None, payload: bytes
    ) -> list[events.Recovered | Rejected]:
        known, now_us = device.enrolment if device else None, self._clock.unix_us()
        recovery = self._keyring.recovery
        results = introductions.take(self._store.devices, recovery, name, known, payload, now_us)
        if self._keyring.restored_s:
            # Message 1 is close behind.
            self.refresh()
        return results

    def _follow_keys(self, output: Output) -> None:
        if self._read_keys is None:
            return
        trouble = None
        try:
            if (keyring := self._read_keys()) is not self._keyring:
                self._keyring = keyring
                self._receiver.site_keys = tuple(keyring.handshake_keys())
                self._commander.use(keyring)
        except Error as error:
            trouble = f"going on with the site's keys as they were, since {error}"
        if trouble != self._keys_trouble:
            self._keys_trouble = trouble
            message = trouble or "the site's keys can be read again"
            output.events.append(events.Trouble("keys", trouble is None, message))

    def _command(self, output: Output) -> None:
        done = Round()
        # The frames are committed, and their answers must go out. Commands can wait.
        with suppress(StoreUnavailable):
            self.refresh()
            self._commander.run(done)
        output.downlinks += (self._downlink(name, frame) for name, frame in done.frames)
        output.events += map(events.CommandChanged, done.finished)

    def _downlink(self, name: str, frame: bytes) -> Downlink:
        return Downlink(f"{self._prefix}/{name}/down", frame)

    def _answers(self, frames: list[Accepted]) -> Iterator[tuple[str, bytes | None]]:
        """Replies go last, since a device takes one as its cue to resend what has no receipt."""
        samples: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        gaps: defaultdict[str, list[body.Gap]] = defaultdict(list)
        for frame in frames:
            if frame.body.samples and frame.earns_receipt:
                samples[frame.device] += [each[:2] for each in frame.body.samples]
            if frame.body.gaps:
                gaps[frame.device] += frame.body.gaps
        for name, named in samples.items():
            for content in body.receipt_bodies(named):
                yield name, self._receiver.seal(name, content)
        for name, reported in gaps.items():
            for content in body.gap_bodies(reported):
                yield name, self._receiver.seal(name, content)
        for frame in frames:
            if frame.body.probe:
                yield frame.device, self._receiver.reply(frame)

    def _report(
        self, output: Output, frame: Accepted, committed: Committed, qos: int, commit_us: int
    ) -> None:
        name, content, samples = frame.device, frame.body, frame.body.samples
        device = self._devices.get(name)
        if device and content.probe:
            device.probe, device.probed_us = content.probe, frame.received_us
            self._watch(output, device, frame, content.probe)
        if samples:
            delivery = Delivery(
                frame.mode,
                frame.evidence is not None,
                qos,
                frame.size,
                len(samples),
                frame.received_us,
                frame.open_us,
                frame.verify_us,
                commit_us,
            )
            output.deliveries.append(delivery)
        errors = device.clock_errors_us(samples) if device else [None] * len(samples)
        new, add = Outcome.NEW, output.events.append
        for sample, outcome, error in zip(samples, committed.outcomes, errors, strict=True):
            if outcome is not new:
                add(events.SeenAgain(name, sample, outcome))
            elif (time_us := sample.time_us) < body.FIRST_UNIX_TIME or self._emulated:
                add(Stored(name, sample, delivery, None, None))
            else:
                add(Stored(name, sample, delivery, frame.verified_us - time_us, error))
        for gap in committed.gaps:
            add(events.GapReported(name, gap))
        for timing in content.timings:
            add(events.TimingReported(name, timing))
        if content.health:
            add(events.HealthReported(name, content.health))
        self._report_management(output, frame, committed)

    def _watch(self, output: Output, device: Known, frame: Accepted, probe: body.Probe) -> None:
        name, session, now_us = frame.device, frame.session, frame.received_us
        live = self._receiver.live_session(name) == session
        if session and device.watch.sees_clone(session, probe, frame.body, now_us, live=live):
            output.events.append(events.Cloned(name))
            # The frames are committed, and the boards will soon evict each other again.
            with suppress(StoreUnavailable):
                self._store.devices.note_clone(name, now_us)

    def _report_management(self, output: Output, frame: Accepted, committed: Committed) -> None:
        name = frame.device
        if frame.status and frame.session and name in self._devices:
            device = self._devices[name].enrolment
            self._commander.heard(device, frame.session, frame.status, waiting=committed.waiting)
        if committed.command:
            output.events.append(events.CommandChanged(committed.command))
        if committed.rotated_to is not None:
            output.events.append(events.Rotated(name, committed.rotated_to))
        if frame.announcement is None or name not in self._devices:
            return
        if committed.refusal:
            rejected = Rejected(name, Reason.UNKNOWN_KEY, committed.refusal)
            self._reject(output, rejected, self._clock.monotonic_us())
            return
        keys = frame.announcement.keys
        voucher = self._keyring.vouch(self._devices[name].enrolment, keys, frame.received_us)
        content = rotation.receipt_body(keys.key_id, voucher)
        if receipt := self._receiver.seal(name, content):
            output.downlinks.append(self._downlink(name, receipt))

    def refresh(self) -> None:
        """Picks up what other processes have enrolled, replaced, revoked or queued."""
        for old, new in self._directory.refresh():
            if _session_terms(old) != _session_terms(new):
                self._receiver.end_sessions(new.name)
            elif old.kem_keys != new.kem_keys:
                self._receiver.end_sessions(new.name, keep=new.kem_keys)
            self._commander.changed(new)


def _session_terms(device: Enrolment) -> tuple[object, ...]:
    return device.hybrid, device.revoked, device.revoked_keys
