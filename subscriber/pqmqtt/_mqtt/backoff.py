"""When to connect to a broker again, and whether it keeps cutting the connection."""

import time

from pqmqtt._mqtt.broker import Broker

_BRIEF_IN_A_CLASH = 3


class Backoff:
    """The wait doubles until a connection has lasted for twice the longest wait.

    Two clients with one id cut each other off, so neither's lasts longer than the other waits.
    """

    def __init__(self, first_s: float = 0.1, longest_s: float = 5) -> None:
        self._first_s = self._wait_s = first_s
        self._longest_s = longest_s
        self._up_at: float | None = None
        self._due_at = 0.0
        self._brief = 0

    @property
    def due(self) -> bool:
        """The wait that down() last gave is over."""
        return time.monotonic() >= self._due_at

    @property
    def clashing(self) -> bool:
        """Several connections in a row worked and were cut, and none has lasted since."""
        return self._brief >= _BRIEF_IN_A_CLASH and not self._has_lasted

    @property
    def _has_lasted(self) -> bool:
        return self._up_at is not None and time.monotonic() - self._up_at >= 2 * self._longest_s

    def up(self) -> None:
        """The connection works. It may be called again and again."""
        if self._up_at is None:
            self._up_at = time.monotonic()

    def down(self) -> float:
        """A connection has ended, or could not be made. Returns the seconds to wait."""
        if lasted := self._has_lasted:
            self._wait_s = self._first_s
        self._brief = 0 if lasted or self._up_at is None else self._brief + 1
        self._up_at = None
        wait_s, self._wait_s = self._wait_s, min(2 * self._wait_s, self._longest_s)
        self._due_at = time.monotonic() + wait_s
        return wait_s


def clash(broker: Broker) -> str:
    return (
        f"the broker at {broker} closes the connection soon after taking it: stop any other "
        "client with the same client id or login, such as a copy of this one, or see its log"
    )
