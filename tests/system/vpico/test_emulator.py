"""The virtual Pico by itself: its TypeScript tests, its command line and its control channel."""

import struct
import subprocess

import pytest

from tools.emulators.vpico import VirtualPico, command, launch
from tools.support.paths import ToolError

UNIT_TESTS = sorted(file.stem for file in (launch.DIST.parent / "test").glob("*.test.ts"))
RP2040, RP2350 = 0xE48BFF56, 0xE48BFF59


def block(offset, page, *, family=RP2040, total=1):
    magic = (0x0A324655, 0x9E5D5157)
    head = struct.pack("<8I", *magic, 0x2000, 0x10000000 + offset, 256, 0, total, family)
    return head + page.ljust(476, b"\0") + struct.pack("<I", 0x0AB16F30)


def sleeping_firmware():
    code = struct.pack("<2H", 0xBF30, 0xE7FD).ljust(252, b"\0")
    crc = 0xFFFFFFFF
    for byte in code:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1) ^ (0x104C11DB7 if crc >> 31 else 0)
    return block(0, code + struct.pack("<I", crc))


@pytest.fixture
def firmware(tmp_path):
    path = tmp_path / "firmware.uf2"
    path.write_bytes(sleeping_firmware())
    return path


def run(*arguments):
    words = command("--fast", *arguments)
    return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_typescript(name):
    file = launch.build() / "test" / f"{name}.js"
    done = subprocess.run(["node", "--test", file], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "# pass 0\n" not in done.stdout


def test_flash_outlives_a_run_and_an_image_replaces_only_its_sectors(firmware, tmp_path):
    flash, data = tmp_path / "flash.bin", tmp_path / "data.uf2"
    data.write_bytes(block(0xD0000, b"old") + block(0xD1000, b"kept"))
    assert run(firmware, data, "--flash", flash, "--seconds", "1").returncode == 0
    data.write_bytes(block(0xD0100, b"new"))
    assert "# boot" in run(data, "--flash", flash, "--seconds", "1").stdout
    image = flash.read_bytes()
    found = [image[offset : offset + 4] for offset in (0xD0000, 0xD0100, 0xD1000)]
    assert found == [b"\xff" * 4, b"new\0", b"kept"]
    assert flash.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "512-byte blocks"),
        (sleeping_firmware()[:-1], "512-byte blocks"),
        (b"\x7fELF".ljust(512), "no UF2 block"),
        (block(0, b"", family=RP2350), "another chip"),
        (block(0x200000, b""), "outside the flash"),
        (block(0x10, b""), "not one page"),
        (block(0, b"", total=2), "1 of its 2 blocks"),
        (block(0xD0000, b""), "no boot loader"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_gets_one_line(firmware, content, cause):
    firmware.write_bytes(content)
    done = run(firmware, "--seconds", "1")
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize("option", ["--seconds=soon", "--esp-at=3", "--unknown", "absent.uf2"])
def test_a_bad_option_gets_one_line(firmware, option):
    done = run(firmware, option)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert option.partition("=")[0] in line


def test_another_file_is_not_taken_for_the_flash(firmware):
    assert "not a 2 MB flash image" in run("--flash", firmware).stderr
    assert firmware.read_bytes() == sleeping_firmware()


def test_time_passes_only_on_command_and_stops_at_the_event(firmware):
    with VirtualPico(firmware) as pico:
        pico.run(3600)
        pico.do("reset")
        assert pico.until("boot", cause="pin|power")["time_us"] == 3600e6
        assert pico.ask("status")["time_us"] == 3600e6
        with pytest.raises(TimeoutError, match="no console"):
            pico.until("console", within=1)
        assert pico.seconds == 3601


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("explode", {}, '"command" must be one of'),
        ("run", {"seconds": -1}, '"seconds" must be a number'),
        ("run", {"seconds": 1, "until": {"text": "("}}, "regular expression"),
        ("delay", {"name": "lunch", "ms": 1}, '"name" must be one of'),
    ],
)
def test_a_bad_command_is_refused_and_the_board_goes_on(firmware, name, arguments, cause):
    with VirtualPico(firmware) as pico:
        with pytest.raises(ToolError, match=cause):
            pico.do(name, **arguments)
        assert pico.until("boot")["cause"] == "power"
