"""Simulated devices: real keys, handshakes and frames, with no outbox and no connection."""

import copy
import os
import random
import struct
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

from pqmqtt._protocol import body, frames
from pqmqtt._protocol.crypto import (
    KEM_SEED_BYTES,
    ML_DSA_44,
    ML_KEM_768,
    SIGNING_SEED_BYTES,
    DecapsulationKey,
    EncapsulationKey,
    SigningKey,
)
from pqmqtt._protocol.initiator import Attempt
from pqmqtt._protocol.model import DEFAULT_PREFIX, Enrolment, Mode, PeerError
from pqmqtt._protocol.session import Session

BOOT = 2
KEY_ID = 1

_SAMPLE = struct.Struct(">IIQ")
_TEMPERATURE = 0x10


def topic(name: str, direction: str) -> str:
    return f"{DEFAULT_PREFIX}/{name}/{direction}"


def sample(boot: int, count: int, time_us: int, degrees: float | None = None) -> bytes:
    """The value of a sample's TLV, with one reading, by default from 15 to 30 degrees."""
    millionths = round(degrees * 10**6) if degrees else random.randrange(1500, 3000) * 10_000
    return _SAMPLE.pack(boot, count, time_us) + body.number(_TEMPERATURE, 0, millionths)


class Device:
    """It has made `samples` samples, and `receipted` has the counts that receipts have named."""

    def __init__(self, name: str) -> None:
        self.name, self.up, self.down = name, topic(name, "up"), topic(name, "down")
        self.signing_key = SigningKey(ML_DSA_44, os.urandom(SIGNING_SEED_BYTES))
        self.kem_key = DecapsulationKey(ML_KEM_768, os.urandom(KEM_SEED_BYTES))
        self.samples = 0
        self.receipted: set[int] = set()
        self.session: Session | None = None
        self._attempt: Attempt | None = None

    def twin(self) -> Self:
        """The same device in a copy of the site."""
        twin = copy.copy(self)
        twin.receipted = set(self.receipted)
        return twin

    @property
    def enrolment(self) -> Enrolment:
        modes = frozenset([Mode.SIGNED_SEALED])
        return Enrolment(self.name, modes, {KEY_ID: self.signing_key.public}, self.kem_key.public)

    def hello(self, site_key: EncapsulationKey) -> bytes:
        """Gives up its session, and any earlier attempt."""
        self.session = None
        self._attempt = Attempt(self.name, ML_DSA_44, self.kem_key, site_key, False)
        return self._attempt.message

    def probe(self) -> bytes:
        return frames.plain(body.probe_body(body.Probe(0, BOOT, 1000, 50_000, 0)))

    def content(self, batch: int) -> bytes:
        """A body with its next samples."""
        first, now_us = self.samples, time.time_ns() // 1000
        self.samples += batch
        values = (sample(BOOT, count, now_us) for count in range(first, self.samples))
        return b"".join(body.tlv(body.SAMPLE, value) for value in values)

    def sign(self, content: bytes) -> bytes:
        return frames.signed_by(self.signing_key, KEY_ID, "up", self.name, content, 0)

    def seal(self, frame: bytes) -> bytes:
        if self.session is None:
            raise RuntimeError(f"{self.name} has no session")
        return self.session.seal(frame)

    def receive(self, payload: bytes) -> body.Body | None:
        """The body of an authentic sealed frame."""
        frame = frames.parse(payload)
        if isinstance(frame, frames.Handshake):
            if self._attempt and (result := self._attempt.finish(payload)):
                self.session, self._attempt = result[0], None
            return None
        if not (isinstance(frame, frames.Sealed) and self.session):
            return None
        try:
            content = body.parse(self.session.open(frame)[frames.HEADER.size :], sealed=True)
        except PeerError:
            return None
        for receipt in content.receipts:
            if receipt.boot == BOOT:
                self.receipted.update(range(receipt.first, receipt.last + 1))
        return content


class Uplink(NamedTuple):
    topic: str
    payload: bytes


def make(count: int, stem: str = "d") -> list[Device]:
    return [Device(f"{stem}{number:05}") for number in range(count)]


def in_turn(devices: Sequence[Device], count: int) -> Iterable[Device]:
    return (devices[number % len(devices)] for number in range(count))


def prepare(devices: Sequence[Device], count: int, batch: int = 1) -> list[Uplink]:
    """`signed-sealed` frames from each device in turn, so that few in a commit share a receipt."""
    senders = list(in_turn(devices, count))
    contents = [device.content(batch) for device in senders]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        signed = list(pool.map(Device.sign, senders, contents))
    pairs = zip(senders, signed, strict=True)
    return [Uplink(device.up, device.seal(frame)) for device, frame in pairs]
