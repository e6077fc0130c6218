"""The C publisher and the subscriber's service, joined by a perfect link on a simulated clock."""

from contextlib import ExitStack

from pqmqtt._cli import main
from pqmqtt._site.folder import Site
from pqmqtt._subscriber.service import Service
from pqmqtt._views import records
from tests.support.device import number
from tests.support.harness import Harness

EPOCH_US = 1_798_193_465_000_000
SECOND = 1_000_000
READING = number(0x10, 21_500_000)


class Pair(ExitStack):
    """`up` and `down` keep all that was sent. A frame travels if `passes(frame)` says so."""

    def __init__(self, folder, *options, **harness_options):
        super().__init__()
        site, image = str(folder / "site"), folder / "a.bin"
        assert main(["init", "--site", site]) == 0
        where = ["--site", site, "--broker", "mqtt://127.0.0.1:1883", "--output", str(image)]
        assert main(["provision", "a", *where, *map(str, options)]) == 0
        self.site = Site(folder / "site")
        self.store = self.enter_context(self.site.open_store())
        self.device = self.enter_context(Harness(image.read_bytes(), **harness_options))
        self.now = 0
        self.up, self.down, self.events = [], [], []
        self.passes = lambda frame: True
        self.restart_subscriber()

    def unix_us(self):
        return EPOCH_US + self.now

    def monotonic_us(self):
        return self.now

    def restart_subscriber(self):
        self.service = Service(self.store, self.site.kem_keys(), clock=self)

    def start(self):
        assert self.device.boot() == 0
        self.device.link(True)
        self.run(0)
        return self

    def deliver(self, payload, qos=0):
        """Gives the subscriber a frame, and returns its answers."""
        self.service.receive("pqmqtt/a/up", payload, qos)
        output = self.service.commit()
        self.events += (records.event(each, self.site.config.kinds) for each in output.events)
        answers = [downlink.payload for downlink in output.downlinks]
        self.down += answers
        return answers

    def run(self, seconds):
        end = self.now + round(seconds * SECOND)
        while True:
            frames = self.device.pump()
            self.up += frames
            for frame in filter(self.passes, frames):
                for answer in self.deliver(frame.payload, frame.qos):
                    self.device.receive(answer)
            if frames:
                continue
            if self.now == end:
                return
            step = min(self.device.deadline - self.device.now, end - self.now)
            assert step > 0, "a deadline has passed, and there is nothing to do"
            self.now += step
            self.device.now += step

    def submit(self, samples=1, every=None):
        for _ in range(samples):
            assert self.device.submit(READING) == 0
            if every is not None:
                self.run(every)

    def of(self, kind):
        return [event for event in self.events if event["event"] == kind]

    def batches(self):
        """The first count and the size of each frame of samples."""
        return [(frame.count, frame.samples) for frame in self.up if frame.samples]
