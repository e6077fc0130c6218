"""The C publisher with a spare slot, and a model of MCUboot's swap and revert around it."""

from pqmqtt._firmware import images
from pqmqtt._protocol.update import Facts, Version
from tests.subscriber.managed import Managed
from tests.support import images as samples
from tests.support.harness import PowerCut

SPARE_SECTORS, SECTOR = 32, 4096
POWER_ON, SOFTWARE, WATCHDOG = 1 << 3, 1 << 1, 1 << 4


class Updating(Managed):
    """`running` is the image in the first slot."""

    def __init__(self, folder, *options, keys=None, **harness_options):
        harness_options = {"uplink_size": 8192, "spare_sectors": SPARE_SECTORS} | harness_options
        super().__init__(folder, *options, **harness_options)
        self.keys = keys or samples.new_keys()
        self.running = samples.signed(self.keys, "1.0.0", body=samples.code(100))
        self.on_trial, self.boot_loader_refuses = False, False
        self.stored = set()

    @property
    def version(self):
        return str(images.check(self.running).version)

    @property
    def row(self):
        return self.store.updates.latest()["a"]

    def order(self, image, version=None):
        """With a `version`, the site vouches for an image that it has not checked."""
        if version is None:
            facts = images.check(image)
        else:
            fingerprint = self.keys.public.fingerprint
            facts = Facts(Version.parse(version), "harness", len(image), fingerprint)
        return self.store.rollouts.start(image, facts, ["a"], self.unix_us())

    def start(self):
        self.reboot()
        self.run(0)
        return self

    def reboot(self, cause=None):
        requests, self.device.requests = self.device.requests, []
        self.on_trial &= "confirm" not in requests
        if self.on_trial or "trial" in requests:
            self._swap()
        cause = cause or (SOFTWARE if "restart" in requests else POWER_ON)
        version, keys = images.check(self.running).version.number, self.keys.public.fingerprint
        self.device.set_firmware(version, keys, on_trial=self.on_trial, reset_cause=cause)
        super().reboot()

    def _swap(self):
        flash, size = self.device.read_flash(), SPARE_SECTORS * SECTOR
        spare = b""
        if not self.boot_loader_refuses:
            # It raises if the core has asked for a trial of a bad image.
            facts = images.check(flash[-size:], self.keys.public)
            self.running, spare = flash[-size:][: facts.size], self.running
            self.on_trial = not self.on_trial
        self.device.write_flash(flash[:-size] + spare.ljust(size, b"\xff"))

    def sample(self, seconds):
        """One a second. `stored` has each that reached flash."""
        for _ in range(seconds):
            try:
                self.submit()
                self.stored.add((self.device.status.boot, self.device.status.count - 1))
            except PowerCut:
                self.power_cuts += 1
                self.reboot()
            self.run(1)

    def sample_until(self, condition, seconds=900):
        for _ in range(seconds):
            if condition():
                return
            self.sample(1)
        raise AssertionError(self.row)

    def finish(self):
        self.sample_until(lambda: self.row.finished)
        return self.row.stage, self.row.detail

    def check_record(self):
        self.until(lambda: self.device.status.backlog == 0)
        assert self.stored <= {(each["boot"], each["count"]) for each in self.of("sample")}
        assert not self.of("conflict") + self.of("gap")
