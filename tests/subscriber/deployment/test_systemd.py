"""The systemd units. systemd checks them, and the test runs their commands in its place."""

import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.subscriber import PATIENCE_S
from tools.support.mosquitto import Mosquitto
from tools.support.paths import ROOT

UNITS = ROOT / "deploy" / "systemd"
SERVICES = {"pqmqtt.service": "login.conf", "pqmqtt-backup.service": "prune.conf"}


def installed(name):
    program = Path(sys.executable).with_name("pqmqtt")
    return (UNITS / name).read_text().replace("/opt/pqmqtt/bin/pqmqtt", str(program))


def analyze(*arguments):
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def commands(names, state, credentials=None, **overrides):
    """Each ExecStart, as systemd.service(5) expands it."""
    text = "".join(map(installed, names)).replace("%S", str(state)).replace("%d", str(credentials))
    settings = re.findall(r"^Environment=(.*)", text, re.MULTILINE)
    values = dict(each.split("=", 1) for line in settings for each in shlex.split(line)) | overrides
    return [
        shlex.split(re.sub(r"\$\{?(\w+)\}?", lambda found: values[found[1]], line))
        for line in re.findall(r"^ExecStart=(.*)", text, re.MULTILINE)
    ]


@pytest.fixture
def state(site):
    site.rename(site.with_name("pqmqtt"))
    site.with_name("pqmqtt-backups").mkdir()
    return site.parent


@pytest.mark.parametrize("drop_ins", [False, True])
def test_systemd_has_no_complaint(tmp_path, drop_ins):
    units = [tmp_path / path.name for path in UNITS.iterdir() if path.suffix != ".conf"]
    for unit in units:
        unit.write_text(installed(unit.name))
    for service, name in SERVICES.items() if drop_ins else ():
        (tmp_path / f"{service}.d").mkdir()
        (tmp_path / f"{service}.d" / name).write_text(installed(name))
    verify = ["verify", "--man=no", "--recursive-errors=no", *units]
    assert analyze(*verify) == (0, "")
    with (tmp_path / "pqmqtt.service").open("a") as unit:
        unit.write("Misspelt=yes\n")
    assert "Misspelt" in analyze(*verify)[1]


@pytest.mark.parametrize("name", [*SERVICES, "pqmqtt-bridge.service"])
def test_the_exposure_is_at_most_2_of_10(name):
    status, report = analyze("security", "--offline=yes", "--threshold=20", UNITS / name)
    assert status == 0, report


@pytest.mark.parametrize("own_login", [True, False])
def test_the_subscriber_gets_ready_feeds_the_watchdog_and_stops(state, own_login):
    (state / "broker-password").write_text("secret\n")
    names = ["pqmqtt.service"] + ["login.conf"] * (not own_login)
    with (
        Mosquitto(users=None if own_login else {"pqmqtt": "secret"}) as broker,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
    ):
        manager.bind("")
        manager.settimeout(PATIENCE_S)
        environment = {"NOTIFY_SOCKET": f"@{manager.getsockname()[1:].decode()}"}
        [command] = commands(names, state, state, BROKER=broker.url)
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
            try:
                assert b"READY=1" in manager.recv(100).split()
                # An outage of the broker is no reason for a restart.
                broker.kill()
                assert all(b"WATCHDOG=1" in manager.recv(100).split() for _ in range(2))
            finally:
                process.terminate()
    assert process.returncode == 0


def test_the_bridge_waits_for_its_port_and_stops(tmp_path):
    [command] = commands(["pqmqtt-bridge.service"], tmp_path, PORT=str(tmp_path / "absent"))
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        said = process.stderr.readline()
        process.terminate()
    assert (b"waiting for" in said, process.returncode) == (True, 0)


def test_the_timers_service_backs_up_and_then_prunes(state):
    backup, prune = commands(["pqmqtt-backup.service", "prune.conf"], state)
    subprocess.run(backup, check=True)
    assert len(list(state.glob("pqmqtt-backups/*.zip"))) == 1
    assert subprocess.check_output(prune).startswith(b"Deleted 0 samples")
