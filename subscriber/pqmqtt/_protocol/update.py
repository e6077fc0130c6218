"""Firmware updates on the wire: the order, a device's report, and what can be wrong."""

import enum
import re
import struct
from typing import NamedTuple, Self

_ORDER = struct.Struct(">II")
_REPORT = struct.Struct(">I4sIIIBB")
_VERSION = re.compile(r"v?([0-9]{1,3})(?:\.([0-9]{1,3})(?:\.([0-9]{1,5}))?)?(?:\+[0-9]+)?")

BOARD_BYTES = 64


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    @classmethod
    def of(cls, number: int) -> Self:
        return cls(number >> 24, number >> 16 & 0xFF, number & 0xFFFF)

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """A build number after a + is left out, as MCUboot does when it compares."""
        if not (found := _VERSION.fullmatch(text.strip())):
            return None
        version = cls(*(int(part or 0) for part in found.groups()))
        return version if version == cls.of(version.number & 0xFFFF_FFFF) else None

    @property
    def number(self) -> int:
        return self.major << 24 | self.minor << 16 | self.patch

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


class Phase(enum.IntEnum):
    NONE = 0
    DOWNLOADING = 1
    READY = 2
    TRIAL = 3
    DONE = 4
    REFUSED = 5
    REVERTED = 6


class Fault(enum.IntEnum):
    MALFORMED = 1
    TOO_LARGE = 2
    UNSIGNED = 3
    NO_MLDSA = 4
    NO_ECDSA = 5
    OTHER_KEYS = 6
    BAD_MLDSA = 7
    BAD_ECDSA = 8
    OTHER_BOARD = 9
    NOT_NEWER = 10
    FLASH = 11
    WITHDRAWN = 12
    BOOT_LOADER = 13
    CRASHED = 14
    NO_RECEIPT = 15
    RESET = 16


# As in modules/pqmqtt/src/update/faults.c.
_CAUSES: dict[int, str] = {
    Fault.MALFORMED: "it is cut, or is no firmware image",
    Fault.TOO_LARGE: "it is too large for the slot",
    Fault.UNSIGNED: "it is not signed",
    Fault.NO_MLDSA: "it has no ML-DSA signature",
    Fault.NO_ECDSA: "it has no ECDSA signature",
    Fault.OTHER_KEYS: "it is signed with other keys",
    Fault.BAD_MLDSA: "its ML-DSA signature fails",
    Fault.BAD_ECDSA: "its ECDSA signature fails",
    Fault.OTHER_BOARD: "it is for another board",
    Fault.NOT_NEWER: "it is not newer",
    Fault.FLASH: "the flash failed",
    Fault.WITHDRAWN: "the site withdrew it",
    Fault.BOOT_LOADER: "the boot loader refused it",
    Fault.CRASHED: "it crashed or hung",
    Fault.NO_RECEIPT: "none of its samples got a receipt",
    Fault.RESET: "it was reset before it had a receipt",
}


def cause(fault: int) -> str:
    return _CAUSES.get(fault, f"of fault {fault}, which this version of pqmqtt does not know")


class Facts(NamedTuple):
    """Of a signed image."""

    version: Version
    board: str
    size: int
    fingerprint: bytes

    @property
    def order(self) -> bytes:
        return _ORDER.pack(self.version.number, self.size)


class Report(NamedTuple):
    """What a device runs, and what became of the order that came with `counter`."""

    version: Version
    fingerprint: bytes
    capacity: int
    counter: int
    ordered: Version
    phase: int
    fault: int
    board: str

    @classmethod
    def unpack(cls, value: bytes) -> Self | None:
        if len(value) < _REPORT.size:
            return None
        version, keys, capacity, counter, ordered, phase, fault = _REPORT.unpack_from(value)
        board = value[_REPORT.size :][:BOARD_BYTES].decode(errors="replace")
        versions = Version.of(version), Version.of(ordered)
        return cls(versions[0], keys, capacity, counter, versions[1], phase, fault, board)

    def runs(self, version: Version) -> bool:
        return self.version == version and self.phase != Phase.TRIAL

    def objection(self, image: Facts) -> str | None:
        """Why the device would refuse the image, for all that can be told beforehand."""
        if image.board != self.board:
            return f"{cause(Fault.OTHER_BOARD)}: {image.board}, and not {self.board}"
        if not image.fingerprint.startswith(self.fingerprint):
            return f"{cause(Fault.OTHER_KEYS)} than the device's, {self.fingerprint.hex()}"
        if image.version < self.version:
            return f"it is older than {self.version}, which the device runs"
        if image.size > self.capacity:
            return f"{cause(Fault.TOO_LARGE)}: {image.size:,} bytes, and {self.capacity:,} fit"
        return None
