"""Kills real programs: three Linux publishers, one at each QoS, Mosquitto and the subscriber."""

import json
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, suppress
from random import Random

import psutil

from tests.support.device import number, plain, sample
from tests.support.subscriber import PATIENCE_S, Site, Subscriber
from tests.support.wire import Wire
from tests.system.faults.ledger import Ledger
from tests.system.faults.scale import require
from tools.support.mosquitto import Mosquitto

COUNTS = [
    "rounds, each at QoS 0, 1 and 2",
    "publishers killed",
    "subscribers killed",
    "brokers killed",
    "brokers killed and restarted with no state",
    "queue overflows",
    "samples that reached flash",
    "samples stored",
    "duplicates recognised",
    "forgeries refused",
    "nonces checked",
]

_BROKER = [
    "max_queued_messages 6",
    # Mosquitto 2.0.11 queues these beyond that limit, and each takes a place in the window for
    # good. So max_inflight_messages must stay large, or QoS 1 and 2 can stop.
    "queue_qos0_messages true",
    # A saved state that is a little stale makes a restarted broker repeat itself.
    "autosave_interval 50",
    "autosave_on_changes true",
]
_OVERFLOW = "messages are being dropped for client pqmqtt-"
_FEED_EVERY_S = 0.05
_LINES_AHEAD = 100


class Publisher:
    """Each line that it is fed holds a serial number, which tells it from every other."""

    def __init__(self, program, site, broker, qos):
        self.name = f"qos{qos}"
        # With `refuse` there is no gap to excuse a loss, and the outbox is small enough to wrap.
        options = ["--qos", qos, "--timeout", 0.15, "--when-full", "refuse"]
        image = site.provision(self.name, broker, *options)
        storage = image.with_suffix(".storage")
        self._command = [program, "--image", image, "--storage", storage, "--outbox=32", "--json"]
        self._errors = image.with_suffix(".errors")
        self.ledger = Ledger(needs_signature=True)
        self.fed = self.delivered = self.stored = 0
        self._serials, self._cut_short = {}, set()
        self.start()

    def start(self):
        self._next, self._text = self.fed + 1, b""
        path = self._errors.with_suffix(".events")
        with path.open("wb") as events, self._errors.open("wb") as errors:
            self.process = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=events, stderr=errors, bufsize=0
            )
        self._events = path.open("rb")

    def feed(self, lines):
        if self.fed - self._next < _LINES_AHEAD:
            serials = range(self.fed + 1, self.fed + 1 + lines)
            with suppress(BrokenPipeError):
                self.process.stdin.write(b"".join(b"voltage=%d\n" % each for each in serials))
            self.fed += lines

    def read(self):
        *lines, self._text = (self._text + self._events.read()).split(b"\n")
        for event in map(json.loads, lines):
            if event["event"] == "stored":
                name = event["boot"], event["count"]
                self.ledger.give(name, self._next, in_flash=True)
                self._serials[name] = self._next
                self._next += 1
                self.stored += 1
            elif event["event"] == "delivered":
                last = event["boot"], event["count"] + event["samples"] - 1
                self.delivered = max(self.delivered, self._serials.get(last, 0))

    def check_alive(self):
        require(self.process.poll() is None, f"{self.name} ended: {self._errors.read_text()}")

    def kill(self):
        if not self._events.closed:
            self.process.kill()
            self.process.communicate()
            self.read()
            self._events.close()
            # This line may have reached flash, with no time left to say so.
            self._cut_short.add(self._next)

    def finish(self):
        self.process.stdin.close()
        status = self.process.wait(PATIENCE_S)
        require(status == 0, f"the outbox does not drain: {self._errors.read_text()}")
        self.read()
        self._events.close()

    def check(self, exported):
        rows = [
            ((row["boot"], row["count"]), row["readings"][0]["value"], row["signed"])
            for row in exported
            if row["device"] == self.name
        ]
        for name, serial, _ in rows:
            if name not in self.ledger and serial in self._cut_short:
                self._cut_short.remove(serial)
                self.ledger.give(name, serial, in_flash=False)
        self.ledger.close(rows, [])


class Run(ExitStack):
    def __init__(self, folder, program, seed):
        super().__init__()
        self.counts = Counter()
        self._folder, self._program, self._random = folder, program, Random(seed)
        self._sealed, self._announced = {}, set()
        self._feed_at = 0

    def play(self, rounds):
        self._broker = self.enter_context(Mosquitto(persistence=True, extra=_BROKER))
        self._site = Site(self._folder / "site")
        self._publishers = []
        for qos in range(3):
            self._publishers.append(Publisher(self._program, self._site, self._broker, qos))
            self.callback(self._publishers[-1].kill)
        self._subscriber = Subscriber(self._site, self._broker)
        self.callback(lambda: self._subscriber.kill())
        self._listen()
        self.push(self._explain)
        self._recover()
        for _ in range(rounds):
            self._round()
        self._recover()
        self._require_rest()
        self._check()
        return self.counts

    def _explain(self, failure, *_):
        if failure:
            print(self.counts, self._broker.log[-5000:], self._subscriber.stderr, sep="\n")
            for each in self._publishers:
                print(f"{each.name}: fed {each.fed}, delivered {each.delivered}")

    def _round(self):
        faults = [
            self._kill_publishers,
            self._kill_broker,
            self._kill_subscriber_until_the_queue_overflows,
            lambda: self._kill_broker(keep_state=False),
        ]
        for fault in faults:
            # Frames and writes are under way when the fault strikes.
            for publisher in self._publishers:
                publisher.feed(self._random.randint(1, 20))
            time.sleep(self._random.random() * 0.02)
            fault()
            # Only a broker that has met the subscriber keeps a queue for it.
            if fault == self._kill_broker or self._random.random() < 0.75:
                self._recover()
        self.counts["rounds, each at QoS 0, 1 and 2"] += 1

    def _kill_publishers(self):
        for publisher in self._publishers:
            publisher.check_alive()
            publisher.kill()
            publisher.start()
            self.counts["publishers killed"] += 1

    def _kill_broker(self, *, keep_state=True):
        self._broker.kill()
        self._wire.__exit__()
        self._broker.restart(keep_state=keep_state)
        self._listen()
        self.counts["brokers killed" + ("" if keep_state else " and restarted with no state")] += 1

    def _kill_subscriber_until_the_queue_overflows(self):
        self._end_subscriber(self._subscriber.kill)
        self.counts["subscribers killed"] += 1
        heard = self.counts["frames seen"]
        self._until(
            lambda: _OVERFLOW in self._broker.log and self.counts["frames seen"] > heard + 12
        )
        self.counts["queue overflows"] += 1
        self._subscriber = Subscriber(self._site, self._broker)

    def _end_subscriber(self, how):
        subscriber = self._subscriber
        require(subscriber.process.poll() is None, f"the subscriber ended: {subscriber.stderr}")
        how()
        for event in subscriber.of("sample"):
            name = event["device"], event["boot"], event["count"]
            require(name not in self._announced, f"a sample was stored twice: {name}")
            self._announced.add(name)
        require(not subscriber.of("conflict"), "a (boot, count) was used twice")
        self.counts["duplicates recognised"] += len(subscriber.of("duplicate"))
        self.counts["forgeries refused"] += len(subscriber.of(reason="mode-not-allowed"))

    def _listen(self):
        """Taps the broker, and leaves it a forgery to hand to each subscription."""
        self._wire = Wire(self._broker)
        forgery = plain(sample(self._random.randrange(100), number(0x13, -1), boot=1024))
        self._wire.publish(f"pqmqtt/qos{self._random.randrange(3)}/up", forgery, 0, retain=True)
        self._wire.subscribe("pqmqtt/#")

    def _until(self, condition, *, feed=True):
        def step():
            if feed and time.monotonic() >= self._feed_at:
                self._feed_at = time.monotonic() + _FEED_EVERY_S
                for publisher in self._publishers:
                    publisher.feed(1)
            for publisher in self._publishers:
                publisher.check_alive()
                publisher.read()
            for topic, frame in self._wire.messages:
                self.counts["frames seen"] += 1
                if frame[0] == 0x02:
                    tag = self._sealed.setdefault((topic, frame[3:19]), frame[-16:])
                    require(tag == frame[-16:], f"a nonce was used twice on {topic}")
            self._wire.messages.clear()
            return condition()

        self._wire.until(step)

    def _recover(self):
        """Waits until each publisher has a receipt for a reading that is newer than the fault."""
        marks = {publisher: publisher.fed for publisher in self._publishers}
        self._until(lambda: all(each.delivered > mark for each, mark in marks.items()))

    def _require_rest(self):
        """Load only slows a program that spins, so it cannot make a good one fail this."""
        publishers = self._publishers
        self._until(lambda: all(each.delivered == each.fed for each in publishers), feed=False)
        processes = [psutil.Process(each.process.pid) for each in publishers]
        before = [sum(each.cpu_times()[:2]) for each in processes]
        time.sleep(2)
        for process, used in zip(processes, before, strict=True):
            require(sum(process.cpu_times()[:2]) - used < 0.4, "the publisher spins")

    def _check(self):
        for publisher in self._publishers:
            publisher.finish()
        self._end_subscriber(self._subscriber.stop)
        self._wire.__exit__()
        exported = self._site.export()
        for publisher in self._publishers:
            publisher.check(exported)
            self.counts["samples that reached flash"] += publisher.stored
        names = {(row["device"], row["boot"], row["count"]) for row in exported}
        require(self._announced <= names, "a sample was lost after its event")
        require(not self._site.export("gaps"), "an outbox that refuses has dropped")
        self.counts["samples stored"] = len(exported)
        self.counts["nonces checked"] = len(self._sealed)


def run(folder, program, seed, rounds):
    with Run(folder, program, seed) as session:
        return session.play(rounds)
