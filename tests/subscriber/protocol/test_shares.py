"""The rules for leases, against a model of the broker's lasting sessions."""

import random
from collections import Counter

import pytest

from pqmqtt._protocol.shares import SHARES, Lease, Roster, State, Subscription, share_of


class Model:
    def __init__(self):
        self.leases = (Lease(),) * SHARES
        self.sessions = [Subscription.WILDCARD] + [Subscription.NONE] * (SHARES - 1)
        self.subscriptions, self.granted = {}, {}
        self.last_id = 0

    def roster(self, member):
        return Roster(member, tuple(self.subscriptions), self.leases)

    def join(self):
        self.last_id += 1
        self.subscriptions[self.last_id], self.granted[self.last_id] = {}, {}

    def kill(self, member):
        del self.subscriptions[member], self.granted[member]
        self.leases = tuple(
            Lease(None, lease.state) if lease.holder == member else lease for lease in self.leases
        )

    def renew(self, member):
        roster = self.roster(member).revised(self.granted[member])
        for before, after in zip(self.leases, roster.leases, strict=True):
            assert before == after or before.holder in (None, member), "it took another's lease"
        self.leases, subscriptions = roster.leases, roster.subscriptions()
        self.subscriptions[member] = subscriptions
        self.granted[member] = dict(self.granted[member].items() & subscriptions.items())

    def grant(self, member, share):
        self.sessions[share] = self.granted[member][share] = self.subscriptions[member][share]

    def settle(self):
        for _ in range(5):
            for member in self.subscriptions:
                self.renew(member)
                for share in self.subscriptions[member]:
                    self.grant(member, share)

    def unheard(self):
        if self.sessions[0] is Subscription.WILDCARD:
            return []
        return [share for share, each in enumerate(self.sessions) if each is Subscription.NONE]


def wander(model, chance, steps):
    for _ in range(steps):
        roll, members = chance.random(), list(model.subscriptions)
        if not members or roll < 0.01:
            model.join()
        elif roll < 0.01 * len(members) + 0.005:
            model.kill(chance.choice(members))
        elif roll < 0.4:
            model.renew(chance.choice(members))
        else:
            member = chance.choice(members)
            for share in model.subscriptions[member]:
                if chance.random() < 0.5:
                    model.grant(member, share)
        assert model.unheard() == []


@pytest.mark.parametrize("seed", range(10))
def test_every_device_is_heard_whoever_comes_and_goes(seed):
    model, chance = Model(), random.Random(seed)
    for _ in range(10):
        wander(model, chance, 300)
        model.settle()
        served = [model.roster(member).served for member in model.subscriptions]
        assert sorted(share for each in served for share in each) in ([], list(range(SHARES)))


def test_the_model_notices_a_session_that_closes_too_early(monkeypatch):
    revised = Roster.revised
    monkeypatch.setattr(
        Roster,
        "revised",
        lambda self, granted: revised(self, {**granted, 0: Subscription.WILDCARD}),
    )
    with pytest.raises(AssertionError):
        wander(Model(), random.Random(0), 30_000)


@pytest.mark.parametrize("members", [2, 3, 5, 16, 18])
def test_shares_end_up_even_and_nothing_is_heard_twice(members):
    model = Model()
    for _ in range(members):
        model.join()
        model.settle()
    sizes = [len(model.roster(member).served) for member in model.subscriptions]
    assert sum(sizes) == SHARES
    assert max(sizes) - min(sizes) <= 1
    assert model.sessions == [Subscription.OWN_DEVICES] * SHARES


def test_the_last_one_left_goes_back_to_one_session():
    model = Model()
    for _ in range(3):
        model.join()
    model.settle()
    model.kill(1)
    model.kill(3)
    model.settle()
    assert model.leases == (Lease(2, State.OPEN),) + (Lease(),) * (SHARES - 1)
    assert model.sessions == [Subscription.WILDCARD] + [Subscription.NONE] * (SHARES - 1)


def test_a_survivor_keeps_the_shares_that_it_had():
    model = Model()
    for _ in range(4):
        model.join()
    model.settle()
    before = {member: model.roster(member).served for member in model.subscriptions}
    model.kill(2)
    model.settle()
    assert all(before[member] < model.roster(member).served for member in model.subscriptions)


def test_names_keep_their_shares_and_spread_evenly():
    # The check value of CRC-32 is 0xCBF43926.
    assert share_of("123456789") == 6
    sizes = Counter(share_of(f"node-{n}") for n in range(1600)).values()
    assert len(sizes) == SHARES
    assert max(sizes) < 120
