"""Keeps a subscriber's sessions at the broker in step with its leases in the database."""

import math
import time
from collections import defaultdict

from pqmqtt._mqtt.link import LinkDown
from pqmqtt._protocol.shares import Roster, Subscription, share_of
from pqmqtt._store.store import Store
from pqmqtt._subscriber.events import Shares
from pqmqtt._subscriber.intake import Intake, Lane

RENEW_S = 0.5
LEASE_S = 10
# Without the broker for this long, it leaves its devices to the others until it can connect.
CUT_OFF_S = 30
_PROBE_S = 5
# A closing session that the broker keeps turning away is given up, with whatever is in it.
_MOST_DISCONNECTIONS = 5


class Cluster:
    def __init__(self, store: Store, intake: Intake) -> None:
        self._store = store
        self._intake = intake
        self._roster: Roster | None = None
        self.served: frozenset[int] = frozenset()
        self._said: Shares | None = None
        self._names: defaultdict[int, set[str]] = defaultdict(set)
        self._revision = -1
        self._step_at = 0.0
        self._renewed_at = -math.inf
        self._connected_at = time.monotonic()

    @property
    def placed(self) -> bool:
        """It has a share, or there is none for it."""
        return self._roster is not None and bool(self._roster.held or not self._roster.quota)

    @property
    def may_connect(self) -> bool:
        """Once its leases may have run out, connecting could cut their new holder off."""
        return time.monotonic() < self._renewed_at + LEASE_S

    def step(self) -> Shares | None:
        """Call it often, between commits. Returns what it now serves, if that has changed."""
        now = time.monotonic()
        if now < self._step_at:
            return None
        self._step_at = now + RENEW_S
        lanes = self._intake.lanes.values()
        if any(lane.subscribed for lane in lanes) or (self._roster and not lanes):
            self._connected_at = now
        if now > self._connected_at + CUT_OFF_S and self._stands_aside():
            return self._news()
        roster = self._store.leases.renew(lambda each: each.revised(self._granted()), LEASE_S)
        self._renewed_at = now
        self._follow(roster)
        self._learn_names()
        return self._news()

    def leave(self) -> None:
        self._intake.close()
        self._roster, self.served = None, frozenset()
        self._store.leases.leave()

    def _stands_aside(self) -> bool:
        if self._roster:
            if self._roster.alone:
                return False
            self.leave()
            return True
        try:
            self._intake.broker.open().close()
        except LinkDown:
            self._step_at = time.monotonic() + _PROBE_S
            return True
        self._connected_at = time.monotonic()
        return False

    def _granted(self) -> dict[int, Subscription]:
        return {n: lane.subscription for n, lane in self._intake.lanes.items() if _is_settled(lane)}

    def _follow(self, roster: Roster) -> None:
        wanted = roster.subscriptions()
        # With a new id it was taken for dead, and others may have used its sessions since.
        self._intake.close(keep=wanted if self._roster and self._roster.me == roster.me else ())
        for share, subscription in wanted.items():
            if lane := self._intake.lanes.get(share):
                lane.listen(subscription)
            else:
                self._intake.open(share, subscription, self._names[share])
        self._roster, self.served = roster, roster.served

    def _learn_names(self) -> None:
        self._revision, changed = self._store.devices.changes(self._revision)
        new = defaultdict(list)
        for name in changed:
            if name not in self._names[share := share_of(name)]:
                self._names[share].add(name)
                new[share].append(name)
        for share in new.keys() & self._intake.lanes.keys():
            self._intake.lanes[share].add(new[share])

    def _news(self) -> Shares | None:
        now = Shares(tuple(sorted(self.served)), len(self._roster.members) if self._roster else 0)
        if now == self._said:
            return None
        self._said = now
        return now


def _is_settled(lane: Lane) -> bool:
    if lane.subscription is not Subscription.NONE:
        return lane.subscribed
    return lane.is_drained(2 * RENEW_S) or lane.disconnections >= _MOST_DISCONNECTIONS
