import json
import os
import pty
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pqmqtt._monitoring.monitor import Monitor
from pqmqtt._site.folder import Site
from tests.subscriber import stores
from tests.subscriber.rig import SECOND
from tests.support.device import number, probe, sample

STATES = {
    "fridge-1": "ok",
    "fridge-2": "alerting",
    "fridge-3": "silent",
    "fridge-10": "no-samples",
    "fridge-11": "no-samples",
    "fridge-12": "revoked",
}


@pytest.fixture
def fleet(database, clinic):
    rig = clinic.rig
    devices = {name: rig.enrol(name) for name in STATES}
    rig.clock.now -= 3600 * SECOND
    clinic.send(devices["fridge-3"], [5])
    clinic.send(devices["fridge-10"], [5])
    rig.clock.now += 3600 * SECOND
    rig.shake_hands(devices["fridge-10"])
    rig.send(devices["fridge-10"], "sealed", probe())
    clinic.send(devices["fridge-1"], [4, 4.25])
    rig.send(devices["fridge-1"], "plain", sample(2, number(0x11, 40_000_000, 1)))
    clinic.send(devices["fridge-2"], [14.5] * 11)
    rig.store.devices.revoke("fridge-12", 1)


def test_every_view_tells_the_states_apart_and_writes_nothing(fleet, cli, site):
    cli("label", "fridge-1", "[red]冷蔵庫\u202e", "--location", "Hall", "--site", site)
    with stores.locked(site):
        rows = cli("watch", "--once", "--site", site).splitlines()[1:7]
        records = cli("watch", "--once", "--json", "--site", site).splitlines()
        devices = cli("devices", "--site", site).splitlines()[1:7]
        metrics = text_string_to_metric_families(Monitor(Site(site)).metrics().decode())
    assert [(row.split()[0], row.split()[2]) for row in rows] == list(STATES.items())
    assert [(row.split()[0], row.split()[-1]) for row in devices] == list(STATES.items())
    assert "[red]冷蔵庫\\u202e" in rows[0]
    assert rows[0].endswith("temperature 4.25 °C, humidity 1 40 % (unverified)")
    first, second, *_ = map(json.loads, records)
    assert (first["location"], first["readings"][0]["signed"]) == ("Hall", True)
    assert (second["readings"][0]["outside"], second["alerts"][0]["alert"]) == (True, "limit")
    found = {family.name: family.samples for family in metrics}
    states = {s.labels["device"]: s.labels["state"] for s in found["pqmqtt_device_state"]}
    assert states | {"fridge-12": "revoked"} == STATES
    readings = [(s.labels["device"], s.value) for s in found["pqmqtt_reading"]]
    assert readings == [("fridge-1", 4.25), ("fridge-2", 14.5)]
    assert b"pqmqtt_reading{" not in Monitor(Site(site), readings=False).metrics()


def test_a_short_terminal_keeps_the_rows_that_matter_up_to_date(fleet, cli, site):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "pqmqtt", "watch", "--site", site]
    terminal = os.environ | {"TERM": "xterm", "COLUMNS": "120", "LINES": "8"}
    with subprocess.Popen(command, stdout=theirs, env=terminal) as process:
        os.close(theirs)

        def read_until(wanted):
            seen = b""
            while wanted not in seen:
                seen += os.read(ours, 4096)
            return seen

        try:
            screen = read_until(b"2 more, of which 0 need attention")
            assert [name for name in STATES if f"{name} ".encode() not in screen] == [
                "fridge-1",
                "fridge-12",
            ]
            cli("label", "fridge-2", "Insulin", "--site", site)
            read_until(b"Insulin")
        finally:
            process.terminate()
    os.close(ours)
    assert process.returncode == 0


def test_labels(rig, cli, site):
    assert "provision" in cli("watch", "--once", "--site", site)
    assert "not enrolled" in cli.fails("label", "a", "A", "--site", site)
    rig.enrol("a")
    for bad in ("x" * 65, "\x1b[2J", "\udcff"):
        cli.fails("label", "a", bad, "--site", site, status=2)
    for words, wanted in [(["A", "--location", "B"], ("A", "B")), ([""], (None, "B"))]:
        cli("label", "a", *words, "--site", site)
        record = json.loads(cli("devices", "--json", "--site", site))
        assert (record["label"], record["location"]) == wanted
