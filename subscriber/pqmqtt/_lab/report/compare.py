"""Whether latencies differ, and by how much.

Tests and intervals take the means of blocks as their observations. Taking every sample would
count each stall many times, and find differences that are not there.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from pqmqtt._lab.report import anova
from pqmqtt._lab.report.series import Series
from pqmqtt._lab.stats import Estimate


class Effect(NamedTuple):
    """Of a second cell against a first. Cliff's delta runs from -1, always faster, to 1."""

    difference: Estimate
    ratio: float | None
    cliffs_delta: float


class Verdict(NamedTuple):
    """`eta_squared` is the share of the variance that lies between the groups."""

    anova_p: float
    kruskal_p: float
    eta_squared: float


def effect(first: Series, second: Series) -> Effect:
    """The difference of the means has Welch's 95% interval."""
    before, after = np.array(first.blocks), np.array(second.blocks)
    difference = Estimate(float(after.mean() - before.mean()))
    if min(len(before), len(after)) > 1 and (np.ptp(before) > 0 or np.ptp(after) > 0):
        # It warns of lost precision if one side has no spread, and is right all the same.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            low, high = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
        difference = Estimate(difference.value, float(low), float(high))
    # Mann and Whitney's U counts the pairs in which the second is slower, and half of the ties.
    slower = stats.mannwhitneyu(second.latencies, first.latencies, method="asymptotic").statistic
    delta = 2 * float(slower) / (len(first.latencies) * len(second.latencies)) - 1
    return Effect(
        difference, float(after.mean() / before.mean()) if before.mean() > 0 else None, delta
    )


def verdict(groups: Sequence[Series]) -> Verdict | None:
    """One-way ANOVA and Kruskal and Wallis's test. None if no group has any spread to judge by."""
    blocks = [np.array(each.blocks) for each in groups]
    if any(len(each) < 2 for each in blocks) or all(np.ptp(each) == 0 for each in blocks):
        return None
    found = anova.one_way([anova.Group.of(each.blocks) for each in groups])
    return Verdict(found.p, float(stats.kruskal(*blocks).pvalue), found.eta_squared)
