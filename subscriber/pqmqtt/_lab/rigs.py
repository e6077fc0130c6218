"""Sets up what a device's cells need: a subscriber, perhaps a proxy, and the device itself."""

import dataclasses
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pqmqtt._errors import Error
from pqmqtt._lab import sweep
from pqmqtt._lab.driver import Driver, Silent
from pqmqtt._lab.observer import LabStore, Observer
from pqmqtt._lab.proxy import HOST, Proxy
from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import crypto, image
from pqmqtt._protocol.model import Enrolment, Mode, SiteKeys, SystemClock
from pqmqtt._site.folder import Site
from pqmqtt._subscriber.output import Output
from pqmqtt._subscriber.runner import Runner

NAME = "lab"

# From a provisioning image and a scratch folder, the command line that runs a device.
Launcher = Callable[[bytes, Path], Sequence[str | Path]]


class Launchers(Protocol):
    """What only a checkout has. tools/bench/launchers.py is the one implementation."""

    def versions(self, target: str) -> Mapping[str, str]:
        """Raises Error if nothing can be built for the target."""

    def build(self, target: str, device: sweep.Device, seed: int) -> Launcher: ...

    def broker(self) -> AbstractContextManager[Broker]: ...


@dataclass(frozen=True)
class Terms:
    """How every device of a sweep is driven."""

    target: str
    method: sweep.Method
    patience_s: float
    tick: Callable[[float], None]


class _Link:
    def __init__(self, runner: Runner, proxy: Proxy | None, check: Callable[[], None]) -> None:
        self.runner, self.proxy, self.check = runner, proxy, check
        self.outputs = runner.run(lambda: False)

    def step(self) -> Output:
        self.check()
        # An interruption has ended the generator, and the device has yet to be stopped.
        if (output := next(self.outputs, None)) is None:
            self.outputs = self.runner.run(lambda: False)
        return output or Output([])

    def close(self) -> None:
        self.outputs.close()

    def impair(self, on: bool) -> None:
        if self.proxy:
            self.proxy.impair(on)


def _proxy(stack: ExitStack, broker: Broker, method: sweep.Method) -> tuple[Proxy | None, Broker]:
    if not method.impaired:
        return None, broker
    if broker.tls:
        raise Error("the proxy for delay, loss and disconnection cannot read TLS: use mqtt://")
    proxy = Proxy(
        broker.host,
        broker.port,
        delay_s=method.delay / 1000,
        loss=method.loss / 100,
        every_s=method.disconnect,
        seed=method.seed,
    )
    stack.enter_context(proxy)
    return proxy, dataclasses.replace(broker, host=HOST, port=proxy.port)


def _subscribe(
    stack: ExitStack,
    terms: Terms,
    site: Site,
    name: str,
    broker: Broker,
    proxy: Proxy | None,
    check: Callable[[], None] = lambda: None,
) -> Driver:
    store = stack.enter_context(LabStore(site, name))
    store.claim()
    observer = Observer(site, store)
    runner = Runner(observer, broker, site.config.client_id)
    link = stack.enter_context(closing(_Link(runner, proxy, check)))
    while not runner.ready:
        link.step()
    base = sweep.TARGETS[terms.target].time_base
    return Driver(observer, link, SystemClock(), terms.method, base, terms.patience_s, terms.tick)


def provision(site: Site, device: sweep.Device, broker: Broker) -> bytes:
    """Enrols a new device for every mode, and returns its image."""
    signature, kem = crypto.SIGNATURE_SETS[device.signature], crypto.KEM_SETS[device.kem]
    signing_key = crypto.SigningKey(signature, os.urandom(crypto.SIGNING_SEED_BYTES))
    kem_key = crypto.DecapsulationKey(kem, os.urandom(crypto.KEM_SEED_BYTES))
    site_key_id, site_key = site.keyring().newest_signing(signature)
    site_kem_key = site.keyring().newest_kem(kem)[1].public
    with site.open_store() as store:
        store.devices.enrol(
            [Enrolment(NAME, frozenset(Mode), {1: signing_key.public}, kem_key.public)],
            SystemClock().unix_us(),
            provisioned={NAME: SiteKeys(site_key_id, site_kem_key.site)},
        )
    return image.encode(
        image.Provision(
            name=NAME,
            prefix=site.config.prefix,
            host=broker.host,
            port=broker.port,
            seed=os.urandom(32),
            signing_key=signing_key,
            key_id=1,
            kem_key=kem_key,
            site_kem_key=site_kem_key,
            site_key=site_key.public,
            site_key_id=site_key_id,
            modes=frozenset(Mode),
            mode=Mode.SIGNED_SEALED,
            ssid=NAME,
            # The broker counts this in the host's time, which a busy emulator lags.
            settings={"keepalive_s": 600},
        )
    )


@contextmanager
def local(
    terms: Terms, launchers: Launchers, launch: Launcher, device: sweep.Device
) -> Iterator[Driver]:
    """A new site, broker and device, all on loopback and all gone afterwards."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pqmqtt-measure-")))
        site = Site.create(folder / "site")
        broker = stack.enter_context(launchers.broker())
        proxy, proxied = _proxy(stack, broker, terms.method)
        theirs, ours = (proxied, broker) if terms.method.proxy == "device" else (broker, proxied)
        command = launch(provision(site, device, theirs), folder)
        process: subprocess.Popen[bytes] | None = None

        def check() -> None:
            if process and process.poll() is not None:
                said = (folder / "log").read_text(errors="replace").strip().splitlines()
                last = said[-1] if said else "it said nothing"
                raise Silent(f"the device ended with status {process.returncode} ({last})")

        driver = _subscribe(stack, terms, site, NAME, ours, proxy, check)
        with (folder / "log").open("wb") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        stack.enter_context(process)
        stack.callback(process.kill)
        yield driver


@contextmanager
def remote(terms: Terms, site: Site, name: str, broker: Broker) -> Iterator[Driver]:
    """Becomes the site's subscriber, so its other devices are served meanwhile."""
    with ExitStack() as stack:
        proxy, proxied = _proxy(stack, broker, terms.method)
        yield _subscribe(stack, terms, site, name, proxied, proxy)
