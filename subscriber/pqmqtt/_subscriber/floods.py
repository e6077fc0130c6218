"""What keeps a flood of rejections from filling the log."""

from collections import Counter, defaultdict

from pqmqtt._protocol.bucket import Bucket
from pqmqtt._protocol.model import Reason
from pqmqtt._subscriber.events import Suppressed

SHOWN_BURST = 1000
SHOWN_BURST_IN_ALL = 10_000
SUMMARY_EVERY_US = 10_000_000

_SHOWN_PER_SECOND = 0.1
_SHOWN_PER_SECOND_IN_ALL = 1
_DEVICES_NAMED = 10

# An enrolled device's name, or None for all strangers together, and why it was rejected.
Tally = Counter[tuple[str | None, Reason]]


class RejectionLog:
    """Decides which rejections get an event each, and sums the rest up."""

    def __init__(self) -> None:
        self._each: defaultdict[str | None, Bucket] = defaultdict(
            lambda: Bucket(_SHOWN_PER_SECOND, SHOWN_BURST)
        )
        self._all = Bucket(_SHOWN_PER_SECOND_IN_ALL, SHOWN_BURST_IN_ALL)
        self._hidden: Tally = Counter()
        self._summary_at = 0

    def shows(self, source: str | None, reason: Reason, now: int) -> bool:
        own = self._each[source]
        if own.has_token(now) and self._all.has_token(now):
            own.take()
            self._all.take()
            return True
        self._hidden[source, reason] += 1
        return False

    def summary(self, now: int) -> Suppressed | None:
        if not self._hidden or now < self._summary_at:
            return None
        reasons: Counter[Reason] = Counter()
        devices: Counter[str] = Counter()
        for (source, reason), count in self._hidden.items():
            reasons[reason] += count
            if source is not None:
                devices[source] += count
        self._hidden.clear()
        self._summary_at = now + SUMMARY_EVERY_US
        return Suppressed(dict(reasons), dict(devices.most_common(_DEVICES_NAMED)))
