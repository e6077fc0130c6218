"""Twister builds copies of samples/, out of the tree. The publisher comes from the manual."""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.subscriber import Subscriber
from tests.system.board.devices import Pico
from tools import firmware
from tools.emulators.vpico import VirtualPico
from tools.support import hostbuild, paths

pytestmark = pytest.mark.timeout(3600)

SAMPLES = paths.ROOT / "samples"
BOARDS = {"native_sim/native", "rpi_pico/rp2040", "mps2/an385"}


def files_in_the_manual():
    page = (paths.ROOT / "docs/guide/library.md").read_text()
    return dict(re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL))


def twister(zephyr_base, name, files=()):
    """Returns each board's result, and its build. `files` replace the sample's."""
    out = paths.BUILD / "twister" / f"sample-{name}"
    with hostbuild.locked(out), tempfile.TemporaryDirectory() as elsewhere:
        source = shutil.copytree(SAMPLES / name, Path(elsewhere) / name)
        for file, text in files:
            (source / file).write_text(text)
        command = [sys.executable, zephyr_base / "scripts" / "twister", "-T", source]
        command += [word for board in BOARDS for word in ("-p", board)]
        command += ["--outdir", out, "--clobber-output", "--inline-logs"]
        command += ["--jobs", str(os.cpu_count() or 1), f"-x=EXTRA_ZEPHYR_MODULES={paths.ROOT}"]
        hostbuild.run(command, firmware.environment("rpi_pico"))
        suites = json.loads((out / "twister.json").read_text())["testsuites"]
    results = {suite["platform"]: suite["status"] for suite in suites}
    assert results.keys() == BOARDS
    return results, {
        board: firmware.Image(next(out.glob(f"{board.replace('/', '_')}/**/zephyr.elf")).parents[1])
        for board in BOARDS
    }


def test_they_use_the_public_api_alone():
    publisher = (SAMPLES / "publisher" / "src" / "main.c").read_text()
    assert len(publisher.splitlines()) < 50
    assert re.findall(r"#include (\S+)", publisher) == ["<pqmqtt/client.h>"]
    assert "PQMQTT" not in (SAMPLES / "pqcrypto" / "prj.conf").read_text()


def test_the_manual_has_all_of_the_publisher():
    sample = SAMPLES / "publisher"
    assert files_in_the_manual() == {
        # The first two lines name the licence.
        str(file.relative_to(sample)): file.read_text().split("\n", 2)[2]
        for file in sample.rglob("*")
        if file.is_file() and not file.name.startswith(("mps2", "sample.yaml"))
    }


def test_the_manual_lists_every_option():
    port = paths.ROOT / "modules" / "pqmqtt" / "port" / "zephyr"
    kconfig = "".join(file.read_text() for file in port.rglob("Kconfig*"))
    options = re.findall(r'^config PQMQTT_(\w+)\n\t\w+ "', kconfig, re.MULTILINE)
    assert "LINK_SOCKETS" in options
    table = (paths.ROOT / "docs/guide/library.md").read_text().partition("## Kconfig")[2]
    assert [option for option in options if f"`{option}`" not in table] == []


def test_pqcrypto(zephyr_base):
    results, images = twister(zephyr_base, "pqcrypto")
    assert results["mps2/an385"] == results["native_sim/native"] == "passed"
    with VirtualPico(images["rpi_pico/rp2040"].uf2) as pico:
        for line in ("signature is valid", "message is refused", "the same secret"):
            pico.until("console", text=line)


def test_publisher(zephyr_base, site, broker, tmp_path):
    _, images = twister(zephyr_base, "publisher", files_in_the_manual().items())
    keys = site.provision("a", broker, "--ssid", "shed", suffix=".uf2")
    flash = tmp_path / "flash.bin"
    firmware.write_flash(flash, site.provision("b", broker).read_bytes())
    with Subscriber(site, broker, "--emulated") as subscriber:
        with firmware.NativeSim(images["native_sim/native"], flash) as device:
            device.wait_for("delivered")
        with Pico(images["rpi_pico/rp2040"].uf2, keys) as pico:
            pico.wait_for("delivered")
            assert pico.order(site, "send", "--hex", "0102") == "refused"
            assert subscriber.wait("command")["reply"] == "give one byte"
            assert pico.order(site, "send", "--hex", "2a") == "done"
            reading = {"kind": "temperature", "index": 0, "value": 42}
            pico.until(lambda: subscriber.of("sample", readings=[reading]))
