"""The `fast` variant: core 1's life, and the faults that meet it at work."""

import pytest

from tests.system.vpico.test_board_faults import (  # noqa: F401
    test_power_cuts_in_flash_writes_and_erases,
)
from tools import firmware


@pytest.fixture(scope="module")
def image(zephyr_base):
    return firmware.build("rpi_pico", "fast")


def failures(run):
    seen = len(run.stack.heard("health"))
    run.stack.run_until(lambda: len(run.stack.heard("health")) > seen + 1, 300)
    return run.stack.heard("health")[-1]["second_core_failures"]


def test_core_1_signs_from_sram_and_sleeps_in_between(scenario):
    with scenario() as run:
        for _ in range(12):
            run.pico.until("flash-write")
            status = run.pico.ask("status")
            assert (status["core1"], status["core1_asleep"]) == ("in-rom", True)
            run.pico.until("core1")
        assert status["clock_hz"] == 200_000_000
        assert status["core1_cycles"] > 5_000_000
        assert status["core1_flash_reads"] == 0
        assert not run.said("core 1")


@pytest.mark.parametrize("moment", ["conversion", "core1"], ids=["at-launch", "in-an-attempt"])
def test_core_0_signs_alone_while_core_1_does_not_answer(scenario, moment):
    with scenario("--interval", "10") as run:
        run.recover()
        run.pico.until(moment)
        run.pico.run(0.001 if moment == "core1" else 0)
        run.pico.do("halt-core1")
        run.recover()
        assert len(run.said("core 0 signs alone")) == 1
        assert failures(run) >= 1
        run.pico.do("halt-core1", on=False)
        run.pico.until("core1", within=90)


@pytest.mark.parametrize("fault", ["power-cut", "reset"])
def test_a_restart_while_both_cores_sign(scenario, fault):
    with scenario() as run:
        for _ in run.rounds():
            run.pico.until("core1")
            run.pico.run(run.random.uniform(0, 0.005))
            run.pico.do(fault)
