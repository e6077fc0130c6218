"""Estimates with 95% confidence intervals, from streams that are never held in memory.

Neighbouring samples share frames and stalls, so they are not independent. A mean's interval
therefore comes from the means of consecutive blocks ("batch means"), and a quantile's from order
statistics, with the number of samples reduced to what the blocks show them to be worth.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from scipy import stats

BLOCKS = 20
_TAIL = 0.025


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


def _block_error(values: Iterable[float], n: int) -> tuple[float, float, int]:
    """The mean of `n` values, the variance of that mean, and the number of blocks."""
    blocks = min(BLOCKS, n)
    sums, sizes = [0.0] * blocks, [0] * blocks
    for place, value in enumerate(values):
        sums[place * blocks // n] += value
        sizes[place * blocks // n] += 1
    centre = math.fsum(sums) / n
    spread = sum((total - size * centre) ** 2 for total, size in zip(sums, sizes, strict=True))
    return centre, spread * blocks / max(1, blocks - 1) / n**2, blocks


def mean(values: Iterable[float], n: int) -> Estimate:
    """Of `n` values, in the order in which they were taken."""
    centre, variance, blocks = _block_error(values, n)
    if blocks < 2:
        return Estimate(centre)
    half = float(stats.t.isf(_TAIL, blocks - 1)) * math.sqrt(variance)
    return Estimate(centre, centre - half, centre + half)


def effective_count(marks: Iterable[bool], n: int) -> int:
    """How many independent trials would tell as much about the share of `marks` that are true."""
    share, variance, _ = _block_error(marks, n)
    return n if variance <= 0 else max(1, min(n, round(share * (1 - share) / variance)))


def rank(percent: int, n: int) -> int:
    """The nearest rank, counted from 1."""
    return max(1, -(-percent * n // 100))


def _fewest_below(share: float, n: int) -> int:
    """The largest k such that fewer than k of n lie below a quantile only in the lower tail."""
    return int(stats.binom.ppf(_TAIL, n, share))


def rank_interval(percent: int, n: int, effective: int) -> tuple[int | None, int | None]:
    """The ranks that enclose a percentile, for any distribution. None: too few samples."""
    below = _fewest_below(percent / 100, effective) * n // effective
    above = _fewest_below(1 - percent / 100, effective) * n // effective
    return below or None, n + 1 - above if above else None


def samples_needed(percent: int) -> int:
    """The fewest independent samples that give a percentile both ends of its interval."""
    return math.ceil(math.log(_TAIL) / math.log(max(percent, 100 - percent) / 100))


def proportion(share: float, n: int) -> Estimate:
    """With Clopper and Pearson's interval for `n` trials.

    `n` may be an effective count, so the hits need not be whole, as scipy's binomtest wants them.
    """
    hits = share * n
    low = stats.beta.ppf(_TAIL, hits, n - hits + 1) if share > 0 else 0
    high = stats.beta.isf(_TAIL, hits + 1, n - hits) if share < 1 else 1
    return Estimate(share, float(low), float(high))
