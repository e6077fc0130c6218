"""What the simulated devices do. Those of one fleet share a connection to the broker."""

import heapq
import itertools
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from pqmqtt._mqtt.link import Broker, Link, Message, wait
from pqmqtt._protocol.crypto import EncapsulationKey
from pqmqtt._protocol.settings import DEFAULTS
from pqmqtt._publisher.device import PROBES, handshake_wait_us
from tools.bench.load.devices import Device, Uplink
from tools.support.paths import ToolError

TIMEOUT_S = DEFAULTS["timeout_ms"] / 1000
PATIENCE_S = 240

_TICK_S = 0.002
_QUIET_S = 0.1
_AT_ONCE = 64
_UNCONFIRMED = 1000


def connect(broker: Broker, filters: Sequence[str] = ()) -> Link:
    link = Link(broker, f"load-{os.urandom(8).hex()}", filters, clean=True, keepalive_s=0)
    while not link.subscribed:
        link.receive(_QUIET_S)
    return link


def pour(link: Link, uplinks: Iterable[Uplink], qos: int) -> Iterator[None]:
    """Publishes as fast as the broker takes. The caller reads the link at each yield."""
    for number, uplink in enumerate(uplinks):
        while link.unconfirmed >= _UNCONFIRMED or not link.publish(*uplink, qos):
            yield
        if number % _AT_ONCE == 0:
            link.flush()


class Fleet:
    def __init__(self, broker: Broker, devices: Sequence[Device]) -> None:
        self.devices = devices
        self.by_topic = {device.down: device for device in devices}
        self.link = connect(broker, list(self.by_topic))

    def close(self) -> None:
        self.link.close()

    @property
    def unreceipted(self) -> int:
        return sum(device.samples - len(device.receipted) for device in self.devices)

    def blast(self, uplinks: Sequence[Uplink], *, probes: bool = False) -> float:
        """The seconds from the first frame's sending to the last receipt, or the last reply.

        Answers are opened only once the link is quiet, which leaves the cores to the subscriber.
        """
        unopened: list[Message] = []
        start = last = time.monotonic()

        def listen(wait_s: float) -> bool:
            nonlocal last
            before = len(unopened)
            wait([self.link], wait_s)
            while message := self.link.receive(0):
                unopened.append(message)
            if heard := len(unopened) > before:
                last = time.monotonic()
            return heard

        for _ in pour(self.link, uplinks, 0 if probes else 1):
            listen(_QUIET_S)
        replies = len(uplinks) if probes else 0
        left = replies + self.unreceipted
        while left:
            if listen(_QUIET_S) or time.monotonic() < last + _QUIET_S:
                continue
            if time.monotonic() > last + PATIENCE_S:
                raise ToolError(f"{left:,} samples or probes got no answer: run the tests")
            for message in unopened:
                content = self.by_topic[message.topic].receive(message.payload)
                replies -= bool(content and content.reply)
            unopened.clear()
            left = replies + self.unreceipted
        return last - start


class Activity(Protocol):
    fleet: Fleet

    def step(self) -> None:
        """Does a little of what is due, and never waits."""


def run(activities: Sequence[Activity], until: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not until():
        if time.monotonic() > deadline:
            raise ToolError(f"the subscriber has not served the devices in {PATIENCE_S} s")
        for activity in activities:
            activity.step()
        wait([activity.fleet.link for activity in activities], _TICK_S)


class Handshakes:
    """Every device sends message 1 at once, and retries as a real one does until a probe's reply.

    `sizes` has those of messages 1 and 2.
    """

    def __init__(self, fleet: Fleet, site_key: EncapsulationKey) -> None:
        self.fleet = fleet
        self.retries = 0
        self._site_key = site_key
        self._prepared = deque((device, device.hello(site_key)) for device in fleet.devices)
        self.sizes = [len(self._prepared[0][1]), 0]
        self._attempts = dict.fromkeys(fleet.by_topic, 0)
        self._probes: dict[str, int] = {}
        self._due: dict[str, float] = {}
        self._timers: list[tuple[float, str]] = []

    def finish(self, *beside: Activity) -> float:
        """Returns the seconds until every device was served."""
        start = time.monotonic()
        run([*beside, self], lambda: not self._attempts)
        return time.monotonic() - start

    def step(self) -> None:
        link, now = self.fleet.link, time.monotonic()
        while self._prepared and self._greet(*self._prepared[0], now):
            self._prepared.popleft()
        for _ in range(_AT_ONCE):
            if (message := link.receive(0)) is None:
                break
            device = self.fleet.by_topic[message.topic]
            had_session = device.session
            if (content := device.receive(message.payload)) and content.reply:
                self._attempts.pop(device.down, None)
            elif device.session and not had_session:
                self.sizes[1] = len(message.payload)
                self._probe(device, now)
        else:
            # Its answer may be among those still unread, so no device's time is up yet.
            return
        # A few at a time: a new message 1 takes long enough to hold up another fleet's frames.
        enough = self.retries + _AT_ONCE
        while self._timers and self._timers[0][0] <= now and self.retries < enough:
            at, down = heapq.heappop(self._timers)
            if down in self._attempts and self._due[down] == at:
                self._retry(self.fleet.by_topic[down], now)

    def _retry(self, device: Device, now: float) -> None:
        self.retries += 1
        if device.session and self._probes[device.down] < PROBES:
            self._probe(device, now)
        else:
            self._prepared.append((device, device.hello(self._site_key)))

    def _greet(self, device: Device, hello: bytes, now: float) -> bool:
        if sent := self.fleet.link.publish(device.up, hello):
            wait_us = handshake_wait_us(round(TIMEOUT_S * 1e6), self._attempts[device.down])
            self._attempts[device.down] += 1
            self._probes[device.down] = 0
            self._wake(device, now + wait_us / 1e6)
        return sent

    def _probe(self, device: Device, now: float) -> None:
        self.fleet.link.publish(device.up, device.seal(device.probe()))
        self._probes[device.down] += 1
        self._wake(device, now + TIMEOUT_S)

    def _wake(self, device: Device, at: float) -> None:
        self._due[device.down] = at
        heapq.heappush(self._timers, (at, device.down))


class Steady:
    """Devices with sessions send `per_second` frames in all, and resend what has no receipt."""

    def __init__(self, fleet: Fleet, per_second: float) -> None:
        self.fleet = fleet
        self.sending = True
        self.resent = 0
        self.waits_s: list[float] = []
        self._senders = itertools.cycle(fleet.devices)
        self._interval_s = 1 / per_second
        self._next_at: float | None = None
        self._first_sent: dict[tuple[Device, int], float] = {}
        self._ahead: deque[tuple[float, Device, int, bytes]] = deque()

    def step(self) -> None:
        while message := self.fleet.link.receive(0):
            device = self.fleet.by_topic[message.topic]
            content = device.receive(message.payload)
            for receipt in content.receipts if content else ():
                for count in range(receipt.first, receipt.last + 1):
                    if sent_at := self._first_sent.pop((device, count), None):
                        self.waits_s.append(time.monotonic() - sent_at)
        now = time.monotonic()
        self._next_at = self._next_at or now
        while self.sending and self._next_at <= now:
            self._next_at += self._interval_s
            device = next(self._senders)
            count, frame = device.samples, device.sign(device.content(1))
            self._first_sent[device, count] = time.monotonic()
            self._send(device, count, frame, now)
        while self._ahead and self._ahead[0][0] <= now:
            _, device, count, frame = self._ahead.popleft()
            if count not in device.receipted:
                self.resent += 1
                self._send(device, count, frame, now)

    def run_for(self, seconds: float) -> None:
        self.step()
        end = time.monotonic() + seconds
        run([self], lambda: time.monotonic() >= end)

    def finish(self) -> None:
        self.sending = False
        run([self], lambda: not self._first_sent)

    def _send(self, device: Device, count: int, frame: bytes, now: float) -> None:
        self.fleet.link.publish(device.up, device.seal(frame), 1)
        self._ahead.append((now + TIMEOUT_S, device, count, frame))
