"""The scenarios bite: each fails when one function of the image is made to do nothing."""

import os
import shutil
import struct
from functools import partial

import pytest

from tests.system.vpico import test_board_faults as board
from tests.system.vpico import test_modem_faults as modem
from tools import firmware
from tools.emulators.vpico.symbols import Symbols

FLASH_BASE = 0x10000000

# The function, what it returns instead, the scenario, and how that then fails.
GUARDS = [
    (
        "holds",
        1,
        board.test_a_sample_write_that_stores_nothing_is_made_again,
        "never reached flash",
    ),
    ("pqmqtt_drbg_mix", 0, board.test_a_stuck_oscillator_still_gives_new_ciphertexts, "repeats"),
    (
        "pqmqtt_noise_is_healthy",
        1,
        board.test_an_erased_board_with_a_stuck_oscillator_refuses_to_shake_hands,
        "it spoke",
    ),
    (
        "drive",
        0,
        partial(modem.test_send_fail_and_silence, how="deaf", board=[], cure="pin"),
        "no modem-reset",
    ),
    ("pqmqtt_link_close", 0, modem.test_bytes_lost_inside_a_send, "no at|CIPCLOSE"),
    (
        "pqmqtt_link_pause",
        0,
        modem.test_flash_writes_keep_out_of_the_modems_answers,
        "lost bytes|not done",
    ),
]


@pytest.fixture
def image(image, tmp_path, function, result):
    broken = firmware.Image(tmp_path / "broken")
    broken.uf2.parent.mkdir(parents=True)
    for file in (image.elf, image.elf.with_name(".config")):
        shutil.copy(file, broken.uf2.parent)
    blocks = bytearray(image.uf2.read_bytes())
    # movs r0, #result; bx lr
    code = struct.pack("<2H", 0x2000 | result, 0x4770)
    for offset, byte in enumerate(code, Symbols(image.elf)[function].address - FLASH_BASE):
        blocks[offset // 256 * 512 + 32 + offset % 256] = byte
    broken.uf2.write_bytes(blocks)
    return broken


@pytest.mark.parametrize(
    ("function", "result", "test", "failure"),
    [
        pytest.param(*guard, id=guard[0])
        for guard in (GUARDS if os.environ.get("SOAK") == "1" else GUARDS[:1])
    ],
)
def test_a_broken_guard_fails_its_scenario(
    scenario, record_property, function, result, test, failure
):
    with pytest.raises((AssertionError, TimeoutError), match=failure):
        test(scenario)
    record_property("broken guards that a scenario caught", 1)
