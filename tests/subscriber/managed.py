"""The C publisher with management, against a service that holds the site's whole keyring."""

from pqmqtt._cli import main
from pqmqtt._fleet import remote
from pqmqtt._subscriber.service import Service
from pqmqtt._views import records
from tests.pqmqtt.pair import SECOND, Pair
from tests.support.harness import PowerCut


class Managed(Pair):
    """`carried` counts frames both ways. `fault` may replace one: it gets its number and bytes."""

    def __init__(self, folder, *options, **harness_options):
        super().__init__(folder, *options, managed=True, **harness_options)
        self.carried = self.power_cuts = 0
        self.fault = lambda number, frame: frame

    def restart_subscriber(self):
        self.service = Service(self.store, self.site.keyring, clock=self)

    def cli(self, *arguments):
        return main([*map(str, arguments), "--site", str(self.site.folder)])

    def queue(self, command):
        return remote.queue(self.site, self.store, ["a"], command)[0]

    def state(self, command_id):
        return self.store.commands.get(command_id).state

    @property
    def overview(self):
        return self.store.reports.overview("a")[0]

    def reboot(self):
        assert self.device.boot() == 0
        self.device.link(True)

    def run(self, seconds):
        """Also polls the service, at least every five seconds, and reboots after a power cut."""
        end = self.now + round(seconds * SECOND)
        while True:
            try:
                if self._exchange():
                    continue
            except PowerCut:
                self.power_cuts += 1
                self.reboot()
                continue
            if self.now == end:
                return
            step = min(self.device.deadline - self.device.now, end - self.now, 5 * SECOND)
            self.now += step
            self.device.now += step

    def until(self, condition, seconds=900):
        end = self.now + seconds * SECOND
        self.run(0)
        while not condition():
            assert self.now < end, self.events[-10:]
            self.run(5)

    def _carry(self, frame):
        self.carried += 1
        return self.fault(self.carried - 1, frame)

    def _exchange(self):
        frames = self.device.pump()
        self.up += frames
        for frame in frames:
            if payload := self._carry(frame.payload):
                self.service.receive("pqmqtt/a/up", payload, frame.qos)
        output = self.service.commit()
        self.events += (records.event(each, self.site.config.kinds) for each in output.events)
        for _, frame in output.downlinks:
            self.down.append(frame)
            if payload := self._carry(frame):
                self.device.receive(payload)
        return bool(frames or output.downlinks)
