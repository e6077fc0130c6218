"""What the Linux publisher and `pqmqtt publish` must do alike."""

import json
import random
import subprocess
import time
from fractions import Fraction

import pytest

from tests.subscriber.monitoring.watching import eventually
from tests.support.proxy import (
    SUBSCRIBE,
    closes_after_the_subscription,
    in_front_of,
    refuses_the_keep_alive,
)
from tests.support.subscriber import COMMAND, PATIENCE_S, Site, Subscriber, pqmqtt
from tests.support.wire import Wire
from tools.support.mosquitto import Mosquitto, free_port

pytestmark = pytest.mark.parametrize("language", ["c", "python"])


@pytest.fixture
def command(gateway, language):
    def make(image, *options):
        if language == "c":
            return gateway.command(image, *options)
        return [*COMMAND, "publish", "--json", "--image", image, *map(str, options)]

    return make


@pytest.fixture
def run(command):
    def publish(image, text, *options):
        arguments = command(image, *options)
        return subprocess.run(
            arguments, input=text, text=True, capture_output=True, timeout=PATIENCE_S
        )

    return publish


def test_exponents_are_exact_and_a_failed_reading_costs_only_itself(
    run, language, site, broker, subscriber
):
    chance = random.Random(6)
    cases = {"5e-05": 50, "1.25E+06": 1_250_000 * 10**6, "-5e-7": -1, "4.9e-7": 0, "5e-8": 0}
    cases |= {"0e" + "9" * 30: 0, "1e-" + "9" * 30: 0, "0." + "0" * 3000 + "7e3001": 7 * 10**6}
    for _ in range(60):
        text = f"{chance.randrange(1000)}.{chance.randrange(10**5)}e{chance.randrange(-12, 6)}"
        cases[text] = int(Fraction(text) * 10**6 + Fraction(1, 2))
    failed = ["nan", "-NaN", "inf", "+Infinity", "9.9e37", "1e" + "9" * 30, "9223372036855"]
    text = "".join(f"temperature={each} humidity=40 voltage.1={each}\n" for each in failed)
    text += "".join(f"0x40={each}\n" for each in cases) + "pressure=nan\n"
    name = f"numbers-{language}"
    done = run(site.provision(name, broker, "--modes", "sealed"), text)
    samples = subscriber.wait_for(len(failed) + len(cases), "sample", device=name)
    values = [[round(each["value"] * 10**6) for each in row["readings"]] for row in samples]
    assert values == [[40 * 10**6]] * len(failed) + [[each] for each in cases.values()]
    assert done.returncode == 1
    assert done.stderr.count("too large: temperature, voltage.1; check") == len(failed)
    assert "too large: pressure; check" in done.stderr


def test_a_run_with_no_broker_has_the_hosts_time_and_its_backlog_is_told_gone(
    run, language, site, broker, subscriber
):
    name = f"cron-{language}"
    image = site.provision(name, broker, "--modes", "sealed", "--batch-max", 1)
    assert run(image, "voltage=1\n").returncode == 0
    image.unlink()
    site.provision(name, f"127.0.0.1:{free_port()}", "--replace", "--modes", "sealed")
    before = time.time()
    assert run(image, "voltage=2\n" * 200, "--wait", 1).returncode == 1
    after = time.time()
    image.unlink()
    site.provision(name, broker, "--replace", "--modes", "sealed", "--batch-max", 1)
    assert run(image, "", "--count", 0).returncode == 0
    samples = subscriber.wait_for(201, "sample", device=name)[1:]
    assert all(before - 0.1 < each["time_us"] / 1e6 < after for each in samples)
    subscriber.wait_for(1, "health", device=name)
    subscriber.until(lambda: subscriber.of("health", device=name)[-1]["backlog"] == 0, 20)
    rows = map(json.loads, pqmqtt("devices", "--site", site, "--json").stdout.splitlines())
    assert [row["backlog"] for row in rows if row["device"] == name] == [0]
    assert not subscriber.of("health", device=name)[-1].get("reconnects")


@pytest.mark.parametrize("limit", ["message_size_limit 4096", "max_packet_size 4096"])
def test_a_broker_that_retains_nothing_and_limits_sizes(run, tmp_path, limit):
    site = Site(tmp_path / "site")
    with Mosquitto(extra=["retain_available false", limit]) as broker, Subscriber(site, broker):
        image = site.provision("a", broker, "--timeout", 0.2, "--batch", 200)
        done = run(image, "voltage=1\n" * 200)
    assert (done.returncode, len(site.export())) == (0, 200)
    assert "limit on a message's size" in done.stderr


def test_a_huge_retained_downlink_takes_no_memory(command, language, site, broker, subscriber):
    name, size = f"huge-{language}", 64 << 20
    image = site.provision(name, broker, "--modes", "sealed")
    peaks = []
    for payload in b"", bytes(size):
        with Wire(broker) as wire:
            wire.publish(f"pqmqtt/{name}/down", payload, retain=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(command(image), text=True, **pipes) as process:
            print("voltage=1", file=process.stdin, flush=True)
            subscriber.wait_for(len(peaks) + 1, "sample", device=name)
            with open(f"/proc/{process.pid}/status") as status:
                peaks += [int(line.split()[1]) << 10 for line in status if "VmHWM" in line]
        assert process.returncode == 0
    assert peaks[1] - peaks[0] < size // 4


def test_a_new_publisher_whose_login_is_refused_gives_up(run, language, site):
    with Mosquitto(users={"someone": "else"}) as broker:
        done = run(site.provision(f"refused-{language}", broker), "voltage=1\n", "--wait", 1)
    assert done.returncode == 1
    assert "refused the login" in done.stderr


def test_a_refused_keep_alive_is_named(run, language, site, broker):
    with in_front_of(broker, refuses_the_keep_alive) as url:
        done = run(site.provision(f"alive-{language}", url), "voltage=1\n", "--wait", 1)
    assert done.returncode == 1
    assert "max_keepalive" in done.stderr


def test_a_clash_is_named_once_and_the_waits_grow(command, language, site, broker):
    cuts = []

    def passes(kind, *packet):
        closes_after_the_subscription(kind, *packet)
        cuts.extend([time.monotonic()] * (kind == SUBSCRIBE))
        return True

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with in_front_of(broker, passes) as url:
        image = site.provision(f"clash-{language}", url)
        with subprocess.Popen(command(image), text=True, **pipes) as process:
            eventually(lambda: len(cuts) >= 6)
            process.terminate()
            said = process.stderr.read().splitlines()
    assert ["same client id" in line for line in said] == [False] * (len(said) - 1) + [True]
    assert cuts[5] - cuts[4] > 1


def test_samples_too_large_or_a_strangers_are_named_and_kept(command, run, tmp_path):
    site, storage = Site(tmp_path / "site"), ["--storage", tmp_path / "storage"]
    with Mosquitto(extra=["message_size_limit 2450"]) as broker, Subscriber(site, broker):
        image = site.provision("a", broker, "--timeout", 0.1)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command(image, *storage), text=True, **pipes) as process:
            print("voltage=1", file=process.stdin, flush=True)
            assert any("frame of a single sample" in line for line in process.stderr)
            process.terminate()
        assert run(image, "", *storage, "--wait", 1).returncode == 1
        stranger = Site(tmp_path / "other" / "site").provision("a", broker)
        done = run(stranger, "", *storage)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "kept and not sent" in done.stderr
