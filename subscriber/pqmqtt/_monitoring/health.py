"""Whether the subscriber works, judged by what its main loop gives out."""

import time
from collections.abc import Callable

from pqmqtt._subscriber.events import Event, Ready, Trouble

# The loop turns several times a second, but one turn may wait out a connection's time-outs.
STALL_S = 30


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._turned_at = clock()
        self._works = {"broker": False, "store": True}

    def turned(self) -> None:
        self._turned_at = self._clock()

    def note(self, event: Event) -> None:
        if isinstance(event, Ready):
            self._works["broker"] = True
        elif isinstance(event, Trouble) and event.part in self._works:
            self._works[event.part] = event.ok

    def parts(self, *, store_answers: bool) -> dict[str, bool]:
        """An idle loop writes nothing, and so cannot tell alone that the store is gone."""
        return {
            "broker": self._works["broker"],
            "store": self._works["store"] and store_answers,
            "loop": self._clock() - self._turned_at < STALL_S,
        }
