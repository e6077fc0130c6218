"""Writes recipes (see recipe.c), and the seeds from which each fuzzer starts."""

import re
import struct

LITERAL, RUN, OPEN, CLOSE, CRC = (bytes([code]) for code in range(0xF0, 0xF5))

SIGNATURE_BYTES = {0x44: 2420, 0x65: 3309, 0x87: 4627, 0x25: 64}
PUBLIC_KEY_BYTES = {0x44: 1312, 0x65: 1952, 0x87: 2592}
UNIX_NOW_US = 1_800_000_000_000_000


def literal(data):
    return re.sub(rb"[\xf0-\xf4]", lambda code: LITERAL + code[0], data)


def pack(layout, *values):
    return literal(struct.pack(">" + layout, *values))


def run(count):
    return RUN + count.to_bytes(2)


def tlv(tag, *parts):
    return pack("B", tag) + OPEN + b"".join(parts) + CLOSE


def number(tag=0x10, index=0):
    return tlv(tag, pack("Bq", index, 21_500_000))


def sample(count, *readings, boot=1024):
    return tlv(0x01, pack("II", boot, count), run(8), *readings)


def reply(t1, t2, t3):
    return tlv(0x04, pack("QQQ", t1, t2, t3))


def receipt(*entries):
    return tlv(0x05, *(pack("III", *entry) for entry in entries))


def _readings():
    return [
        number() + number(0x10, 1) + number(0x5F) + tlv(0x7F, b"ab") + tlv(0x0F) + tlv(0x60),
        number() + tlv(0x7F) + number(),
        number() + tlv(0x10),
        number(0x0F),
        number() + tlv(0x7F),
        tlv(0x7F) + number(),
        b"\x7f\x00\x02a",
        tlv(0x7F, run(951)),
    ]


def _bodies():
    return [
        b"",
        *_readings(),
        *(sample(1, readings) for readings in _readings()),
        tlv(0x02) + sample(1) + sample(2, number()),
        tlv(0x01, run(15)),
    ]


def _control():
    return [
        reply(1, UNIX_NOW_US, UNIX_NOW_US) + receipt((1, 2, 3), (4, 5, 6)),
        tlv(0x06, run(20)) + receipt() + sample(1, number()),
        tlv(0x03, run(24)) + tlv(0x07, run(31)) + tlv(0x08, run(10)),
        tlv(0x0A, run(21)) + tlv(0x0B) + tlv(0x0C, run(2)),
        tlv(0x0C, run(1)),
        *(tlv(tag, run(size)) for tag in (4, 5, 6) for size in (11, 19, 23, 24)),
    ]


def _frames():
    signed = [
        tlv(0x01, sample(1, number())) + pack("BHIH", algorithm, 1, 0, size) + run(size)
        for algorithm, size in SIGNATURE_BYTES.items()
    ]
    return [
        *(tlv(0x00, body) for body in _bodies()),
        *signed,
        signed[3] + b"a",
        tlv(0x01) + pack("BHIH", 0x26, 1, 0, 0),
        *(tlv(kind, run(size)) for kind in (0x02, 0x10, 0x11, 0x12) for size in (34, 35)),
    ]


def _messages_2():
    edits = [b"", *(bytes([kind, 0, 1]) for kind in range(6)), b"\x00\x05\x01", b"\x04\x00\x28"]
    return [
        struct.pack(">BQII", start, UNIX_NOW_US, highest, 0) + edit
        for start in (0, 4, 6, 11)
        for highest, edit in [*((0, edit) for edit in edits), (5000, b""), (2**32 - 1024, b"")]
    ]


def _downlinks():
    def part(counter, *body, flags=0, pause=0):
        return tlv(flags, pack("BB", counter, pause), tlv(0x00, *body))

    def timely(counter, pause, seconds):
        time = UNIX_NOW_US + seconds * 10**6 + 2000
        return part(counter, reply(seconds * 10**6 + 1500, time, time), pause=pause)

    receipts = receipt((1024, 0, 6), (1025, 0, 1))
    conversations = [
        part(1, receipts),
        part(2, receipt((1024, 1, 2))) + part(1, receipt((1024, 0, 0))) + part(1),
        part(70, receipt((1025, 0, 9))) + part(6) + part(7, flags=2),
        part(1, tlv(0x06, bytes(20)), flags=4),
        part(1, receipts, flags=1, pause=30) + part(1, flags=1, pause=4) + part(1, flags=8),
        timely(1, 0, 0) + timely(2, 4, 16) + timely(3, 32, 1040),
        tlv(0, b"\x01\x00", tlv(0x01), pack("BHIH", 0x25, 1, 0, 64), run(64)),
        tlv(0, b"\x01\x00", tlv(0x10)),
    ]
    return [
        *(bytes([start]) + each for start in range(5) for each in conversations),
        *(b"\x03" + part(1, body) for body in _control()),
    ]


def _flash(note, records):
    def header(sequence, tag=0x03, version=0):
        return tlv(tag, pack("IBI", 0, version, sequence), bytes(9), note)

    # The first record of the sector with the sequence number 1, whatever the write size.
    damage = tlv(0xA2, pack("HB", 256 + 75, 1))
    layouts = [
        b"",
        header(1),
        header(1) + records,
        header(1) + tlv(0xA2, pack("HB", 256 + 63, 1)),
        header(1) + tlv(0xA2, pack("HB", 256 + 95, 1)),
        header(1) + records + damage,
        header(1) + records + tlv(0xA1, b"\x01\x00") + records,
        header(1) + records + header(2),
        header(5) + records + header(6) + header(4, tag=0xA3),
        header(1, version=3),
        tlv(0x03, bytes(5)),
        header(2**31) + header(1),
    ]
    return [
        *(bytes([geometry, 0]) + layout for geometry in (0, 9, 7) for layout in layouts),
        *(bytes([2, failing_read]) + layouts[2] for failing_read in range(1, 14)),
    ]


def _outboxes():
    note = pack("II", 1, 0) + run(16) + bytes(4)
    records = sample(0, number()) + tlv(0x02, note) + sample(1, tlv(0x7F, run(50)))
    # A tail beyond the end, or out of alignment, must not hide new samples from the next mount.
    bad_tails = [
        b"\x01\x00" + tlv(0x03, pack("IBI", 0, 0, 1), bytes(9), pack("II", *tail), bytes(20))
        for tail in [(9, 0), (1, 1)]
    ]
    return _flash(note, records + tlv(0x01)) + bad_tails


def _states():
    return _flash(run(40), tlv(0x02, b"\x01", run(39)) + tlv(0x02, b"\x02", run(70)))


def _images():
    def image(*extra, algorithm=0x44, kem=2, version=1):
        required = [
            tlv(0x01, b"a"),
            tlv(0x05, b"h"),
            tlv(0x09, run(32)),
            tlv(0x0A, pack("BH", algorithm, 1), run(32)),
            tlv(0x0B, pack("B", kem), run(64)),
            tlv(0x0C, run(384 * kem + 32)),
        ]
        return (
            b"PQMP" + tlv(version, *{each[0]: each for each in [*required, *extra]}.values()) + CRC
        )

    def sized(tag, size):
        return [image(tlv(tag, run(size + more))) for more in (0, 1)]

    texts = {0x01: 32, 0x02: 64, 0x03: 32, 0x04: 64, 0x05: 128, 0x07: 64, 0x08: 64}
    sizes = {0x06: 2, 0x0E: 1, 0x0F: 1, 0x10: 1, 0x11: 1, 0x12: 4, 0x13: 2, 0x14: 4, 0x15: 2}
    sizes |= {0x16: 2, 0x17: 4, 0x18: 4, 0x19: 4, 0x1A: 2, 0x1B: 1, 0x1C: 2}
    return [
        image(),
        image(version=2),
        image(algorithm=0x65, kem=3),
        image(algorithm=0x87, kem=4),
        image(tlv(0x0E, b"\x0c")),
        image(algorithm=0x45),
        image(kem=5),
        image(tlv(0x0A, b"\x44\x00\x01")),
        image(tlv(0x0A, b"\x44\x00\x01"), tlv(0x0B, b"\x02")),
        image()[:-1],
        image(tlv(0x40) + tlv(0x40)),
        image(tlv(0x10)),
        # With these, the image has 8,192 bytes, and one more.
        *sized(0x40, 7226),
        *(each for tag, size in texts.items() for each in sized(tag, size)),
        *(image(tlv(tag, (1).to_bytes(size))) for tag, size in sizes.items()),
        *(image(tlv(0x0D, pack("BH", code, 1), run(n))) for code, n in PUBLIC_KEY_BYTES.items()),
    ]


def _edits():
    fields = tlv(0, tlv(1, b"a"), tlv(2), tlv(3, b"bc"), tlv(4, run(40)))
    changes = [b"", tlv(3, b"d") + tlv(5, b"e"), tlv(4), tlv(1, b"x") + tlv(1), b"\x01\x00\x01"]
    return [bytes([shortfall]) + fields + each for shortfall in (0, 1) for each in changes]


def _slots():
    def slot(fields, *, start=b"\x00\x00", header=b""):
        return start + header.ljust(32, b"\0") + b"PQMP" + tlv(1, fields) + bytes(4)

    return [
        *(slot(run(size)) for size in (0, 85, 86)),
        *(slot(b"ab", start=bytes([1, failing_read])) for failing_read in (0, 1, 2)),
        *(slot(b"ab", header=bytes(at) + b"\x04") for at in (0, 4, 5, 7, 8, 12, 16, 24, 28)),
    ]


def _commands():
    def command(operation, *argument, counter=2, flags=0):
        return tlv(flags, tlv(0x09, pack("IB", counter, operation), *argument))

    def site_key(algorithm, key_id, size=1312):
        return tlv(0x0D, pack("BH", algorithm, key_id), run(size))

    changes = [
        *(tlv(tag, b"\x02") for tag in (0x01, 0x02, 0x0E, 0x0F, 0x10, 0x11, 0x12, 0x1D, 0xF0)),
        *(tlv(0x0F, mode) for mode in (b"", b"\x01", b"\x05")),
        *(tlv(0x0C, run(size)) for size in (799, 800)),
        *(site_key(*key) for key in [(0x44, 256), (0x44, 257), (0x65, 257), (0x44, 257, 0)]),
        site_key(0x44, 257) + tlv(0x10),
        tlv(0x03, run(1022)),
        b"\x10\x00",
    ]
    network = tlv(0x05, b"other")
    return [
        *(command(1, each) for each in changes),
        *(command(1, network, flags=n) + command(2, counter=3) for n in (0, 4, 12, 16)),
        command(1, network) + tlv(28),
        *(command(n, flags=flags) for n in range(1, 8) for flags in (0, 1, 2, 16, 32, 160)),
        *(command(3, each) for each in (b"\0", run(1024), run(1025))),
        command(2) + command(2) + command(2, b"x", counter=3),
        command(3, counter=1),
        *(command(6, each) for each in (*changes[:4], tlv(0x05), run(400), b"\x05\x00")),
        *(command(6, network + tlv(0x07), flags=n) + tlv(n) for n in (128, 132, 140, 156)),
        *(command(4, pack("II", *order)) for order in [(1, 9), (2, 1025)]),
        *(
            command(4, pack("II", 2, 300)) + tlv(64, pack("II", *place), run(size))
            for *place, size in [(2, 0, 300), (2, 0, 0), (2, 0, 299), (2, 1, 300), (3, 0, 300)]
        ),
        command(4, pack("II", 2, 3)) + tlv(64, run(7)) + tlv(64, pack("II", 2, 0), b"abc"),
        tlv(0, tlv(0x09, run(4))) + tlv(0, tlv(0x08, run(5))) + tlv(0, tlv(0x09, run(5)), tlv(1)),
    ]


def _firmware():
    def entry(tag, *parts):
        """A part is bytes, or a number of fillers. Returns the recipe and its length."""
        size = sum(each if isinstance(each, int) else len(each) for each in parts)
        value = b"".join(run(each) if isinstance(each, int) else literal(each) for each in parts)
        return literal(struct.pack("<HH", tag, size)) + value, 4 + size

    def listed(magic, entries):
        size = 4 + sum(size for _, size in entries)
        return literal(struct.pack("<HH", magic, size)) + b"".join(e for e, _ in entries), size

    def image(protected, others, code=8, flags=b"\0\0"):
        ours, size = listed(0x6908, protected) if protected else (b"", 0)
        header = struct.pack("<I4xHHI4xBBH", 0x96F3B83D, 32, size, code, 1, 2, 3)
        return flags + literal(header) + run(8 + code) + ours + listed(0x6907, others)[0]

    board, mldsa = entry(0x50A0, b"b"), entry(0x50A2, 2420)
    keys, ecdsa = entry(0x50A1, 65, b"\x44", 1312), entry(0x22, b"\x30\x06\2\1\1\2\1\1")
    good = [board, keys, mldsa]
    ders = [b"0", b"0\3\2\1\0", b"0\4\2\0\2\0", b"0\6\2\2\0\1\2\1", b"0\4\3\0\2\0"]
    return [
        *(image(good, [entry(0x10), ecdsa], flags=f) for f in (b"\0\0", b"\1\0", b"\0\3")),
        *(image(good, [entry(0x22, der)]) for der in ders),
        *(
            image(good, [entry(0x22, b"0\x25\2\x21" + first, 32, b"\2\0")])
            for first in (b"\0", b"\1")
        ),
        image(good, [entry(0x22, 73)]),
        image([entry(0x50A0, b"c"), entry(1), keys, mldsa], [ecdsa]),
        *(image([entry(0x50A1, *value), mldsa], [ecdsa]) for value in [(), (1378,), (65, b"\x44")]),
        image([keys, mldsa], [ecdsa]),
        image([board, keys, entry(0x50A2, 1)], [ecdsa]),
        image([board, keys, mldsa, entry(1)], [ecdsa]),
        image([keys, mldsa, board], [ecdsa]),
        *(image(protected, others) for protected in ([], good) for others in ([], [ecdsa])),
        *(image(good, [ecdsa], code) for code in (540, 700)),
        *(image(good, [ecdsa])[:cut] for cut in (9, 30, -12, -1)),
    ]


def _lines():
    lines = [
        b"temperature=21.5 voltage.1=-3.3\r\nopaque=00ff # why\n",
        b"\xef\xbb\xbfHumidity.0x10=+.5\tpressure=1.0000005\r\r0x40.255=7",
        b"64=9223372036854.7758074\n64=9223372036854.7758075\n64=9223372036854.775808\n",
        b"64=99999999999999\n64=1 64=2\n64\n63=1\n64.256=1\n64=x\n\x00\n",
        b"64=nan 64.1=-inf 65=Infinity 66=5e-05 67=1E+99999 68=1e-99999\n64=1e\n64=1e1x\n",
        b"opaque=0\nopaque=" + run(1894) + b" 64=1\n",
        b"opaque=" + run(1896) + b"\n",
        b"opaque=" + run(1902),
        b"64=" + run(4093) + b"\r\n64=1\n",
    ]
    return [b"\x00" + line for line in lines]


def _plans():
    def plan(*, flags=0, payload=10, samples=2, interval=1000, window=0, key=0, size=128):
        fields = pack("BHBHIIH", 1, 7, flags, payload, samples, interval, window)
        return size.to_bytes(2) + b"PQML" + fields + run(key)

    return [
        *(plan(payload=payload) for payload in (9, 10, 125, 126)),
        *(plan(flags=flags, key=key) for flags in (5, 2, 8) for key in (0, 32)),
        *(plan(samples=n, interval=0, window=window) for n in (0, 9) for window in (0, 1)),
        plan(payload=0xFFFF, size=0xFFFF),
    ]


def _modems():
    accepted = b"\x20\x02\0\0\x90\x03\0\x01\0"

    def talk(stream=b"", turn=0, answer=b"", piece=0):
        return pack("B", piece) + tlv(turn, answer) + tlv(1, accepted, stream)

    streams = [
        b"\x30\x05\0\x01tab\x50\x02\0\x02\xd0\0",
        b"\x31\x80\x08\0\x01t" + run(1021),
        b"\x30\xff\xff\xff\xff",
        b"\x30\x02\0\x09",
        b"\x30\x01",
        b"\x50\x01",
    ]
    answers = [b"0,CLOSED\r\nOK\r\n", b"ERROR\r\n", b"SEND FAIL\r\n", b""]
    answers += [
        b"+CIPRECVDATA:" + rest for rest in (b"2,ab\r\nOK\r\n", b"1,a\rERROR", b"99", b"1,")
    ]
    return [
        *(talk(stream, piece=piece) for stream in streams for piece in (0, 1)),
        *(talk(b"", turn, answer) for turn in (2, 7, 9, 10) for answer in answers),
    ]


def _esp_dialogues():
    def dialogue(version, turn=0, odd=b"", unasked=b"", broker=b"\x20\x02\x00\x00"):
        return pack("BB", version, 7) + tlv(turn, odd) + tlv(0, unasked) + tlv(0, broker)

    lines = [b"ready", b"0,CLOSED", b"WIFI DISCONNECT", b"+IPD,0,9:abc", b"+CIPRECVDATA:2,abc"]
    lines += [b"AT version:100.100", b"AT version:1.100", b"Recv 99999", b"a" + run(200)]
    lines += [b'+CIPDOMAIN:"1234567890.1234567890"', b"+CIPDOMAIN:", b"+CIPDOMAIN:1.a", b"\x07"]
    answers = [b"", b"\r\nERROR\r\n", b"busy p...\r\n", b"\r\nRecv 2 bytes\r\n"]
    return [
        *(dialogue(version, broker=run(size)) for version in range(3) for size in (380, 700)),
        *(dialogue(version, unasked=line + b"\r\n") for version in (0, 2) for line in lines),
        *(dialogue(1, turn, odd) for turn in range(1, 22) for odd in answers),
    ]


def _serial_lines():
    def packet(kind, payload=b"", down=0, turn=1, version=1, stream=b"1111"):
        return tlv(1, pack("BB4sIIB", version, kind, stream, 0, down, turn), payload)

    read, polls = tlv(2, run(600)), tlv(3, run(220))
    return [
        *(packet(0x82, run(length)) + tlv(2) + read + polls for length in (0, 1, 512, 513, 600)),
        *(packet(0x82, b"ab") + read + packet(0x82, b"c", down, 2) + read for down in (1, 2, 3)),
        *(packet(0x83, reason) + read for reason in (b"", b"\0", b"\3", b"\4")),
        packet(0x82, b"a") * 2 + packet(0x81) + tlv(4, run(512)),
        packet(0x81) + polls,
        packet(0x81, stream=b"2222") + tlv(1, b"\1") + packet(0x81, version=2),
        tlv(3, b"a") + tlv(0, b"\5a\0\6abcde\0"),
    ]


SEEDS = {
    "frame": _frames,
    "tlv": lambda: _bodies() + _control(),
    "message2": _messages_2,
    "downlink": _downlinks,
    "outbox": _outboxes,
    "state": _states,
    "provision": _images,
    "edit": _edits,
    "slot": _slots,
    "command": _commands,
    "firmware": _firmware,
    "line": _lines,
    "modem": _modems,
    "plan": _plans,
    "esp": _esp_dialogues,
    "serial": _serial_lines,
}
