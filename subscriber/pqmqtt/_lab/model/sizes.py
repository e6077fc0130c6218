"""The bytes of each frame, found by having the protocol's own code make one.

A scheme that the protocol does not have takes the place of ML-KEM or ML-DSA in the same layout.
"""

from functools import cache

from pqmqtt._lab import wire
from pqmqtt._lab.comparison import Scheme
from pqmqtt._protocol import body, frames, handshake
from pqmqtt._protocol.crypto import (
    KEM_SEED_BYTES,
    KEM_SETS,
    ML_DSA_44,
    ML_KEM_768,
    SIGNATURE_SETS,
    SIGNING_SEED_BYTES,
    DecapsulationKey,
    KemSet,
    SigningKey,
)
from pqmqtt._protocol.initiator import Attempt
from pqmqtt._protocol.model import DEFAULT_PREFIX, Enrolment, Mode, Randomness
from pqmqtt._protocol.session import Session

NAME = "sensor-1"
_OPAQUE = 0x7F
# A sample's boot, count and time; a timing report; the fields of a Pico's health.
_SAMPLE_HEAD, _TIMING, _HEALTH_FIELDS = 16, 31, 15


def _sealed(frame: bytes) -> int:
    return len(Session(bytes(8), receive_key=bytes(32), send_key=bytes(32)).seal(frame))


def _control(*tlvs: bytes) -> int:
    return _sealed(frames.plain(b"".join(tlvs)))


_PROBE = body.probe_body(body.Probe(0, 0, 0, 0, 0))
_STATUS = body.tlv(body.STATUS, body.Status(0, 0, 0, bytes(4), 0, 0, 0, 0, 0, bytes(4)).pack())
FIRST_PROBE = _control(_STATUS, _PROBE)
PROBE = _control(body.health_body(dict.fromkeys(range(_HEALTH_FIELDS), 0)), _STATUS, _PROBE)
REPLY = _control(body.reply_body(body.Reply(0, 0, 0)))
RECEIPT = _control(*body.receipt_bodies([(1, 1)]))
REPORT = _control(body.tlv(body.TIMING, bytes(_TIMING)))


def is_ours(scheme: Scheme) -> bool:
    """Whether its sizes are those of real frames."""
    kem = KEM_SETS.get(scheme.name)
    return kem.available if kem else scheme.name in SIGNATURE_SETS


@cache
def _shake_hands(kem: KemSet) -> tuple[int, int]:
    site, device = (DecapsulationKey(kem, bytes([n]) * KEM_SEED_BYTES) for n in range(2))
    keys = {1: SigningKey(ML_DSA_44, bytes(SIGNING_SEED_BYTES)).public}
    enrolment = Enrolment(NAME, frozenset(Mode), keys, device.public)
    first = Attempt(NAME, ML_DSA_44, device, site.public, hybrid=False).message
    hello = handshake.read_hello(first, enrolment, [site])
    return len(first), len(handshake.answer(hello, handshake.Welcome(0), Randomness()).message)


def messages(kem: Scheme) -> tuple[int, int]:
    """Message 1 holds a public key and a ciphertext, and message 2 two ciphertexts."""
    if is_ours(kem):
        return _shake_hands(KEM_SETS[kem.name])
    first, second = _shake_hands(ML_KEM_768)
    longer = kem.output - ML_KEM_768.ciphertext_bytes
    return first + kem.public_key - ML_KEM_768.public_bytes + longer, second + 2 * longer


def samples(mode: Mode, signer: Scheme | None, payload: int, batch: int) -> int:
    """A frame of `batch` samples, which is signed if there is a signer."""
    sample = body.tlv(body.SAMPLE, bytes(_SAMPLE_HEAD) + body.tlv(_OPAQUE, bytes(payload)))
    first = sample + (body.tlv(body.SIGN_LATER, b"") if mode == Mode.SIGN_LATER else b"")
    frame, rest = frames.plain(first), (batch - 1) * len(sample)
    if signer:
        ours = SIGNATURE_SETS.get(signer.name, ML_DSA_44)
        frame = frames.signed(first, ours.code, 1, 0, lambda _: bytes(ours.signature_bytes))
        rest += signer.usual_output - ours.signature_bytes
    return rest + (_sealed(frame) if mode.needs_session else len(frame))


def published(frame: int, direction: str) -> int:
    """With MQTT's header, as at QoS 0."""
    return wire.mqtt_bytes(f"{DEFAULT_PREFIX}/{NAME}/{direction}", frame, 0)[0]
