"""The sockets link on Zephyr's own esp_at driver, unmodified, on the virtual Pico."""

import json
import subprocess
import time
from contextlib import contextmanager

import pytest

from tools import firmware
from tools.emulators.vpico.stack import DEVICE, PQMQTT, Stack

pytestmark = pytest.mark.timeout(1800)


@contextmanager
def running(folder, *settings, variants=(), board=()):
    image = firmware.build("rpi_pico", "sockets", *variants)
    assert image.config["CONFIG_WIFI_ESP_AT"] == image.config["CONFIG_PQMQTT_LINK_SOCKETS"] == "y"
    with Stack(image, folder) as stack:
        stack.provision(settings, board)
        try:
            catch_up(stack)
            yield stack
        finally:
            print(stack.pico.log(200))
        assert not stack.pico.seen("fault")
        assert {event["cause"] for event in stack.pico.seen("boot")} <= {"power", "pin"}
        assert all(sample["signed"] for sample in stack.heard("sample"))


def catch_up(stack):
    """Runs until a sample taken after now has arrived, with all of its boot's before it."""
    stack.pico.until("conversion", within=120)
    boot_us = stack.pico.seen("boot")[-1]["time_us"]
    taken = sum(event["time_us"] > boot_us for event in stack.pico.seen("conversion"))
    boots = len(stack.pico.seen("boot"))

    def arrived():
        samples = stack.heard("sample")
        numbers = sorted({sample["boot"] for sample in samples})
        counts = {sample["count"] for sample in samples if sample["boot"] == numbers[-1]}
        return len(numbers) == boots and counts >= set(range(taken))

    stack.run_until(arrived, within=240)


def links_opened(stack):
    return sum(event["state"] == "open" for event in stack.pico.seen("link"))


def command(stack, folder):
    words = [*PQMQTT, "send", DEVICE, "--site", folder / "site", "--json", "--interval", "3"]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        # The pause keeps the board from racing through minutes while the command starts.
        stack.run_until(lambda: time.sleep(0.05) or process.poll() is not None, 600, step=0.2)
        return json.load(process.stdout)["state"]


@pytest.mark.parametrize(
    ("variants", "board"), [([], []), (["esp-at-1.7"], ["--esp-at", "1.7"])], ids=["2.x", "1.7"]
)
def test_samples_and_a_command_need_one_connection(zephyr_base, tmp_path, variants, board):
    with running(tmp_path, variants=variants, board=board) as stack:
        assert command(stack, tmp_path) == "done"
        catch_up(stack)
        assert links_opened(stack) == 1
        assert not stack.heard("rejected")


def test_a_backlog_drains_in_full_frames_once_the_network_is_back(zephyr_base, tmp_path):
    with running(tmp_path, "--interval", "0.05", "--batch", "40") as stack:
        stack.pico.do("access-point", up=False)
        stack.pico.run(30)
        stack.pico.do("access-point", up=True)
        catch_up(stack)
        assert max(sample["bytes"] for sample in stack.heard("sample")) > 16000
        assert links_opened(stack) == 2


def test_it_comes_back(zephyr_base, tmp_path):
    with running(tmp_path, "--interval", "2") as stack:
        for fault in ("peer-close", "modem-reset", "reset"):
            before = links_opened(stack)
            stack.pico.do(fault)
            stack.run_until(lambda before=before: links_opened(stack) > before)
            catch_up(stack)


def test_it_joins_afresh_when_the_broker_stays_out_of_reach(zephyr_base, tmp_path):
    with running(tmp_path, "--interval", "10") as stack:
        stack.broker.stop()
        stack.pico.until("wifi", state="left", within=300)
        stack.broker.start()
        catch_up(stack)
