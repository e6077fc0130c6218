import tracemalloc
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats

from pqmqtt._lab import stats
from pqmqtt._lab.figures import Figures
from pqmqtt._lab.observer import Arrival, News
from pqmqtt._lab.runs import Cell
from pqmqtt._lab.spool import Spool
from pqmqtt._protocol import body
from pqmqtt._store import Outcome


def t_interval(values):
    return tuple(scipy.stats.ttest_1samp(values, 0).confidence_interval())


@pytest.mark.parametrize("n", [2, 7, 20, 200, 1000])
def test_a_mean_has_scipys_t_interval_of_its_block_means(n):
    values = np.random.default_rng(n).lognormal(size=n)
    blocks = values.reshape(min(n, stats.BLOCKS), -1).mean(axis=1)
    assert stats.mean(iter(values), n) == pytest.approx((values.mean(), *t_interval(blocks)))


@pytest.mark.parametrize("percent", [50, 95, 99])
@pytest.mark.parametrize("n", [1, 5, 6, 71, 72, 200, 367, 368, 5000])
def test_a_percentile_and_its_interval_are_scipys(percent, n):
    values = np.arange(1.0, n + 1)
    assert stats.rank(percent, n) == np.percentile(values, percent, method="inverted_cdf")
    theirs = scipy.stats.quantile_test(values, p=percent / 100).confidence_interval()
    ours = stats.rank_interval(percent, n, n)
    assert ours == tuple(None if np.isnan(end) else end for end in theirs)
    assert (None in ours) == (n < stats.samples_needed(percent))


@pytest.mark.parametrize(("hits", "n"), [(0, 200), (1, 200), (37, 200), (9, 9)])
def test_a_proportion_has_scipys_exact_interval(hits, n):
    theirs = scipy.stats.binomtest(hits, n).proportion_ci()
    assert stats.proportion(hits / n, n) == pytest.approx((hits / n, *theirs))


def test_intervals_hold_for_samples_that_come_in_tens():
    random, n, trials = np.random.default_rng(1), 400, 300
    means = medians = naive = 0
    for _ in range(trials):
        values = np.repeat(random.normal(size=n // 10), 10)
        _, low, high = stats.mean(values.tolist(), n)
        means += low <= 0 <= high
        worth = stats.effective_count((values <= np.median(values)).tolist(), n)
        low, high = (np.sort(values)[rank - 1] for rank in stats.rank_interval(50, n, worth))
        medians += low <= 0 <= high
        low, high = (np.sort(values)[rank - 1] for rank in stats.rank_interval(50, n, n))
        naive += low <= 0 <= high
    assert min(means, medians) > 0.9 * trials
    assert naive < 0.7 * trials


def measure(latencies_us):
    """The figures of a cell with these latencies, and the most memory that it took."""
    n = len(latencies_us)
    tracemalloc.start()
    with closing(Spool(1, range(n), emulated=False)) as spool:
        for index, latency in enumerate(map(int, latencies_us)):
            stamp = b"\0\1" + index.to_bytes(4) + (index * 1000).to_bytes(4)
            due = 2**50 + index * 1000
            sample = body.Sample(1, index, due, (body.Opaque(0x7F, stamp),), b"")
            content = SimpleNamespace(samples=[sample], timings=[])
            times = {"verified_us": due + latency, "open_us": 1, "verify_us": 2}
            frame = SimpleNamespace(body=content, size=35, **times)
            spool.take(News([Arrival(frame, [Outcome.NEW], 3)]), [])
        spool.finish()
        figures = Figures("host")
        figures.add_cell(Cell("plain"), spool, 1000)
        assert sum(1 for _ in spool.rows()) == n
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return figures.figures, peak


def test_a_cells_figures_are_numpys_and_take_no_more_memory_for_more_samples():
    latencies = np.random.default_rng(2).integers(500, 90_000, 3000)
    _, little = measure(latencies[:500])
    figures, much = measure(latencies)
    assert much < little + 2500 * 8
    ms = latencies / 1000
    assert figures["latency.mean"].value == pytest.approx(ms.mean())
    assert figures["latency.max"].value == ms.max()
    for name, percent in ("median", 50), ("p95", 95), ("p99", 99):
        figure = figures[f"latency.{name}"]
        assert figure.value == np.percentile(ms, percent, method="inverted_cdf")
        low, high = scipy.stats.quantile_test(ms, p=percent / 100).confidence_interval()
        assert figure.low <= low < high <= figure.high
        assert figure.high - figure.low < 2 * (high - low)
