"""What a device's verified samples show of its whole record, and what they leave open."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pqmqtt._protocol.body import FIRST_UNIX_TIME, Gap, Number, Previous, Sample

# A boot and a count.
Name = tuple[int, int]


class Period(NamedTuple):
    """Up to, but without, `until_us`. None claims nothing of that end."""

    since_us: int | None = None
    until_us: int | None = None

    def holds(self, time_us: int) -> bool:
        after_start = self.since_us is None or time_us >= self.since_us
        return after_start and (self.until_us is None or time_us < self.until_us)


ANY_TIME = Period()


@dataclass
class Run:
    """Consecutive samples. The times are of the first and the last that have a date."""

    first: Name
    last: Name
    first_us: int | None = None
    last_us: int | None = None


class Break(NamedTuple):
    """What lies between two runs. `missing` is a least number if a boot's end is `unproved`."""

    before: Run
    after: Run
    missing: int
    declared: int
    unproved: bool


@dataclass
class Coverage:
    """The counts, times and ranges are of the samples in the period, and of the undated."""

    period: Period
    samples: int = 0
    undated: int = 0
    first_us: int | None = None
    last_us: int | None = None
    ranges: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    _runs: list[Run] = field(default_factory=list)
    _silence: tuple[int, int] | None = None
    _previous: dict[int, set[Name]] = field(default_factory=dict)
    _dropped: set[Gap] = field(default_factory=set)

    def state(self, statement: Previous | Gap) -> None:
        if isinstance(statement, Previous):
            self._previous.setdefault(statement.boot, set()).add(statement[1:])
        else:
            self._dropped.add(statement)

    def add(self, sample: Sample) -> None:
        """In any order, but each only once."""
        name, time_us = sample[:2], sample.time_us
        if not self._runs or self._runs[-1].last != (name[0], name[1] - 1):
            self._runs.append(Run(name, name))
        run = self._runs[-1]
        run.last = name
        if time_us < FIRST_UNIX_TIME:
            self.undated += 1
        else:
            self._pause(run.last_us, time_us)
            run.first_us, run.last_us = run.first_us or time_us, time_us
            if not self.period.holds(time_us):
                return
            self.first_us = min(self.first_us or time_us, time_us)
            self.last_us = max(self.last_us or time_us, time_us)
        self.samples += 1
        for each in sample.readings:
            if isinstance(each, Number):
                least, most = self.ranges.get(each[:2], (each.millionths, each.millionths))
                self.ranges[each[:2]] = min(least, each.millionths), max(most, each.millionths)

    def _pause(self, from_us: int | None, to_us: int | None) -> None:
        if from_us is None or to_us is None:
            return
        since_us, until_us = self.period
        from_us, to_us = max(from_us, since_us or 0), min(to_us, until_us or to_us)
        if to_us - from_us > (self._silence[1] if self._silence else 0):
            self._silence = from_us, to_us - from_us

    @property
    def runs(self) -> list[Run]:
        self._runs.sort(key=lambda run: run.first)
        return self._runs

    def silence(self) -> tuple[int, int] | None:
        """The start and the length of the longest time in the period between two dated samples."""
        for before, after in pairwise(run for run in self.runs if run.first_us):
            self._pause(before.last_us, after.first_us)
        return self._silence

    def breaks(self) -> list[Break]:
        """Those that may bear on the period."""
        since_us, until_us = self.period
        return [
            found
            for before, after in pairwise(self.runs)
            if any((found := self._between(before, after))[2:])
            and not (since_us and after.first_us and after.first_us < since_us)
            and not (until_us and before.last_us and before.last_us >= until_us)
        ]

    def _between(self, before: Run, after: Run) -> Break:
        """Walks back from the later run, by what the device has signed, towards the earlier."""
        (boot, count), missing, declared = after.first, 0, 0
        while True:
            if boot == before.last[0] and count <= before.last[1] + 1:
                return Break(before, after, missing, declared, False)
            floor = before.last[1] + 1 if boot == before.last[0] else 0
            if gap := self._gap_over(boot, count - 1):
                start = max(gap[:2], (before.last[0], before.last[1] + 1))
                span = count - start[1] if start[0] == boot else gap.dropped
                declared += min(span, gap.dropped)
                missing += max(0, span - gap.dropped)
                boot, count = start
            elif count > floor:
                ends = (g.last_count + 1 for g in self._dropped if g.last_boot == boot)
                below = max([floor, *(end for end in ends if end < count)])
                missing, count = missing + count - below, below
            elif last := self._last_before(boot, before.last):
                boot, count = last[0], last[1] + 1
            else:
                return Break(before, after, missing, declared, True)

    def _gap_over(self, boot: int, count: int) -> Gap | None:
        over = (gap for gap in self._dropped if gap[:2] <= (boot, count) <= gap[2:4])
        return min(over, default=None) if count >= 0 else None

    def _last_before(self, boot: int, known: Name) -> Name | None:
        """None unless the device has said, and what it said agrees with a sample that is here."""
        said = self._previous.get(boot, set())
        last = max(said, default=(0, 0))
        return last if known <= last and last[0] < boot and last[0] else None

    @property
    def shows_start(self) -> bool:
        """A sample from before the period comes first, or the device held none before this."""
        if (since_us := self.period.since_us) is None:
            return True
        if not self.runs:
            return False
        boot, count = self.runs[0].first
        if count == 0 and self._previous.get(boot) == {(0, 0)}:
            return True
        dated = (run.first_us for run in self.runs if run.first_us)
        return next(dated, since_us) < since_us

    @property
    def shows_end(self) -> bool:
        if (until_us := self.period.until_us) is None:
            return True
        return next((run.last_us for run in reversed(self.runs) if run.last_us), 0) >= until_us
