import json
import signal
import subprocess
import sys

import pytest

from tests.subscriber.monitoring.watching import eventually
from tools import demo
from tools.bench.load import pages
from tools.support import paths


@pytest.mark.parametrize("way", [*demo.WHAT_RUNS, "rpi_pico --serial", "rpi_pico --esp-at 1.6"])
def test_every_sample_is_verified_and_the_table_has_each_qos(way, request):
    board, *link = way.split()
    if board == "avr":
        request.getfixturevalue("avr")
    elif board != "host":
        request.getfixturevalue("zephyr_base")
    command = [sys.executable, "-m", "tools.demo", "--board", board, "--samples", "6", *link]
    done = subprocess.run(command, cwd=paths.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(" verified  ") >= 18
    assert ["QoS", "0", "QoS", "1", "QoS", "2"] in map(str.split, done.stdout.splitlines())


def test_the_pages_show_the_devices_until_it_is_interrupted():
    # A shell's background job inherits an ignored SIGINT.
    command = ["env", "--default-signal=INT", sys.executable, "-m", "tools.demo", "--web"]
    with subprocess.Popen(command, cwd=paths.ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stdout if "http://" in line).split()[1]

            def fleet():
                return json.loads(pages.get(f"{address}api/devices")[0])

            eventually(lambda: all(each["readings"] for each in fleet()))
            assert [each["label"] for each in fleet()] == ["Fridge 1", "Fridge 2", "Fridge 3"]
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_an_update_is_confirmed_and_a_bad_one_reverts(mcuboot):
    command = [sys.executable, "-m", "tools.demo", "--board", "rpi_pico", "--update"]
    done = subprocess.run(command, cwd=paths.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "reverted (it crashed or hung)" in done.stdout


def test_a_missing_or_unsigned_sample_is_noticed():
    events = [
        {"event": "sample", "device": name, "count": count, "mode": "signed", "signed": True}
        for name in demo.DEVICES
        for count in range(3)
    ]
    assert demo.unverified(events, 2) == set()
    events[-1]["signed"] = False
    assert demo.unverified(events[1:], 2) == {("sensor-qos0", 0), ("sensor-qos2", 2)}
