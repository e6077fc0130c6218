"""The serial link on the virtual Pico, through the real `pqmqtt bridge`."""

import re
import subprocess

import pytest

from pqmqtt._lab import runs
from tests.subscriber.bridge.running import Bridge
from tests.support.subscriber import COMMAND, Subscriber
from tests.system.board.devices import Pico
from tests.system.board.test_shell import fails_at
from tools import firmware
from tools.emulators.vpico import updating
from tools.support.mosquitto import Mosquitto

pytestmark = pytest.mark.timeout(1800)


def doctor(pico):
    steps = "bridge|Wi-Fi|broker|login|handshake|receipts|network"
    return dict(re.findall(rf"(?m)^({steps}) +(\S.*)$", pico.shell("pqmqtt doctor")))


def catches_up(pico, subscriber):
    """Runs until the subscriber has a sample that is stored from now on, and all before it."""
    boot, count = map(int, pico.wait_for("stored").split()[-1].split(":"))
    wanted = set(range(count + 1))
    pico.until(lambda: wanted <= {each["count"] for each in subscriber.of("sample", boot=boot)})


def test_usb_names_each_failure_takes_commands_and_outlasts_unplugging(site, secret, tmp_path):
    image, port = firmware.build("rpi_pico", "serial"), tmp_path / "port"
    login = ("--broker-user", "a", "--broker-password-file", secret("hush"))
    with Mosquitto(users={"a": "other"}) as strict, Mosquitto() as broker:
        # The board names a broker that would take it, and the bridge must not go there.
        keys = site.provision("a", broker, *login, suffix=".uf2")
        with (
            Subscriber(site, broker, "--emulated") as subscriber,
            Pico(image.uf2, keys, "--serial", port) as pico,
        ):
            pico.wait_for("no bridge answers")
            fails_at(doctor(pico), "bridge", "no bridge answers")
            with Bridge(port, strict.url):
                pico.wait_for("refused the login")
                fails_at(doctor(pico), "login", "refused the login")
                strict.kill()
                pico.wait_for("cannot reach its broker")
                fails_at(doctor(pico), "broker", "cannot reach its broker")
            assert not subscriber.of("session")

            with Bridge(port, broker.url):
                pico.wait_for("delivered")
                assert set(doctor(pico).values()) == {"ok", "none on this board"}
                assert pico.order(site, "send", "--interval", 0.5) == "done"
                assert pico.order(site, "rotate") == "done"
                # The cable comes back while a frame's write waits, and after it has given up.
                for seconds in (1, 5):
                    pico.wait_for("delivered")
                    pico.run(0.1)
                    pico.do("unplug")
                    pico.run(seconds)
                    pico.do("plug")
                    pico.wait_for("app: connected", within=20)
                    catches_up(pico, subscriber)
                pico.do("reset")
                catches_up(pico, subscriber)
                pico.until(lambda: subscriber.of("health"))
            assert not subscriber.of("rejected", "conflict")
    assert len(pico.seen("boot")) == 2
    assert not pico.seen("usb-error") + pico.seen("unmodelled")
    size = int(image.config["CONFIG_PQMQTT_NETWORK_STACK_SIZE"])
    assert max(each["stack_network"] for each in subscriber.of("health")) <= size - 384


def test_measure_over_usb(site, broker, tmp_path):
    image, port = firmware.build("rpi_pico", "measure", "serial"), tmp_path / "port"
    keys = site.provision("a", broker, suffix=".uf2")
    sweep = "--mode signed-sealed --qos 1 --payload 500 --samples 4 --warm-up 0 --handshakes 1"
    words = [*COMMAND, "measure", "--device", "a", "--site", site, "--broker", broker.url]
    words += [*sweep.split(), "--no-sustained", "--patience", "400", "--output", tmp_path / "run"]
    with (
        Pico(image.uf2, keys, "--serial", port) as pico,
        Bridge(port, broker.url),
        subprocess.Popen(words) as measure,
    ):
        try:
            pico.until(lambda: measure.poll() is not None)
        finally:
            measure.kill()
    assert measure.returncode == 0
    rows = [row for _, row in runs.read(tmp_path / "run").rows()]
    assert len(rows) == 4
    # The driver holds 1 KB, and USB carries at most 19 packets of 64 bytes in a millisecond.
    assert all(row.send_ms > (row.bytes - 1024) / (19 * 64) - 1 > 0 for row in rows)


def test_a_uart_that_loses_bytes_to_an_erase_keeps_its_connection(site, broker, tmp_path):
    image = firmware.build("rpi_pico", "serial-uart")
    keys, port = site.provision("a", broker, "--interval", 0.05, suffix=".uf2"), tmp_path / "port"
    with (
        Subscriber(site, broker, "--emulated") as subscriber,
        Pico(image.uf2, keys, "--serial", port, "--serial-uart") as pico,
        Bridge(port, broker.url),
    ):
        # At this rate a receipt is often on its way when the outbox needs a new sector.
        pico.until(lambda: any(each["flash_busy"] for each in pico.seen("overflow")))
        wanted = set(range(len(subscriber.of("sample")) + 40))
        pico.until(lambda: wanted <= {each["count"] for each in subscriber.of("sample")})
        assert broker.log.count(" as pqmqtt/a ") == 1


def test_usb_carries_an_update(mcuboot, site, broker, tmp_path):
    image, port = updating.build("serial"), tmp_path / "port"
    (update := tmp_path / "update.bin").write_bytes(
        updating.signed(image, updating.later(image, 1))
    )
    keys = site.provision("a", broker, suffix=".uf2")
    with (
        Subscriber(site, broker, "--emulated"),
        Pico(image.uf2, keys, "--serial", port) as pico,
        Bridge(port, broker.url),
    ):
        pico.wait_for("delivered")
        command = [*COMMAND, "update", "a", "--site", site.folder, "--image", update]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            pico.until(lambda: process.poll() is not None)
            assert process.stdout.read() == f"a: update to {updating.later(image, 1)}: updated\n"
        assert process.returncode == 0
