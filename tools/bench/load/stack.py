"""A site, a Mosquitto and a `pqmqtt subscribe --json` process, and the check of what they kept."""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol.crypto import ML_KEM_768
from pqmqtt._site.folder import Site
from pqmqtt._store import Selection
from pqmqtt._store.address import Address
from tools.bench.load import traffic
from tools.bench.load.devices import Device
from tools.support.mosquitto import DEPLOYMENT, Mosquitto
from tools.support.paths import ToolError

PQMQTT = (sys.executable, "-m", "pqmqtt")


def mosquitto() -> Mosquitto:
    """With the deployment's limits, but with neither logins nor a file for its queues."""
    limits = [line for line in DEPLOYMENT.read_text().splitlines() if line.startswith("max_")]
    return Mosquitto(extra=limits)


def cpu_s(pid: int) -> float:
    """With that of its children, living or dead."""
    process = psutil.Process(pid)
    while True:
        # A child that ends meanwhile moves its time to the parent.
        with suppress(psutil.NoSuchProcess):
            children = sum(sum(each.cpu_times()[:2]) for each in process.children())
            return float(children + sum(process.cpu_times()[:4]))
        if not process.is_running():
            raise ToolError("a process under measurement has ended: run the tests")


def new_site(parent: Path, devices: Sequence[Device], database: Address | None = None) -> Site:
    site = Site.create(Path(tempfile.mkdtemp(prefix="site-", dir=parent)), database=database)
    with site.open_store() as store:
        store.devices.enrol([device.enrolment for device in devices], time.time_ns() // 1000)
    return site


class Stack:
    """`startup_s` runs from the process's start to its `ready` event."""

    def __init__(self, site: Site, server: Mosquitto, closer: ExitStack) -> None:
        self.site, self.server = site, server
        self.broker = Broker(server.host, server.port)
        self.site_key = site.keyring().newest_kem(ML_KEM_768)[1].public
        self.log = site.folder / "events.jsonl"
        self.log.write_bytes(b"")
        self._errors = site.folder / "errors.txt"
        self._closer = closer
        self._devices: dict[str, Device] = {}
        self.start()

    def start(self) -> None:
        command = [*PQMQTT, "subscribe", "--site", str(self.site.folder), "--json"]
        size, start = self.log.stat().st_size, time.monotonic()
        with self.log.open("ab") as events, self._errors.open("wb") as errors:
            self.process = subprocess.Popen(
                [*command, "--broker", self.server.url], stdout=events, stderr=errors
            )
        self._closer.enter_context(self.process)
        self._closer.callback(self.process.kill)
        while self.log.stat().st_size == size:
            self._require_running()
            time.sleep(0.002)
        self.startup_s = time.monotonic() - start

    def stop(self) -> None:
        self._require_running()
        self.process.terminate()
        if self.process.wait(traffic.PATIENCE_S):
            self._require_running()

    def fleet(self, devices: Sequence[Device], *, live: bool = True) -> traffic.Fleet:
        """Connects the devices, and if they are to be `live`, gives each a session."""
        self._devices |= {device.name: device for device in devices}
        fleet = self._closer.enter_context(closing(traffic.Fleet(self.broker, devices)))
        if live:
            traffic.Handshakes(fleet, self.site_key).finish()
        return fleet

    @property
    def peak_bytes(self) -> int:
        """The most memory that the subscriber has had resident."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def check(self, since_us: int) -> None:
        """Each sample that was sent is receipted, was announced once, and is stored once."""
        sent = Counter(
            (name, count) for name, each in self._devices.items() for count in range(each.samples)
        )
        with self.log.open() as lines:
            events = (each for each in map(json.loads, lines) if each["event"] == "sample")
            announced = Counter((each["device"], each["count"]) for each in events)
        with self.site.open_store() as store:
            rows = store.samples.read(Selection(since_us=since_us))
            stored = Counter((row.device, row.sample.number) for row in rows if row.key_id)
        receipted = Counter(
            (name, count) for name, each in self._devices.items() for count in each.receipted
        )
        for what, found in ("receipted", receipted), ("announced", announced), ("stored", stored):
            if dict(found) != dict(sent):
                raise ToolError(
                    f"of {sent.total():,} samples, {(sent - found).total():,} were not {what}, "
                    f"and {(found - sent).total():,} more were: run the tests"
                )

    def _require_running(self) -> None:
        if self.process.poll() is not None:
            raise ToolError(f"the subscriber failed: {self._errors.read_text().strip()}")


@contextmanager
def running(site: Site) -> Iterator[Stack]:
    """The block fails unless, at its end, every sample made within it is accounted for."""
    since_us = time.time_ns() // 1000
    with mosquitto() as server, ExitStack() as closer:
        yield (stack := Stack(site, server, closer))
        stack.stop()
        stack.check(since_us)
