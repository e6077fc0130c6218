"""Several real subscribers on one PostgreSQL and one Mosquitto."""

import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from pqmqtt._protocol.shares import SHARES, share_of
from tests.subscriber.stores import query
from tests.support.device import read_image, sample
from tests.support.relay import Relay
from tests.support.subscriber import PATIENCE_S, Subscriber, export, pqmqtt
from tests.support.wire import Wire
from tools.support import hostbuild
from tools.support.mosquitto import Mosquitto

ALL = list(range(SHARES))
NAMES = [next(f"d{n}" for n in range(999) if share_of(f"d{n}") == share) for share in ALL]
LOG = ["log_type subscribe", "log_type unsubscribe"]


@pytest.fixture
def broker():
    with Mosquitto(extra=LOG) as running:
        yield running


@pytest.fixture
def database(postgres):
    return postgres.new_schema()


@pytest.fixture
def start(site, database):
    """Starts a subscriber. Keywords replace the constants of _cluster."""

    def run(broker, **constants):
        script = f"""if True:
            import sys
            from pqmqtt import _cli
            from pqmqtt._subscriber import cluster
            vars(cluster).update({ {"RENEW_S": 0.1} | constants })
            sys.exit(_cli.main())"""
        command = (sys.executable, "-c", script)
        return stack.enter_context(Subscriber(site, broker, command=command))

    with ExitStack() as stack:
        yield run


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def subscriptions(broker):
    """The uplink filters that the broker's log says are in force."""
    last = {
        (client, topic): qos
        for client, qos, topic in re.findall(r"(\S+) (?:(\d) )?(\S+/up)$", broker.log, re.M)
    }
    return {topic for (_, topic), qos in last.items() if qos}


def login(site, name):
    return name, read_image((site.parent / f"{name}.bin").read_bytes())[0x08].decode()


def served(subscriber):
    return said[-1]["served"] if (said := subscriber.of("shares")) else []


def settle(*subscribers):
    def even():
        each = [served(subscriber) for subscriber in subscribers]
        whole = sorted(share for shares in each for share in shares) == ALL
        return whole and min(map(len, each)) >= SHARES // len(each)

    eventually(even)


def stored(site):
    return sorted((row["device"], row["count"]) for row in export(site))


def samples(*subscribers):
    return sorted((e["device"], e["count"]) for each in subscribers for e in each.of("sample"))


def test_each_device_goes_to_one_subscriber(site, start, provision, site_broker):
    devices = [provision(name) for name in NAMES]
    broker = site_broker(*LOG)
    subscribers = [start(broker) for _ in range(3)]
    settle(*subscribers)
    eventually(lambda: "pqmqtt/+/up" not in subscriptions(broker))
    for device in devices:
        with Wire(broker, *login(site, device.name)) as wire:
            wire.shake_hands(device)
            wire.send(device, "signed-sealed", sample(0))
            wire.until(lambda device=device: device.receipted)
    for each in subscribers:
        heard = each.wait_for(len(served(each)), "sample")
        assert sorted(share_of(event["device"]) for event in heard) == served(each)
        assert each.of("rejected", "duplicate", "broker", "store") == []


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_devices_that_never_resend_lose_nothing(site, broker, start, provision, how):
    devices = [provision(name, "--modes", "signed") for name in NAMES]
    rounds = iter(range(100))

    def send():
        count = next(rounds)
        for device in devices:
            wire.send(device, "signed", sample(count), qos=1 + count % 2)

    with Wire(broker) as wire:
        first = start(broker)
        send()
        second = start(broker)
        send()
        settle(first, second)
        # What is sent to a frozen subscriber stays unacknowledged in its sessions.
        first.process.send_signal(signal.SIGSTOP)
        send()
        first.process.send_signal(how)
        first.process.send_signal(signal.SIGCONT)
        first.finish()
        send()
        settle(second)
        send()
    expected = sorted((name, count) for name in NAMES for count in range(5))
    eventually(lambda: query(site, "SELECT count(*) FROM samples") == [(len(expected),)])
    assert stored(site) == expected
    said = samples(first, second)
    assert len(said) == len(set(said))


def test_the_last_one_left_hears_strangers_again(site, broker, start):
    first, second = start(broker), start(broker)
    settle(first, second)
    first.kill()
    eventually(lambda: query(site, "SELECT share FROM leases WHERE state != 'unused'") == [(0,)])
    with Wire(broker) as wire:
        wire.publish("pqmqtt/stranger/up", b"junk")
    assert second.wait("rejected")["reason"] == "unknown-device"
    assert subscriptions(broker) == {"pqmqtt/+/up"}


def test_a_frozen_subscriber_loses_its_leases_and_joins_again(site, broker, start, provision):
    devices = [provision(name, "--modes", "signed") for name in NAMES]
    first, second = start(broker, LEASE_S=3), start(broker, LEASE_S=3)
    settle(first, second)
    first.process.send_signal(signal.SIGSTOP)
    with Wire(broker) as wire:
        for device in devices:
            wire.send(device, "signed", sample(0))
    try:
        second.wait_for(SHARES, "sample")
    finally:
        first.process.send_signal(signal.SIGCONT)
    settle(first, second)
    assert first.of("sample") == []
    assert stored(site) == sorted((name, 0) for name in NAMES)


def test_an_outage_of_the_database_moves_no_device(site, broker, start, provision, postgres):
    devices = [provision(name) for name in NAMES]
    first, second = start(broker, LEASE_S=60), start(broker, LEASE_S=60)
    settle(first, second)
    eventually(lambda: "pqmqtt/+/up" not in subscriptions(broker))
    before = first.of("shares"), second.of("shares")
    with Wire(broker) as wire:
        for device in devices:
            wire.shake_hands(device)
        postgres.kill()
        try:
            for device in devices:
                wire.send(device, "signed-sealed", sample(0))
            for each in (first, second):
                each.wait("store", ok=False)
            assert not any(device.receipts for device in devices)
            # The other must not take this one for dead, just for being back later.
            second.process.send_signal(signal.SIGSTOP)
        finally:
            postgres.start()
        first.wait("store", ok=True)
        time.sleep(0.5)
        second.process.send_signal(signal.SIGCONT)
        wire.until(lambda: all(device.receipted for device in devices))
    assert (first.of("shares"), second.of("shares")) == before
    assert stored(site) == sorted((name, 0) for name in NAMES)


def test_a_subscriber_without_the_broker_stands_aside(broker, start):
    first = start(broker)
    with Relay(broker) as relay:
        second = start(relay, CUT_OFF_S=1, _PROBE_S=0.1)
        settle(first, second)
        relay.cut()
        second.wait("shares", subscribers=0)
        settle(first)
        relay.mend()
        settle(first, second)
        second.wait("broker", ok=True)


def test_a_device_enrolled_later_is_served(broker, start, provision):
    first, second = start(broker), start(broker)
    settle(first, second)
    eventually(lambda: "pqmqtt/+/up" not in subscriptions(broker))
    device = provision("late")
    eventually(lambda: device.up in subscriptions(broker))
    with Wire(broker) as wire:
        wire.shake_hands(device)


def test_a_newcomer_that_the_broker_refuses_harms_nobody(site, start, provision, site_broker):
    device = provision("a")
    passwords = site / "mosquitto" / "passwords"
    kept = (line for line in passwords.read_text().splitlines(True) if "subscriber." not in line)
    passwords.write_text("".join(kept))
    broker = site_broker()
    first = start(broker)
    refused = pqmqtt("subscribe", "--site", site, "--broker", broker.url, check=False)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "refused the login" in refused.stderr
    eventually(lambda: query(site, "SELECT share FROM leases WHERE state != 'unused'") == [(0,)])
    with Wire(broker, *login(site, "a")) as wire:
        wire.shake_hands(device)
    assert served(first) == ALL


def test_publishers_carry_on_through_kills(cli, site, broker, start, tmp_path):
    subscribers = [start(broker) for _ in range(3)]
    settle(*subscribers)
    names, total = [NAMES[share] for each in subscribers for share in served(each)[:2]], 150
    with ExitStack() as stack:
        publishers = []
        for qos, name in enumerate(names):
            image = tmp_path / f"{name}.bin"
            options = ["--qos", qos % 3, "--timeout", 0.3, "--output", image]
            cli("provision", name, "--site", site, "--broker", broker.url, *options)
            files = ["--image", image, "--storage", f"{image}.storage"]
            command = [hostbuild.build("pqmqtt-publisher"), *files]
            publishers.append(stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE)))
            stack.callback(publishers[-1].kill)

        def feed():
            for each in publishers:
                each.stdin.write(b"voltage=3.3\n" * (total // 3))
                each.stdin.flush()

        for victim in subscribers[:2]:
            feed()
            eventually(lambda: {name for name, _ in samples(*subscribers)} == set(names))
            victim.kill()
        feed()
        for each in publishers:
            each.stdin.close()
        assert [each.wait(PATIENCE_S) for each in publishers] == [0] * len(names)
    assert stored(site) == sorted((name, count) for name in names for count in range(total))
    said = samples(*subscribers)
    assert len(said) == len(set(said))
    assert not any(each.of("conflict") for each in subscribers)
