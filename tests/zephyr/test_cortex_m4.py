"""The application and the ztest suites on Cortex-M4 boards, with nothing but configuration."""

import re
from pathlib import Path

import pytest

from tests.support.subscriber import Subscriber
from tools import firmware
from tools.support import paths

pytestmark = pytest.mark.timeout(1800)

UNIT = Path(__file__).parent / "unit"


def test_no_c_in_the_application_names_a_board():
    sources = sorted((firmware.APP / "src").iterdir())
    assert sources
    for source in sources:
        assert not re.search(r"CONFIG_(BOARD|SOC|CPU)_", source.read_text()), source


def test_the_application_builds_for_the_stm32f4_discovery(zephyr_base):
    if paths.hal_stm32() is None:
        pytest.skip(paths.NO_STM32)
    config = firmware.build("stm32f4_disco").config
    for name in (
        *("CPU_CORTEX_M4", "PQMQTT_COMMANDS", "PQMQTT_LINK_ESP_AT"),
        *("ENTROPY_STM32_RNG", "IWDG_STM32", "SPI_NOR", "STM32_TEMP"),
    ):
        assert config.get(f"CONFIG_{name}") == "y", name


def test_the_ztest_suites_pass_under_qemu(zephyr_base, tmp_path):
    image = firmware.build(firmware.MPS2, source=UNIT)
    assert image.config["CONFIG_CPU_CORTEX_M4"] == "y"
    firmware.write_flash(tmp_path / "flash.bin", b"")
    with firmware.Running(firmware.mps2_command(image, tmp_path / "flash.bin")) as board:
        verdict = board.wait_for(r"PROJECT EXECUTION (\w+)")
    assert verdict[1] == "SUCCESSFUL", "\n".join(board.lines)
    written = [
        name
        for source in UNIT.glob("src/*.c")
        for name in re.findall(r"^ZTEST\(\w+, (\w+)\)", source.read_text(), re.MULTILINE)
    ]
    assert sorted(found[1] for found in board.matches(r"^ PASS - (\w+)")) == sorted(written)


def test_the_application_delivers_signed_samples_under_qemu(site, broker, tmp_path):
    # QEMU's user network gives the host's loopback this address.
    keys = site.provision("a", f"mqtt://10.0.2.2:{broker.port}", "--interval", 0.2)
    flash = tmp_path / "flash,1.bin"
    firmware.write_flash(flash, keys.read_bytes())
    command = firmware.mps2_command(firmware.build(firmware.MPS2), flash)
    with Subscriber(site, broker) as subscriber, firmware.Running(command) as board:
        board.wait_for(r"delivered \d+:")
        samples = subscriber.wait_for(5, "sample")
    assert {(each["mode"], each["signed"]) for each in samples} == {("signed-sealed", True)}
    assert not subscriber.of("rejected", "conflict")
