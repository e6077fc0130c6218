"""The application on native_sim, with a real Mosquitto and subscriber."""

import socket
from contextlib import contextmanager

import pytest

from tests.support.proxy import in_front_of, refuses_the_keep_alive
from tests.support.subscriber import PATIENCE_S, Subscriber
from tests.support.wire import Wire
from tools import firmware
from tools.support.mosquitto import HOST, Mosquitto
from tools.support.paths import ToolError

BRISK = ("--interval", 0.05, "--timeout", 0.5)
CONNACK = bytes([0x20, 2, 0, 0])


@pytest.fixture(scope="module")
def program(zephyr_base):
    return firmware.build("native_sim")


@pytest.fixture
def boot(program, tmp_path):
    def boot(image, *arguments):
        firmware.write_flash(tmp_path / "flash.bin", image)
        return firmware.NativeSim(program, tmp_path / "flash.bin", *arguments)

    return boot


@pytest.fixture
def device(boot, site):
    def device(broker, *options):
        return boot(site.provision("a", broker, *options).read_bytes())

    return device


def stored(device):
    return [(int(line[1]), int(line[2])) for line in device.matches(r"stored (\d+):(\d+)")]


def expect_all_once(site, subscriber, ids):
    assert ids
    for boot, count in ids:
        subscriber.wait_for(1, "sample", boot=boot, count=count)
    exported = [(sample["boot"], sample["count"]) for sample in site.export()]
    assert len(exported) == len(set(exported))
    assert set(ids) <= set(exported)
    assert not subscriber.of("conflict")


@pytest.mark.parametrize("qos", [0, 1, 2])
@pytest.mark.parametrize("mode", ["signed-sealed", "signed", "sealed", "sign-later", "plain"])
def test_every_mode_and_qos(device, site, broker, mode, qos):
    options = ("--modes", mode, "--qos", qos, "--sign-later", 3, "--interval", 0.05)
    with Subscriber(site, broker) as subscriber, device(broker, *options) as running:
        running.wait_for(r"delivered \d+:")
        samples = subscriber.wait_for(5, "sample")
        if mode == "sign-later":
            subscriber.wait("attested")
        running.wait_for(rf"published .* {mode}, QoS {qos}, ")
    assert not subscriber.of("rejected", "conflict")
    assert {(sample["mode"], sample["qos"]) for sample in samples} == {(mode, qos)}
    if mode != "sign-later":
        assert {sample["signed"] for sample in samples} == {mode.startswith("signed")}
    shown = running.wait_for(r"temperature\[0\] ([\d.]+) C")
    [first] = subscriber.of("sample", count=0)
    assert [each["kind"] for each in first["readings"]] == ["temperature", "humidity", "pressure"]
    assert first["readings"][0]["value"] == pytest.approx(float(shown[1]), abs=0.001)


def test_subscriber_restart(device, site, broker):
    with Subscriber(site, broker) as first, device(broker, *BRISK) as running:
        first.wait("sample")
        first.kill()
        running.wait_for("the subscriber does not answer: check")
        ids = stored(running)
        with Subscriber(site, broker) as second:
            second.wait_for(1, "sample", count=ids[-1][1])
    exported = [(sample["boot"], sample["count"]) for sample in site.export()]
    assert exported[: len(ids)] == ids


def test_broker_restart(device, site, broker):
    with Subscriber(site, broker) as subscriber, device(broker, *BRISK) as running:
        subscriber.wait("sample")
        broker.kill()
        running.wait_for(f"{broker.port}: cannot reach the broker: check")
        ids = stored(running)
        broker.start()
        expect_all_once(site, subscriber, ids)
        subscriber.until(lambda: any(each["reconnects"] for each in subscriber.of("health")))


def test_power_cut_keeps_the_outbox(boot, site, broker):
    image = site.provision("a", broker, *BRISK).read_bytes()
    with Subscriber(site, broker) as subscriber:
        with boot(image) as running:
            subscriber.wait("sample")
            broker.kill()
            running.wait_for("stored", len(stored(running)) + 10)
        ids = stored(running)
        broker.start()
        with boot(image) as running:
            assert int(running.wait_for(r"(\d+) waiting in flash")[1]) >= 9
            running.wait_for(f"stored {ids[0][0] + 1}:0")
            expect_all_once(site, subscriber, ids + stored(running))


def test_bad_downlinks_are_counted_and_dropped(device, site, broker):
    sealed = b"\x02\x00\x23" + bytes(35)
    bad = [b"", b"\xff", sealed, sealed[:-1], bytes(2251), bytes(2252), bytes(8192), bytes(100_000)]
    options = ("--interval", 0.05, "--probe-interval", 1, "--timeout", 60)
    with (
        Subscriber(site, broker) as subscriber,
        Wire(broker) as wire,
        device(broker, *options) as running,
    ):
        subscriber.wait("sample")
        for payload in bad:
            wire.publish("pqmqtt/a/down", payload)
        running.wait_for("dropped a downlink", len(bad))
        subscriber.wait("health", downlinks_dropped=len(bad))
        running.wait_for("delivered", len(running.matches("delivered")) + 1)
    sizes = [int(line[1]) for line in running.matches(r"dropped a downlink of (\d+)")]
    assert sizes == [len(payload) for payload in bad]
    assert not running.matches("disconnected")


def test_status_and_last_will(device, broker):
    with Wire(broker) as wire:
        wire.subscribe("pqmqtt/a/status")
        with device(broker):
            wire.until(lambda: len(wire.messages) == 1)
        wire.until(lambda: len(wire.messages) == 2)
        assert [payload for _, payload in wire.messages] == [b"online", b"offline"]


def test_a_broker_that_retains_nothing(device, site):
    with (
        Mosquitto(extra=["retain_available false"]) as broker,
        Subscriber(site, broker) as subscriber,
        device(broker, *BRISK) as running,
    ):
        subscriber.wait_for(1, "sample")
        assert not running.matches("cannot reach")


@pytest.mark.parametrize(
    ("password", "line"),
    [("right", "connected to the broker"), ("wrong", "refused the login: check the user")],
)
def test_login(device, tmp_path, password, line):
    (tmp_path / "password").write_text(password)
    login = ("--broker-user", "a", "--broker-password-file", tmp_path / "password")
    with Mosquitto(users={"a": "right"}) as broker, device(broker, *login) as running:
        running.wait_for(line)
    assert not running.matches(password)


def test_a_refused_keep_alive_is_named(device, broker):
    with in_front_of(broker, refuses_the_keep_alive) as url, device(url) as running:
        running.wait_for("refused the keep-alive")


def test_a_clash_is_named(device, broker):
    with device(broker) as running:
        running.wait_for("connected to the broker")
        with Wire(broker, client_id="pqmqtt/a"):
            running.wait_for("same client id")


@contextmanager
def greeted(device, code, *options):
    """A device whose broker accepts it, answers its subscription with `code`, and says no more."""
    with socket.create_server((HOST, 0)) as server:
        server.settimeout(PATIENCE_S)
        with device(f"mqtt://{HOST}:{server.getsockname()[1]}", *options) as running:
            connection, _ = server.accept()
            with connection:
                connection.recv(1024)
                connection.sendall(CONNACK)
                message_id = connection.recv(1024)[2:4]
                connection.sendall(b"\x90\x03" + message_id + bytes([code]))
                yield running


def test_a_silent_link_is_dropped_within_two_keepalive_periods(device):
    with greeted(device, 0, "--keepalive", 2) as running:
        up, down = (
            60 * int(line[1]) + float(line[2])
            for state in ("connected", "disconnected")
            for line in [running.wait_for(rf"(\d+):([\d.]+),\d+\] <inf> app: {state}")]
        )
        running.wait_for("fell silent: check")
    assert 2 < down - up <= 4


def test_a_refused_subscription(device):
    with greeted(device, 0x80) as running:
        running.wait_for("refused the subscription: check its access list")
    assert not running.matches("connected to the broker")


def test_an_unreachable_broker_is_reported_once(boot, site, broker):
    image = site.provision("a", broker).read_bytes()
    broker.kill()
    with boot(image, "--no-rt", "--stop_at=300") as running:
        assert running.process.wait(PATIENCE_S) == 0
    assert len(running.matches("<err>")) == len(running.matches("cannot reach the broker")) == 1


def flipped(image):
    return image[:100] + bytes([image[100] ^ 1]) + image[101:]


@pytest.mark.parametrize(
    ("options", "change", "cause"),
    [
        ((), lambda image: b"", "there is no provisioning image"),
        ((), lambda image: image[:-100], "is damaged"),
        ((), flipped, "is damaged"),
        (("--signature", "ML-DSA-87"), bytes, "lacks the provisioned algorithms"),
        (("--kem", "ML-KEM-512"), bytes, "lacks the provisioned algorithms"),
        (("--hybrid",), bytes, "lacks the provisioned algorithms"),
    ],
)
def test_an_unusable_image_leaves_it_idle(boot, site, broker, tmp_path, options, change, cause):
    image = site.provision("a", broker, *options).read_bytes()
    with boot(change(image), "--no-rt", "--stop_at=100") as running:
        assert running.process.wait(PATIENCE_S) == 0
    assert len(running.matches(f"<err> .*{cause}.*: ")) == 1
    assert len(running.matches(f"idle: .*{cause}")) == 3
    assert "New connection" not in broker.log
    data = (tmp_path / "flash.bin").read_bytes()
    assert set(data[firmware.PROVISION_OFFSET + firmware.PROVISION_BYTES :]) == {0xFF}


def test_write_flash_replaces_only_the_image(tmp_path):
    flash = tmp_path / "flash.bin"
    flash.write_bytes(bytes(firmware.FLASH_BYTES))
    firmware.write_flash(flash, b"new")
    data = flash.read_bytes()
    assert data[firmware.PROVISION_OFFSET :].startswith(b"new\xff")
    assert data.count(0) == firmware.FLASH_BYTES - firmware.PROVISION_BYTES

    flash.write_bytes(b"someone's notes")
    with pytest.raises(ToolError, match="not a flash file"):
        firmware.write_flash(flash, b"new")
    assert flash.read_bytes() == b"someone's notes"
