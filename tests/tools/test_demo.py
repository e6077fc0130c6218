import subprocess
import sys

import pytest

from tools import demo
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


def test_a_missing_or_unsigned_sample_is_noticed():
    events = [
        {"event": "sample", "device": name, "count": count, "mode": "signed", "signed": True}
        for name in demo.DEVICES
        for count in range(3)
    ]
    assert demo.unverified(events, 2) == set()
    events[-1]["signed"] = False
    assert demo.unverified(events[1:], 2) == {("sensor-qos0", 0), ("sensor-qos2", 2)}
