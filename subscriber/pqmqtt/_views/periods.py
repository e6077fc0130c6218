"""The minimum, mean and maximum of each reading, in each period of the calendar."""

from argparse import ArgumentTypeError
from collections.abc import Iterable, Iterator
from datetime import timedelta, tzinfo
from fractions import Fraction
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from pqmqtt._protocol import durations
from pqmqtt._protocol.body import Number
from pqmqtt._store import StoredSample
from pqmqtt._views import times
from pqmqtt._views.records import unix_us

_HOUR_US = 3600 * durations.SECOND_US
_DAY_US = 24 * _HOUR_US
_WEEK_US = 7 * _DAY_US
_MONTH = -1


class Period(NamedTuple):
    """Of its `samples`, so many are `signed`. The values are in millionths."""

    device: str
    start_us: int
    tag: int
    channel: int
    samples: int
    signed: int
    least: int
    mean: int
    most: int


def length(text: str) -> int:
    word = text.strip().lower()
    if word in ("month", "1month", "1 month"):
        return _MONTH
    length_us = durations.parse_us(f"1{word}" if word.isalpha() else word)
    if not length_us or (_DAY_US % length_us and length_us != _WEEK_US):
        raise ArgumentTypeError("give hour, day, week, month, or a part of a day such as 15min")
    return length_us


def start_of(time_us: int, length_us: int, where: tzinfo) -> int | None:
    """By the clock on the wall, so a day may have 25 hours. Weeks start on Monday."""
    if (when := times.local(time_us, where)) is None:
        return None
    midnight = when.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if length_us == _MONTH:
        return unix_us(midnight.replace(day=1))
    if length_us == _WEEK_US:
        return unix_us(midnight - timedelta(days=when.weekday()))
    step = timedelta(microseconds=length_us)
    start = midnight + (when - midnight) // step * step
    # An hour that comes twice is two periods.
    return unix_us(start.replace(fold=when.fold if length_us <= _HOUR_US else 0))


def summarize(rows: Iterable[StoredSample], length_us: int, where: tzinfo) -> Iterator[Period]:
    for device, own in groupby(rows, attrgetter("device")):
        found: dict[tuple[int, int, int], list[int]] = {}
        for row in own:
            start_us = start_of(row.when_us, length_us, where)
            for each in row.sample.readings:
                if isinstance(each, Number) and start_us is not None:
                    tag, channel, value = each
                    sums = found.setdefault((start_us, tag, channel), [0, 0, value, 0, value])
                    sums[0] += 1
                    sums[1] += row.key_id is not None
                    sums[2:] = min(sums[2], value), sums[3] + value, max(sums[4], value)
        for key, (count, signed, least, total, most) in sorted(found.items()):
            yield Period(device, *key, count, signed, least, round(Fraction(total, count)), most)
