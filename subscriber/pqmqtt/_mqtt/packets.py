"""The packets of an MQTT 3.1.1 client, with no I/O. Section numbers are the OASIS standard's."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

CONNACK, PUBLISH, PUBACK, PUBREC, PUBREL, PUBCOMP = range(2, 8)
SUBACK, UNSUBACK, PINGRESP = 9, 11, 13
PING = b"\xc0\0"
DISCONNECT = b"\xe0\0"
REFUSED_FILTER = 0x80
# Of a longer packet only this much is kept: any topic, and more payload than a frame may have.
LONGEST_KEPT = 1 << 17

_ANSWER = struct.Struct(">BBH")


class Garbled(Exception):
    """The bytes are not MQTT."""


class Message(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    packet_id: int


class Control(NamedTuple):
    """Any other packet. `number` is its first two bytes: the packet id, but for CONNACK."""

    kind: int
    number: int
    rest: bytes


def connect(
    client_id: str,
    keepalive_s: int,
    *,
    clean: bool,
    will: tuple[str, str] | None = None,
    retain_will: bool = True,
    user: str | None = None,
    password: str | None = None,
) -> bytes:
    """Section 3.1. The will is at QoS 0."""
    flags, fields = clean << 1, [client_id]
    if will:
        flags |= 0x04 | retain_will << 5
        fields += will
    if user is not None:
        flags |= 0x80
        fields.append(user)
        if password is not None:
            flags |= 0x40
            fields.append(password)
    head = _text("MQTT") + _ANSWER.pack(4, flags, keepalive_s)
    return _packet(0x10, head + b"".join(map(_text, fields)))


def publish(
    topic: str, payload: bytes, qos: int = 0, packet_id: int = 0, retain: bool = False
) -> bytes:
    number = packet_id.to_bytes(2) if qos else b""
    return _packet(0x30 | qos << 1 | retain, _text(topic) + number + payload)


def answer(kind: int, packet_id: int) -> bytes:
    """PUBACK, PUBREC, PUBREL or PUBCOMP."""
    return _ANSWER.pack(0x62 if kind == PUBREL else kind << 4, 2, packet_id)


def subscribe(packet_id: int, filters: Iterable[str], qos: int = 2) -> bytes:
    level = bytes([qos])
    return _packet(0x82, packet_id.to_bytes(2) + b"".join(_text(each) + level for each in filters))


def unsubscribe(packet_id: int, filters: Iterable[str]) -> bytes:
    return _packet(0xA2, packet_id.to_bytes(2) + b"".join(map(_text, filters)))


class Reader:
    """Cuts a broker's stream into packets, and holds at most LONGEST_KEPT bytes between calls."""

    def __init__(self) -> None:
        self._begun = b""
        self._to_skip = 0

    def feed(self, data: bytes) -> list[Message | Control]:
        at = min(self._to_skip, len(data))
        self._to_skip -= at
        data = self._begun + data
        packets: list[Message | Control] = []
        size = len(data)
        while size - at >= 2:
            first, length, start = data[at], 0, at + 1
            if not CONNACK <= first >> 4 <= PINGRESP:
                raise Garbled
            for shift in (0, 7, 14, 21):
                byte = data[start] if start < size else 0
                length |= (byte & 0x7F) << shift
                start += 1
                if byte < 0x80:
                    break
            else:
                raise Garbled
            end = start + min(length, LONGEST_KEPT)
            if end > size:
                break
            if first >> 4 == PUBLISH:
                packets.append(_message(first >> 1 & 3, data, start, end))
            else:
                body = data[start:end]
                packets.append(Control(first >> 4, int.from_bytes(body[:2]), body[2:]))
            at = start + length
            self._to_skip = max(0, at - size)
        self._begun = data[at:]
        return packets


def _message(qos: int, data: bytes, start: int, end: int) -> Message:
    topic_end = start + 2 + int.from_bytes(data[start : start + 2])
    payload = topic_end + 2 if qos else topic_end
    if qos == 3 or payload > end:
        raise Garbled
    topic = data[start + 2 : topic_end].decode(errors="replace")
    return Message(topic, data[payload:end], qos, int.from_bytes(data[topic_end:payload]))


def _text(text: str) -> bytes:
    encoded = text.encode()
    return len(encoded).to_bytes(2) + encoded


def _packet(first: int, body: bytes) -> bytes:
    head, length = [first], len(body)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    head.append(length)
    return bytes(head) + body
