"""Runs the real firmware, and holds every scenario to the same promise when it ends."""

import math
import os
import random
import re
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.support.flash import samples_in
from tools import firmware
from tools.emulators.vpico.stack import Stack
from tools.emulators.vpico.symbols import Symbols

SOAK = os.environ.get("SOAK") == "1"
# As in dts/pqmqtt/partitions-2m.dtsi.
OUTBOX, SECTOR = 0xE0000, 4096
SEALED = "02"
# As STABLE_MS in port/zephyr/network.c.
LASTING_S = 10


class Scenario:
    def __init__(self, stack, cases):
        self._cases = cases
        self.stack, self.image, self.pico = stack, stack.image, stack.pico
        self.symbols = Symbols(stack.image.elf)
        self.random = random.Random(1)
        self.faults = 0
        self.resets = {"power", "pin"}

    def rounds(self, short=1, long=20):
        """Counts the rounds, each of which starts with the device in good order.

        The `long` ones are shared among the test's cases, such as the versions of ESP-AT.
        """
        for number in range(max(short, math.ceil(long / self._cases)) if SOAK else short):
            self.recover()
            self.pico.run(self.random.random() if number else 0)
            self.faults += 1
            yield number

    def settled_rounds(self, short=1, long=20):
        """For faults that end the connection. The next one lasts, or the back-off would grow."""
        for number in self.rounds(short, long):
            self.pico.run(LASTING_S if number else 0)
            yield number

    def in_flash(self):
        return samples_in(self.stack.flash.read_bytes()[OUTBOX:], SECTOR)

    def received(self):
        return [(e["boot"], e["count"], e["time_us"]) for e in self.stack.heard("sample")]

    def recover(self, within=120):
        """Runs until the subscriber has all that is in flash, and a sample taken after now."""
        before = len(self.in_flash())
        self.stack.run_until(lambda: len(self.in_flash()) > before, within)
        owed = set(self.in_flash())
        self.stack.run_until(lambda: owed <= set(self.received()), within, step=0.25)
        return owed

    def said(self, pattern):
        return [line for line in self.pico.seen("console") if re.search(pattern, line["text"])]

    def check(self):
        owed = self.recover()
        stored = [(row["boot"], row["count"], row["time_us"]) for row in self.stack.export()]
        assert owed <= set(stored), "a sample that reached flash is lost"
        for samples in (stored, self.received()):
            assert len({sample[:2] for sample in samples}) == len(samples), "stored twice"
        assert len({sample[:2] for sample in owed}) == len(owed), "a number was used twice"
        for boot, total in Counter(sample[0] for sample in owed).items():
            counts = {count for other, count, _ in owed if other == boot}
            assert counts == set(range(total)), "a numbered sample never reached flash"
        assert all(event["signed"] for event in self.stack.heard("sample"))
        assert not self.stack.heard("conflict") + self.stack.heard("gap")

        frames = [event["payload"] for event in self.pico.seen("publish")]
        nonces = [frame[6:38] for frame in frames if frame.startswith(SEALED)]
        assert len(set(nonces)) == len(nonces), "a nonce was used twice"
        assert not self.pico.seen("fault") + self.pico.seen("unmodelled")
        causes = {event["cause"] for event in self.pico.seen("boot")}
        assert causes <= self.resets, "the firmware had to restart itself"
        return len(owed)


@pytest.fixture(scope="session")
def image(zephyr_base):
    """FIRMWARE=fast runs the scenarios on that variant."""
    return firmware.build("rpi_pico", *os.environ.get("FIRMWARE", "").split())


@pytest.fixture
def dialect():
    """The modem's version of ESP-AT."""
    return "2"


@pytest.fixture
def scenario(image, dialect, tmp_path, record_property, request):
    """`with scenario(provisioning options, board=emulator options) as run:`"""
    marks = request.node.iter_markers("parametrize")
    cases = math.prod(len(mark.args[1]) for mark in marks)

    @contextmanager
    def start(*settings, board=()):
        with Stack(image, tmp_path) as stack:
            stack.provision(settings, ["--esp-at", dialect, *board])
            run = Scenario(stack, cases)
            try:
                yield run
                samples = run.check()
            finally:
                print(stack.pico.log(200))
        record_property("rounds of faults on the virtual Pico", run.faults)
        record_property("samples that reached flash, each stored once", samples)

    return start
