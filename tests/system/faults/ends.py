"""The real C publisher and the real subscriber, enrolled with each other, with no network between.

Every key and every random byte of both follows from one seeded generator.
"""

import sqlite3
import tempfile
from contextlib import ExitStack
from pathlib import Path

from pqmqtt._protocol import crypto, image
from pqmqtt._protocol.model import Enrolment, Mode, Randomness
from pqmqtt._store.store import Store
from pqmqtt._subscriber.service import Service
from tests.support.harness import Harness

NAME = "logger"
NEIGHBOUR = "neighbour"
TOPIC = f"pqmqtt/{NAME}/up"
SECOND = 1_000_000

_EPOCH_US = 1_800_000_000 * SECOND
# A commit syncs, which on a disk would take most of a run's time.
_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None


class Ends(ExitStack):
    """`now` is the simulated time. `settings` are the image's, and `board` goes to the Harness."""

    def __init__(
        self,
        random,
        *,
        mode=Mode.SIGNED_SEALED,
        signature=crypto.ML_DSA_44,
        kem=crypto.ML_KEM_768,
        hybrid=False,
        settings=None,
        **board,
    ):
        super().__init__()
        self.now = self._booted_at = 0
        self._random = random
        self._site_key = crypto.DecapsulationKey(kem, random.randbytes(64))
        own, self.neighbours_key, site = (
            crypto.SigningKey(signature, random.randbytes(32)) for _ in range(3)
        )
        self.provision = image.Provision(
            name=NAME,
            prefix="pqmqtt",
            host="127.0.0.1",
            port=1883,
            seed=random.randbytes(32),
            signing_key=own,
            key_id=1,
            kem_key=crypto.DecapsulationKey(kem, random.randbytes(64)),
            site_kem_key=self._site_key.public,
            site_key=site.public,
            site_key_id=1,
            modes=frozenset([mode]),
            mode=mode,
            hybrid=hybrid,
            settings=settings or {},
        )
        self._path = Path(self.enter_context(tempfile.TemporaryDirectory(dir=_MEMORY))) / "db"
        self.store = Store.in_file(self._path, create=True)
        self.callback(lambda: self.store.close())
        self.store.devices.enrol(
            [
                Enrolment(
                    NAME, frozenset([mode]), {1: own.public}, self.provision.kem_key.public, hybrid
                ),
                Enrolment(NEIGHBOUR, frozenset([Mode.SIGNED]), {1: self.neighbours_key.public}),
            ],
            self.unix_us(),
        )
        self._locker = sqlite3.connect(self._path, isolation_level=None)
        self.callback(self._locker.close)
        self._device = self.enter_context(
            Harness(image.encode(self.provision), seed=random.getrandbits(64), **board)
        )
        self.restart_subscriber()

    def unix_us(self):
        return _EPOCH_US + self.now

    def monotonic_us(self):
        return self.now

    @property
    def device(self):
        self._device.now = self.now - self._booted_at
        return self._device

    @property
    def deadline(self):
        return self._device.deadline + self._booted_at

    def boot(self, cut_after=None):
        self._booted_at = self.now
        return self._device.boot(cut_after=cut_after)

    def encapsulate(self, key):
        return self._device.encapsulate(key.parameters.code, key.raw, self._random.randbytes(32))

    def restart_subscriber(self):
        """Loses the sessions, and all that was not committed."""
        self.store.close()
        self.store = Store.in_file(self._path, patience_s=0)
        randomness = Randomness(self._random.randbytes, self.encapsulate)
        self.service = Service(self.store, [self._site_key], clock=self, randomness=randomness)

    @property
    def locked(self):
        """Whether another program holds the database's write lock."""
        return self._locker.in_transaction

    @locked.setter
    def locked(self, locked):
        if locked != self.locked:
            self._locker.execute("BEGIN IMMEDIATE" if locked else "ROLLBACK")

    def rows(self):
        return [
            ((row.sample.boot, row.sample.number), row.sample.data[16:], row.key_id is not None)
            for row in self.store.samples.read()
        ]

    def gaps(self):
        """Those that the device reported. A hole that the store infers excuses no loss."""
        reported = [row.gap for row in self.store.samples.gaps() if not row.inferred]
        return [(gap[0:2], gap[2:4], gap.dropped) for gap in reported]

    def converse(self):
        """Carries frames both ways, at once, until neither end has more to say. Returns events."""
        events = []
        while frames := self.device.pump():
            for frame in frames:
                self.service.receive(TOPIC, frame.payload, frame.qos)
            output = self.service.commit()
            events += output.events
            for downlink in output.downlinks:
                self.device.receive(downlink.payload)
        return events
