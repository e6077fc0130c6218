"""The application for the Pico W's own Wi-Fi. No emulator has that radio, so it is only built."""

import re

import pytest

from tools import firmware
from tools.support import paths

FIRMWARE = "zephyr/blobs/img/whd/resources/firmware/COMPONENT_43439/43439a0_bin.c"


@pytest.mark.timeout(1800)
def test_it_builds_with_the_picos_partitions(zephyr_base):
    if (hal := paths.hal_infineon()) is None:
        pytest.skip(paths.NO_INFINEON)
    if not (hal / FIRMWARE).exists():
        pytest.skip("no firmware for the radio: run `west blobs fetch hal_infineon`")
    listed = (zephyr_base / "modules/hal_infineon/wifi-host-driver/CMakeLists.txt").read_text()
    if "whd_bus_spi_protocol" not in listed:
        pytest.skip("this Zephyr leaves out the radio's SPI bus: run `make workspace`")
    image = firmware.build("rpi_pico/rp2040/w")
    assert image.uf2.exists()
    for name in ("PQMQTT_LINK_SOCKETS", "PQMQTT_WIFI", "WIFI_AIROC", "NET_DHCPV4", "DNS_RESOLVER"):
        assert image.config.get(f"CONFIG_{name}") == "y", name
    tree = (image.folder / "zephyr" / "zephyr.dts").read_text()
    assert dict(re.findall(r"pqmqtt_(\w+)_partition: partition@(\w+)", tree)) == {
        "provision": "d0000",
        "state": "d4000",
        "settings": "dc000",
        "outbox": "e0000",
    }
    end = sum(int(image.config[f"CONFIG_FLASH_LOAD_{name}"], 0) for name in ("OFFSET", "SIZE"))
    assert end <= firmware.PROVISION_OFFSET
