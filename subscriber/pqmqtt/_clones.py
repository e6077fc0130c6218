"""Notices two boards that use one device's keys.

One board leaves its old session when it gets the new one's message 2. Another board goes on probing
in it. The network can delay a probe, but the uptime in the probe tells when it was made.
"""

from dataclasses import dataclass

# More than a quick probe takes to arrive, and than two clocks drift apart in a session.
_MARGIN_US = 1_000_000


@dataclass(slots=True)
class _Session:
    """`zero_us` is the Unix time of the board's uptime 0, by its quickest probe."""

    name: bytes
    since_us: int
    zero_us: int


@dataclass(slots=True)
class CloneWatch:
    _live: _Session | None = None
    _replaced: _Session | None = None

    def sees_clone(self, session: bytes, uptime_us: int, received_us: int, *, live: bool) -> bool:
        """Takes each authentic probe. It is true at most once for a session."""
        new, old, zero_us = self._live, self._replaced, received_us - uptime_us
        if new and new.name == session:
            new.zero_us = min(new.zero_us, zero_us)
        elif live:
            self._live, self._replaced = _Session(session, received_us, zero_us), new
        elif new and old and old.name == session:
            made_us = min(old.zero_us + uptime_us, received_us)
            if made_us > new.since_us + _MARGIN_US:
                self._replaced = None
                return True
        return False
