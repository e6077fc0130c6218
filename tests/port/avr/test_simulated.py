"""Runs C tests under simavr, where int has 16 bits, and the node's storage under power cuts."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.system.faults import power
from tools.emulators.avr import node
from tools.support import hostbuild

DEVICE = Path(__file__).parent / "device"
UNITS = ["clock", "contact", "crc32", "drbg", "noise", "provision", "session", "tlv"]
STEP, PATIENCE = 2_000_000, 1_000_000_000


def output_of(name, folder):
    program = node.build(DEVICE, name)
    words = [node.simulator(), folder / "flash", *program.stack_limits, 1, program.hex]
    text = ""
    with subprocess.Popen(
        map(str, words), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as board:
        for cycle in range(STEP, PATIENCE, STEP):
            print("run", cycle, STEP, file=board.stdin, flush=True)
            while (line := board.stdout.readline().split())[0] != "end":
                assert line[0] == "print", line
                text += chr(int(line[2]))
            if text.endswith("\4"):
                break
    return text.removesuffix("\4")


@pytest.mark.parametrize("name", [*UNITS, "golden", "timing"])
def test_under_simavr(avr, name, tmp_path):
    assert re.fullmatch(r"[1-9]\d* passed\n", output_of(name, tmp_path))


def test_the_simulated_cryptography_gives_mbedtls_answers(avr, tmp_path):
    expected = hostbuild.run([hostbuild.build("avr_answers")])
    assert expected.endswith("failures: 0\n")
    assert output_of("answers", tmp_path) == expected


def test_the_narrow_rings_outlast_power_cuts():
    program = hostbuild.build("avr_power_cuts")
    assert power.run(program, "every", 1, 0, 1)["power cuts"] > 0
    assert all(power.run(program, "random", 1_000_000, 1_000).values())
