"""A reading over time as an SVG drawing, in memory that does not grow with its samples."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from itertools import pairwise
from typing import NamedTuple

from pqmqtt._protocol.durations import SECOND_US
from pqmqtt._protocol.limits import Limit
from pqmqtt._views import times
from pqmqtt._views.records import decimal, unix_us

COLUMNS = 800
HEIGHT = 200

_DAY_S = 86_400
_STEPS_S = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, *(n * _DAY_S for n in (1, 2, 7)))
_MOST_TICKS = 5
# The line breaks at a pause of this many times the usual one.
_PAUSE = 3


@dataclass(slots=True)
class Column:
    """The samples in one step of the time axis. Values are in millionths."""

    least: int
    most: int
    first: int
    last: int
    first_us: int
    last_us: int
    samples: int = 1
    unsigned: int = 0


class Trace:
    """Keeps each column's extremes, so that no spike is lost at any scale."""

    def __init__(self, since_us: int, until_us: int) -> None:
        self.since_us, self.span_us = since_us, max(1, until_us - since_us)
        self.columns: dict[int, Column] = {}

    def place(self, time_us: int) -> int:
        return (time_us - self.since_us) * COLUMNS // self.span_us

    def add(self, times_us: Sequence[int], values: Sequence[int], unsigned: int) -> None:
        """Takes samples that are all in one column."""
        least, most, at = min(values), max(values), self.place(times_us[0])
        if (column := self.columns.get(at)) is None:
            self.columns[at] = Column(
                least, most, values[0], values[-1], times_us[0], times_us[-1], len(values), unsigned
            )
            return
        column.least, column.most = min(column.least, least), max(column.most, most)
        column.last, column.last_us = values[-1], max(column.last_us, times_us[-1])
        column.samples += len(values)
        column.unsigned += unsigned


class Chart(NamedTuple):
    """Paths are in a box of COLUMNS by HEIGHT. Labels come with their places, in percent."""

    least: int
    most: int
    samples: int
    unsigned: int
    signed_path: str
    unsigned_path: str
    limits: list[tuple[float, str]]
    holes: list[tuple[float, float]]
    values: list[tuple[float, str]]
    times: list[tuple[float, str]]


def _value_ticks(low: int, high: int) -> list[int]:
    """Round values that enclose both."""
    rough = max((high - low) / 4, abs(high) / 1000, 1000 if low == high else 1)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
    return list(range((low - 1) // step * step, (high // step + 1) * step + 1, step))


def _time_ticks(trace: Trace, where: tzinfo) -> Iterator[tuple[int, str]]:
    """At round times of the clock on the wall."""
    if (start := times.local(trace.since_us, where)) is None:
        return
    span_s, end_us = trace.span_us / SECOND_US, trace.since_us + trace.span_us
    when = start.replace(hour=0, minute=0, second=0, microsecond=0)
    step_s = next((each for each in _STEPS_S if span_s / each <= _MOST_TICKS), None)
    if step_s is None:
        months, when = math.ceil(span_s / (31 * _DAY_S) / _MOST_TICKS), when.replace(day=1)
        while unix_us(when) < end_us and when.year < 9999:
            yield unix_us(when), f"{when:%b %Y}"
            for _ in range(months):
                when = times.next_month(when) if when.year < 9999 else when
        return
    step = timedelta(seconds=step_s)
    when += (start - when) // step * step
    while unix_us(when) < end_us:
        is_midnight = (when.hour, when.minute, when.second) == (0, 0, 0)
        form = "%-d %b" if is_midnight else "%H:%M" if step_s >= 60 else "%H:%M:%S"
        yield unix_us(when), when.strftime(form)
        when += step


def _usual_pause_us(columns: list[Column]) -> float:
    within = [(c.last_us - c.first_us) / (c.samples - 1) for c in columns if c.samples > 1]
    pauses = sorted(within + [b.first_us - a.last_us for a, b in pairwise(columns)])
    return pauses[len(pauses) // 2] if pauses else 0


def draw(
    trace: Trace, limits: Iterable[Limit], holes: Iterable[tuple[int, int]], where: tzinfo
) -> Chart:
    """A hole is the times of the samples on either side of some that are missing."""
    columns = sorted(trace.columns.items())
    cells = [column for _, column in columns]
    least, most = min(each.least for each in cells), max(each.most for each in cells)
    bounds = {
        (value, word)
        for limit in limits
        for value, word in ((limit.least, "min"), (limit.most, "max"))
        if value is not None
    }
    shown = [least, most, *(value for value, _ in bounds)]
    ticks = _value_ticks(min(shown), max(shown))

    def y(value: int) -> float:
        return round(HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    missing = {
        (max(0, trace.place(min(ends))), min(COLUMNS, trace.place(max(ends)))) for ends in holes
    }
    broken = {at for first, last in missing for at in range(first + 1, last + 1)}
    paths: dict[bool, list[str]] = {True: [], False: []}
    longest_us, before = _PAUSE * _usual_pause_us(cells), None
    for at, column in columns:
        path = paths[not column.unsigned]
        if before and at not in broken and column.first_us - before[1].last_us <= longest_us:
            path.append(f"M{before[0]} {y(before[1].last)}L{at} {y(column.first)}")
        path.append(f"M{at} {y(column.least)}V{y(column.most)}")
        before = at, column
    across = 100 / COLUMNS
    return Chart(
        least,
        most,
        sum(each.samples for each in cells),
        sum(each.unsigned for each in cells),
        "".join(paths[True]),
        "".join(paths[False]),
        [(y(value) * 100 / HEIGHT, f"{word} {decimal(value)}") for value, word in sorted(bounds)],
        [(first, max(2, last - first)) for first, last in sorted(missing) if first <= last],
        [(y(value) * 100 / HEIGHT, decimal(value)) for value in ticks],
        [
            (trace.place(time_us) * across, text)
            for time_us, text in _time_ticks(trace, where)
            if time_us >= trace.since_us
        ],
    )
