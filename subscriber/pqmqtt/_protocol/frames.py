"""The outer form of plain, signed and sealed frames."""

import struct
from collections.abc import Callable
from typing import NamedTuple

from pqmqtt._protocol.bounds import LAST_SECOND
from pqmqtt._protocol.crypto import SIGNATURE_SETS, SigningKey
from pqmqtt._protocol.model import malformed

MAX_UPLINK = 16_384

PLAIN = 0x00
SIGNED = 0x01
SEALED = 0x02
MESSAGE_1 = 0x10
MESSAGE_2 = 0x11
INTRODUCTION = 0x12

HEADER = struct.Struct(">BH")
SEALED_HEADER = struct.Struct(">BH8sQ")
TAG_BYTES = 16

_TRAILER = struct.Struct(">BHIH")
_ECDSA_P256 = 0x25
SIGNATURE_BYTES = {each.code: each.signature_bytes for each in SIGNATURE_SETS.values()} | {
    _ECDSA_P256: 64
}


class Plain(NamedTuple):
    body: bytes


class Signed(NamedTuple):
    body: bytes
    algorithm: int
    key_id: int
    time: int
    message: bytes
    signature: bytes


class Sealed(NamedTuple):
    session: bytes
    counter: int
    header: bytes
    ciphertext: bytes


class Handshake(NamedTuple):
    kind: int
    frame: bytes


def parse(frame: bytes) -> Plain | Signed | Sealed | Handshake:
    if len(frame) < HEADER.size:
        raise malformed("the frame is shorter than a header")
    kind, length = HEADER.unpack_from(frame)
    end = HEADER.size + length
    if kind == SIGNED:
        return _parse_signed(frame, end)
    if kind not in (PLAIN, SEALED, MESSAGE_1, MESSAGE_2):
        raise malformed(f"0x{kind:02x} is no frame type")
    if end != len(frame):
        raise malformed(f"the frame has {len(frame)} bytes, and its header says {end}")
    if kind == PLAIN:
        return Plain(frame[HEADER.size :])
    if kind != SEALED:
        return Handshake(kind, frame)
    if end < SEALED_HEADER.size + HEADER.size + TAG_BYTES:
        raise malformed("the sealed frame is too short to hold a frame")
    _, _, session, counter = SEALED_HEADER.unpack_from(frame)
    return Sealed(session, counter, frame[: SEALED_HEADER.size], frame[SEALED_HEADER.size :])


def _parse_signed(frame: bytes, body_end: int) -> Signed:
    start = body_end + _TRAILER.size
    if len(frame) < start:
        raise malformed("the signed frame ends before its signature")
    algorithm, key_id, time, length = _TRAILER.unpack_from(frame, body_end)
    if SIGNATURE_BYTES.get(algorithm) != length:
        raise malformed(f"algorithm 0x{algorithm:02x} has no signature of {length} bytes")
    if len(frame) != start + length:
        raise malformed(f"the signature has {len(frame) - start} bytes, and not {length}")
    body = frame[HEADER.size : body_end]
    return Signed(body, algorithm, key_id, time, frame[:start], frame[start:])


def context(direction: str, device: str) -> bytes:
    """The FIPS 204 context string. `direction` is "up" or "down"."""
    return f"pqmqtt/1/{direction}/{device}".encode("ascii")


def plain(body: bytes) -> bytes:
    return HEADER.pack(PLAIN, len(body)) + body


def signed(
    body: bytes, algorithm: int, key_id: int, time: int, sign: Callable[[bytes], bytes]
) -> bytes:
    # The time only informs, and 0 stands for none.
    time = time if 0 <= time <= LAST_SECOND else 0
    trailer = _TRAILER.pack(algorithm, key_id, time, SIGNATURE_BYTES[algorithm])
    message = HEADER.pack(SIGNED, len(body)) + body + trailer
    return message + sign(message)


def signed_by(
    key: SigningKey, key_id: int, direction: str, device: str, body: bytes, time: int
) -> bytes:
    where = context(direction, device)
    return signed(body, key.parameters.code, key_id, time, lambda message: key.sign(message, where))
