"""The range that a reading should keep, and its excursions from that range."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple


class Limit(NamedTuple):
    """The bounds are inclusive, in millionths. With no `channel` it is for every index."""

    tag: int
    least: int | None
    most: int | None
    for_us: int = 0
    channel: int | None = None
    devices: tuple[str, ...] = ("*",)

    def is_for(self, device: str) -> bool:
        return any(fnmatchcase(device, pattern) for pattern in self.devices)

    def covers(self, tag: int, channel: int) -> bool:
        return tag == self.tag and self.channel in (None, channel)

    def excess(self, value: int) -> int:
        """How far outside the value is, or 0."""
        if self.least is not None and value < self.least:
            return self.least - value
        return value - self.most if self.most is not None and value > self.most else 0

    def on(self, channel: int) -> "Limit":
        """As it bears on one reading of any device, which is what an alert is about."""
        return self._replace(channel=channel, devices=())


@dataclass
class Excursion:
    """Consecutive samples outside a limit. The first one back inside gives `ended_us`."""

    began_us: int
    last_us: int
    worst: int
    ended_us: int | None = None

    def breaks(self, limit: Limit) -> bool:
        return max(0, self.last_us - self.began_us) >= limit.for_us


def follow(limit: Limit, going: Excursion | None, time_us: int, value: int) -> Excursion | None:
    """Takes a reading's next value, and returns the excursion that goes on after it."""
    if not (excess := limit.excess(value)):
        if going:
            going.ended_us = time_us
        return None
    if going is None:
        return Excursion(time_us, time_us, value)
    going.last_us = time_us
    if excess > limit.excess(going.worst):
        going.worst = value
    return going


def excursions(
    limit: Limit, values: Iterable[tuple[int, int]], going: Excursion | None = None
) -> Iterator[Excursion]:
    """Of times and values in the order taken, however brief. The last may not have ended."""
    for time_us, value in values:
        before, going = going, follow(limit, going, time_us, value)
        if before and not going:
            yield before
    if going:
        yield going
