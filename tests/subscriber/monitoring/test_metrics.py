"""`subscribe --metrics`: what it counts, and whether its health is true."""

import signal
import socket
import sqlite3
from contextlib import ExitStack, closing

import psutil
import pytest

from pqmqtt._monitoring.health import STALL_S, Health
from pqmqtt._site.folder import DATABASE
from pqmqtt._subscriber.events import Ready
from tests.subscriber.monitoring.watching import eventually, failing, get, scrape, scrape_once
from tests.support.device import gap, now_us, sample
from tests.support.subscriber import Subscriber
from tests.support.wire import Wire
from tools.support.mosquitto import HOST, free_port


@pytest.fixture
def port():
    return free_port()


def of_devices(values):
    return {key: value for key, value in values.items() if key[0].startswith("device_last")}


def test_counts_and_what_outlasts_a_restart(site, database, broker, provision, port, cli):
    began_s = now_us() // 10**6
    device, *_ = (provision(name) for name in ("a", "never-heard", "gone"))
    with Subscriber(site, broker, "--metrics", port) as subscriber, Wire(broker) as wire:
        blank = scrape(port)
        wire.shake_hands(device)
        for number in range(300):
            wire.publish(f"pqmqtt/stranger{number}/up", b"junk", 0)
        future = sample(2, time_us=2**64 - 1)
        for body in sample(1) + future, sample(1), sample(1, b""), gap((1, 3), (1, 4), 2):
            wire.send(device, "signed-sealed", body)
        subscriber.wait("gap")
        cli("revoke", "gone", "--site", site)
        values = scrape(port)

    assert values["frames_total", "signed-sealed"] == values["commit_seconds_count"] == 3
    assert [values["samples_total", each] for each in ("new", "duplicate", "conflict")] == [2, 1, 1]
    assert values["rejections_total", "unknown-device"] == 300
    assert values["handshakes_total"] == 1
    assert (values["latency_seconds_count"], values["latency_seconds_sum"]) == (1, 0)
    assert (values["devices", "active"], values["devices", "revoked"]) == (2, 1)
    assert values["shares_served"] == 16
    assert values.keys() ^ blank.keys() == {
        ("device_last_gap_timestamp_seconds", "a"),
        ("device_last_conflict_timestamp_seconds", "a"),
        ("device_last_heard_timestamp_seconds", "gone"),
        ("device_last_sample_timestamp_seconds", "a"),
        ("device_state", "gone", "no-samples"),
        ("device_state", "a", "no-samples"),
        ("device_state", "a", "alerting"),
        ("reading", "a", "0", "temperature", "°C"),
    }
    assert len(of_devices(values)) == 5
    assert all(began_s <= each <= now_us() / 10**6 for each in of_devices(values).values())
    with Subscriber(site, broker, "--metrics", port):
        assert of_devices(scrape(port)) == of_devices(values)


def test_health_follows_the_broker_and_a_locked_store(site, broker, provision, port):
    device = provision("a", "--modes", "signed")
    with Subscriber(site, broker, "--metrics", port) as subscriber:
        eventually(lambda: failing(port) == set())
        broker.kill()
        subscriber.wait("broker", ok=False)
        eventually(lambda: failing(port) == {"broker"})
        assert scrape(port)["healthy", "broker"] == 0
        broker.start()
        subscriber.wait("broker", ok=True)
        eventually(lambda: failing(port) == set())

        with closing(sqlite3.connect(site / DATABASE)) as other, Wire(broker) as wire:
            other.execute("BEGIN IMMEDIATE")
            wire.send(device, "signed", sample(1))
            subscriber.wait("store", ok=False)
            eventually(lambda: failing(port) == {"store"})
        subscriber.wait("store", ok=True)
        eventually(lambda: failing(port) == set())


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_an_idle_subscriber_knows_that_its_store_is_gone(site, database, postgres, broker, port):
    with Subscriber(site, broker, "--metrics", port):
        postgres.kill()
        try:
            assert "store" in failing(port)
            values = scrape_once(port)
            assert values["healthy", "store"] == 0
            assert ("devices", "active") not in values
        finally:
            postgres.start()
        eventually(lambda: failing(port) == set())


def test_a_loop_that_stops_turning_is_unhealthy():
    now = 0
    health = Health(lambda: now)
    assert health.parts(store_answers=True) == {"broker": False, "store": True, "loop": True}
    health.note(Ready())
    now = STALL_S
    assert health.parts(store_answers=True) == {"broker": True, "store": True, "loop": False}
    health.turned()
    assert all(health.parts(store_answers=True).values())


def test_it_listens_on_loopback_and_bears_bad_clients(site, broker, port):
    with Subscriber(site, broker, "--metrics", port) as subscriber, ExitStack() as stack:
        sockets = psutil.Process(subscriber.process.pid).net_connections()
        assert [each.laddr for each in sockets if each.status == "LISTEN"] == [(HOST, port)]
        for junk in b"", b"GET /met", b"\x16\x03\x01\0\0\r\n\r\n":
            stack.enter_context(socket.create_connection((HOST, port))).sendall(junk)
        assert get(port, "/other")[0] == 404
        eventually(lambda: failing(port) == set())
        assert subscriber.stop(signal.SIGINT) == 0
    assert "Traceback" not in subscriber.stderr


def test_a_port_in_use_is_one_line(site, broker, cli):
    options = ["--site", site, "--broker", broker.url, "--metrics", broker.port]
    assert "give --metrics another" in cli.fails("subscribe", *options)


@pytest.mark.parametrize("address", ["", "0", "65536", ":9883", "host", "http://a:1", "::1:9883"])
def test_a_bad_address_is_one_line(site, broker, cli, address):
    options = ["--site", site, "--broker", broker.url, "--metrics", address]
    assert "write a port" in cli.fails("subscribe", *options, status=2)
