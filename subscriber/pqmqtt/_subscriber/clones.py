"""Notices two boards that use one device's keys, by either of two things that one board never does.

It probes in a session that another has replaced. The network can delay a probe, but the uptime in
the probe tells when it was made.

Or it has had a session since it started, and yet leaps to a new `boot`, as a board does only when
the site knows a higher one than its own.
"""

from dataclasses import dataclass

from pqmqtt._protocol.body import Body, Probe

# More than a quick probe takes to arrive, and than two clocks drift apart in a session.
_MARGIN_US = 1_000_000
_QUIET_US = 60_000_000
_LEAP = 1024
_SESSIONS_MADE = 0x07


@dataclass(slots=True)
class _Session:
    """`zero_us` is the Unix time of the board's uptime 0, by its quickest probe.

    `made` is its count of sessions, this one included. It comes once the board has had a reply,
    and so has taken `boot` for its own.
    """

    name: bytes
    since_us: int
    zero_us: int
    boot: int
    made: int = 0


@dataclass(slots=True)
class CloneWatch:
    _live: _Session | None = None
    _replaced: _Session | None = None
    _told_us: int = 0

    def sees_clone(
        self, session: bytes, probe: Probe, content: Body, received_us: int, *, live: bool
    ) -> bool:
        """Takes each authentic probe, with its frame's body. It is true at most once a minute."""
        new, old, zero_us, seen = self._live, self._replaced, received_us - probe.t1, False
        if live and not (new and new.name == session):
            new, old = _Session(session, received_us, zero_us, probe.boot), new
            self._live, self._replaced = new, old
        if new and new.name == session:
            new.zero_us = min(new.zero_us, zero_us)
            if not new.made:
                new.made = dict(content.health).get(_SESSIONS_MADE, 0)
                seen = bool(old and old.made and new.made > 1 and new.boot >= old.boot + _LEAP)
        elif new and old and old.name == session:
            seen = min(old.zero_us + probe.t1, received_us) > new.since_us + _MARGIN_US
        if not seen or abs(received_us - self._told_us) < _QUIET_US:
            return False
        self._told_us = received_us
        return True
