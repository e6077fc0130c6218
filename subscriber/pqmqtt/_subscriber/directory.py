"""What the subscriber holds in memory of each enrolled device that it has heard from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pqmqtt._protocol import body
from pqmqtt._protocol.model import DEVICE_NAME, Enrolment
from pqmqtt._store.devices import Devices
from pqmqtt._subscriber.clones import CloneWatch

# Between two refreshes. Past it, a list of the enrolled names saves a query for each invented one.
_STRANGERS_LOOKED_UP = 16


@dataclass(slots=True)
class Known:
    enrolment: Enrolment
    highest_boot: int
    command_counter: int
    probe: body.Probe | None = None
    probed_us: int = 0
    watch: CloneWatch = field(default_factory=CloneWatch)

    def skip_to(self, least: int) -> None:
        self.highest_boot = max(self.highest_boot, least)
        self.command_counter = max(self.command_counter, least)

    def clock_errors_us(self, samples: Sequence[body.Sample]) -> list[int | None]:
        """The last probe's bound, grown at its rate until each sample's time."""
        if self.probe is None or self.probe.error_us == body.UNKNOWN:
            return [None] * len(samples)
        (_, probed_boot, error_us, growth_ppb, _), since_us = self.probe, self.probed_us
        return [
            error_us - abs(time_us - since_us) * -growth_ppb // 10**9
            if boot == probed_boot
            else None
            for boot, _, time_us, _, _ in samples
        ]


class Directory:
    """A name that is not enrolled is never remembered, so strangers cost no memory."""

    def __init__(self, devices: Devices) -> None:
        self.known: dict[str, Known] = {}
        self._devices = devices
        self._revision, _ = devices.changes(None)
        self._enrolled: set[str] | None = None
        self._strangers = 0

    def find(self, name: str) -> Known | None:
        if device := self.known.get(name):
            return device
        if self._strangers >= _STRANGERS_LOOKED_UP and not self.lists(name):
            return None
        if not DEVICE_NAME.fullmatch(name) or (found := self._devices.get(name)) is None:
            self._strangers += 1
            return None
        device = Known(found.enrolment, found.highest_boot, found.command_counter)
        self.known[name] = device
        return device

    def lists(self, name: str) -> bool:
        """Whether it was enrolled at the last refresh. The first call reads every name."""
        if self._enrolled is None:
            self._enrolled = set(self._devices.changes(0)[1])
        return name in self._enrolled

    def has_met(self, name: str) -> bool:
        """Whether find() or lists() has shown it to be enrolled. It never asks the store."""
        return name in self.known or name in (self._enrolled or ())

    def catch_up(self, name: str) -> None:
        """Another subscriber may have served the device since it was read."""
        if found := self._devices.get(name):
            device = self.known[name]
            device.highest_boot = max(device.highest_boot, found.highest_boot)
            device.command_counter = max(device.command_counter, found.command_counter)

    def refresh(self) -> Iterator[tuple[Enrolment, Enrolment]]:
        """Yields the old and the new enrolment of each known device that has changed."""
        revision, names = self._devices.changes(self._revision)
        if self._enrolled is not None:
            self._enrolled.update(names)
        for name in names:
            if (device := self.known.get(name)) and (found := self._devices.get(name)):
                yield device.enrolment, found.enrolment
                if not any(key in device.enrolment.kem_keys for key in found.enrolment.kem_keys):
                    # For a new board, the store may have lowered it.
                    device.highest_boot = found.highest_boot
                device.enrolment, device.command_counter = found.enrolment, found.command_counter
        self._revision, self._strangers = revision, 0
