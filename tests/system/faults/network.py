"""One seeded run of a device and a subscriber on a hostile network, on a simulated clock.

python -m tests.system.faults.network SEED     replays a run, and prints its counts
"""

import errno
import hashlib
import heapq
import itertools
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import NamedTuple

from pqmqtt._errors import StoreUnavailable
from pqmqtt._protocol import crypto
from pqmqtt._protocol.model import Mode
from pqmqtt._store import Outcome
from pqmqtt._subscriber import events
from tests.support.device import number, tlv
from tests.support.harness import SIGNING, PowerCut
from tests.system.faults.ends import SECOND, TOPIC, Ends
from tests.system.faults.forger import SEALED, Forger
from tests.system.faults.ledger import Ledger
from tests.system.faults.scale import Broken, require

UP, DOWN = 0, 1
TICKS = 600
COUNTS = [
    "runs",
    "samples that reached flash",
    "samples stored",
    "samples in reported gaps",
    "samples on devices that were erased",
    "readings refused",
    "duplicates recognised",
    "frames",
    "frames dropped",
    "frames repeated, retained or replayed",
    "sealed replays refused",
    "forgeries refused",
    "forged handshakes",
    "nonces checked",
    "sessions",
    "subscriber restarts",
    "commits refused by a locked database",
    "device restarts",
    "power cuts",
    "flash writes lost",
    "devices erased",
]

_ARCHIVE = 200
_DRAIN_US = 3600 * SECOND
_SIGNED_MODES = (Mode.SIGNED_SEALED, Mode.SIGNED, Mode.SIGN_LATER)


class Weather(NamedTuple):
    """The chances that a frame is dropped (up, down) or repeated, and its mean delay."""

    drop: tuple[float, float]
    repeat: float
    delay_us: int


CALM = Weather((0, 0), 0, 5_000)
WEATHERS = [
    *[Weather((0.02, 0.02), 0.02, 20_000)] * 5,
    *[Weather((0.25, 0.25), 0.2, 200_000)] * 2,
    Weather((0.05, 0.05), 0.3, 2_000_000),
    Weather((1, 1), 0, 0),
    Weather((0, 1), 0.1, 20_000),
]


def choose_ends(seed, random, program):
    """Any ten seeds in a row cover the five modes, with and without X25519."""
    signature = random.choice([*crypto.SIGNATURE_SETS.values()] + [crypto.ML_DSA_44] * 5)
    burst = random.choice([1, 1, 4, 12, 30])
    settings = {
        "batch": burst * random.choice([1, 1, 2, 5]),
        "batch_age_ms": random.choice([0, 3_000, 10_000]),
        "batch_max": random.choice([3 * burst, 65_535]),
        "sign_later": burst * random.choice([1, 5, 20]),
        "sign_later_age_ms": random.choice([5_000, 60_000]),
        "timeout_ms": random.choice([500, 2_000, 5_000]),
        "session_age_s": random.choice([20, 120, 3_600]),
        "refuse_when_full": int(random.random() < 0.2),
    }
    return burst, Ends(
        random,
        mode=Mode(seed % 5),
        hybrid=seed % 2 == 1,
        signature=signature,
        kem=random.choice([*crypto.KEM_SETS.values(), crypto.ML_KEM_768]),
        settings=settings,
        signing=random.choice(SIGNING),
        uplink_size=random.choice([None, 16_384]),
        managed=random.random() < 0.5,
        sector_size=2048,
        write_size=random.choice([1, 4, 32]),
        outbox_sectors=3 + burst * random.choice([1, 2, 6]),
        program=program,
    )


class Run:
    def __init__(self, random, ends, burst):
        self.counts = Counter()
        self.trace = hashlib.sha256()
        self._random, self._ends, self._burst = random, ends, burst
        self._forger = Forger(random, ends)
        self._ledger = Ledger(needs_signature=ends.provision.mode in _SIGNED_MODES)
        self._agenda, self._order = [], itertools.count()
        self._weather, self._hostile = CALM, True
        self._linked = self._commit_is_due = False
        self._archive, self._retained = ([], []), [None, None]
        self._taken, self._down_nonces = (set(), set()), set()

    def play(self, ticks):
        ends = self._ends
        self._boot()
        for _ in range(ticks):
            self._after(self._random.randrange(SECOND), self._sample)
            self._after(self._random.randrange(SECOND), self._mischief)
            self._pass_time(SECOND)

        self._weather, self._hostile, ends.locked = CALM, False, False
        self._link(True)
        give_up = ends.now + _DRAIN_US
        while self._agenda or not (ends.device.status.drained and ends.device.status.session):
            require(ends.now < give_up, f"the outbox does not drain: {ends.device.status}")
            self._pass_time(5 * SECOND)

        rows, gaps = ends.rows(), ends.gaps()
        require(not gaps or not ends.provision.settings["refuse_when_full"], "it should refuse")
        in_gaps, erased = self._ledger.close(rows, gaps)
        self.counts["samples in reported gaps"] = in_gaps
        self.counts["samples on devices that were erased"] = erased
        self.counts["samples stored"] = len(rows)
        self.counts["nonces checked"] = len(ends.device.sealed_under) + len(self._down_nonces)

    def _after(self, delay_us, action, *arguments):
        entry = (self._ends.now + int(delay_us), next(self._order), action, arguments)
        heapq.heappush(self._agenda, entry)

    def _pass_time(self, span_us):
        """The device runs only at its own deadlines and when it is handed something."""
        ends = self._ends
        until = ends.now + span_us
        while (at := min([ends.deadline, *(entry[0] for entry in self._agenda[:1])])) < until:
            ends.now = max(ends.now, at)
            try:
                if self._agenda and self._agenda[0][0] <= ends.now:
                    _, _, action, arguments = heapq.heappop(self._agenda)
                    action(*arguments)
                else:
                    self._pump()
            except PowerCut:
                self.counts["power cuts"] += 1
                self._linked = False
                self._after(self._random.randrange(5 * SECOND), self._boot)
            self._read_device_events()
        ends.now = until

    # The device.

    def _boot(self):
        ends = self._ends
        cut_after = self._random.randrange(3) if self._hostile and self._chance(0.1) else None
        self.counts["device restarts"] += 1
        self._linked = False
        with suppress(PowerCut):
            result = ends.boot(cut_after)
            require(result in (0, -errno.EIO), f"the device does not start: {result}")
        if ends.device.running:
            self._after(self._random.randrange(SECOND), self._link, True)
        else:
            self._after(SECOND, self._boot)

    def _link(self, up):
        if self._ends.device.running and up != self._linked:
            self._linked = up
            self._ends.device.link(up)
            if up:
                self._give_retained(DOWN)

    def _sample(self):
        device = self._ends.device
        for _ in range(self._burst * device.running):
            name = device.status[:2]
            readings = number(0x10, self._random.getrandbits(60)) + number(0x11, name[1])
            if self._chance(0.02):
                readings += tlv(0x7F, self._random.randbytes(self._random.randrange(924)))
            result = -errno.EIO
            try:
                result = device.submit(readings)
            finally:
                if result in (0, -errno.EIO):
                    self._ledger.give(name, readings, in_flash=result == 0)
            self.counts["samples that reached flash" if result == 0 else "readings refused"] += 1

    def _pump(self):
        ends = self._ends
        for frame in ends.device.pump():
            self._transmit(UP, frame.payload)
        require(ends.deadline > ends.now, "the publisher spins: its deadline is past, with no work")

    def _read_device_events(self):
        device = self._ends.device
        for event in device.events:
            if event.type == "delivered":
                for count in range(event.count, event.count + event.samples):
                    self._ledger.free((event.boot, count))
        device.events.clear()
        if device.status.drained:
            self._ledger.drain()

    def _reach_device(self, payload, forged=False):
        if not self._linked:
            return
        accepted = self._ends.device.receive(payload) == 0
        if forged:
            require(not accepted, f"a forgery was accepted by the device: {payload!r:.80}")
            self.counts["forgeries refused"] += 1
        elif accepted:
            require(payload not in self._taken[DOWN], "a replay was accepted by the device")
            self._taken[DOWN].add(payload)
            self._pump()

    # The subscriber.

    def _reach_subscriber(self, payload, forged=False):
        ends = self._ends
        replayed = payload[:1] == bytes([SEALED]) and payload[:19] in self._taken[UP]
        if forged or replayed:
            # It is given alone, so that all that the subscriber does next is its doing.
            if not ends.locked:
                self._commit()
                ends.service.receive(TOPIC, payload, 1)
                output = ends.service.commit()
                kinds = {type(event) for event in output.events}
                require(
                    kinds <= {events.Rejected, events.Suppressed}
                    and output.rejections.total() == 1
                    and not output.downlinks,
                    f"a {'forgery' if forged else 'replay'} was accepted by the subscriber",
                )
                self.counts["forgeries refused" if forged else "sealed replays refused"] += 1
            return
        with suppress(StoreUnavailable):
            ends.service.receive(TOPIC, payload, 1)
            self._taken[UP].add(payload[:19])
        if not self._commit_is_due:
            self._commit_is_due = True
            self._after(self._random.randrange(50_000), self._commit_in_turn)

    def _commit_in_turn(self):
        try:
            self._commit()
            self._commit_is_due = False
        except StoreUnavailable:
            self.counts["commits refused by a locked database"] += 1
            self._after(SECOND, self._commit_in_turn)

    def _commit(self):
        output = self._ends.service.commit()
        for event in output.events:
            if isinstance(event, events.Stored):
                name, readings = event.sample[:2], event.sample.data[16:]
                self._ledger.store(name, readings, signed=event.delivery.signed)
            elif isinstance(event, events.SeenAgain):
                name = event.sample[:2]
                require(event.outcome is not Outcome.CONFLICT, f"a sample changed: {name}")
                if event.outcome is Outcome.ATTESTED:
                    self._ledger.attest(name)
                else:
                    self.counts["duplicates recognised"] += 1
            elif isinstance(event, events.GapReported):
                self._ledger.report((event.gap[0:2], event.gap[2:4], event.gap.dropped))
            elif isinstance(event, events.Confirmed):
                self.counts["sessions"] += 1
        for _, payload in output.downlinks:
            if payload[0] == SEALED:
                require(payload[3:19] not in self._down_nonces, "a nonce was used twice")
                self._down_nonces.add(payload[3:19])
            self._transmit(DOWN, payload)

    # The network.

    def _chance(self, probability):
        return self._random.random() < probability

    def _deliver(self, way, payload, forged=False):
        delay_us = self._random.expovariate(1) * self._weather.delay_us
        if self._hostile and self._chance(0.01):
            delay_us += self._random.randrange(120 * SECOND)
        self._after(delay_us, (self._reach_subscriber, self._reach_device)[way], payload, forged)

    def _transmit(self, way, payload):
        self.trace.update(payload)
        self.counts["frames"] += 1
        archive = self._archive[way]
        archive.append(payload)
        if len(archive) > _ARCHIVE:
            del archive[self._random.randrange(_ARCHIVE)]
        if self._hostile and self._chance(0.05):
            self._retained[way] = payload
        if self._chance(self._weather.drop[way]):
            self.counts["frames dropped"] += 1
            return
        self._deliver(way, payload)
        while self._chance(self._weather.repeat):
            self.counts["frames repeated, retained or replayed"] += 1
            self._deliver(way, payload)

    def _give_retained(self, way):
        if self._retained[way]:
            self.counts["frames repeated, retained or replayed"] += 1
            self._deliver(way, self._retained[way])

    def _seen(self, way):
        archive = self._archive[way]
        return archive[-1] if self._chance(0.5) else self._random.choice(archive)

    def _mischief(self):
        random, ends = self._random, self._ends
        if self._chance(1 / 25):
            self._weather, ends.locked = random.choice(WEATHERS), self._chance(0.05)
        if all(self._archive):
            if self._chance(0.3):
                self.counts["frames repeated, retained or replayed"] += 1
                self._deliver(way := random.choice([UP, DOWN]), self._seen(way))
            if self._chance(0.15):
                self._deliver(UP, self._forger.up(self._seen(UP), self._seen(DOWN)), True)
            if self._chance(0.15):
                self._deliver(DOWN, self._forger.down(self._seen(UP), self._seen(DOWN)), True)
        if self._chance(1 / 100):
            for _ in range(random.choice([1, 1, 1, 20])):
                self.counts["forged handshakes"] += 1
                self._deliver(UP, self._forger.message_1())
        if self._chance(1 / 150):
            self.counts["subscriber restarts"] += 1
            ends.restart_subscriber()
            self._give_retained(UP)
        if ends.device.running and self._chance(1 / 25):
            self._upset_device(ends.device)

    def _upset_device(self, device):
        random = self._random
        choice = random.randrange(20)
        if choice < 6:
            self._link(False)
            self._after(random.randrange(30 * SECOND), self._link, True)
        elif choice < 10:
            device.cut_power_after(random.randrange(10))
        elif choice < 12:
            self.counts["flash writes lost"] += (writes := random.randint(1, 3))
            device.lose_writes(writes)
        elif choice < 13:
            device.fail_reads(1)
        elif choice < 14:
            device.flush()
        elif choice < 15:
            whole = self._chance(0.5)
            self.counts["devices erased"] += 1
            device.erase(outbox=whole)
            if whole:
                self._ledger.erase()
            self._boot()
        else:
            if choice < 17:
                device.close()
            self._boot()


def run(seed, ticks=TICKS, program=None):
    random = Random(seed)
    burst, ends = choose_ends(seed, random, program)
    with ends:
        episode = Run(random, ends, burst)
        try:
            episode.play(ticks)
        except AssertionError as failure:
            where = f"seed {seed}, {ticks} ticks, at {ends.now / SECOND:.3f} s"
            raise Broken(f"{failure} ({where})") from failure
    return episode


if __name__ == "__main__":
    seed, ticks, program = [*sys.argv[1:], None, None][:3]
    for what, count in run(
        int(seed), int(ticks or TICKS), program and Path(program)
    ).counts.items():
        print(f"{count:10,} {what}")
