"""Makes a storm of handshakes wait behind live traffic."""

from collections import OrderedDict
from collections.abc import Callable

# Between two commits. Later handshakes wait in the queue, of which each commit serves as many.
HANDSHAKES_AT_ONCE = 32
# Room for 20,000 first messages of ML-KEM-768.
WAITING_BYTES = 48 << 20


class HandshakeQueue:
    """First handshake messages, in order of their devices' arrival.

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

    def push(self, name: str, message: bytes) -> bool:
        """False if a message was lost: this one, or the one that it replaces."""
        older = self._waiting.get(name, b"")
        if (total := self._bytes + len(message) - len(older)) > WAITING_BYTES:
            return False
        self._waiting[name], self._bytes = message, total
        return not older

    def keep_only(self, serves: Callable[[str], bool]) -> None:
        for name in [name for name in self._waiting if not serves(name)]:
            self._bytes -= len(self._waiting.pop(name))

    def pop(self) -> tuple[str, bytes]:
        name, message = self._waiting.popitem(last=False)
        self._bytes -= len(message)
        return name, message
