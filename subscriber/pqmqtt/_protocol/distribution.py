"""Counts, means and percentiles of integers, in memory that does not grow with their number."""

import math
from collections import Counter
from typing import Any


class Distribution:
    """Keeps each integer's top bits: with 8, a percentile is within 0.4%. The rest is exact."""

    def __init__(self, bits: int = 8) -> None:
        self._bits = bits
        self.count = self.total = self.least = self.most = 0
        self._buckets: Counter[int] = Counter()

    def add(self, *values: int) -> None:
        if not values:
            return
        self._widen(len(values), sum(values), min(values), max(values))
        bits = self._bits
        # Each becomes the middle of its bucket.
        self._buckets.update(
            [
                (value >> cut << cut) + (1 << cut >> 1)
                if (cut := value.bit_length() - bits) > 0
                else value
                for value in values
            ]
        )

    def dump(self) -> list[Any]:
        return [self.count, self.total, self.least, self.most, list(self._buckets.items())]

    def merge(self, dumped: list[Any]) -> None:
        if dumped[0]:
            self._widen(*dumped[:4])
            self._buckets.update(dict(dumped[4]))

    def _widen(self, count: int, total: int, least: int, most: int) -> None:
        self.least = min(self.least, least) if self.count else least
        self.most = max(self.most, most) if self.count else most
        self.count += count
        self.total += total

    @property
    def mean(self) -> float | None:
        return self.total / self.count if self.count else None

    def percentile(self, percent: int) -> int:
        """By nearest rank."""
        rank = math.ceil(self.count * percent / 100)
        for value in sorted(self._buckets):
            rank -= self._buckets[value]
            if rank <= 0:
                return min(max(value, self.least), self.most)
        raise ValueError("there are no values")
