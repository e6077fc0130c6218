"""`pqmqtt subscribe` as a user runs it, through a real Mosquitto."""

import copy
import json
import os
import pty
import signal
import socket
import subprocess
import time

import pytest

from pqmqtt._protocol.model import Reason
from pqmqtt._site.folder import Site
from tests.subscriber.rig import flip, names
from tests.support.device import Device, now_us, plain, sample, timing
from tests.support.subscriber import COMMAND, Subscriber, export
from tests.support.wire import Wire
from tools.support.mosquitto import Mosquitto


@pytest.mark.usefixtures("database")
def test_every_rejection_is_followed_by_a_good_frame(site, broker, provision):
    device, other, gone = (provision(name, "--modes", "signed,signed-sealed") for name in "abc")
    with Site(site).open_store() as store:
        store.devices.revoke("c", 0)
    with Subscriber(site, broker) as subscriber, Wire(broker) as wire:
        wire.shake_hands(device)
        signed, sealed = device.signed(sample(100)), device.frame("signed-sealed", sample(101))
        for frame in (signed, sealed):
            wire.publish(device.up, frame)
            subscriber.wait("sample")
        impostor = Device("a")
        cases = [
            ("malformed", device.up, b""),
            ("malformed", device.up, signed[:-1]),
            ("malformed", device.up, signed + b"\0"),
            ("too-large", device.up, bytes(200_000)),
            ("unknown-device", "pqmqtt/stranger/up", signed),
            ("unknown-device", "pqmqtt/\u202e'; DROP TABLE samples/up", signed),
            ("revoked", gone.up, gone.signed(sample(1))),
            ("mode-not-allowed", device.up, plain(sample(102))),
            ("mode-not-allowed", device.up, device.frame("sealed", sample(102))),
            ("unknown-key", device.up, Device("a", key_id=2).signed(sample(102))),
            ("unknown-key", device.up, Device("a", alg=0x65).signed(sample(102))),
            ("bad-signature", device.up, impostor.signed(sample(102))),
            ("bad-signature", device.up, flip(signed, 12)),
            ("bad-signature", device.up, device.signed(sample(102), context="pqmqtt/1/up/b")),
            ("bad-signature", other.up, signed),
            ("unknown-session", other.up, sealed),
            ("bad-seal", device.up, flip(sealed, 40)),
            ("replayed", device.up, sealed),
            ("duplicate", device.up, signed),
            ("conflict", device.up, device.signed(sample(100, b""))),
        ]
        for count, (expected, topic, frame) in enumerate(cases):
            wire.publish(topic, frame)
            wire.send(device, "signed-sealed", sample(count))
            # The conflict's alert comes before or after the sample, as the commits fall.
            kinds = ("rejected", "duplicate", "conflict", "sample")
            assert names([subscriber.wait(*kinds) for _ in range(2)]) == [expected, "sample"]

        forger = copy.copy(device)
        while not subscriber.of(reason="rate-limited"):
            wire.publish(device.up, forger.hello())
        wire.send(device, "signed-sealed", sample(len(cases)))
        wire.probe(device)
    assert {event["reason"] for event in subscriber.of("rejected")} == set(Reason)
    stored = {(row["boot"], row["count"]) for row in export(site)}
    assert stored == device.receipted == {(1, n) for n in [*range(len(cases) + 1), 100, 101]}


@pytest.mark.usefixtures("database")
def test_twenty_large_frames_at_each_qos_and_the_summary(site, broker, provision):
    with Subscriber(site, broker, "--count", 60) as subscriber, Wire(broker) as wire:
        device = provision("late", "--signature", "ML-DSA-87", "--kem", "ML-KEM-1024")
        wire.shake_hands(device, error=500)
        for count in range(60):
            content = sample(count, time_us=now_us()) + timing(count, 1, 2, 3, 4, qos=count // 20)
            wire.send(device, "signed-sealed", content, qos=count // 20)
        assert subscriber.finish() == 0
        wire.until(lambda: len(device.receipted) == 60)
    samples, summary = subscriber.of("sample"), subscriber.events[-1]
    assert [(each["count"], each["qos"]) for each in samples] == [(n, n // 20) for n in range(60)]
    assert all(each["latency_ms"] > each["verify_ms"] > 0 for each in samples)
    levels = [
        (each["qos"], each["samples"], each["latency_error_ms"]) for each in summary["levels"]
    ]
    assert levels == [(0, 20, 0.5), (1, 20, 0.5), (2, 20, 0.5)]
    assert "QoS 2" in subscriber.stderr


def test_one_subscriber_to_a_site_and_a_clean_stop(cli, site, broker):
    for how in (signal.SIGINT, signal.SIGTERM):
        with Subscriber(site, broker, "--count", 5) as subscriber:
            error = cli.fails("subscribe", "--site", site, "--broker", broker.url)
            assert "another subscriber" in error
            assert subscriber.stop(how) == 0
        assert names(subscriber.events) == ["ready", "summary"]


def test_time_running_out_fails_only_a_count(site, broker):
    for options, status in (([], 0), (["--count", 1], 1)):
        with Subscriber(site, broker, "--duration", 0.001, *options) as subscriber:
            assert subscriber.finish() == status
        assert ("only 0 of 1 samples" in subscriber.stderr) == bool(status)


def test_an_unreachable_broker_is_one_line(cli, site, broker):
    broker.stop()
    assert "cannot reach" in cli.fails("subscribe", "--site", site, "--broker", broker.url)


def test_a_silent_listener_is_one_line(cli, site, monkeypatch):
    monkeypatch.setattr("pqmqtt._subscriber.intake._SUBSCRIBE_TIMEOUT_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"mqtt://127.0.0.1:{listener.getsockname()[1]}"
        assert "does not answer" in cli.fails("subscribe", "--site", site, "--broker", url)


def test_a_login_comes_from_a_file_or_the_environment(cli, site, tmp_path, monkeypatch):
    (tmp_path / "password").write_text("right horse\r\n")
    with Mosquitto(users={"me": "right horse"}) as broker:
        command = ["subscribe", "--site", site, "--broker", broker.url, "--duration", 0.001]
        assert "refused the login" in cli.fails(*command)
        monkeypatch.setenv("PQMQTT_BROKER_PASSWORD", "wrong horse")
        assert "--broker-user" in cli.fails(*command, status=2)
        error = cli.fails(*command, "--broker-user", "me")
        assert "refused the login" in error
        assert "horse" not in error
        assert "not UTF-8" in cli.fails(*command, "--broker-user", "m\udce9")
        monkeypatch.setenv("PQMQTT_BROKER_USER", "me")
        assert "ready" in cli(*command, "--broker-password-file", tmp_path / "password")
        monkeypatch.setenv("PQMQTT_BROKER_PASSWORD", "right horse")
        assert "ready" in cli(*command)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_a_terminal_gets_the_live_view(site, broker, provision, encoding):
    device = provision("shed", "--modes", "signed")
    with Wire(broker) as wire:
        wire.publish(device.up, device.signed(sample(1)), retain=True)
    ours, theirs = pty.openpty()
    command = [*COMMAND, "subscribe", "--site", site, "--broker", broker.url, "--count", "1"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "PYTHONIOENCODING": encoding}
    with (
        subprocess.Popen(command, stdout=theirs, env=environment) as process,
        open(ours, "rb") as tty,
    ):
        os.close(theirs)
        shown = b""
        while b"came signed" not in shown.partition(b"Samples")[2]:
            shown += tty.readline()
        assert process.wait() == 0
    reading = "21.5 °C".encode(encoding, "backslashreplace")
    assert all(text in shown for text in (b"shed", reading, b"QoS 1"))
    assert b'"event"' not in shown


@pytest.mark.parametrize("output", ["closed pipe", "/dev/full"])
def test_output_that_cannot_be_written_is_no_traceback(rig, site, output):
    rig.send(rig.enrol(), "plain", b"".join(map(sample, range(400))))
    if output == "closed pipe":
        reader, output = os.pipe()
        os.close(reader)
    with open(output, "wb") as file:
        command = [*COMMAND, "export", "--site", site]
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, output == "/dev/full")


def test_a_signal_cuts_no_line_short_when_output_is_unbuffered(site, broker, provision):
    device = provision("a", "--modes", "plain")
    command = [*COMMAND, "subscribe", "--site", site, "--broker", broker.url, "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, env=environment, **pipes) as process, Wire(broker) as wire:
        assert b"ready" in process.stdout.readline()
        wire.send(device, "plain", b"".join(map(sample, range(500))))
        # The events of that frame are one write, of more than the pipe holds.
        start = process.stdout.read(1)
        process.terminate()
        time.sleep(0.1)
        lines = (start + process.stdout.read()).splitlines()
    assert [json.loads(line)["event"] for line in lines] == ["sample"] * 500 + ["summary"]
