"""The real service and store on a simulated clock, with no broker."""

from pqmqtt._protocol.crypto import KEM_SETS, SIGNATURE_SETS, EncapsulationKey, VerifyingKey
from pqmqtt._protocol.kinds import KINDS
from pqmqtt._protocol.model import Enrolment, Mode
from pqmqtt._subscriber.service import Service
from pqmqtt._views import records
from tests.support.device import Device, probe

SECOND = 1_000_000
START = 1_800_000_000 * SECOND


class Clock:
    now = 0

    def unix_us(self):
        return START + self.now

    def monotonic_us(self):
        return self.now


def enrolment(device, modes=tuple(Mode), with_kem=True):
    [signature] = (each for each in SIGNATURE_SETS.values() if each.code == device.alg)
    [kem] = (each for each in KEM_SETS.values() if each.code == device.kem)
    keys = {device.key_id: VerifyingKey(signature, device.public_key)}
    kem_key = EncapsulationKey(kem, device.static.public) if with_kem else None
    return Enrolment(device.name, frozenset(modes), keys, kem_key, device.hybrid)


class Rig:
    def __init__(self, store, site_keys):
        self.store, self.site_keys, self.clock = store, site_keys, Clock()
        self.restart()

    def restart(self, **options):
        self.service = Service(self.store, self.site_keys, clock=self.clock, **options)

    def device(self, name="a", *, kem=3, **options):
        """A device that knows the site, and is not enrolled."""
        [key] = (each for each in self.site_keys if each.parameters.code == kem)
        return Device(name, key.public.raw, kem=kem, **options)

    def enrol(self, name="a", modes=tuple(Mode), with_kem=True, **options):
        device = self.device(name, **options)
        self.store.devices.enrol([enrolment(device, modes, with_kem)], 0)
        return device

    def connected(self, name="a", modes=tuple(Mode), **options):
        device = self.enrol(name, modes, **options)
        self.shake_hands(device)
        return device

    def shake_hands(self, device, **probe_fields):
        assert self.deliver(device, device.hello()) == []
        [event] = self.send(device, "sealed", probe(**probe_fields))
        assert event["event"] == "session"
        return event

    def deliver(self, device, *frames, qos=1):
        """Commits the frames together, hands the device its answers, and returns the events."""
        for frame in frames:
            self.service.receive(device.up, frame, qos)
        return self.commit(device)

    def commit(self, device):
        self.output = self.service.commit()
        for topic, frame in self.output.downlinks:
            assert topic == device.down
            device.receive(frame)
        return [records.event(each, KINDS) for each in self.output.events]

    def send(self, device, mode, body, qos=1):
        return self.deliver(device, device.frame(mode, body), qos=qos)


def names(events):
    """Each event's kind, or a rejection's reason."""
    return [event.get("reason", event["event"]) for event in events]


def flip(frame, at, bits=1):
    changed = bytearray(frame)
    changed[at] ^= bits
    return bytes(changed)
