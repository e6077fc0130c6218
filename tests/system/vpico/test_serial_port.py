"""The board's serial ports, driven by Zephyr's own USB stack and shell, and read with pyserial."""

import pytest
import serial

from tools import firmware
from tools.emulators.vpico import VirtualPico
from tools.support.paths import ToolError

ANSWER = "Available commands"


@pytest.fixture(scope="module")
def uf2(zephyr_base):
    return firmware.build("rpi_pico", "usb-console").uf2


@pytest.fixture
def path(tmp_path):
    return tmp_path / "port"


def converse(pico, port):
    """Asks the shell for more than a packet's worth."""
    pico.until("serial", state="open")
    pico.run(3)
    port.write(b"help\r")
    heard = b""
    while b"pqmqtt" not in heard.partition(ANSWER.encode())[2]:
        assert pico.seconds < 60, heard
        pico.run(0.05)
        heard += port.read(4096)


def test_the_usb_console_gives_events_and_takes_typing(uf2):
    with VirtualPico(uf2) as pico:
        pico.until("console", text="no provisioning image")
        pico.do("type", text="help\r")
        pico.until("console", within=1, text=ANSWER)
        assert not pico.seen("unmodelled") + pico.seen("fault") + pico.seen("usb-error")


@pytest.mark.parametrize("fault", ["unplug", "reset", "power-cut"])
def test_the_port_goes_and_comes_back(uf2, path, fault):
    with VirtualPico(uf2, "--serial", path, "--patience", "0") as pico:
        assert pico.until("serial")["time_us"] > 120_000
        with serial.Serial(str(path), timeout=0) as port:
            converse(pico, port)
            pico.do(fault)
            pico.run(2 if fault == "unplug" else 0.01)
            assert not path.is_symlink()
            with pytest.raises(serial.SerialException):
                port.read(4096)
        pico.do("plug")
        pico.until("serial", state="present")
        with serial.Serial(str(path), timeout=0) as port:
            converse(pico, port)
        pico.until("serial", state="closed")
        assert not pico.seen("console") + pico.seen("usb-error")
    assert not path.is_symlink()


def test_a_file_is_not_replaced_by_the_port(uf2, path):
    path.write_text("mine")
    with VirtualPico(uf2, "--serial", path) as pico, pytest.raises(ToolError, match="exists"):
        pico.run(1)
    assert path.read_text() == "mine"
