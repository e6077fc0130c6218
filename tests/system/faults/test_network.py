import itertools
from collections import Counter

from tests.support.harness import build
from tests.system.faults import network
from tests.system.faults.scale import SEED, SOAK, VARIANT

KINDS_OF_RUN = 10
SAMPLES = "samples that reached flash"


def test_a_hostile_network_loses_doubles_and_forges_nothing(record_property):
    samples, ticks = (1_000_000, network.TICKS) if SOAK else (0, 120)
    counts = Counter()
    for seed in itertools.count(SEED * 1000):
        if counts["runs"] >= KINDS_OF_RUN and counts[SAMPLES] >= samples:
            break
        counts["runs"] += 1
        counts += network.run(seed, ticks, build(VARIANT)).counts
    assert counts["samples stored"] > counts[SAMPLES] / 2
    assert counts["forgeries refused"] > 0
    assert counts["duplicates recognised"] > 0
    for what in network.COUNTS:
        record_property(what, counts[what])


def test_a_seed_gives_the_same_bytes_again():
    first, again, other = (network.run(seed, 40, build(VARIANT)) for seed in (5, 5, 15))
    assert first.counts["frames"] > 20
    assert first.trace.digest() == again.trace.digest() != other.trace.digest()
