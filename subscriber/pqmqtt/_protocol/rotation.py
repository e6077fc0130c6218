"""A device's announcement of new keys: one body, signed once by the old key and once by the new."""

import struct
from dataclasses import dataclass, field

from pqmqtt._protocol import body, frames
from pqmqtt._protocol.crypto import KEM_SETS, SIGNATURE_SETS, EncapsulationKey, VerifyingKey
from pqmqtt._protocol.model import Enrolment, PeerError, Reason, malformed

_START = struct.Struct(">BH")
_SIGNATURES = {each.code: each for each in SIGNATURE_SETS.values()}
_KEMS = {each.code: each for each in KEM_SETS.values()}


@dataclass(frozen=True)
class NewKeys:
    key_id: int
    key: VerifyingKey
    kem_key: EncapsulationKey

    def pack(self) -> bytes:
        start = _START.pack(self.key.parameters.code, self.key_id)
        return start + self.key.raw + bytes([self.kem_key.parameters.code]) + self.kem_key.raw

    def are_enrolled(self, device: Enrolment) -> bool:
        return device.keys.get(self.key_id) == self.key and self.kem_key in device.kem_keys

    def check(self, device: Enrolment) -> None:
        """Raises unless they can succeed the device's keys."""
        old = device.keys.get(self.key_id - 1)
        if old is None or device.kem_key is None or self.key_id in device.revoked_keys:
            raise PeerError(Reason.UNKNOWN_KEY, f"key {self.key_id} is not the device's next")
        if device.next_kem_key or self.key_id <= max(device.keys):
            raise PeerError(Reason.UNKNOWN_KEY, "the device has other new keys, not yet in use")
        sets = (self.key.parameters, self.kem_key.parameters)
        if sets != (old.parameters, device.kem_key.parameters):
            raise PeerError(Reason.UNKNOWN_KEY, "new keys must keep the parameter sets")
        if self.key == old or self.kem_key == device.kem_key:
            raise PeerError(Reason.UNKNOWN_KEY, "a new key is the same as the old")
        if not self.kem_key.is_valid():
            raise malformed("the new ML-KEM key fails the check of FIPS 203")


@dataclass(frozen=True)
class Announcement:
    """New keys with both signed frames. Those are empty if the keys are enrolled already."""

    keys: NewKeys
    by_old: bytes = field(default=b"", repr=False)
    by_new: bytes = field(default=b"", repr=False)


def parse(content: bytes) -> NewKeys:
    """Takes a whole body. Nothing may ride along, since its signer may not be trusted yet."""
    tlvs = list(body.split(content))
    if [tag for tag, _ in tlvs] != [body.NEW_KEYS] or len(value := tlvs[0][1]) < _START.size:
        raise malformed("new keys must be whole, and alone in their frame")
    code, key_id = _START.unpack_from(value)
    if (signature := _SIGNATURES.get(code)) is None:
        raise malformed(f"the new key has the unknown algorithm 0x{code:02x}")
    end = _START.size + signature.public_bytes
    kem = _KEMS.get(value[end]) if len(value) > end else None
    if kem is None or len(value) < end + 1 + kem.public_bytes:
        raise malformed("the new keys are cut, or have an unknown KEM")
    return NewKeys(
        key_id,
        VerifyingKey(signature, value[_START.size : end]),
        EncapsulationKey(kem, value[end + 1 : end + 1 + kem.public_bytes]),
    )


def receipt_body(key_id: int, voucher: bytes = b"") -> bytes:
    return body.tlv(body.KEY_RECEIPT, key_id.to_bytes(2) + voucher)


class Halves:
    """Keeps at most one checked frame for each device, until its twin comes."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[NewKeys, int, bytes]] = {}

    def take(self, device: Enrolment, frame: frames.Signed) -> Announcement | None:
        keys = parse(frame.body)
        if not (enrolled := keys.are_enrolled(device)):
            keys.check(device)
        signers = {keys.key_id - 1: device.keys.get(keys.key_id - 1), keys.key_id: keys.key}
        key = signers.get(frame.key_id)
        if key is None or key.parameters.code != frame.algorithm:
            raise PeerError(Reason.UNKNOWN_KEY, f"key {frame.key_id} cannot announce these keys")
        if not key.verifies(frame.signature, frame.message, frames.context("up", device.name)):
            raise PeerError(Reason.BAD_SIGNATURE, f"the signature fails under key {frame.key_id}")
        if enrolled:
            return Announcement(keys)
        whole = frame.message + frame.signature
        kept = self._kept.pop(device.name, None)
        if kept is None or kept[0] != keys or kept[1] == frame.key_id:
            self._kept[device.name] = keys, frame.key_id, whole
            return None
        pair = (kept[2], whole) if frame.key_id == keys.key_id else (whole, kept[2])
        return Announcement(keys, *pair)

    def forget(self, name: str) -> None:
        self._kept.pop(name, None)
