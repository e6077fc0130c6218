"""Joins the protocol to the store, with no transport.

receive() opens a message, and holds the result. commit() verifies all that is held, stores it in
one transaction, and only then gives out its events and its answers. Commands leave from
commit() too, so call it several times a second even when nothing has come.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress

from pqmqtt._errors import StoreUnavailable
from pqmqtt._protocol import rotation
from pqmqtt._protocol.crypto import DecapsulationKey
from pqmqtt._protocol.model import (
    DEFAULT_PREFIX,
    Clock,
    Enrolment,
    Randomness,
    Reason,
    SystemClock,
)
from pqmqtt._protocol.receiver import Accepted, Answered, Receiver, Rejected, Unverified
from pqmqtt._protocol.session_table import Limits
from pqmqtt._site.keyring import Keyring
from pqmqtt._store import Committed
from pqmqtt._store.store import Store
from pqmqtt._subscriber import events, receipts
from pqmqtt._subscriber.commander import Commander, Round
from pqmqtt._subscriber.directory import Directory
from pqmqtt._subscriber.inbox import Inbox
from pqmqtt._subscriber.key_watch import KeyWatch
from pqmqtt._subscriber.output import Downlink, Output
from pqmqtt._subscriber.reporter import Reporter
from pqmqtt._subscriber.watchman import RulesSource, Watchman

_ROLLOUTS_US = 500_000
# However large a rollout, deciding on it takes at most this share of the time.
_ROLLOUTS_SHARE = 50


class Service:
    """With `emulated`, the devices' time is not the host's, so no latency is given.

    `site_keys` is Site.keyring, which gives a new object when the keys have changed. With ML-KEM
    keys alone, no command can be signed. With `shared`, other subscribers use the store too.
    Only with `rules` does it raise alerts and keep a record of traffic.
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
        rules: RulesSource | None = None,
    ) -> None:
        self._store = store
        self._start = f"{prefix}/"
        self._clock = clock or SystemClock()
        keyless = Keyring({})
        self._keys = KeyWatch(site_keys if callable(site_keys) else lambda: keyless)
        kem_keys = self._keys.keyring.handshake_keys() if callable(site_keys) else site_keys
        self._receiver = receiver = Receiver(kem_keys, self._clock, randomness, limits)
        self._commander = Commander(store.commands, receiver, self._clock, self._keys.keyring)
        self._directory = directory = Directory(store.devices)
        self._known = directory.known
        self._inbox = Inbox(
            store.devices,
            directory,
            receiver,
            self._keys,
            self._clock,
            refresh=self.refresh,
            shared=shared,
        )
        self._reporter = Reporter(store.devices, directory, receiver, emulated=emulated)
        self._watchman = Watchman(store, rules, self._clock) if rules else None
        self._refreshed = False
        self._rollouts_at = 0

    @property
    def topic_filter(self) -> str:
        return f"{self._start}+/up"

    @property
    def full(self) -> bool:
        return self._inbox.full

    @property
    def busy(self) -> bool:
        """Handshakes are waiting, so the next commit should not wait for a message."""
        return bool(self._inbox.waiting)

    def receive(self, topic: str, payload: bytes, qos: int) -> None:
        """Raises StoreUnavailable, having taken nothing, if it is full or cannot read the store."""
        if self._inbox.full:
            raise StoreUnavailable("too much is waiting for the store: commit first")
        if not self._refreshed:
            self.refresh()
            self._refreshed = True
        name = topic.removeprefix(self._start).removesuffix("/up")
        if topic == f"{self._start}{name}/up":
            self._inbox.add(name, payload, qos)
        else:
            self._inbox.add_stray(name, payload, qos)

    def commit(self) -> Output:
        """When it returns, every message taken may be acknowledged. If it raises, all are kept."""
        batch = self._inbox.batch()
        frames = [held.result for held in batch if type(held.result) is Accepted]
        committed = iter(self._store.ingest.commit(frames) if frames else ())
        now, now_us = self._clock.monotonic_us(), self._clock.unix_us()
        self._inbox.clear()
        self._refreshed = False

        output = Output([])
        for held in batch:
            if isinstance(result := held.result, Accepted):
                done, commit_us = next(committed), max(0, now_us - result.verified_us)
                self._reporter.accepted(output, result, done, held.qos, commit_us)
                if result.status or result.announcement or result.body.pull:
                    self._manage(output, result, done)
            elif isinstance(result, Rejected):
                self._reporter.rejected(output, result, now)
            elif isinstance(result, Answered):
                output.downlinks.append(self._downlink(result.device, result.message))
            elif not isinstance(result, Unverified):
                output.events.append(result)
        self._reporter.summarize(output, now)
        output.downlinks += [
            self._downlink(name, frame)
            for name, frame in receipts.answers(self._receiver, frames)
            if frame
        ]
        if trouble := self._keys.poll(self._use_keys):
            output.events.append(trouble)
        self._command(output)
        if self._watchman:
            self._watchman.after_commit(output)
        return output

    def finish(self) -> None:
        if self._watchman:
            self._watchman.save()

    def keep_only(self, serves: Callable[[str], bool]) -> None:
        """Forgets the other devices. What is held of theirs is still stored, with no receipt."""
        self._inbox.waiting.keep_only(serves)
        for name in [name for name in self._known if not serves(name)]:
            del self._known[name]
            self._receiver.end_sessions(name)
            self._commander.forget(name)

    def _use_keys(self, keyring: Keyring) -> None:
        self._receiver.site_keys = tuple(keyring.handshake_keys())
        self._commander.use(keyring)

    def _command(self, output: Output) -> None:
        done = Round()
        # The frames are committed, and their answers must go out. Commands can wait.
        with suppress(StoreUnavailable):
            self._advance_rollouts()
            self.refresh()
            self._commander.run(done)
        output.downlinks += (self._downlink(name, frame) for name, frame in done.frames)
        output.events += map(events.CommandChanged, done.finished)

    def _advance_rollouts(self) -> None:
        if (now := self._clock.monotonic_us()) >= self._rollouts_at and self._keys.keyring.kem:
            self._store.rollouts.advance(self._keys.keyring.lock, self._clock.unix_us())
            spent_us = self._clock.monotonic_us() - now
            self._rollouts_at = now + max(_ROLLOUTS_US, _ROLLOUTS_SHARE * spent_us)

    def _downlink(self, name: str, frame: bytes) -> Downlink:
        return Downlink(f"{self._start}{name}/down", frame)

    def _manage(self, output: Output, frame: Accepted, committed: Committed) -> None:
        """Hands a status to the commander, and answers a pull or an announcement of new keys."""
        name, pull = frame.device, frame.body.pull
        if pull and (piece := self._receiver.seal(name, pull.piece_body(committed.piece or b""))):
            output.downlinks.append(self._downlink(name, piece))
        if frame.status and frame.session and name in self._known:
            device = self._known[name].enrolment
            self._commander.heard(device, frame.session, frame.status, waiting=committed.waiting)
        if frame.announcement is None or name not in self._known:
            return
        if committed.refusal:
            rejected = Rejected(name, Reason.UNKNOWN_KEY, committed.refusal)
            self._reporter.rejected(output, rejected, self._clock.monotonic_us())
            return
        keys = frame.announcement.keys
        voucher = self._keys.keyring.vouch(self._known[name].enrolment, keys, frame.received_us)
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
