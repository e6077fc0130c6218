import random

import pytest
from scipy import stats

from pqmqtt._lab.report import anova, schemes
from pqmqtt._lab.report.anova import Group


def draw(seed):
    source = random.Random(seed)
    return [
        [source.gauss(100 + source.random() * 4, sd) for _ in range(source.randint(2, 30))]
        for sd in (0.1, 1, 5, 20)[: source.randint(2, 4)]
    ]


@pytest.mark.parametrize("seed", range(8))
def test_every_test_agrees_with_scipy(seed):
    values = draw(seed)
    groups = list(map(Group.of, values))
    for ours, equal in ((anova.one_way(groups), True), (anova.welch(groups), False)):
        assert (ours.f, ours.p) == pytest.approx(tuple(stats.f_oneway(*values, equal_var=equal)))
    tested = anova.pairs(groups)
    raw = [stats.ttest_ind(values[i], values[j], equal_var=False).pvalue for i, j in tested]
    assert len(raw) == len(groups) * (len(groups) - 1) // 2
    assert list(tested.values()) == pytest.approx(anova.holm(raw))


def test_large_counts_that_never_vary_have_no_variance():
    assert Group.of([7_657_558_168_001] * 7) == (7, 7_657_558_168_001, 0)


def test_only_pairs_with_a_known_spread_are_tested():
    groups = list(map(Group.of, ([1, 2, 3], [5, 5], [9, 9], [4])))
    tested = anova.pairs(groups)
    assert list(tested) == [(0, 1), (0, 2)]
    # Against a constant, Welch's test is the test of one sample.
    assert tested[0, 1] == pytest.approx(stats.ttest_1samp([1, 2, 3], 5).pvalue)


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ([[1, 1], [2, 2], [3]], ["1", "no spread", "-", "-", "-"]),
        ([[1, 1], [1]], ["-", "no spread", "-", "-", "-"]),
        ([[1, 3], [5, 5]], ["0.818", "F(1, 2) = 9", "0.095", "only one varies", "-"]),
        (
            [[1, 3], [1, 3], [2]],
            ["0.000", "F(2, 2) = 0", "1.000", "F(1, 2) = 0, of the 2 that vary", "1.000"],
        ),
    ],
)
def test_a_table_says_what_could_not_be_tested(values, cells):
    assert schemes.analysis(list(map(Group.of, values))) == cells
