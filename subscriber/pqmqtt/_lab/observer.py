"""The real subscriber, with a view of each frame, and with the ECDSA baseline's key.

Only this module makes algorithm 0x25 acceptable, under a key that lives as long as the process.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from pqmqtt._lab import wire
from pqmqtt._protocol import frames
from pqmqtt._protocol.crypto import SignatureSet, VerifyingKey
from pqmqtt._protocol.model import Clock
from pqmqtt._protocol.receiver import Accepted
from pqmqtt._site.folder import Site
from pqmqtt._store import Committed, Device, Outcome
from pqmqtt._store.alerts import Alerts
from pqmqtt._store.commands import Commands
from pqmqtt._store.devices import Devices
from pqmqtt._store.ingest import Ingest
from pqmqtt._store.judging import Judging
from pqmqtt._store.store import Store
from pqmqtt._store.tables import Tables
from pqmqtt._subscriber.output import Output
from pqmqtt._subscriber.service import Service

ECDSA = SignatureSet("ECDSA-P256", 0x25, 65, 32, 64)
BASELINE_KEY_ID = 0


class _BaselineKey(VerifyingKey):
    @cached_property
    def _point(self) -> ec.EllipticCurvePublicKey:
        return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), self.raw)

    def verifies(self, signature: bytes, message: bytes, context: bytes) -> bool:
        encoded = utils.encode_dss_signature(*map(int.from_bytes, (signature[:32], signature[32:])))
        try:
            signed = bytes([len(context)]) + context + message
            self._point.verify(encoded, signed, ec.ECDSA(hashes.SHA256()))
        except InvalidSignature:
            return False
        return True


class _LendingDevices(Devices):
    """Lends the device `name` the baseline key, unless it has a key of that id itself."""

    def __init__(self, tables: Tables, commands: Commands, name: str) -> None:
        super().__init__(tables, commands)
        self._name = name
        private = ec.generate_private_key(ec.SECP256R1())
        point = private.public_key().public_bytes(
            serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        )
        self._baseline = _BaselineKey(ECDSA, point)
        self.ecdsa_key = private.private_numbers().private_value.to_bytes(32)
        found = super().get(name)
        if found is None or min(found.enrolment.keys, default=0) == BASELINE_KEY_ID:
            self.ecdsa_key = b""

    def get(self, name: str) -> Device | None:
        found = super().get(name)
        if found is None or name != self._name or not self.ecdsa_key:
            return found
        keys = {BASELINE_KEY_ID: self._baseline, **found.enrolment.keys}
        return dataclasses.replace(found, enrolment=dataclasses.replace(found.enrolment, keys=keys))

    def is_baseline(self, frame: Accepted) -> bool:
        if frame.evidence is None or frame.device != self._name or not self.ecdsa_key:
            return False
        return frame.evidence.key_id == BASELINE_KEY_ID


class _RecordingIngest(Ingest):
    """Keeps what was committed in `seen`."""

    def __init__(self, tables: Tables, devices: _LendingDevices, commands: Commands) -> None:
        judging = Judging(tables, Alerts(tables))
        super().__init__(tables, devices, commands, judging, check_named=lambda: None)
        self._is_baseline = devices.is_baseline
        self.seen: list[tuple[Accepted, Committed]] = []

    def commit(self, frames: Sequence[Accepted]) -> list[Committed]:
        """Nobody could check the baseline's signature later, so it is stored as no signature."""
        kept = [
            dataclasses.replace(frame, evidence=None) if self._is_baseline(frame) else frame
            for frame in frames
        ]
        committed = super().commit(kept)
        self.seen += zip(frames, committed, strict=True)
        return committed


class LabStore(Store):
    """The site's store, with two parts replaced for the sake of the one `device`."""

    devices: _LendingDevices
    ingest: _RecordingIngest

    def __init__(self, site: Site, device: str) -> None:
        super().__init__(site.open_database())
        self.device = device
        self.devices = _LendingDevices(self._tables, self.commands, device)
        self.ingest = _RecordingIngest(self._tables, self.devices, self.commands)


@dataclass(frozen=True, slots=True)
class Arrival:
    frame: Accepted
    outcomes: Sequence[Outcome]
    commit_us: int


@dataclass
class News:
    """What one device did since the last look. `up` and `down` are MQTT bytes on its link."""

    arrivals: list[Arrival] = field(default_factory=list)
    up: int = 0
    down: int = 0


class Observer(Service):
    """`handshake` has the sizes of the device's last messages 1 and 2."""

    def __init__(self, site: Site, store: LabStore, clock: Clock | None = None) -> None:
        super().__init__(store, site.keyring, prefix=site.config.prefix, clock=clock)
        self.site, self.store = site, store
        self.handshake = [0, 0]
        self._stem = f"{site.config.prefix}/{store.device}"
        self._news = News()

    def receive(self, topic: str, payload: bytes, qos: int) -> None:
        super().receive(topic, payload, qos)
        if topic == f"{self._stem}/up":
            sent, acknowledgements = wire.mqtt_bytes(topic, len(payload), qos)
            self._news.up += sent
            self._news.down += acknowledgements
            if payload[:1] == bytes([frames.MESSAGE_1]):
                self.handshake[0] = len(payload)

    def commit(self) -> Output:
        output = super().commit()
        seen, self.store.ingest.seen = self.store.ingest.seen, []
        deliveries = iter(output.deliveries)
        for frame, committed in seen:
            commit_us = next(deliveries).commit_us if frame.body.samples else 0
            if frame.device == self.store.device:
                self._news.arrivals.append(Arrival(frame, committed.outcomes, commit_us))
        for topic, payload in output.downlinks:
            if topic == f"{self._stem}/down":
                self._news.down += wire.mqtt_bytes(topic, len(payload), 0)[0]
                if payload[0] == frames.MESSAGE_2:
                    self.handshake[1] = len(payload)
        return output

    def news(self) -> News:
        news, self._news = self._news, News()
        return news
