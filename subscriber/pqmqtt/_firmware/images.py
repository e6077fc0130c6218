"""MCUboot's images with an ML-DSA signature (docs/reference/protocol.md)."""

import hashlib
import struct
import tempfile
from contextlib import redirect_stdout
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from pqmqtt import _files
from pqmqtt._errors import Error, install
from pqmqtt._firmware.keys import PrivateKeys, PublicKeys
from pqmqtt._protocol.update import Facts, Fault, Version, cause

HEADER_ROOM = 0x200
LARGEST = 16 << 20

_CONTEXT = b"pqmqtt/1/firmware"
_MAGIC, _PROTECTED_MAGIC, _OTHERS_MAGIC = 0x96F3B83D, 0x6908, 0x6907
_HEADER = struct.Struct("<I4xHHI4xBBH8x")
_PAIR = struct.Struct("<HH")
_SHA256, _ECDSA, _BOARD, _KEYS, _MLDSA = 0x10, 0x22, 0x50A0, 0x50A1, 0x50A2


class Refused(Exception):
    def __init__(self, fault: Fault) -> None:
        super().__init__(cause(fault))
        self.fault = fault


def _digest(signed: bytes) -> bytes:
    return hashlib.shake_256(signed).digest(64)


def sign(
    code: bytes, keys: PrivateKeys, board: str, version: Version, header_room: int = HEADER_ROOM
) -> bytes:
    """`code` starts with that many zeroes, as Zephyr builds it for MCUboot."""
    if not find_spec("imgtool"):
        raise Error(f"signing needs imgtool: {install('firmware')}")
    from imgtool.image import Image
    from imgtool.keys.ecdsa import ECDSA256P1
    from imgtool.version import SemiSemVersion

    if len(code) <= header_room or any(code[:header_room]):
        raise Error("that has no room for MCUboot's header: give the zephyr.bin of a sysbuild")

    def built(mldsa: bytes) -> bytes:
        image = Image(SemiSemVersion(*version, 0), header_room)
        tlvs = {_BOARD: board.encode(), _KEYS: keys.public.pack(), _MLDSA: mldsa}
        with tempfile.NamedTemporaryFile(suffix=".bin") as file, redirect_stdout(StringIO()):
            Path(file.name).write_bytes(code)
            image.load(file.name)
            image.create(ECDSA256P1(keys.ecdsa), "hash", None, custom_tlvs=tlvs)
        return bytes(image.payload)

    # The header holds the signature's length, and ECDSA covers its bytes.
    draft = built(bytes(length := keys.mldsa.parameters.signature_bytes))
    return built(keys.mldsa.sign(_digest(draft[: _protected_end(draft) - length]), _CONTEXT))


def _protected_end(image: bytes) -> int:
    return sum(_HEADER.unpack_from(image)[1:4])


def _tlvs(image: bytes, at: int, magic: int) -> tuple[dict[int, bytes], int]:
    """The list at that place, and its end."""
    found, size = _PAIR.unpack_from(image, at)
    values, end = {}, at + size
    at += _PAIR.size
    while found == magic and at < end:
        tag, length = _PAIR.unpack_from(image, at)
        at += _PAIR.size + length
        values[tag] = image[at - length : at]
    if found != magic or at != end or end > len(image):
        raise Refused(Fault.MALFORMED)
    return values, end


def check(image: bytes, trusted: PublicKeys | None = None) -> Facts:
    """Without `trusted`, the keys are the image's own. Its size leaves out any padding."""
    try:
        magic, header, protected_len, code_len, *version = _HEADER.unpack_from(image)
        if magic != _MAGIC or header < _HEADER.size:
            raise Refused(Fault.MALFORMED)
        end = _protected_end(image)
        ours, found_end = (
            _tlvs(image, header + code_len, _PROTECTED_MAGIC) if protected_len else ({}, end)
        )
        others, size = _tlvs(image, end, _OTHERS_MAGIC)
    except struct.error:
        raise Refused(Fault.MALFORMED) from None
    mldsa, ecdsa = ours.get(_MLDSA), others.get(_ECDSA)
    if found_end != end or (mldsa and not image.endswith(mldsa, 0, end)):
        raise Refused(Fault.MALFORMED)
    if not (mldsa and ecdsa):
        raise Refused(Fault.NO_ECDSA if mldsa else Fault.NO_MLDSA if ecdsa else Fault.UNSIGNED)
    try:
        keys = PublicKeys.unpack(ours.get(_KEYS, b""))
    except ValueError:
        raise Refused(Fault.OTHER_KEYS) from None
    if trusted and keys != trusted:
        raise Refused(Fault.OTHER_KEYS)
    if not keys.mldsa.verifies(mldsa, _digest(image[: end - len(mldsa)]), _CONTEXT):
        raise Refused(Fault.BAD_MLDSA)
    try:
        keys.ecdsa.verify(ecdsa, image[:end], ec.ECDSA(hashes.SHA256()))
    except InvalidSignature:
        raise Refused(Fault.BAD_ECDSA) from None
    if others.get(_SHA256) != hashlib.sha256(image[:end]).digest():
        raise Refused(Fault.BAD_ECDSA)
    board = ours.get(_BOARD, b"").decode(errors="replace")
    return Facts(Version(*version), board, size, keys.fingerprint)


def read(path: Path, trusted: PublicKeys | None = None) -> tuple[bytes, Facts]:
    image = _files.read(path, "firmware image", LARGEST)
    try:
        facts = check(image, trusted)
    except Refused as refusal:
        remedy = "give the zephyr.signed.bin that `pqmqtt firmware sign` writes"
        raise Error(f"{path} is refused, as {refusal}: {remedy}") from None
    return image[: facts.size], facts
