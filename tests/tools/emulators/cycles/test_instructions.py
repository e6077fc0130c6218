"""The Cortex-M4's count of instructions and of stack, under QEMU."""

from pathlib import Path

import pytest

from tools.emulators.cycles import Build, Qemu
from tools.emulators.cycles.build import GUEST_SOURCE, keeping, link
from tools.emulators.cycles.qemu import instructions_in


@pytest.fixture(scope="module")
def m4(tmp_path_factory):
    inputs = [GUEST_SOURCE, Path(__file__).with_name("known_cost.S"), *keeping(["spin", "dig"])]
    folder = tmp_path_factory.mktemp("m4") / "image"
    return Qemu(link("cortex-m4", Build(cpu="cortex-m4").compiler, inputs, folder), "cortex-m4")


def test_every_instruction_is_counted_once(m4):
    for turns in [*range(1, 30), 1000, 65537, 10_000_019]:
        m4.call("spin", turns)
        assert (m4.instructions, m4.stack) == (2 * turns + 1, 0)


def test_a_count_is_exact_after_the_fine_counter_wraps(m4):
    m4.call("spin", 700_000_000)
    assert m4.instructions == 1_400_000_001


@pytest.mark.parametrize("count", [2**32 * 40 // 128, 2**32 * 40 // 128 + 1, 450 * 10**9 + 7])
@pytest.mark.parametrize("late", [0, 1])
def test_either_counter_may_be_read_a_tick_late(count, late):
    ns = 128 * count
    assert instructions_in((ns // 40 + late) % 2**32, ns // 10**7 + late) == count


@pytest.mark.parametrize("depth", [8, 1000, 140_000])
def test_stack(m4, depth):
    m4.call("dig", depth)
    assert (m4.instructions, m4.stack) == (6, depth)
