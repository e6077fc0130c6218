"""The serial link's packets (docs/guide/network.md), and their framing."""

import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum

VERSION = 1
PAYLOAD_MAX = 512
_HEADER = struct.Struct(">BBIIIB")
_CRC_BYTES = 4
_BLOCK = 254
_PLAIN_MAX = _HEADER.size + PAYLOAD_MAX + _CRC_BYTES
_FRAME_MAX = _PLAIN_MAX + _PLAIN_MAX // _BLOCK + 1


class Kind(IntEnum):
    OPEN = 0x01
    POLL = 0x02
    UP = 0x03
    CLOSE = 0x04
    WAIT = 0x81
    DOWN = 0x82
    END = 0x83


class Reason(IntEnum):
    UNREACHABLE = 0
    BROKER_CLOSED = 1
    BYTES_LOST = 2
    FORGOTTEN = 3


@dataclass(frozen=True)
class Packet:
    kind: int
    stream: int
    up: int = 0
    down: int = 0
    turn: int = 0
    payload: bytes = b""

    def encode(self) -> bytes:
        header = _HEADER.pack(VERSION, self.kind, self.stream, self.up, self.down, self.turn)
        return frame(header + self.payload)


@dataclass(frozen=True)
class OtherVersion:
    version: int


def frame(content: bytes) -> bytes:
    """Adds the CRC, and encodes with COBS between two zeroes."""
    blocks = bytearray()
    for run in (content + zlib.crc32(content).to_bytes(_CRC_BYTES)).split(b"\0"):
        for start in range(0, len(run) + 1, _BLOCK):
            block = run[start : start + _BLOCK]
            blocks += bytes([len(block) + 1]) + block
    return b"\0" + blocks + b"\0"


def _content(blocks: bytes) -> bytes:
    """Empty if it is damaged."""
    plain, at = bytearray(), 0
    while at < len(blocks):
        code = blocks[at]
        plain += blocks[at + 1 : at + code]
        at += code
        if code <= _BLOCK and at < len(blocks):
            plain.append(0)
    content, crc = bytes(plain[:-_CRC_BYTES]), plain[-_CRC_BYTES:]
    whole = at == len(blocks) and zlib.crc32(content).to_bytes(_CRC_BYTES) == crc
    return content if whole else b""


class Reader:
    """Finds the whole packets in whatever comes from the line."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[Packet | OtherVersion]:
        *frames, partial = (self._partial + data).split(b"\0")
        self._partial = partial[: _FRAME_MAX + 1]
        found: list[Packet | OtherVersion] = []
        for content in (_content(each) for each in frames if len(each) <= _FRAME_MAX):
            if content and content[0] != VERSION:
                found.append(OtherVersion(content[0]))
            elif 0 <= len(content) - _HEADER.size <= PAYLOAD_MAX:
                _, kind, stream, up, down, turn = _HEADER.unpack_from(content)
                found.append(Packet(kind, stream, up, down, turn, content[_HEADER.size :]))
        return found
