"""The C core and the lab's driver on a simulated clock, with a link whose faults are known."""

import functools
import heapq
import itertools
import math
import random
import struct
from contextlib import ExitStack
from fractions import Fraction

from pqmqtt._lab import rigs, sweep
from pqmqtt._lab.driver import Driver
from pqmqtt._lab.observer import LabStore, Observer
from pqmqtt._mqtt.link import Broker
from pqmqtt._site.folder import Site
from tests.support.device import tlv
from tests.support.harness import Harness
from tools.support import hostbuild

EPOCH_US = 1_798_193_465_000_000
DEVICE = sweep.Device("ML-DSA-44", "ML-KEM-768", "tuned", "cached", 0)
UP = f"pqmqtt/{rigs.NAME}/up"


@functools.cache
def program():
    return hostbuild.build("measure_harness")


class Simulation(ExitStack):
    """The device's uptime is `uptime_us` at the start, and gains `fast_ppm` on the host's time.

    Each frame takes `send_us` to leave. `lost` has the counts of the samples in lost frames, and
    `stall` is a span of a plan's time, in microseconds, in which the device does nothing.
    """

    def __init__(self, folder, time_base="host", *, up_us=0, down_us=0, uptime_us=0, **method):
        super().__init__()
        self.up_us, self.down_us, self.uptime_us = up_us, down_us, uptime_us
        self.fast_ppm = self.up_loss = self.down_loss = self.send_us = self.now = 0
        self.stall = range(0)
        self.mute = self.impaired = False
        self.lost, self.frames = [], []
        self._random, self._order, self._travelling = random.Random(5), itertools.count(), []
        self._start, self._taken, self._plan = 0, 0, None

        self.site = Site.create(folder / "site")
        image = rigs.provision(self.site, DEVICE, Broker("127.0.0.1", 1883))
        self.device = self.enter_context(Harness(image, managed=True, program=program()))
        self.store = self.enter_context(LabStore(self.site, rigs.NAME))
        self.observer = Observer(self.site, self.store, self)
        self.driver = Driver(self.observer, self, self, sweep.Method(**method), time_base, 100)
        assert self.device.boot() == 0
        self.device.now = uptime_us
        self.device.link(True)

    def unix_us(self):
        return EPOCH_US + self.now

    def monotonic_us(self):
        return self.now

    def uptime(self, now):
        return self.uptime_us + now + now * self.fast_ppm // 10**6

    def _when(self, uptime):
        return math.ceil((uptime - self.uptime_us) / (1 + Fraction(self.fast_ppm, 10**6)))

    def impair(self, on):
        self.impaired = on

    def _loses(self, share):
        return self.mute or (self.impaired and self._random.random() < share)

    def _travel(self, delay_us, *message):
        heapq.heappush(self._travelling, (self.now + delay_us, next(self._order), *message))

    def _due(self):
        """The application's side of a plan, written from docs/reference/protocol.md."""
        if self._plan is None or self._taken == self._plan[3]:
            return None
        *_, interval, window = self._plan
        if interval:
            return self._start + self._taken * interval
        return self.device.now if self.device.status.backlog < window else None

    def _run_device(self):
        device = self.device
        if device.commands:
            self._plan = struct.unpack_from(">HBHIIH", device.commands.pop(), 5)
            self._start, self._taken = device.now, 0
            self.first_count = device.status.count
        if device.now - self._start in self.stall:
            return
        while (due := self._due()) is not None and due <= device.now:
            stamp = struct.pack(">HII", self._plan[0], self._taken, due % 2**32)
            assert device.submit(tlv(0x7F, stamp.ljust(self._plan[2], b"\0")), due) == 0
            self._taken += 1
            if self._taken == self._plan[3]:
                device.flush()
        while frame := device.next():
            device.sent(frame, device.now + self.send_us)
            self.frames.append(frame)
            if self._loses(self.up_loss):
                self.lost += range(frame.count, frame.count + frame.samples)
            else:
                self._travel(self.send_us + self.up_us, frame.payload, frame.qos)
        while device.idle():
            pass

    def step(self):
        wakes = [self.device.deadline, self._due()]
        if self.device.now - self._start in self.stall:
            wakes = [self._start + self.stall.stop]
        instants = [self._when(wake) for wake in wakes if wake is not None]
        instants += [self.now + 10**6, *(each[0] for each in self._travelling[:1])]
        self.now = max(self.now, min(instants))
        self.device.now = self.uptime(self.now)
        while self._travelling and self._travelling[0][0] <= self.now:
            _, _, payload, qos = heapq.heappop(self._travelling)
            if qos is None:
                self.device.receive(payload)
            else:
                self.observer.receive(UP, payload, qos)
        output = self.observer.commit()
        for downlink in output.downlinks:
            if not self._loses(self.down_loss):
                self._travel(self.down_us, downlink.payload, None)
        self._run_device()
        return output

    def measure(self, cell):
        """The figures by name, the warnings, and the rows."""
        with self.driver.measure(cell) as (figures, spool):
            return figures.figures, figures.warnings, list(spool.rows())
