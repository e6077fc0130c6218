import pytest

from tests.system.faults import power
from tests.system.faults.scale import SEED, SOAK, VARIANT
from tools.support import hostbuild


@pytest.fixture(scope="module")
def program():
    return hostbuild.build("power_cuts", VARIANT)


@pytest.mark.parametrize("geometry", range(power.GEOMETRIES if SOAK else 1))
def test_a_cut_at_any_operation_and_again_in_recovery_is_harmless(
    program, geometry, record_property
):
    counts = power.run(program, "every", SEED, geometry, power.TEARS if SOAK else 1)
    assert counts["power cuts"] == power.TEARS * counts["writes and erases"] > 0
    assert counts["cuts during recovery"] > counts["power cuts"]
    record_property("exhaustive: geometries", 1)
    for what in ("writes and erases", "power cuts", "cuts during recovery"):
        record_property(f"exhaustive: {what}", counts[what])


def test_random_cuts_among_other_flash_faults_are_harmless(program, record_property):
    cuts = 100_000 if SOAK else 1_000
    counts = power.run(program, "random", SEED * 1_000_000, cuts)
    assert counts["power cuts"] >= cuts
    assert all(counts.values())
    for what, count in counts.items():
        record_property(f"random: {what}", count)
