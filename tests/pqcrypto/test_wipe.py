"""The wipes zero exactly what they are asked to, in C and in assembly."""

import pytest

from tools.emulators.cycles import Build, load
from tools.emulators.cycles.image import STACK_TOP
from tools.emulators.cycles.target import POISON


@pytest.mark.parametrize("cpu", ["host", "cortex-m0plus"])
def test_wipe_at_every_length_and_alignment(cpu):
    target = load(Build(cpu=cpu)).target
    for target.skew in range(4):
        for size in range(200):
            secret = bytearray(b"\xff" * (size + 8))
            target.call("pqc_wipe", secret, size)
            assert secret == bytes(size) + b"\xff" * 8


def test_wipe_stack_at_every_depth():
    machine = load(Build()).target
    for size in range(0, 256, 8):
        machine.call("pqc_wipe_stack", size)
        assert machine.view(STACK_TOP - 256, 256) == bytes([POISON]) * (256 - size) + bytes(size)
