"""A device's samples as traces for charts: quickly, since there may be a year of them."""

import struct
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from itertools import groupby, pairwise

from pqmqtt._protocol.body import Number, parse_sample
from pqmqtt._protocol.limits import Limit
from pqmqtt._views.chart import COLUMNS, Chart, Trace, draw

# When it was taken, whether it is unsigned, and its bytes.
Point = tuple[int, int, bytes]

# A device could name 20,480.
MOST_TRACES = 32

_HEAD, _NUMBER = 16, 12
_UNPACK = struct.Struct(">II").unpack_from


class History:
    """`holes` has the times on either side of each jump in the numbering."""

    def __init__(self, since_us: int, until_us: int) -> None:
        self._axis = Trace(since_us, until_us)
        self._until_us = until_us
        self.traces: dict[tuple[int, int], Trace] = {}
        self.holes: list[tuple[int, int]] = []
        self._last: Point | None = None

    def add(self, points: Sequence[Point]) -> None:
        """In the order taken, and all within the range."""
        self._find_holes([self._last, *points] if self._last else points)
        self._last = points[-1]
        ordered, at, axis = sorted(points), 0, self._axis
        while at < len(ordered):
            column = axis.place(ordered[at][0])
            end_us = axis.since_us - (-(column + 1) * axis.span_us // COLUMNS)
            end = bisect_left(ordered, (end_us,), at + 1)
            self._add_column(ordered[at:end])
            at = end

    def _find_holes(self, points: Sequence[Point]) -> None:
        (boot, first), (last_boot, last) = _UNPACK(points[0][2]), _UNPACK(points[-1][2])
        if boot == last_boot and last - first == len(points) - 1:
            return
        for before, after in pairwise(points):
            (boot, count), (next_boot, next_count) = _UNPACK(before[2]), _UNPACK(after[2])
            if next_count > (count + 1 if boot == next_boot else 1):
                self.holes.append((before[0], after[0]))

    def _add_column(self, points: list[Point]) -> None:
        for size, alike in groupby(points, lambda point: len(point[2])):
            times_us, unsigned, samples = zip(*alike, strict=True)
            if not self._add_alike(size, times_us, sum(unsigned), samples):
                for time_us, flag, data in zip(times_us, unsigned, samples, strict=True):
                    for each in parse_sample(data).readings:
                        if isinstance(each, Number):
                            self._add(each[:2], [time_us], [each.millionths], flag)

    def _add_alike(
        self, size: int, times_us: Sequence[int], unsigned: int, samples: Sequence[bytes]
    ) -> bool:
        """Nearly always every sample has the same numbers in the same order, and nothing else."""
        readings = parse_sample(samples[0]).readings
        numbers = [each for each in readings if isinstance(each, Number)]
        if size != _HEAD + _NUMBER * len(numbers) or len(numbers) != len(readings):
            return False
        layout = f">{_HEAD}x{'Iq' * len(numbers)}"
        fields = list(zip(*struct.iter_unpack(layout, b"".join(samples)), strict=True))
        if any(heads.count(heads[0]) != len(heads) for heads in fields[::2]):
            return False
        for number, values in zip(numbers, fields[1::2], strict=True):
            self._add(number[:2], times_us, values, unsigned)
        return True

    def _add(
        self, key: tuple[int, int], times_us: Sequence[int], values: Sequence[int], unsigned: int
    ) -> None:
        if key not in self.traces and len(self.traces) < MOST_TRACES:
            self.traces[key] = Trace(self._axis.since_us, self._until_us)
        if trace := self.traces.get(key):
            trace.add(times_us, values, unsigned)

    def charts(self, limits: Iterable[Limit], where: tzinfo) -> dict[tuple[int, int], Chart]:
        limits = list(limits)
        return {
            key: draw(trace, [each for each in limits if each.covers(*key)], self.holes, where)
            for key, trace in sorted(self.traces.items())
        }
