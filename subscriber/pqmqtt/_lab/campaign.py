"""Runs a sweep into a run folder: plans it, resumes it, and carries on past a cell that fails."""

import gc
import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from pqmqtt._errors import Error, install
from pqmqtt._lab import rigs, runs, sweep, wire
from pqmqtt._lab.driver import Driver, Refused, Silent
from pqmqtt._lab.progress import Progress
from pqmqtt._lab.runs import Cell, Manifest, Result, Status
from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import body, commands
from pqmqtt._protocol.crypto import KEM_SETS
from pqmqtt._protocol.model import Mode
from pqmqtt._site.folder import Site

Axes = Mapping[str, Sequence[Any]]

_PACKAGES = ("pqmqtt", "cryptography", "scipy")


@dataclass(frozen=True)
class Request:
    """`axes` holds only what the user chose. With `fresh`, a run in `output` is discarded."""

    target: str
    axes: Axes
    method: sweep.Method
    patience_s: float
    output: Path
    fresh: bool = False


def _machine() -> dict[str, Any]:
    processor = platform.machine()
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
        processor = next(names, processor)
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": processor,
        "cores": os.cpu_count(),
        "load": round(os.getloadavg()[0], 2),
    }


def _crowding() -> list[str]:
    if os.getloadavg()[0] <= (os.cpu_count() or 1) + 1:
        return []
    return ["the host had more work than cores, which lengthens its times: measure on a quiet one"]


def _notes(request: Request) -> tuple[str, ...]:
    method, notes = request.method, [sweep.TARGETS[request.target].note]
    if method.impaired:
        cuts = f"about every {method.disconnect:g} s" if method.disconnect else "never"
        notes.append(
            f"A proxy on the {method.proxy}'s link delays {method.delay:g} ms each way in the "
            f"host's time, loses {method.loss:g}% of uplink messages, and disconnects {cuts}."
        )
    if not method.resend:
        notes.append("The device sent each sample once, and waited for no receipt.")
    return tuple(notes)


def _open_run(
    request: Request, cells: tuple[Cell, ...], versions: Mapping[str, str], device: str | None
) -> runs.Writer:
    ours = {name: metadata.version(name) for name in _PACKAGES}
    manifest = Manifest(
        target=request.target,
        time_base=sweep.TARGETS[request.target].time_base,
        seed=request.method.seed,
        created=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        cells=cells,
        options=asdict(request.method) | ({"device": device} if device else {}),
        versions=ours | {"python": platform.python_version(), **versions},
        machine=_machine(),
        notes=_notes(request),
    )
    if request.fresh:
        runs.discard(request.output)
    writer = runs.Writer(request.output, manifest)
    for part in ("target", "cells", "options", "versions"):
        if getattr(writer.manifest, part) != getattr(manifest, part):
            writer.close()
            raise Error(
                f"{request.output} holds a run that differs in its {part}: "
                "choose another --output, or give --fresh to discard it"
            )
    return writer


class _Sweep:
    def __init__(self, writer: runs.Writer, progress: Progress) -> None:
        self._writer, self._progress = writer, progress
        self.cells = writer.manifest.cells
        self.done = {n for n, result in writer.results.items() if result.status == "done"}
        if self.done:
            progress.say(f"Keeping the {len(self.done)} finished cells in {writer.folder}")
        progress.expect(len(self.done), len(self.cells))

    def give_up(self, number: int, status: Status, reason: object) -> None:
        result = Result(number, self.cells[number], status, str(reason))
        self._writer.add(result)
        self._progress.finished(result)

    def possible(self, numbers: list[int], obstacle: Callable[[Cell], str | None]) -> list[int]:
        """Those that are still to be measured. The impossible ones are reported."""
        left = []
        for number in (number for number in numbers if number not in self.done):
            if reason := sweep.obstacle(self.cells[number]) or obstacle(self.cells[number]):
                self.give_up(number, "impossible", reason)
            else:
                left.append(number)
        return left

    def measure(
        self, numbers: list[int], connect: Callable[[], AbstractContextManager[Driver]]
    ) -> None:
        """After a failure, the next cell connects anew."""
        with ExitStack() as stack:
            driver = None
            for number in numbers:
                try:
                    if driver is None:
                        driver = stack.enter_context(connect())
                    with _frozen_heap(), driver.measure(self.cells[number]) as (figures, spool):
                        warnings = (*figures.warnings, *_crowding())
                        cell = self.cells[number]
                        result = Result(number, cell, "done", "", figures.figures, warnings)
                        self._writer.add(result, spool.rows())
                    self._progress.finished(result)
                except (Silent, Refused) as error:
                    status: Status = "failed" if isinstance(error, Silent) else "impossible"
                    self.give_up(number, status, error)
                    stack.close()
                    driver = None


@contextmanager
def _frozen_heap() -> Iterator[None]:
    """Keeps the lab's own libraries out of garbage collections, which would show as latency."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _terms(request: Request, progress: Progress) -> rigs.Terms:
    return rigs.Terms(request.target, request.method, request.patience_s, progress.tick)


def _describe(device: sweep.Device) -> str:
    baud = f", {device.baud} baud" if device.baud else ""
    return (
        f"build options {device.backend}, {device.signing} signing{baud}; "
        f"enrolled with {device.signature} and {device.kem}"
    )


def run_local(request: Request, progress: Progress, launchers: rigs.Launchers) -> None:
    """Builds and provisions a device for each combination that no command can reach."""
    terms = _terms(request, progress)
    has_modem = bool(sweep.TARGETS[request.target].baud)

    def obstacle(cell: Cell) -> str | None:
        if cell.baud and not has_modem:
            return f"{request.target} has no modem, and so no baud rate: use rpi_pico"
        if not KEM_SETS[cell.kem].available:
            return f"{cell.kem} needs an optional extra: {install('mlkem512')}"
        return None

    @contextmanager
    def connect(launch: rigs.Launcher, device: sweep.Device) -> Iterator[Driver]:
        with rigs.local(terms, launchers, launch, device) as driver:
            build = driver.greet()
            if build[:3] != (device.backend, device.signing, device.baud):
                raise Refused(
                    f"the device runs as {build.backend}, {build.signing}, {build.baud} baud"
                )
            driver.shake_hands()
            yield driver

    cells = sweep.plan(request.target, request.axes)
    with _open_run(request, cells, launchers.versions(request.target), None) as writer:
        work = _Sweep(writer, progress)
        for device, numbers in sweep.by_device(work.cells, request.method.seed).items():
            if not (numbers := work.possible(numbers, obstacle)):
                continue
            progress.say(f"Building and provisioning a device: {_describe(device)}")
            try:
                launch = launchers.build(request.target, device, request.method.seed)
            except Error as error:
                for number in numbers:
                    work.give_up(number, "impossible", error)
                continue
            work.measure(numbers, partial(connect, launch, device))


def _fixed(cell: Cell, device: sweep.Device, modes: Sequence[str], build: wire.Build) -> str | None:
    """Why a device that we cannot build or provision cannot measure the cell."""
    signature = cell.signature if cell.signing else device.signature
    for name, wanted, has in (
        ("signature", signature, device.signature),
        ("kem", cell.kem, device.kem),
    ):
        if wanted != has:
            return (
                f"the enrolment fixes {name} as {has}: provision the device with --{name} {wanted}"
            )
    if cell.mode not in modes:
        return f"the enrolment does not list {cell.mode}: provision the device with --modes"
    for name in "backend", "signing", "baud":
        if getattr(cell, name) not in ("", has := getattr(device, name)):
            return f"{name} is a build option, and the firmware has {has}: build and flash another"
    if cell.payload > build.most_payload:
        return f"the firmware takes up to {build.most_payload} B: raise CONFIG_PQMQTT_SAMPLE_SIZE"
    return None


def run_remote(request: Request, progress: Progress, site: Site, name: str, broker: Broker) -> None:
    """A setting that the user left open is the one that the device has."""
    with site.open_store() as store:
        found = store.devices.get(name)
    if found is None or found.enrolment.revoked:
        raise Error(f"{name} is not enrolled in {site.folder}, or is revoked: check --device")
    enrolment = found.enrolment
    if enrolment.signature is None or enrolment.kem_key is None:
        raise Error(f"{name} lacks a signing or an ML-KEM key, which commands need: enrol both")
    enrolment.kem_key.parameters.require()
    modes = [mode.label for mode in sorted(enrolment.modes)]

    progress.say(f"Waiting for {name}, which may take a minute to notice a new subscriber")
    with rigs.remote(_terms(request, progress), site, name, broker) as driver:
        build = driver.greet()
        before = driver.status
        assert before, "it has answered a command"
        device = sweep.Device(
            enrolment.signature.name, enrolment.kem_key.parameters.name, *build[:3]
        )
        progress.say(f"{name} has the {_describe(device)}")
        usual = [mode for mode in sweep.DEFAULT_AXES["mode"] if mode in modes] or modes
        own = {"mode": usual} | {axis: [value] for axis, value in device._asdict().items()}
        cells = sweep.plan(request.target, {**own, **request.axes})

        @contextmanager
        def connect() -> Iterator[Driver]:
            if driver.greet() != build:
                raise Silent(f"{name} came back with other firmware: flash the first again")
            driver.shake_hands()
            yield driver

        with _open_run(request, cells, {}, name) as writer:
            work = _Sweep(writer, progress)
            groups = sweep.by_device(cells, request.method.seed).values()
            numbers = [number for group in groups for number in group]
            try:
                work.measure(
                    work.possible(numbers, lambda c: _fixed(c, device, modes, build)), connect
                )
            finally:
                _put_back(driver, before, progress)


def _put_back(driver: Driver, before: body.Status, progress: Progress) -> None:
    """The device is never left in a weaker mode. Its status names only these three settings."""
    defaults = dict.fromkeys(
        ("batch_age_ms", "batch_max", "sign_later", "probe_interval_s", "timeout_ms")
    )
    change = commands.change(
        mode=Mode(before.mode), network=None, qos=before.qos, batch=before.batch, **defaults
    )
    progress.say("Stopping the device, and restoring its mode, QoS and batch size")
    if not driver.leave(change):
        progress.say("  warning: it has not answered, so `pqmqtt subscribe` will deliver that")
