"""The configurations in broker/, what the manual says of them, and the tool that runs them."""

import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support.device import sample
from tests.support.subscriber import PATIENCE_S, Subscriber
from tests.support.wire import Wire
from tools.support import mosquitto
from tools.support.mosquitto import DEPLOYMENT, DEVELOPMENT, Mosquitto
from tools.support.paths import ROOT, ToolError

SUBSCRIBER = "pqmqtt.subscriber"


@pytest.fixture
def deployed():
    users = dict.fromkeys([SUBSCRIBER, "a", "b"], "pw")
    acl = f"acl_file {DEPLOYMENT.with_suffix('.acl')}"
    with Mosquitto(config=DEPLOYMENT, users=users, extra=[acl]) as broker:
        yield broker


def test_the_files_say_what_the_tool_overrides():
    def lines(path, option):
        return [line for line in path.read_text().splitlines() if line.startswith(option)]

    assert lines(DEVELOPMENT, "listener") == ["listener 1883 127.0.0.1"]
    assert lines(DEPLOYMENT, "allow_anonymous") == ["allow_anonymous false"]
    assert len(lines(DEPLOYMENT, "password_file") + lines(DEPLOYMENT, "acl_file")) == 2


def settings(path):
    return [line.split(" ", 1) for line in path.read_text().splitlines() if line[:1].isalpha()]


def test_the_form_for_mosquitto_2_1_differs_only_in_its_plugins():
    expected = []
    for option, value in settings(DEPLOYMENT):
        if option in ("password_file", "acl_file"):
            expected.append(["global_plugin", f"/usr/lib/mosquitto_{option}.so"])
            option = f"plugin_opt_{option}"
        expected.append([option, value])
    assert settings(DEPLOYMENT.with_name("deployment-2.1.conf")) == expected


def test_the_manual_gives_the_deployed_values():
    table = (ROOT / "docs/guide/broker.md").read_text().partition("## Settings that matter")[2]
    rows = re.findall(r"^\| `(\w+)` \| ([\w,]+)( MiB)?", table, re.MULTILINE)
    said = {
        name: str(int(value) << 20) if mib else value.replace(",", "") for name, value, mib in rows
    }
    assert said.pop("queue_qos0_messages") == "false"
    assert "queue_qos0_messages" not in dict(settings(DEPLOYMENT))
    assert len(said) == 6
    assert said.items() <= dict(settings(DEPLOYMENT)).items()


def test_deployment_ends_a_second_login_and_a_larger_packet(deployed):
    with Wire(deployed, "a", "pw", "x") as first, Wire(deployed, "a", "pw", "y") as second:
        with pytest.raises(ConnectionError):
            first.subscribe("pqmqtt/a/down")
        second.publish("pqmqtt/a/up", bytes(16_384))
        with pytest.raises(ConnectionError):
            second.publish("pqmqtt/a/up", bytes(17_000))


def test_two_sites_share_a_broker_as_the_manual_says(cli, site, tmp_path):
    barn, devices = tmp_path / "barn", []
    cli("init", "--site", barn, "--prefix", "barn")
    for folder in (site, barn):
        image = tmp_path / f"{folder.name}.bin"
        words = ["--site", folder, "--broker", "127.0.0.1", "--output", image]
        cli("provision", f"in-{folder.name}", *words)
        devices.append(image)
    for name in ("passwords", "acl"):
        ours, theirs = ((folder / "mosquitto" / name).read_text() for folder in (site, barn))
        (tmp_path / name).write_text(ours + theirs.replace(SUBSCRIBER, "barn.subscriber"))
    files = [f"password_file {tmp_path / 'passwords'}", f"acl_file {tmp_path / 'acl'}"]
    login = ["--broker-user", "barn.subscriber"]
    login += ["--broker-password-file", barn / "mosquitto" / "subscriber.password"]
    with (
        Mosquitto(config=DEPLOYMENT, extra=files) as broker,
        Subscriber(site, broker) as first,
        Subscriber(barn, broker, *login) as second,
    ):
        for image in devices:
            cli("publish", "--image", image, "--broker", broker.url, "--simulate", "--count", 1)
    for subscriber, name in ((first, "in-site"), (second, "in-barn")):
        assert [each["device"] for each in subscriber.of("sample", "rejected")] == [name]
        assert not subscriber.of("broker")


def test_deployment_needs_a_password(deployed):
    for login, accepted in [((), False), (("a", "guess"), False), (("a", "pw"), True)]:
        with Wire(deployed, *login) as wire:
            assert wire.accepted == accepted


def test_deployment_keeps_each_device_to_its_own_topics(deployed):
    topics = [f"pqmqtt/{name}/{leaf}" for name in "ba" for leaf in ("down", "up", "status")]
    with Wire(deployed, SUBSCRIBER, "pw", "x") as ours, Wire(deployed, "a", "pw", "x") as device:
        for wire in (ours, device):
            wire.subscribe("#")
        for wire, payload in ((device, b"device"), (ours, b"subscriber")):
            for topic in topics:
                wire.publish(topic, payload)
        for wire in (ours, device):
            wire.subscribe("a/round/trip")
    assert ours.messages == [("pqmqtt/a/up", b"device"), ("pqmqtt/a/status", b"device")]
    assert device.messages == [("pqmqtt/a/down", b"subscriber")]


def test_deployment_carries_a_site_and_keeps_a_long_queue(deployed, site, provision, monkeypatch):
    monkeypatch.setenv("PQMQTT_BROKER_USER", SUBSCRIBER)
    monkeypatch.setenv("PQMQTT_BROKER_PASSWORD", "pw")
    device = provision("a", "--modes", "signed-sealed,plain")
    with Wire(deployed, "a", "pw") as wire:
        with Subscriber(site, deployed) as subscriber:
            wire.shake_hands(device)
            wire.publish(device.up, bytes(16_384))
            assert subscriber.wait("rejected")["reason"] == "malformed"
        for count in range(1500):
            wire.send(device, "plain", sample(count))
    deployed.restart()
    with Subscriber(site, deployed, "--count", 1500) as subscriber:
        assert subscriber.finish() == 0


def test_a_missing_program_and_a_bad_option_are_one_line(monkeypatch):
    with pytest.raises(ToolError, match=r"^Mosquitto did not start .*nonsense.*$"):
        Mosquitto(extra=["nonsense 1"]).__enter__()
    monkeypatch.setattr(mosquitto.shutil, "which", lambda *_, **__: None)
    with pytest.raises(ToolError, match=r"^mosquitto is not installed: .*$"):
        Mosquitto()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_broker_never_outlives_its_parent(how):
    script = """if True:
        import signal
        from tools.support.mosquitto import Mosquitto
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with Mosquitto() as broker:
            broker.restart()
            print(broker.folder, flush=True)
            input()"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, text=True, **pipes) as parent:
        folder = Path(parent.stdout.readline().strip())
        children = psutil.Process(parent.pid).children()
        [broker] = (child for child in children if child.name() == "mosquitto")
        assert {each.laddr.ip for each in broker.net_connections()} == {"127.0.0.1"}
        parent.send_signal(how)
    deadline = time.monotonic() + PATIENCE_S
    while any(map(alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert not folder.exists()


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
