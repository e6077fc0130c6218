"""The real C publisher, on modelled NOR flash and a simulated clock (harness.c is the other end).

with Harness(image, signing="online") as device:
    device.boot()
    device.link(True)
    for frame in device.pump():
        ...
    device.now += 20_000
    device.receive(answer)

Calls follow pqmqtt/publisher.h, and return its results: 0 or a negative errno.
"""

import functools
import struct
import subprocess
from enum import IntEnum
from typing import NamedTuple

from tools.support import hostbuild

NEVER = 2**64 - 1
SIGNING = ("packed", "cached", "online", "dual")
NOISE = ("seeded", "stuck", "failing")
TEARS = ("untouched", "barely-begun", "part-done", "scattered", "nearly-done", "done", "any")
HEALTH = ("good", "refuses", "frozen", "worn")
EVENTS = (
    "session",
    "no-answer",
    "delivered",
    "overflow",
    "flash-error",
    "noise-failed",
    "settings",
    "network",
    "frames-shrunk",
    "too-large",
    "boots-used-up",
    "commands-used-up",
    "update",
)

_Command = IntEnum(
    "_Command",
    "CHIP BOOT CLOSE SUBMIT FLUSH LINK RECEIVE NEXT SENT IDLE PUMP"
    " NOISE CUT WIPE LOSE_WRITES FAIL_READS HEALTH READ_FLASH WRITE_FLASH ENCAPSULATE"
    " SET_TIME FIRMWARE PUT_OFF SSID",
    start=0,
)
_RESULT, _EVENT, _FRAME, _SEAL, _DATA, _APPLICATION, _BOOT_LOADER = range(7)
_REQUEST = struct.Struct(">BQQQQI")
_RECORD = struct.Struct(">BI")
_RESULT_FIELDS = struct.Struct(">i??QQQI11I??")
_FRAME_FIELDS = struct.Struct(">HBHIIBBI")


class Event(NamedTuple):
    type: str
    boot: int
    count: int
    samples: int


class Frame(NamedTuple):
    payload: bytes
    qos: int
    samples: int
    boot: int
    count: int
    mode: int
    attempts: int
    queue_us: int
    outgoing: bytes


class Status(NamedTuple):
    boot: int
    count: int
    backlog: int
    delivered: int
    overflowed: int
    refused: int
    downlinks_dropped: int
    flash_errors: int
    noise_failures: int
    sessions: int
    reconnects: int
    session: bool
    drained: bool


class PowerCut(Exception):
    """The power failed during a call. Nothing runs until the next boot()."""


@functools.cache
def build(variant="sanitized"):
    return hostbuild.build("harness", variant)


class Harness:
    """`now` is the uptime in microseconds: the caller moves it, and boot() sets it to 0.

    After each call `status`, `deadline`, `running`, `operations` and `erases` are current, and
    `events` has grown. `sealed_under` holds each key and nonce used, joined. A call fails an
    assertion if one of them is used again, or if the flash's rules are broken. A `managed` device
    takes commands, and keeps the application's in `commands`. `requests` has what it asked of its
    board; a restart raises PowerCut.
    """

    def __init__(
        self,
        image,
        *,
        seed=1,
        signing="cached",
        uplink_size=None,
        sector_size=4096,
        write_size=1,
        state_sectors=2,
        outbox_sectors=16,
        managed=False,
        spare_sectors=0,
        program=None,
    ):
        self.image = image
        self.signing = signing
        self.uplink_size = uplink_size
        self.state_sectors = state_sectors
        self.outbox_sectors = outbox_sectors
        self.now = 0
        self.events = []
        self.commands = []
        self.requests = []
        self.sealed_under = set()
        self._frames = []
        self._process = subprocess.Popen(
            [program or build()], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        geometry = sector_size << 32 | write_size
        settings = bytes([managed * 2 * -(-8192 // sector_size), spare_sectors])
        self._call(_Command.CHIP, seed, geometry, state_sectors << 32 | outbox_sectors, settings)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._process.communicate()
        assert failure or self._process.returncode == 0, "the harness failed as it ended"

    def boot(self, *, cut_after=None):
        """Loses RAM, keeps flash, and starts. The power may be cut after so many operations."""
        self.now = 0
        way = SIGNING.index(self.signing)
        cut = 0 if cut_after is None else cut_after + 1
        return self._call(_Command.BOOT, way, self.uplink_size or 0, cut, self.image)

    def close(self):
        self._call(_Command.CLOSE)

    def submit(self, readings, due_us=None):
        return self._call(_Command.SUBMIT, self.now if due_us is None else due_us, data=readings)

    def flush(self):
        self._call(_Command.FLUSH)

    def set_time(self, unix_us):
        self._call(_Command.SET_TIME, unix_us)

    def link(self, up):
        self._call(_Command.LINK, up)

    def receive(self, payload, arrived_us=None):
        """A payload of None is a message that was too large to keep."""
        arrived_us = self.now if arrived_us is None else arrived_us
        return self._call(_Command.RECEIVE, arrived_us, payload is None, data=payload or b"")

    def next(self):
        """The next Frame, None, or a negative errno."""
        result = self._call(_Command.NEXT)
        return self._frames.pop() if result > 0 else result or None

    def sent(self, frame, sent_us=None):
        self._call(_Command.SENT, self.now if sent_us is None else sent_us, data=frame.outgoing)

    def idle(self):
        return bool(self._call(_Command.IDLE))

    def pump(self):
        """Calls next, sent and idle until they find no work, and returns the frames."""
        result = self._call(_Command.PUMP)
        assert result == 0, "the publisher is not running, or its work never ends"
        frames, self._frames = self._frames, []
        return frames

    def set_firmware(self, version, fingerprint, *, on_trial=False, reset_cause=0):
        """From the next boot on, it takes updates for the board "harness"."""
        self._call(_Command.FIRMWARE, version, on_trial, reset_cause, fingerprint)

    def put_off_restarts(self, put_off):
        self._call(_Command.PUT_OFF, put_off)

    def ssid(self):
        self._call(_Command.SSID)
        return self._data.decode()

    def set_noise(self, kind):
        self._call(_Command.NOISE, NOISE.index(kind))

    def cut_power_after(self, operations, tear="any"):
        """Lets so many writes and erases finish. The call that makes the next raises PowerCut."""
        self._call(_Command.CUT, operations, TEARS.index(tear))

    def erase(self, *, state=True, outbox=True):
        """Stops the device, and erases its partitions."""
        first = 0 if state else self.state_sectors
        self._call(_Command.WIPE, first, state * self.state_sectors + outbox * self.outbox_sectors)

    def lose_writes(self, count):
        """The next writes report success, and store nothing."""
        self._call(_Command.LOSE_WRITES, count)

    def fail_reads(self, count):
        self._call(_Command.FAIL_READS, count)

    def set_health(self, sector, health):
        """The state's sectors come first, and then the outbox's."""
        self._call(_Command.HEALTH, sector, HEALTH.index(health))

    def read_flash(self):
        self._call(_Command.READ_FLASH)
        return self._data

    def write_flash(self, contents):
        """Stops the device, and replaces all of its flash."""
        self._call(_Command.WRITE_FLASH, data=contents)

    def encapsulate(self, kem, key, m):
        """ML-KEM with given randomness: the secret and the ciphertext. `kem` is 2, 3 or 4."""
        assert self._call(_Command.ENCAPSULATE, kem, data=m + key) == 0
        return self._data[:32], self._data[32:]

    def _call(self, command, a=0, b=0, c=0, data=b""):
        self._process.stdin.write(_REQUEST.pack(command, self.now, a, b, c, len(data)) + data)
        self._process.stdin.flush()
        kind, value = self._read()
        while kind != _RESULT:
            self._take(kind, value)
            kind, value = self._read()
        fields = _RESULT_FIELDS.unpack(value)
        result, self.running, off, self.deadline, self.operations, self.erases, broken = fields[:7]
        self.status = Status(*fields[7:])
        assert not broken, "a flash unit was written twice, or a call was out of range or alignment"
        if off and command <= _Command.PUMP:
            self._frames = []
            raise PowerCut
        return result

    def _read(self):
        head = self._process.stdout.read(_RECORD.size)
        assert head, f"the harness died with status {self._process.wait()}"
        kind, size = _RECORD.unpack(head)
        return kind, self._process.stdout.read(size)

    def _take(self, kind, value):
        if kind == _EVENT:
            self.events.append(Event(EVENTS[value[0]], *struct.unpack_from(">III", value, 1)))
        elif kind == _FRAME:
            size, *fields = _FRAME_FIELDS.unpack_from(value)
            rest = value[_FRAME_FIELDS.size :]
            self._frames.append(Frame(rest[:size], *fields, rest[size:]))
        elif kind == _APPLICATION:
            self.commands.append(value)
        elif kind == _BOOT_LOADER:
            self.requests.append(("restart", "trial", "confirm")[value[0]])
        elif kind == _SEAL:
            assert value not in self.sealed_under, "a nonce was used twice under one key"
            self.sealed_under.add(value)
        else:
            self._data = value
