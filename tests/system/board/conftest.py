import socket

import pytest

from tests.support.subscriber import Site
from tests.system.board.devices import Native
from tools import firmware
from tools.support.mosquitto import HOST, Mosquitto


@pytest.fixture
def site(zephyr_base, tmp_path):
    return Site(tmp_path / "site")


@pytest.fixture
def broker(zephyr_base):
    with Mosquitto() as broker:
        yield broker


@pytest.fixture
def no_broker():
    """The address of a port that we hold, and that refuses connections."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield f"mqtt://{HOST}:{held.getsockname()[1]}"


@pytest.fixture(scope="session")
def native_image(zephyr_base):
    return firmware.build("native_sim")


@pytest.fixture(scope="session")
def pico_image(zephyr_base):
    return firmware.build("rpi_pico")


@pytest.fixture
def native(request, zephyr_base, tmp_path):
    """Starts native_sim. Without a provisioning image, it starts again on the same flash."""

    def start(provisioning=None, image=None):
        image = image or request.getfixturevalue("native_image")
        if provisioning is not None:
            firmware.write_flash(tmp_path / "flash.bin", provisioning.read_bytes())
        return Native(image, tmp_path / "flash.bin")

    return start


@pytest.fixture
def secret(tmp_path):
    """Saves a password, and gives the file."""

    def save(text):
        file = tmp_path / f"password-{text.encode().hex()[:40]}"
        file.write_text(text)
        return file

    return save
