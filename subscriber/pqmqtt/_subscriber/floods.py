"""What keeps a flood from costing the other devices time, or the log its room."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable

from pqmqtt._protocol.bucket import Bucket
from pqmqtt._protocol.model import Reason
from pqmqtt._subscriber.events import Suppressed

SHOWN_BURST = 1000
SHOWN_BURST_IN_ALL = 10_000
SUMMARY_EVERY_US = 10_000_000
# Room for 20,000 first messages of ML-KEM-768.
WAITING_BYTES = 48 << 20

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


class Lobby:
    """First handshake messages that wait behind live traffic, in order of their devices' arrival.

    A device heeds only the answer to its newest, so that takes the place of an older one. Answering
    each retry would make a long queue longer.
    """

    def __init__(self) -> None:
        self._waiting: OrderedDict[str, bytes] = OrderedDict()
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def __contains__(self, name: str) -> bool:
        return name in self._waiting

    def enter(self, name: str, message: bytes) -> bool:
        """False if a message was lost: this one, or the one that it replaces."""
        older = self._waiting.get(name, b"")
        if (total := self._bytes + len(message) - len(older)) > WAITING_BYTES:
            return False
        self._waiting[name], self._bytes = message, total
        return not older

    def keep_only(self, serves: Callable[[str], bool]) -> None:
        for name in [name for name in self._waiting if not serves(name)]:
            self._bytes -= len(self._waiting.pop(name))

    def leave(self) -> tuple[str, bytes]:
        name, message = self._waiting.popitem(last=False)
        self._bytes -= len(message)
        return name, message
