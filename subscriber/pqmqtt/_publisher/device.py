"""When a device shakes hands, probes, sends and resends. It does no network I/O.

phase        sends                         leaves
no session   message 1, at doubling waits  by message 2
probing      a probe each time-out         by its reply; or after two, to no session
live         samples, a few frames ahead   by a late receipt or the probe timer, to probing;
                                           likewise once a backlog that it told of is gone;
                                           by the session's age, to no session
"""

import random
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pqmqtt._errors import Error
from pqmqtt._protocol import body, frames, image
from pqmqtt._protocol.crypto import DecapsulationKey, SigningKey
from pqmqtt._protocol.initiator import Attempt
from pqmqtt._protocol.model import Clock, Mode, PeerError
from pqmqtt._protocol.session import Session
from pqmqtt._protocol.settings import DEFAULTS
from pqmqtt._publisher.gauge import Flight, Gauge
from pqmqtt._publisher.outbox import Entry, Outbox

PROBES = 2

_FRAMES_AHEAD = 4
_DOUBLINGS = 4
_BACKLOG = 0x03
_TOO_LARGE = 0x0B
# The fastest that NTP slews a clock.
_GROWTH_PPB = 500_000
# A seal, a frame's header, the sign-later mark and a signature's trailer.
_OVERHEAD = 35 + 3 + 3 + 9


def handshake_wait_us(timeout_us: int, earlier_attempts: int) -> int:
    wait = timeout_us << min(earlier_attempts, _DOUBLINGS)
    return wait + random.randrange(wait // 2)


class Uplink(NamedTuple):
    payload: bytes
    qos: int = 0


class Device:
    """Set `flushing` to send what waits without waiting for a batch to fill.

    `backlog_told` says that the subscriber may have last heard of a backlog.
    """

    def __init__(
        self,
        provision: image.Provision,
        outbox: Outbox,
        clock: Clock,
        complain: Callable[[str], None],
    ) -> None:
        signing_key, kem_key = provision.signing_key, provision.kem_key
        if not (isinstance(signing_key, SigningKey) and isinstance(kem_key, DecapsulationKey)):
            raise Error("the image holds no keys: provision it without --device-keys")
        self.flushing = self.backlog_told = False
        self.sessions = self.delivered = 0
        self.settings = DEFAULTS | provision.settings
        self._provision, self._outbox, self._clock = provision, outbox, clock
        self._signing_key, self._kem_key = signing_key, kem_key
        self._timeout_us = self.settings["timeout_ms"] * 1000
        self._attempt: Attempt | None = None
        self._session: Session | None = None
        self._confirmed = False
        self._attempts = self._unanswered = 0
        self._due_at = self._renew_at = 0
        # When each unanswered probe left, in Unix time, and the backlog that it told, by its t1.
        self._probes: dict[int, tuple[int, int]] = {}
        self._clock_error: tuple[int, int] | None = None
        self._ahead: deque[Flight] = deque()
        self._sent_id = self._previewed_id = self._resume_at = 0
        most = frames.MAX_UPLINK - _OVERHEAD - signing_key.parameters.signature_bytes
        self._gauge = Gauge(most, self._timeout_us)
        self._complain = complain
        self._said: set[str] = set()

    def link_up(self) -> None:
        self._due_at = self._attempts = self._unanswered = 0

    def poll(self) -> Iterator[Uplink]:
        now = self._clock.monotonic_us()
        if self._session and now >= self._renew_at and not self._ahead:
            self._session, self._due_at = None, 0
        late = self._ahead and now >= self._ahead[0].sent_us + self._timeout_us
        emptied = self.backlog_told and not self._outbox.backlog
        if now >= self._due_at or (self._session and not self._unanswered and (late or emptied)):
            yield Uplink(self._make_contact(now))
        if self._session and not self._unanswered and now < self._renew_at:
            yield from self._samples(self._session, now)

    def receive(self, payload: bytes) -> None:
        """Ignores all that is not authentic."""
        try:
            frame = frames.parse(payload)
            if isinstance(frame, frames.Handshake):
                self._take_welcome(payload)
            elif isinstance(frame, frames.Sealed) and self._session:
                inner = frames.parse(self._session.open(frame))
                if isinstance(inner, frames.Plain):
                    self._take(body.parse(inner.body, sealed=True))
        except PeerError:
            pass

    def _make_contact(self, now: int) -> bytes:
        if self._session and self._unanswered < PROBES:
            self._unanswered += 1
            self._due_at = now + self._timeout_us
            return self._session.seal(frames.plain(self._probe(now)))
        self._session = None
        self._due_at = now + handshake_wait_us(self._timeout_us, self._attempts)
        self._attempts += 1
        ours = self._provision
        self._attempt = Attempt(
            ours.name, self._signing_key.parameters, self._kem_key, ours.site_kem_key, ours.hybrid
        )
        return self._attempt.message

    def _probe(self, now: int) -> bytes:
        self._probes[now] = self._clock.unix_us(), self._outbox.backlog
        self.backlog_told |= self._outbox.backlog > 0
        error = body.UNKNOWN
        if self._clock_error:
            bound, since = self._clock_error
            error = min(error, bound + (now - since) * _GROWTH_PPB // 10**9 + 1)
        probe = body.Probe(now, self._outbox.boot, error, _GROWTH_PPB, 0)
        health = {_BACKLOG: self._outbox.backlog}
        if self._gauge.stuck:
            health[_TOO_LARGE] = self._gauge.stuck
        return body.health_body(health) + body.probe_body(probe)

    def _take_welcome(self, message: bytes) -> None:
        if self._attempt and (result := self._attempt.finish(message)):
            if not self._outbox.claim_boot(result[1].highest_boot):
                self._say_once(
                    "the site says that this device's boot numbers are used up: "
                    "provision it under a new name"
                )
                return
            self._session = result[0]
            self._attempt, self._confirmed, self._probes = None, False, {}
            self._due_at = self._unanswered = 0
            self._renew_at = self._clock.monotonic_us() + self.settings["session_age_s"] * 10**6

    def _take(self, content: body.Body) -> None:
        now = self._clock.monotonic_us()
        # Only the reply to a probe of our own shows that a session is no recording.
        if content.receipts and self._confirmed:
            self.delivered += self._outbox.free(content.receipts)
            oldest = next(self._outbox.after(0), None)
            while self._ahead and (oldest is None or oldest.id > self._ahead[0].last_id):
                self._gauge.landed(self._ahead.popleft(), now)
        reply = content.reply
        if reply is None or reply.t1 not in self._probes:
            return
        left_us, first = self._probes[reply.t1][0], self._clock_error is None
        self.backlog_told = any(told for t1, (_, told) in self._probes.items() if t1 >= reply.t1)
        # The host keeps its own time. Its error lies between these two, whatever the delays.
        extremes = (reply.t2 - left_us, reply.t3 - self._clock.unix_us())
        self._clock_error = max(map(abs, extremes)), reply.t1
        self._outbox.confirm_boot()
        same_session = self._confirmed
        self.sessions += not same_session
        self._confirmed, self._probes, self._attempts, self._unanswered = True, {}, 0, 0
        # The first bound is worth a probe of its own, since latencies have none until then.
        self._due_at = 0 if first else now + self.settings["probe_interval_s"] * 10**6
        # Receipts come before a reply, so what has none by now is lost.
        if self._ahead and same_session:
            self._note_loss(self._ahead[0], now)
        self._ahead.clear()
        self._sent_id = 0

    def _note_loss(self, oldest: Flight, now: int) -> None:
        was_stuck = self._gauge.stuck
        self._gauge.lost(oldest, now)
        if self._gauge.stuck:
            # The frame may end the connection, which the probe that tells of it needs.
            self._resume_at = now + self._timeout_us
            self._due_at = self._due_at if was_stuck else 0
            self._say_once(
                "the frame of a single sample gets no receipt, though the subscriber answers: "
                "raise the broker's limit on a message's size, or see why the subscriber rejects it"
            )
        elif self._gauge.room < self._gauge.most:
            self._say_once(
                "large frames get no receipt, so smaller ones are sent: "
                "check the broker's limit on a message's size"
            )

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._complain(line)

    def _samples(self, session: Session, now: int) -> Iterator[Uplink]:
        if not self._resume_at <= now < self._due_at:
            return
        mode, qos = self._provision.mode, self.settings["qos"]
        mark, trigger = b"", "batch"
        if mode is Mode.SIGN_LATER:
            mark, trigger = body.tlv(body.SIGN_LATER, b""), "sign_later"
            for _ in range(_FRAMES_AHEAD):
                if batch := self._batch(max(self._previewed_id, self._sent_id), "batch"):
                    self._previewed_id = batch[-1].id
                    yield Uplink(session.seal(frames.plain(mark + _join(batch))), qos)
        while len(self._ahead) < _FRAMES_AHEAD and (batch := self._batch(self._sent_id, trigger)):
            self._sent_id = batch[-1].id
            content = mark + (samples := _join(batch))
            unsigned = mode in (Mode.SEALED, Mode.PLAIN)
            frame = frames.plain(content) if unsigned else self._sign(content, batch)
            frame = session.seal(frame) if mode.needs_session else frame
            self._ahead.append(Flight(self._sent_id, now, len(batch), len(samples), len(frame)))
            yield Uplink(frame, qos)

    def _batch(self, after_id: int, trigger: str) -> list[Entry]:
        room = self._gauge.room
        batch: list[Entry] = []
        for entry in self._outbox.after(after_id):
            room -= len(entry.tlv) + (body.PREVIOUS_BYTES if entry.begins else 0)
            if (batch and room < 0) or len(batch) == self.settings["batch_max"]:
                return batch
            batch.append(entry)
        if not batch or self.flushing or len(batch) >= self.settings[trigger]:
            return batch
        waited_us = abs(self._clock.unix_us() - batch[0].time_us)
        return batch if waited_us >= self.settings[f"{trigger}_age_ms"] * 1000 else []

    def _sign(self, content: bytes, batch: list[Entry]) -> bytes:
        ends = (self._outbox.previous(each.begins) for each in batch if each.begins)
        content += b"".join(body.previous_body(each) for each in ends if each)
        ours, time_s = self._provision, self._clock.unix_us() // 10**6
        return frames.signed_by(self._signing_key, ours.key_id, "up", ours.name, content, time_s)


def _join(batch: list[Entry]) -> bytes:
    return b"".join(entry.tlv for entry in batch)
