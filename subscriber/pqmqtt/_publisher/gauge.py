"""Finds how large a frame the broker carries, since MQTT 3.1.1 tells a client no limit.

A frame that is too large is dropped, or ends the connection. Either way a later probe is answered
while the frame has no receipt. Bad luck looks the same, so the room grows back.
"""

from typing import NamedTuple

_LOSSES_TO_SHRINK = 2
_LOSSES_TO_REPORT = 3
# Growing too far costs two time-outs, so this keeps a backlog moving most of the time.
_TIMEOUTS_TO_GROW = 12


class Flight(NamedTuple):
    """A frame that awaits its receipt. `size` is the bytes of its samples alone."""

    last_id: int
    sent_us: int
    samples: int
    size: int
    frame_size: int


class Gauge:
    """`room` is for a frame's samples. `stuck` is the size of a frame of one that keeps failing."""

    def __init__(self, most: int, timeout_us: int) -> None:
        self.room = self.most = most
        self.stuck = 0
        self._calm_us = _TIMEOUTS_TO_GROW * timeout_us
        self._losses = self._grow_at = 0

    def lost(self, oldest: Flight, now: int) -> None:
        self._losses += 1
        self._grow_at = now + self._calm_us
        if oldest.samples == 1:
            self.stuck = oldest.frame_size if self._losses >= _LOSSES_TO_REPORT else 0
        elif self._losses >= _LOSSES_TO_SHRINK:
            self.room, self._losses = oldest.size // 2, _LOSSES_TO_SHRINK - 1

    def landed(self, flight: Flight, now: int) -> None:
        self._losses = self.stuck = 0
        # A small frame says nothing of the limit, which therefore stays for the next backlog.
        if now >= self._grow_at and flight.size > self.room // 2:
            self.room, self._grow_at = min(2 * self.room, self.most), now + self._calm_us
