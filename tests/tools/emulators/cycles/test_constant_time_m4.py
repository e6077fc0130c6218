"""On the Cortex-M4, other secrets give the same path, addresses and stack."""

from functools import partial
from pathlib import Path

import pytest

from tools.bench.crypto import builds
from tools.emulators.cycles import Build, leaks_m4


@pytest.fixture(scope="module")
def machine():
    planted = Path(__file__).with_name("planted.c")
    return leaks_m4.CortexM4(Build(cpu="cortex-m4", sources=(planted,)))


@pytest.mark.parametrize("scheme", builds.DEFAULT)
def test_every_operation_is_clean(machine, scheme):
    assert leaks_m4.findings(machine, scheme) == []


@pytest.mark.parametrize(
    ("function", "finding"),
    [
        ("planted_branch", "a branch depends on a secret after planted_branch"),
        ("planted_lookup", "an address depends on a secret after planted_lookup"),
        ("planted_leftover", "a secret stays on the stack"),
    ],
)
def test_a_planted_fault_is_found(machine, function, finding):
    calls = (partial(machine.call, function, bytes([fill]) * 32) for fill in (0, 255))
    assert leaks_m4.compare(machine, calls).startswith(finding)
