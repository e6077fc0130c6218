"""The site's word that keys are a device's. The device keeps it, and shows it after a restore."""

import hmac
import struct
from typing import NamedTuple

from pqmqtt._protocol import frames, rotation
from pqmqtt._protocol.model import Enrolment, PeerError, Reason, malformed, mask_of, modes_of
from pqmqtt._protocol.rotation import NewKeys

BYTES = 32

_TERMS = struct.Struct(">QB?")


class Introduction(NamedTuple):
    keys: NewKeys
    voucher: bytes


def issue(secret: bytes, device: Enrolment, keys: NewKeys, now_us: int) -> bytes:
    terms = _TERMS.pack(now_us, mask_of(device.modes), device.hybrid)
    return _tagged(secret, device.name, keys, terms)


def parse(frame: bytes) -> Introduction:
    start = frames.HEADER.size
    if len(frame) < start + BYTES or frames.HEADER.unpack_from(frame)[1] != len(frame) - start:
        raise malformed("the introduction has the wrong length")
    return Introduction(rotation.parse(frame[start:-BYTES]), frame[-BYTES:])


def redeem(secret: bytes, name: str, introduction: Introduction) -> tuple[Enrolment, int]:
    """The enrolment that the site vouched for, and when it did."""
    keys, voucher = introduction
    if not hmac.compare_digest(voucher, _tagged(secret, name, keys, voucher[: _TERMS.size])):
        raise PeerError(Reason.UNKNOWN_KEY, "this site did not vouch for the keys")
    issued_us, modes, hybrid = _TERMS.unpack_from(voucher)
    device = Enrolment(name, modes_of(modes), {keys.key_id: keys.key}, keys.kem_key, hybrid)
    return device, issued_us


def _tagged(secret: bytes, name: str, keys: NewKeys, terms: bytes) -> bytes:
    text = f"pqmqtt/1/voucher/{name}/".encode() + terms + keys.pack()
    return (terms + hmac.digest(secret, text, "sha256"))[:BYTES]
