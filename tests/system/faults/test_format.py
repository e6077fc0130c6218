"""The flash formats, read and written from docs/reference/storage.md alone."""

import errno
import re
import struct
import zlib
from contextlib import suppress
from random import Random

import pytest

from pqmqtt._protocol.model import Mode
from tests.support.device import number
from tests.support.harness import PowerCut
from tests.system.faults.ends import Ends

SECTOR = 512
STATE_SECTORS, OUTBOX_SECTORS = 2, 3
SAMPLE, NOTE, HEADER = 1, 2, 3
FILLER = bytes(128)
READINGS = number(0x10, 21_500_000)


def sector(sequence, unit, *records):
    """Each record is (kind, payload), or bytes that go in as they are."""
    data = b""
    for record in records:
        if isinstance(record, tuple):
            kind, payload = record
            place = struct.pack(">II", sequence if data else 0, len(data))
            record = struct.pack(">BH", kind, len(payload)) + payload
            record += zlib.crc32(place + record).to_bytes(4)
        data += record + b"\xff" * (-len(record) % unit)
    return data.ljust(SECTOR, b"\xff")


def header(magic, sequence, sectors, unit, note, version=1):
    return HEADER, struct.pack(">4sBIIIB", magic, version, sequence, SECTOR, sectors, unit) + note


def sample(boot, count):
    return SAMPLE, struct.pack(">IIQ", boot, count, 5) + READINGS


def make_flash(unit, state_version=1, outbox_version=1):
    """Boot 7. Sample 0 was dropped, 1 is delivered, and 2 and 3 wait."""
    blank = sector(0, unit)
    state = [
        header(b"PQMS", 4, STATE_SECTORS, unit, struct.pack(">II32x", 6, 0), state_version),
        (NOTE, struct.pack(">II32x", 7, 9)),
    ]
    gap = struct.pack(">5I", 7, 0, 7, 0, 1)
    first = header(b"PQMO", 5, OUTBOX_SECTORS, unit, struct.pack(">II", 5, 0) + gap, outbox_version)
    tail = sum(-(-size // unit) * unit for size in (53, 35))
    outbox = [first, sample(7, 1), sample(7, 2), (NOTE, struct.pack(">II", 5, tail) + gap)]
    outbox += [FILLER, sample(7, 3)]
    return sector(4, unit, *state) + blank * 3 + sector(5, unit, *outbox), state


def make_ends(unit):
    board = {"state_sectors": STATE_SECTORS, "outbox_sectors": OUTBOX_SECTORS}
    return Ends(Random(1), mode=Mode.SEALED, sector_size=SECTOR, write_size=unit, **board)


@pytest.mark.parametrize("unit", [1, 8])
def test_the_publisher_reads_version_1_and_writes_it(unit):
    flash, _ = make_flash(unit)
    with make_ends(unit) as ends:
        ends.device.write_flash(flash)
        assert ends.boot() == 0
        written = ends.device.read_flash()[: 2 * SECTOR]
        note = struct.pack(">II", 8, 9) + written.rpartition(struct.pack(">II", 8, 9))[2][:32]
        renewed = sector(5, unit, header(b"PQMS", 5, STATE_SECTORS, unit, note), (NOTE, note))
        assert written == sector(0, unit) + renewed

        ends.device.link(True)
        ends.converse()
        assert ends.rows() == [((7, 2), READINGS, False), ((7, 3), READINGS, False)]
        assert ends.gaps() == [((7, 0), (7, 0), 1)]


@pytest.mark.parametrize("versions", [(2, 1), (1, 2)])
def test_a_newer_version_is_left_untouched(versions):
    flash, _ = make_flash(1, *versions)
    with make_ends(1) as ends:
        ends.device.write_flash(flash)
        assert ends.boot() == -errno.ENOTSUP
        assert ends.device.read_flash() == flash


def test_a_longer_note_is_read_as_far_as_it_is_known_and_not_written_over():
    longer = sector(
        4, 1, header(b"PQMS", 4, STATE_SECTORS, 1, struct.pack(">II32x", 6, 0) + b"new")
    )
    with make_ends(1) as ends:
        ends.device.write_flash(longer)
        assert ends.boot() == 0
        assert ends.device.status.boot == 7
        assert ends.device.status.flash_errors == 0


def test_a_start_destroys_the_old_seeds_even_after_a_cut():
    def seeds():
        state = ends.device.read_flash()[: STATE_SECTORS * SECTOR]
        return set(re.findall(rb"\x02\x00\x28\0{3}.\0{3}\x09(.{32})", state, re.DOTALL))

    with make_ends(1) as ends:
        ends.device.write_flash(make_flash(1)[0])
        assert ends.boot() == 0
        for operations in list(range(5)) * 6:
            old, boot = seeds(), ends.device.status.boot
            with suppress(PowerCut):
                ends.boot(cut_after=operations)
            old |= seeds()
            assert ends.boot() == 0
            assert ends.device.status.boot > boot
            assert len(seeds()) == 1
            assert not any(seed in ends.device.read_flash() for seed in old if len(set(seed)) > 16)
