"""An owner, a true device and a thief act in any order, against the manual's table of trust."""

import copy
import dataclasses
import random

import pytest

from pqmqtt._protocol import bounds
from pqmqtt._protocol.model import Mode
from pqmqtt._store import resuming
from pqmqtt._store.commands import Commands
from pqmqtt._store.devices import Devices
from pqmqtt._store.store import Store
from pqmqtt._subscriber import introductions
from pqmqtt._subscriber.directory import Known
from tests.subscriber.announcing import order
from tests.subscriber.holders import MODES, Estate, status
from tests.subscriber.rig import enrolment, names
from tests.support.device import probe

SEEDS, STEPS = range(16), 60
DAY_S = 86_400


class World:
    """The model knows only what the owner has done, and what the manual promises for that.

    It is `safe` from a remedy until the next theft, or a restore that forgets a decision.
    """

    def __init__(self, site, chance):
        self.site, self.chance = site, chance
        self.decisions = self.orders = self.spare_orders = 0
        self.backups = [(site.backup(), None)]
        self.loot, self.unordered, self.boots = [], [], set()
        self.takes_vouchers = False
        self.remedy()

    @property
    def known(self):
        found = self.site.store.devices.get("a")
        return found and found.enrolment

    def remedy(self):
        """`provision --replace`."""
        self.plain, own_keys = (self.chance.random() < 0.5 for _ in range(2))
        modes = MODES + (Mode.PLAIN,) * self.plain
        self.board = self.site.provision(modes, device_keys=own_keys)
        self.safe, self.orders, self.spare_orders = True, 0, 0
        self.decisions += 1
        if own_keys:
            self.check_shut_out(self.loot)
            self.site.store.devices.enrol([enrolment(self.board, modes)], self.site.tick())
        self.image = copy.copy(self.board)
        self.board_is_erased()

    def owner_removes_plain(self):
        if self.safe and self.plain:
            self.board_works()
            terms = dataclasses.replace(self.known, modes=frozenset(MODES))
            self.site.store.devices.enrol([terms], self.site.tick(), replace=True)
            self.plain = False
            self.decisions += 1

    def owner_orders(self):
        if self.known:
            order(self.site)
            self.orders += 1

    def owner_revokes(self):
        if self.unordered:
            stolen, successor = self.chance.choice(self.unordered)
            self.site.store.devices.revoke("a", self.site.tick(), stolen.key_id)
            self.check_shut_out([stolen, successor], introduce=False)

    def owner_backs_up(self):
        self.backups.append((self.site.backup(), self.decisions if self.safe else None))

    def owner_restores(self, backups=None):
        backup, decisions = self.chance.choice(backups or self.backups)
        site_survives = self.chance.random() < 0.35
        self.site.restore(backup, site_survives=site_survives)
        self.safe &= site_survives or decisions == self.decisions
        self.orders, self.spare_orders, self.takes_vouchers, self.unordered = 0, 1, True, []

    def a_month_passes(self):
        if self.safe:
            self.board_works()
        self.site.tick(30 * DAY_S)
        self.spare_orders, self.takes_vouchers = 0, False

    def board_works(self):
        self.introduce(self.board)
        assert self.site.stores(self.board) or not self.safe, "the true device is locked out"

    def board_rotates(self):
        self.introduce(self.board)
        self.owner_orders()
        self.board = self.rotate(self.board) or self.board

    def board_is_erased(self):
        """It keeps its keys, and asks the site which `boot` is free."""
        self.introduce(self.board)
        if self.site.connect(self.board):
            _, highest, counter = self.board.welcome
            assert max(highest, counter) < 2**32 - 2**16, "the name is ruined"
            assert highest + 1024 not in self.boots, "a boot is used again"
            self.boots.add(highest + 1024)
            self.site.send(self.board, "sealed", probe(boot=highest + 1024))

    def thief_steals(self):
        self.loot.append(copy.copy(self.chance.choice([self.board, self.image])))
        self.safe = False

    def thief_introduces(self):
        if self.loot:
            self.introduce(self.chance.choice(self.loot))

    def thief_rotates(self):
        for stolen in self.loot[::-1]:
            ordered = self.orders
            if successor := self.rotate(stolen):
                assert not self.safe, "the thief rotated"
                self.loot.append(successor)
                self.unordered += [] if ordered else [(stolen, successor)]
                return

    def thief_jumps(self):
        for stolen in self.loot[-3:]:
            if self.site.connect(stolen):
                self.site.send(stolen, "sealed", probe(boot=2**32 - 1) + status(2**32 - 1))

    def race(self):
        """Single steps seldom line up so, with the thief first at a restored site."""
        self.owner_backs_up()
        self.thief_steals()
        self.board_rotates()
        self.owner_restores(self.backups[-1:])
        self.thief_rotates()
        self.chance.choice([self.board_works, self.owner_revokes, self.remedy])()

    def introduce(self, holder):
        events = self.site.introduce(holder)
        if "recovered" in names(events):
            assert self.takes_vouchers, "a voucher was taken with no recent restore"
            self.spare_orders, self.unordered = 1, []
        if any("a retired key was used" in each.get("detail", "") for each in events):
            assert not self.safe, "the true device is locked out"
            self.check_shut_out(self.loot, introduce=False)

    def rotate(self, holder):
        successor, _ = self.site.announce(holder)
        if successor:
            assert self.orders or self.spare_orders, "a rotation needed no order"
            self.orders, self.spare_orders = max(0, self.orders - 1), 0
            if self.chance.random() < 0.5:
                self.site.connect(successor)
        return successor

    def check_shut_out(self, holders, introduce=True):
        for each in holders:
            if introduce:
                self.introduce(each)
            assert not self.site.stores(each), "the thief stored a sample"

    def check(self):
        if self.safe:
            self.check_shut_out(self.chance.sample(self.loot, min(2, len(self.loot))))
            assert self.plain or not self.site.takes_plain(), "plain is back"


WEIGHTS = {
    World.remedy: 2,
    World.owner_removes_plain: 2,
    World.owner_orders: 0.5,
    World.owner_revokes: 2,
    World.owner_backs_up: 3,
    World.owner_restores: 5,
    World.a_month_passes: 1,
    World.board_works: 3,
    World.board_rotates: 3,
    World.board_is_erased: 2,
    World.thief_steals: 2,
    World.thief_introduces: 2,
    World.thief_rotates: 4,
    World.thief_jumps: 1,
    World.race: 1,
}


def play(folder, site_keys, seed):
    chance = random.Random(seed)
    with Store.in_file(folder / f"{seed}.db", create=True) as store:
        store.db.run("PRAGMA synchronous = OFF")
        world = World(Estate(store, site_keys), chance)
        for step in chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
            # A restore's `boot` is the clock, which must outrun the 1,024 of each erasure.
            world.site.tick(3600)
            step(world)
            world.check()
        world.remedy()
        world.check_shut_out(world.loot)
        world.board_works()


def test_after_the_remedy_the_thief_stores_nothing_and_the_device_works(tmp_path, site_keys):
    for seed in SEEDS:
        print("seed", seed)
        play(tmp_path, site_keys, seed)


class SparesTheAnnouncer:
    def __init__(self, devices):
        self.signing_keys, self._devices = devices.signing_keys, devices

    def revoke(self, name, now_us, key_id):
        if any(each.by_old for each in list(self.signing_keys(name)) if each.key_id == key_id):
            self._devices.revoke(name, now_us, key_id)


def _spare_the_announcer(devices, *rest, check=introductions._check_is_news):
    check(SparesTheAnnouncer(devices), *rest)


FLAWS = {
    "no order is needed": (Commands, "use_order", lambda *_: True, "needed no order"),
    "successors stay": (Devices, "_unordered_successors", lambda *_: [], "thief stored"),
    "the announcer stays": (introductions, "_check_is_news", _spare_the_announcer, "thief stored"),
    "no decision is noted": (Devices, "_decide", lambda *_: None, "thief|plain|no order"),
    "the backup outranks": (resuming, "_rank", lambda at, _: -at, "thief|plain|locked out"),
    "vouchers for ever": (bounds, "CATCH_UP_US", 2**62, "no recent restore|no order"),
    "any boot": (bounds, "most_boot", lambda _: 2**32, "ruined"),
    "any counter": (bounds, "most_counter", lambda _: 2**32, "ruined"),
    "boots start again": (Known, "skip_to", lambda *_: None, "used again"),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_planted_flaw_fails_it(tmp_path, site_keys, monkeypatch, flaw):
    *planted, complaint = FLAWS[flaw]
    monkeypatch.setattr(*planted)
    with pytest.raises(AssertionError, match=complaint):  # noqa: PT012
        for seed in SEEDS:
            print("seed", seed)
            play(tmp_path, site_keys, seed)
