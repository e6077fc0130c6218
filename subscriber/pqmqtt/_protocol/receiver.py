"""The subscriber's end of the protocol: an uplink frame in, and what it meant out."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from pqmqtt._protocol import body, bounds, frames, handshake, rotation
from pqmqtt._protocol.body import Status
from pqmqtt._protocol.crypto import DecapsulationKey, EncapsulationKey, VerifyingKey
from pqmqtt._protocol.model import (
    Clock,
    Enrolment,
    Mode,
    PeerError,
    Randomness,
    Reason,
    malformed,
)
from pqmqtt._protocol.session_table import Limits, SessionTable


@dataclass(slots=True)
class Rejected:
    device: str
    reason: Reason
    detail: str


@dataclass(frozen=True, slots=True)
class Answered:
    """`message` is a message 2, to be sent to the device."""

    device: str
    message: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Confirmed:
    device: str
    session: bytes
    signature: str
    kem: str
    hybrid: bool


@dataclass(slots=True)
class Evidence:
    """A verified signed frame, as a third party would check it."""

    key_id: int
    frame: bytes = field(repr=False)


@dataclass(slots=True)
class Accepted:
    """A frame that passed every check. The instants are Unix microseconds.

    `status` is the body's, if it is the live session's newest. `next_kem_key` is set when the
    session is under the new key of a rotation, which this frame therefore completes.
    """

    device: str
    mode: Mode
    body: body.Body
    evidence: Evidence | None
    session: bytes | None
    size: int
    received_us: int
    verified_us: int
    open_us: int
    verify_us: int
    status: Status | None = None
    announcement: rotation.Announcement | None = None
    next_kem_key: EncapsulationKey | None = None

    @property
    def highest_boot(self) -> int:
        """The highest `boot` within bounds that it vouches for. Anyone can write a plain frame."""
        if self.mode is Mode.PLAIN:
            return 0
        most, probe = bounds.most_boot(self.received_us), self.body.probe
        highest = probe.boot if probe and probe.boot <= most else 0
        for sample in self.body.samples:
            if highest < sample.boot <= most:
                highest = sample.boot
        return highest

    @property
    def earns_receipt(self) -> bool:
        return self.mode is not Mode.SIGN_LATER or self.evidence is not None


class Unverified:
    """A frame of which only the signature is still to be checked. Any thread may do that."""

    __slots__ = ("_draft", "_frame", "_key")

    def __init__(self, draft: Accepted, key: VerifyingKey, frame: frames.Signed) -> None:
        self._draft, self._key, self._frame = draft, key, frame

    def verify(self, clock: Clock) -> Accepted | Rejected:
        draft, frame, start = self._draft, self._frame, clock.monotonic_us()
        where = frames.context("up", draft.device)
        if not self._key.verifies(frame.signature, frame.message, where):
            detail = f"the signature fails under key {frame.key_id}"
            return Rejected(draft.device, Reason.BAD_SIGNATURE, detail)
        draft.verify_us, draft.verified_us = clock.monotonic_us() - start, clock.unix_us()
        return draft


Result = Rejected | Answered | Confirmed | Accepted


class Receiver:
    """Holds a bounded amount for each enrolled device, and nothing for strangers."""

    def __init__(
        self,
        site_keys: Iterable[DecapsulationKey],
        clock: Clock,
        randomness: Randomness | None = None,
        limits: Limits | None = None,
    ) -> None:
        self.site_keys = tuple(site_keys)
        self._clock = clock
        self._randomness = randomness or Randomness()
        self._sessions = SessionTable(limits or Limits())
        self._halves = rotation.Halves()

    def open(
        self,
        name: str,
        device: Enrolment | None,
        payload: bytes,
        highest_boot: int = 0,
        command_counter: int = 0,
    ) -> list[Result | Unverified]:
        """Takes a frame from the topic of `name`, whose enrolment is `device`. Never raises."""
        results: list[Result | Unverified] = []
        received_us, now = self._clock.unix_us(), self._clock.monotonic_us()
        try:
            if len(payload) > frames.MAX_UPLINK:
                raise PeerError(Reason.TOO_LARGE, f"the limit is {frames.MAX_UPLINK} bytes")
            if device is None:
                raise PeerError(Reason.UNKNOWN_DEVICE, "no device of that name is enrolled")
            if device.revoked:
                raise PeerError(Reason.REVOKED, "the device was revoked")
            frame = frames.parse(payload)
            if isinstance(frame, frames.Handshake):
                welcome = handshake.Welcome(received_us, highest_boot, command_counter)
                return [Answered(name, self._answer(device, frame, welcome, now))]

            inner, session, next_kem_key, counter = payload, None, None, 0
            if isinstance(frame, frames.Sealed):
                answer = self._sessions.find(name, frame.session, now)
                session, counter = answer.session, frame.counter
                inner = session.open(frame)
                if self._sessions.confirm(name, session, now):
                    results.append(_confirmed(device, session.name))
                if device.next_kem_key and device.next_kem_key.digest == answer.kem_digest:
                    next_kem_key = device.next_kem_key
                frame = frames.parse(inner)
            if not isinstance(frame, (frames.Plain, frames.Signed)):
                raise malformed("a sealed frame must hold a plain or a signed one")
            sealed = session is not None
            content = body.parse(frame.body, sealed=sealed)
            mode = _allowed_mode(device, content, sealed, isinstance(frame, frames.Signed))

            open_us = self._clock.monotonic_us() - now
            draft = Accepted(
                name,
                mode,
                content,
                None,
                session.name if session else None,
                len(payload),
                received_us,
                received_us + open_us,
                open_us,
                0,
                next_kem_key=next_kem_key,
            )
            result = self._vouch(device, frame, inner, draft)
            if content.status and session:
                # A status changes the session, so its signature cannot wait.
                result = result.verify(self._clock) if isinstance(result, Unverified) else result
                if isinstance(result, Accepted) and counter > session.status_counter:
                    session.status_counter = counter
                    if self.live_session(name) == session.name:
                        result.status = content.status
            results.append(result)
        except PeerError as error:
            results.append(Rejected(name, error.reason, error.detail))
        return results

    def _vouch(
        self, device: Enrolment, frame: frames.Plain | frames.Signed, whole: bytes, draft: Accepted
    ) -> Accepted | Unverified | Rejected:
        if isinstance(frame, frames.Plain):
            if draft.body.new_keys:
                raise malformed("new keys must be signed")
            return draft
        if draft.body.new_keys:
            draft.announcement = self._halves.take(device, frame)
            return draft
        draft.evidence = Evidence(frame.key_id, whole)
        return Unverified(draft, _key_for(device, frame), frame)

    def seal(self, name: str, content: bytes) -> bytes | None:
        """A downlink frame with this body, or None if the device has no live session."""
        return self.seal_frame(name, frames.plain(content))

    def seal_frame(self, name: str, frame: bytes) -> bytes | None:
        session = self._sessions.live(name, self._clock.monotonic_us())
        return session.seal(frame) if session else None

    def live_session(self, name: str) -> bytes | None:
        session = self._sessions.live(name, self._clock.monotonic_us())
        return session.name if session else None

    def reply(self, frame: Accepted) -> bytes | None:
        """The answer to a frame's probe, if it has one and its session is still the live one."""
        if frame.body.probe is None:
            return None
        session = self._sessions.live(frame.device, self._clock.monotonic_us())
        if session is None or session.name != frame.session:
            return None
        reply = body.Reply(frame.body.probe.t1, frame.received_us, self._clock.unix_us())
        return session.seal(frames.plain(body.reply_body(reply)))

    def end_sessions(self, name: str, keep: Collection[EncapsulationKey] = ()) -> None:
        """Spares those under the device's ML-KEM keys in `keep`."""
        self._sessions.forget(name, [key.digest for key in keep])
        self._halves.forget(name)

    def _answer(
        self, device: Enrolment, frame: frames.Handshake, welcome: handshake.Welcome, now: int
    ) -> bytes:
        if frame.kind != frames.MESSAGE_1:
            raise malformed("message 2 only travels to a device")
        digest = hashlib.sha256(frame.frame).digest()
        if cached := self._sessions.cached_reply(device.name, digest, now):
            return cached
        # Junk costs one decapsulation, much as a bad signature costs one verification. Charging
        # it to the device would let someone who knows none of its keys lock it out.
        hello = handshake.read_hello(frame.frame, device, self.site_keys)
        self._sessions.admit(device.name, now)
        answer = handshake.answer(hello, welcome, self._randomness)
        self._sessions.add(device.name, digest, answer, now)
        return answer.message


def _confirmed(device: Enrolment, session: bytes) -> Confirmed:
    signature = device.signature.name if device.signature else ""
    kem = device.kem_key.parameters.name if device.kem_key else ""
    return Confirmed(device.name, session, signature, kem, device.hybrid)


def _allowed_mode(device: Enrolment, content: body.Body, sealed: bool, signed: bool) -> Mode:
    if content.sign_later:
        mode = Mode.SIGN_LATER
    elif sealed:
        mode = Mode.SIGNED_SEALED if signed else Mode.SEALED
    else:
        mode = Mode.SIGNED if signed else Mode.PLAIN
    if sealed and not content.samples:
        return mode
    if mode not in device.modes:
        raise PeerError(Reason.MODE_NOT_ALLOWED, f"the enrolment does not list {mode.label}")
    if not content.samples:
        raise malformed("an unsealed frame holds no sample")
    return mode


def _key_for(device: Enrolment, frame: frames.Signed) -> VerifyingKey:
    if frame.key_id in device.revoked_keys:
        raise PeerError(Reason.REVOKED, f"key {frame.key_id} was revoked")
    key = device.keys.get(frame.key_id)
    if key is None:
        raise PeerError(Reason.UNKNOWN_KEY, f"key {frame.key_id} is not enrolled, or is retired")
    if key.parameters.code != frame.algorithm:
        raise PeerError(Reason.UNKNOWN_KEY, f"key {frame.key_id} is for {key.parameters.name}")
    return key
