"""A site with limits, whose subscriber runs on the rig's clock."""

import time

from pqmqtt._site.folder import Site
from tests.subscriber.rig import SECOND, START
from tests.support.device import number, sample

MINUTE = 60 * SECOND
LIMITS = """
[[limits]]
devices = ["fridge-*"]
kind = "temperature"
min = 2
max = 8
for = "10m"
"""


class Clinic:
    """Sample n is taken n minutes after `start`. The rig's clock is the host's, plus any wait."""

    def __init__(self, rig, folder):
        self.rig, self.folder, self.alerts = rig, folder, []
        rig.clock.now = time.time_ns() // 1000 - START
        self.start = (rig.clock.unix_us() // MINUTE - 600) * MINUTE
        self._plain = (folder / "site.toml").read_text()
        self.configure(LIMITS)
        self.restart()

    def configure(self, text):
        (self.folder / "site.toml").write_text(self._plain + text)

    def restart(self):
        self.rig.restart(rules=Site(self.folder).rules)

    def body(self, values, first=0, boot=1):
        return b"".join(
            sample(
                n, number(0x10, round(value * 10**6)), boot=boot, time_us=self.start + n * MINUTE
            )
            for n, value in enumerate(values, first)
        )

    def send(self, device, values, first=0, mode="signed"):
        """Returns the alerts that changed, each as its kind and state."""
        return self.note(self.rig.send(device, mode, self.body(values, first)))

    def wait(self, device, seconds):
        self.rig.clock.now += seconds * SECOND
        return self.note(self.rig.commit(device))

    def note(self, events):
        self.events = events
        self.alerts += (found := [each for each in events if each["event"] == "alert"])
        return [f"{each['alert']} {each['state']}" for each in found]
