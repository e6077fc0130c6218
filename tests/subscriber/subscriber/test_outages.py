"""The subscriber loses nothing when the broker, the store or its own process fails."""

import resource
from contextlib import contextmanager
from pathlib import Path

import pytest

from pqmqtt._subscriber.inbox import MAX_HELD_BYTES
from tests.subscriber.stores import locked
from tests.support.device import sample, tlv
from tests.support.small_disk import on_a_small_disk
from tests.support.subscriber import COMMAND, Subscriber, export
from tests.support.wire import Wire
from tools.support.mosquitto import Mosquitto


def counts(events):
    return sorted(event["count"] for event in events)


def test_a_broker_that_restarts_with_no_state_is_said_once(site, broker, provision):
    device = provision("a")
    with Subscriber(site, broker) as subscriber:
        with Wire(broker) as wire:
            wire.shake_hands(device)
        broker.kill()
        subscriber.wait("broker", ok=False)
        with pytest.raises(AssertionError):
            subscriber.wait(timeout=0.5)
        broker.start()
        subscriber.wait("broker", ok=True)
        with Wire(broker) as wire:
            wire.send(device, "signed-sealed", sample(1))
        subscriber.wait("sample")
    assert subscriber.stderr.count("trying again") == len(subscriber.of("ready")) == 1


@pytest.mark.usefixtures("database")
def test_the_broker_keeps_frames_for_an_absent_subscriber(cli, site, provision):
    device = provision("a", "--modes", "signed")
    with Mosquitto(persistence=True) as broker:
        cli("subscribe", "--site", site, "--broker", broker.url, "--duration", 0.001)
        with Wire(broker) as wire:
            for count in range(10):
                wire.send(device, "signed", sample(count), qos=1 + count % 2)
        broker.restart()
        with Subscriber(site, broker, "--count", 10) as subscriber:
            assert subscriber.finish() == 0
    assert subscriber.events[0] == {"event": "ready"}
    assert counts(subscriber.of("sample")) == list(range(10))


@pytest.mark.usefixtures("database")
@pytest.mark.parametrize("qos", [1, 2])
def test_nothing_is_acknowledged_before_its_commit(site, provision, qos):
    device = provision("a", "--modes", "signed")
    with Mosquitto(extra=["max_inflight_messages 5"]) as broker, Wire(broker) as wire:
        with Subscriber(site, broker) as subscriber, locked(site):
            for count in range(20):
                wire.send(device, "signed", sample(count), qos)
            subscriber.wait("store", ok=False)
            subscriber.kill()
        with Subscriber(site, broker, "--count", 20) as subscriber:
            assert subscriber.finish() == 0
        # Had any of them been left unacknowledged, it would come again before this one.
        wire.send(device, "signed", sample(20), qos)
        with Subscriber(site, broker, "--count", 1) as subscriber:
            assert subscriber.finish() == 0
    assert counts(subscriber.of(device="a")) == [20]
    assert counts(export(site)) == list(range(21))


@contextmanager
def a_lock(site, _):
    with locked(site):
        yield "locked"


@contextmanager
def a_quota(_, process):
    before = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield "quota"
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, before)


@contextmanager
def a_full_disk(site, process):
    filler = Path(f"/proc/{process.pid}/root{site.parent}/disk/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(4 << 20))
    yield "disk is full"
    filler.unlink()


@pytest.mark.parametrize("fault", [a_lock, a_quota, a_full_disk])
def test_a_failing_store_stops_receipts_and_recovers(site, broker, provision, fault):
    device = provision("a")
    folder, command = site, COMMAND
    if fault is a_full_disk:
        disk = site.parent / "disk"
        folder, command = disk / "site", [*on_a_small_disk(site, disk, 4), *COMMAND]
    with Subscriber(folder, broker, command=command) as subscriber, Wire(broker) as wire:
        wire.shake_hands(device)
        with fault(site, subscriber.process) as cause:
            for count in range(30):
                wire.send(device, "signed-sealed", sample(count), qos=count % 3)
            assert cause in subscriber.wait("store", ok=False)["message"]
            wire.subscribe("a/round/trip")
            assert device.receipts == subscriber.of("sample") == []
        subscriber.wait("store", ok=True)
        wire.until(lambda: len(device.receipted) == 30)
    assert counts(subscriber.of("sample")) == list(range(30))
    assert subscriber.stderr.count(cause) == 1


def test_what_does_not_fit_in_memory_is_left_with_the_broker(site, provision):
    device = provision("a", "--modes", "sealed")
    total = MAX_HELD_BYTES // 16_000 + 50
    with (
        Mosquitto(extra=["max_inflight_messages 1000"]) as broker,
        Subscriber(site, broker) as subscriber,
        Wire(broker) as wire,
    ):
        wire.shake_hands(device)
        with locked(site):
            wire.send(device, "sealed", sample(0))
            subscriber.wait("store", ok=False)
            for count in range(1, total):
                wire.send(device, "sealed", sample(count, tlv(0x7F, bytes(16_000))))
            wire.until(lambda: unread(broker) == 0)
        assert counts(subscriber.wait_for(total, "sample")) == list(range(total))
        assert broker.log.count(" as pqmqtt-") == 2
    assert subscriber.of("rejected", "duplicate", "broker") == []


def unread(broker):
    """The bytes in the kernel's queues for the broker's connections."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    ours = [row for row in rows if f"0100007F:{broker.port:04X}" in row[1:3] and row[3] == "01"]
    return sum(int(size, 16) for row in ours for size in row[4].split(":"))
