"""Whether the means of several groups differ, where a group may have no spread or one value.

F is worked out here, since scipy's f_oneway gives NaN for those, cannot start from a paper's means
and deviations, and does not give Welch's degrees of freedom. Nor has scipy Holm's adjustment.
"""

import itertools
import statistics
from collections.abc import Sequence
from typing import NamedTuple, Self

from scipy import stats


class Group(NamedTuple):
    """One value has a variance of 0."""

    n: int
    mean: float
    variance: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        variance = statistics.variance(values) if len(values) > 1 else 0
        return cls(len(values), float(statistics.mean(values)), float(variance))


class Test(NamedTuple):
    """`eta_squared` is the share of all variance that lies between the groups."""

    f: float
    freedom: tuple[float, float]
    eta_squared: float

    @property
    def p(self) -> float:
        return float(stats.f.sf(self.f, *self.freedom))


def one_way(groups: Sequence[Group]) -> Test:
    """Fisher's, which takes the variances to be equal. At least one group must have any."""
    n = sum(each.n for each in groups)
    mean = sum(each.n * each.mean for each in groups) / n
    between = sum(each.n * (each.mean - mean) ** 2 for each in groups)
    within = sum((each.n - 1) * each.variance for each in groups)
    freedom = len(groups) - 1, n - len(groups)
    return Test(between / freedom[0] / (within / freedom[1]), freedom, between / (between + within))


def welch(groups: Sequence[Group]) -> Test:
    """For unequal variances. It weighs a group by one over its variance, so each must have one."""
    k, weights = len(groups), [each.n / each.variance for each in groups]
    pairs = list(zip(weights, groups, strict=True))
    mean = sum(weight * each.mean for weight, each in pairs) / sum(weights)
    between = sum(weight * (each.mean - mean) ** 2 for weight, each in pairs) / (k - 1)
    doubt = sum((1 - weight / sum(weights)) ** 2 / (each.n - 1) for weight, each in pairs)
    f = between / (1 + 2 * (k - 2) * doubt / (k * k - 1))
    return Test(f, (k - 1, (k * k - 1) / (3 * doubt)), one_way(groups).eta_squared)


def pairs(groups: Sequence[Group]) -> dict[tuple[int, int], float]:
    """Welch's t-test of each pair, with Holm's adjustment.

    It leaves out a pair with no spread, and one with a single value, whose spread is not known.
    """
    tested = {
        (i, j): float(
            stats.ttest_ind_from_stats(
                a.mean, a.variance**0.5, a.n, b.mean, b.variance**0.5, b.n, equal_var=False
            ).pvalue
        )
        for (i, a), (j, b) in itertools.combinations(enumerate(groups), 2)
        if min(a.n, b.n) > 1 and a.variance + b.variance > 0
    }
    return dict(zip(tested, holm(list(tested.values())), strict=True))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment, which keeps the chance of any false finding in a family at its level."""
    adjusted, floor = [0.0] * len(p_values), 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = max(floor, min(1, (len(p_values) - place) * p_values[index]))
    return adjusted
