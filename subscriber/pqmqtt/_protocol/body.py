"""A frame's body: samples, their readings, and the control TLVs."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

from pqmqtt._protocol.model import malformed

SAMPLE = 0x01
SIGN_LATER = 0x02
PROBE = 0x03
REPLY = 0x04
RECEIPT = 0x05
GAP = 0x06
TIMING = 0x07
HEALTH = 0x08
COMMAND = 0x09
STATUS = 0x0A
NEW_KEYS = 0x0B
KEY_RECEIPT = 0x0C
PREVIOUS = 0x0D
DROPPED = 0x0E
PULL = 0x60
PIECE = 0x61

NUMBER_TAGS = range(0x10, 0x60)
USER_TAGS = range(0x40, 0x60)
UNKNOWN = 0xFFFF_FFFF
FIRST_UNIX_TIME = 1 << 48

# Both keep a frame within the smallest device's buffer.
RECEIPTS_PER_FRAME = 32
GAPS_PER_FRAME = 16

_TLV = struct.Struct(">BH")
_SAMPLE = struct.Struct(">IIQ")
_NUMBER = struct.Struct(">Bq")
_NUMBER_TLV = struct.Struct(">BHBq")
_PROBE = struct.Struct(">QIIIi")
_REPLY = struct.Struct(">QQQ")
_RECEIPT = struct.Struct(">III")
_GAP = struct.Struct(">IIIII")
_TIMING = struct.Struct(">IIHHBBBIIII")
_HEALTH = struct.Struct(">BI")
_STATUS = struct.Struct(">IBH4sHBBIH")
_STATUS_MOST = 512
_PULL = struct.Struct(">IIH")

PREVIOUS_BYTES = _TLV.size + _RECEIPT.size
_TLV_BYTES, _SAMPLE_BYTES = _TLV.size, _SAMPLE.size
_NUMBER_BYTES, _NUMBER_TLV_BYTES = _NUMBER.size, _NUMBER_TLV.size
# Makes a named tuple in half the time of its own constructor, which is Python code.
_new = tuple.__new__


class Number(NamedTuple):
    tag: int
    channel: int
    millionths: int


class Opaque(NamedTuple):
    tag: int
    value: bytes


class Sample(NamedTuple):
    """`number` is the wire's `count`, and `data` the whole value of the sample's TLV."""

    boot: int
    number: int
    time_us: int
    readings: tuple[Number | Opaque, ...]
    data: bytes


class Probe(NamedTuple):
    t1: int
    boot: int
    error_us: int
    growth_ppb: int
    drift_ppb: int


class Reply(NamedTuple):
    t1: int
    t2: int
    t3: int


class Receipt(NamedTuple):
    boot: int
    first: int
    last: int


class Gap(NamedTuple):
    first_boot: int
    first_count: int
    last_boot: int
    last_count: int
    dropped: int


class Previous(NamedTuple):
    """The sample before count 0 of `boot`. A `last_boot` of 0 says that the device holds none."""

    boot: int
    last_boot: int
    last_count: int


class Timing(NamedTuple):
    boot: int
    number: int
    samples: int
    size: int
    mode: int
    qos: int
    attempts: int
    queue_us: int
    sign_us: int
    seal_us: int
    send_us: int


class Pull(NamedTuple):
    """Asks for bytes of the image that the command with this counter ordered."""

    counter: int
    offset: int
    length: int

    def piece_body(self, data: bytes) -> bytes:
        return tlv(PIECE, struct.pack(">II", self.counter, self.offset) + data)


class Status(NamedTuple):
    """status.details() reads `more`."""

    counter: int
    outcome: int
    site_key_id: int
    site: bytes
    key_id: int
    mode: int
    qos: int
    interval_ms: int
    batch: int
    more: bytes = b""

    @classmethod
    def unpack(cls, value: bytes) -> "Status":
        return cls._make((*_fields(_STATUS, value, "status"), value[_STATUS.size : _STATUS_MOST]))

    def pack(self) -> bytes:
        return _STATUS.pack(*self[:-1]) + self.more


class Body(NamedTuple):
    samples: tuple[Sample, ...]
    sign_later: bool
    probe: Probe | None
    reply: Reply | None
    receipts: tuple[Receipt, ...]
    gaps: tuple[Gap, ...]
    timings: tuple[Timing, ...]
    health: tuple[tuple[int, int], ...]
    status: Status | None
    new_keys: bool
    pull: Pull | None = None


def tlv(tag: int, value: bytes) -> bytes:
    return _TLV.pack(tag, len(value)) + value


def split(data: bytes, at: int = 0) -> Iterator[tuple[int, bytes]]:
    size = len(data)
    while at < size:
        start = at + _TLV_BYTES
        if start > size:
            raise malformed("a TLV's header is cut")
        tag, length = _TLV.unpack_from(data, at)
        at = start + length
        if at > size:
            raise malformed(f"TLV 0x{tag:02x} overruns its container")
        yield tag, data[start:at]


def parse_sample(data: bytes) -> Sample:
    """It runs for every sample, so it reads the leading numbers in place, without split()."""
    size, at = len(data), _SAMPLE_BYTES
    if size < at:
        raise malformed("a sample TLV is too short")
    boot, count, time_us = _SAMPLE.unpack_from(data)
    readings: list[Number | Opaque] = []
    while size - at >= _NUMBER_TLV_BYTES:
        tag, length, index, millionths = _NUMBER_TLV.unpack_from(data, at)
        if length != _NUMBER_BYTES or tag not in NUMBER_TAGS:
            break
        readings.append(_new(Number, (tag, index, millionths)))
        at += _NUMBER_TLV_BYTES
    if at < size:
        readings += (_reading(tag, value) for tag, value in split(data, at))
    if len(readings) > 1:
        _refuse_repeats(readings)
    return _new(Sample, (boot, count, time_us, tuple(readings), data))


def _reading(tag: int, value: bytes) -> Number | Opaque:
    if tag not in NUMBER_TAGS:
        return Opaque(tag, value)
    if len(value) != _NUMBER_BYTES:
        raise malformed(f"number 0x{tag:02x} has {len(value)} bytes")
    return Number(tag, *_NUMBER.unpack(value))


def _refuse_repeats(readings: list[Number | Opaque]) -> None:
    seen = set()
    for each in readings:
        if isinstance(each, Number):
            if (key := each[:2]) in seen:
                raise malformed(f"number 0x{each.tag:02x} repeats index {each.channel}")
            seen.add(key)


def parse(data: bytes, *, sealed: bool) -> Body:
    """Of several probes or replies in one body, the last counts."""
    samples: list[Sample] = []
    receipts: list[Receipt] = []
    gaps: list[Gap] = []
    timings: list[Timing] = []
    health: dict[int, int] = {}
    sign_later, probe, reply, status, new_keys, pull = False, None, None, None, False, None
    for tag, value in split(data):
        if tag == SAMPLE:
            samples.append(parse_sample(value))
        elif not sealed:
            continue
        elif tag == SIGN_LATER:
            sign_later = True
        elif tag == PROBE:
            probe = Probe(*_fields(_PROBE, value, "probe"))
        elif tag == REPLY:
            reply = Reply(*_fields(_REPLY, value, "reply"))
        elif tag == RECEIPT:
            receipts += (Receipt(*entry) for entry in _entries(_RECEIPT, value, "receipt"))
        elif tag == GAP:
            gaps.append(Gap(*_fields(_GAP, value, "gap")))
        elif tag == TIMING:
            timings.append(Timing(*_fields(_TIMING, value, "timing")))
        elif tag == HEALTH:
            health.update((entry[0], entry[1]) for entry in _entries(_HEALTH, value, "health"))
        elif tag == STATUS:
            status = Status.unpack(value)
        elif tag == NEW_KEYS:
            new_keys = True
        elif tag == PULL and len(value) >= _PULL.size:
            pull = Pull(*_PULL.unpack_from(value))
    return Body(
        tuple(samples),
        sign_later,
        probe,
        reply,
        tuple(receipts),
        tuple(gaps),
        tuple(timings),
        tuple(health.items()),
        status,
        new_keys,
        pull,
    )


def statements(data: bytes) -> Iterator[Previous | Gap]:
    """What a signed body says of samples that it lacks. Only an audit reads these."""
    for tag, value in split(data):
        if tag == PREVIOUS and len(value) >= _RECEIPT.size:
            yield Previous(*_RECEIPT.unpack_from(value))
        elif tag == DROPPED and len(value) >= _GAP.size:
            yield Gap(*_GAP.unpack_from(value))


def previous_body(previous: Previous) -> bytes:
    return tlv(PREVIOUS, _RECEIPT.pack(*previous))


def _fields(layout: struct.Struct, value: bytes, what: str) -> tuple[int, ...]:
    if len(value) < layout.size:
        raise malformed(f"a {what} TLV is too short")
    return layout.unpack_from(value)


def _entries(layout: struct.Struct, value: bytes, what: str) -> Iterator[tuple[int, ...]]:
    if len(value) % layout.size:
        raise malformed(f"a {what} TLV ends in part of an entry")
    return layout.iter_unpack(value)


def ranges(samples: Iterable[tuple[int, int]]) -> list[Receipt]:
    """The fewest ranges that name exactly these (boot, count) pairs."""
    found: list[list[int]] = []
    for boot, count in sorted(set(samples)):
        if found and found[-1][0] == boot and found[-1][2] == count - 1:
            found[-1][2] = count
        else:
            found.append([boot, count, count])
    return [Receipt(*each) for each in found]


def receipt_bodies(samples: Sequence[tuple[int, int]]) -> list[bytes]:
    if samples:
        # Nearly always they are one run, in order.
        boot, first = samples[0]
        counts = range(first, first + len(samples))
        if len(samples) == 1 or samples == list(zip(repeat(boot), counts)):
            return [tlv(RECEIPT, _RECEIPT.pack(boot, first, counts[-1]))]
    entries = [_RECEIPT.pack(*each) for each in ranges(samples)]
    return [
        tlv(RECEIPT, b"".join(entries[at : at + RECEIPTS_PER_FRAME]))
        for at in range(0, len(entries), RECEIPTS_PER_FRAME)
    ]


def gap_bodies(gaps: Iterable[Gap]) -> Iterator[bytes]:
    echoes = [tlv(GAP, _GAP.pack(*gap)) for gap in dict.fromkeys(gaps)]
    for at in range(0, len(echoes), GAPS_PER_FRAME):
        yield b"".join(echoes[at : at + GAPS_PER_FRAME])


def reply_body(reply: Reply) -> bytes:
    return tlv(REPLY, _REPLY.pack(*reply))


def probe_body(probe: Probe) -> bytes:
    return tlv(PROBE, _PROBE.pack(*probe))


def health_body(fields: dict[int, int]) -> bytes:
    return tlv(HEALTH, b"".join(_HEALTH.pack(*each) for each in fields.items()))


def number(tag: int, index: int, millionths: int) -> bytes:
    return tlv(tag, _NUMBER.pack(index, millionths))
