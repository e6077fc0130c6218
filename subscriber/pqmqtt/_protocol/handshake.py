"""The subscriber's half of the KEM-MQTT handshake. Names follow docs/reference/protocol.md."""

import hashlib
import hmac
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from pqmqtt._protocol import frames
from pqmqtt._protocol.crypto import KEM_SETS, DecapsulationKey, EncapsulationKey
from pqmqtt._protocol.model import Enrolment, PeerError, Randomness, Reason, malformed
from pqmqtt._protocol.session import Session

VERSION = 1

_START = struct.Struct(">BHBBBB4s")
WELCOME = struct.Struct(">QII")
_KEMS = {each.code: each for each in KEM_SETS.values()}
_X25519_BYTES = 32
_DIGEST_BYTES = 32
_NAME_LENGTHS = range(1, 33)
ZERO_NONCE = bytes(12)


@dataclass(frozen=True, repr=False)
class Hello:
    """A message 1 that fits the enrolment. Anyone with the public keys could have made it."""

    th1: bytes
    identity: bytes
    ss_s: bytes
    ek_e: EncapsulationKey
    ek_d: EncapsulationKey
    x_d: bytes


@dataclass(frozen=True)
class Welcome:
    """What message 2 tells the device."""

    time_us: int
    highest_boot: int = 0
    command_counter: int = 0


@dataclass(frozen=True)
class Answer:
    message: bytes = field(repr=False)
    session: Session
    kem_digest: bytes


class Keys(NamedTuple):
    reply: bytes
    up: bytes
    down: bytes
    session: bytes


def _x(data: bytes) -> bytes:
    return hashlib.shake_256(data).digest(32)


def _hkdf(salt: bytes, secret: bytes, info: bytes, length: int) -> bytes:
    return HKDF(SHA256(), length, salt, info).derive(secret)


def first_hash(ek_s: EncapsulationKey, head1: bytes) -> bytes:
    return _x(b"pqmqtt/1/handshake" + ek_s.digest + head1)


def identity_cipher(th1: bytes, ss_s: bytes) -> ChaCha20Poly1305:
    return ChaCha20Poly1305(_hkdf(th1, ss_s, b"pqmqtt/1/identity", 32))


def session_keys(th1: bytes, identity: bytes, head2: bytes, secret: bytes) -> Keys:
    keys = _hkdf(_x(th1 + identity + head2), secret, b"pqmqtt/1/session", 136)
    return Keys(keys[:32], keys[32:64], keys[64:96], keys[96:104])


def _unknown_key(detail: str) -> PeerError:
    return PeerError(Reason.UNKNOWN_KEY, detail)


def read_hello(message: bytes, device: Enrolment, site_keys: Iterable[DecapsulationKey]) -> Hello:
    if len(message) < _START.size:
        raise malformed("message 1 is cut")
    _, _, version, kem_code, algorithm, flags, site = _START.unpack_from(message)
    if version != VERSION:
        raise malformed(f"message 1 is of version {version}")
    if (kem := _KEMS.get(kem_code)) is None or flags > 1:
        raise malformed("message 1 has an unknown KEM or flag")
    x_start = _START.size + kem.public_bytes
    ct_start = x_start + flags * _X25519_BYTES
    head_end = ct_start + kem.ciphertext_bytes
    if len(message) - head_end - 1 - _DIGEST_BYTES - frames.TAG_BYTES not in _NAME_LENGTHS:
        raise malformed(f"message 1 has the wrong length for {kem.name}")

    if device.kem_key is None or device.kem_key.parameters != kem:
        raise _unknown_key(f"the device is enrolled with no {kem.name} key")
    if all(key.parameters.code != algorithm for key in device.keys.values()):
        raise _unknown_key(f"the device is not enrolled with algorithm 0x{algorithm:02x}")
    if flags != device.hybrid:
        raise _unknown_key(f"the enrolment is {'' if device.hybrid else 'not '}hybrid")
    dk_s = next((k for k in site_keys if k.parameters == kem and k.public.site == site), None)
    if dk_s is None:
        raise _unknown_key("the device holds another site's key, or one that was dropped")

    head1 = message[:head_end]
    th1 = first_hash(dk_s.public, head1)
    ss_s = dk_s.decapsulate(head1[ct_start:])
    cipher = identity_cipher(th1, ss_s)
    try:
        identity = cipher.decrypt(ZERO_NONCE, message[head_end:], None)
    except InvalidTag:
        raise PeerError(Reason.BAD_SEAL, "the tag of message 1 is wrong") from None
    name, digest = identity[1:-_DIGEST_BYTES], identity[-_DIGEST_BYTES:]
    if identity[0] != len(name):
        raise malformed("the name in message 1 has the wrong length")
    if name != device.name.encode():
        raise PeerError(Reason.BAD_SEAL, "message 1 names another device")
    ek_d = next((k for k in device.kem_keys if hmac.compare_digest(digest, k.digest)), None)
    if ek_d is None:
        raise _unknown_key("the device's ML-KEM key is not the enrolled one")
    ek_e = EncapsulationKey(kem, head1[_START.size : x_start])
    if not ek_e.is_valid():
        raise malformed("the ephemeral key fails the check of FIPS 203")
    return Hello(th1, identity, ss_s, ek_e, ek_d, head1[x_start:ct_start])


def answer(hello: Hello, welcome: Welcome, randomness: Randomness) -> Answer:
    ss_e, ct_e = randomness.encapsulate(hello.ek_e)
    ss_d, ct_d = randomness.encapsulate(hello.ek_d)
    x_s = ss_x = b""
    if hello.x_d:
        private = X25519PrivateKey.from_private_bytes(randomness.token(_X25519_BYTES))
        x_s = private.public_key().public_bytes_raw()
        try:
            ss_x = private.exchange(X25519PublicKey.from_public_bytes(hello.x_d))
        except ValueError:
            raise malformed("the X25519 key gives a zero secret") from None

    fields = hello.th1[:8] + ct_e + x_s + ct_d
    length = len(fields) + WELCOME.size + frames.TAG_BYTES
    head2 = frames.HEADER.pack(frames.MESSAGE_2, length) + fields
    keys = session_keys(hello.th1, hello.identity, head2, hello.ss_s + ss_e + ss_d + ss_x)
    text = WELCOME.pack(welcome.time_us, welcome.highest_boot, welcome.command_counter)
    return Answer(
        head2 + ChaCha20Poly1305(keys.reply).encrypt(ZERO_NONCE, text, None),
        Session(keys.session, receive_key=keys.up, send_key=keys.down),
        hello.ek_d.digest,
    )
