"""Which subscriber serves which devices, and what each broker session listens to. No I/O.

A share is a sixteenth of the names, and a lasting session at the broker. Whoever takes its lease
connects with its client id, and so gets what the broker kept for the last holder. Share 0 is the
site's ordinary session: it hears every device unless all of the others are open.

    state      event, at the holder                        next state
    unused     it has company                              opening
    opening    its devices' topics are granted             open
    not unused it is alone, and share 0 hears everything   closing
    closing    it has company                              opening
    closing    the session hears nothing, and is empty     unused

So at every instant some session is subscribed to each device, whoever dies when. Leases only
divide the work: the store keeps a sample once even if two subscribers commit it.
"""

import enum
import zlib
from collections.abc import Mapping
from typing import NamedTuple

# Subscribers of different releases share a site, so neither this nor share_of() may change.
SHARES = 16


class State(enum.StrEnum):
    UNUSED = "unused"
    OPENING = "opening"
    OPEN = "open"
    CLOSING = "closing"


class Subscription(enum.Enum):
    """The topics that a session is subscribed to."""

    NONE = enum.auto()
    OWN_DEVICES = enum.auto()
    WILDCARD = enum.auto()


class Lease(NamedTuple):
    holder: int | None = None
    state: State = State.UNUSED


class Roster(NamedTuple):
    """What subscriber `me` sees. `members` are the living, oldest first."""

    me: int
    members: tuple[int, ...]
    leases: tuple[Lease, ...]

    @property
    def alone(self) -> bool:
        return len(self.members) == 1

    @property
    def held(self) -> list[int]:
        return [share for share, lease in enumerate(self.leases) if lease.holder == self.me]

    @property
    def quota(self) -> int:
        each, spare = divmod(SHARES, len(self.members))
        return each + (self.members.index(self.me) < spare)

    @property
    def served(self) -> frozenset[int]:
        """The shares whose frames come to this subscriber."""
        hosts = (lease if lease.state is State.OPEN else self.leases[0] for lease in self.leases)
        return frozenset(share for share, host in enumerate(hosts) if host.holder == self.me)

    def subscriptions(self) -> dict[int, Subscription]:
        """The one that each session that it holds should have."""
        split = not self.alone and all(lease.state is State.OPEN for lease in self.leases[1:])

        def wanted(share: int) -> Subscription:
            if share == 0:
                return Subscription.OWN_DEVICES if split else Subscription.WILDCARD
            closing = self.leases[share].state is State.CLOSING
            return Subscription.NONE if closing else Subscription.OWN_DEVICES

        return {share: wanted(share) for share in self.held}

    def revised(self, granted: Mapping[int, Subscription]) -> "Roster":
        """Its next step. `granted` has each session's last subscription, once that is confirmed."""
        leases = list(self.leases)
        free = [share for share, lease in enumerate(leases) if lease.holder is None]
        if self.alone:
            keep = self.held + [n for n in free if n == 0 or leases[n].state is not State.UNUSED]
        else:
            keep = (self.held + free)[: self.quota]
        for share in self.held:
            leases[share] = Lease(None, leases[share].state)
        for share in keep:
            state = self._next_state(share, granted) if share else State.OPEN
            leases[share] = Lease(None if state is State.UNUSED else self.me, state)
        return self._replace(leases=tuple(leases))

    def _next_state(self, share: int, granted: Mapping[int, Subscription]) -> State:
        holder, state = self.leases[share]
        # What it was granted before it lost a lease says nothing about the session now.
        subscription = granted.get(share) if holder == self.me else None
        if not self.alone:
            opened = state is State.OPENING and subscription is Subscription.OWN_DEVICES
            return State.OPEN if opened or state is State.OPEN else State.OPENING
        if state is State.CLOSING and subscription is Subscription.NONE:
            return State.UNUSED
        covered = self.leases[0].holder == self.me and granted.get(0) is Subscription.WILDCARD
        return State.CLOSING if covered else state


def share_of(name: str) -> int:
    return zlib.crc32(name.encode()) % SHARES
