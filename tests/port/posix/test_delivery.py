"""The Linux publisher, through Mosquitto, to the subscriber."""

import json

import pytest

from pqmqtt._protocol.body import PREVIOUS_BYTES
from tests.support.subscriber import Site, Subscriber
from tests.support.wire import Wire

MODES = ["signed-sealed", "signed", "sealed", "sign-later", "plain"]


@pytest.mark.parametrize("qos", range(3))
@pytest.mark.parametrize("mode", MODES)
def test_every_mode_at_every_qos(gateway, site, broker, subscriber, mode, qos):
    name = f"{mode}-{qos}"
    image = site.provision(name, broker, "--modes", mode, "--qos", qos, "--interval", 0.01)
    assert gateway.run(image, "--simulate", "--count", 5).returncode == 0
    samples = subscriber.wait_for(5, "sample", device=name)
    assert [(e["count"], e["mode"], e["qos"]) for e in samples] == [
        (n, mode, qos) for n in range(5)
    ]
    assert all(e["latency_ms"] >= -e["latency_error_ms"] for e in samples)
    assert subscriber.wait_for(1, "timing", device=name)[0]["qos"] == qos
    signed = [row["signed"] for row in site.export() if row["device"] == name]
    assert signed == [mode not in ("sealed", "plain")] * 5


@pytest.mark.parametrize(
    ("qos", "kem"), [(0, ["ML-KEM-512"]), (1, ["ML-KEM-768"]), (2, ["ML-KEM-1024", "--hybrid"])]
)
def test_twenty_of_the_largest_signatures_back_to_back(gateway, site, broker, subscriber, qos, kem):
    name = f"large-{qos}"
    options = ["--signature", "ML-DSA-87", "--kem", *kem, "--qos", qos, "--batch-max", 1]
    done = gateway.run(site.provision(name, broker, *options), text=b"voltage=3.3\n" * 20)
    assert done.returncode == 0
    samples = subscriber.wait_for(20, "sample", device=name)
    assert [(e["count"], e["batch"], e["bytes"]) for e in samples] == [
        (n, 1, 19 + 3 + 31 + PREVIOUS_BYTES * (n == 0) + 9 + 4627 + 16) for n in range(20)
    ]


def test_a_backlog_outlives_the_publisher_and_the_subscriber(gateway, broker, tmp_path):
    site = Site(tmp_path / "site", "--prefix", "other/site")
    image = site.provision("a", broker, "--timeout", 0.5)
    with Subscriber(site, broker):
        assert gateway.run(image, text=b"voltage=1\n").returncode == 0

    done = gateway.run(image, "--wait", 2, text=b"voltage=2\nvoltage=3\n")
    assert (done.returncode, done.events[-1]["backlog"]) == (1, 2)
    assert "run again" in done.errors[-1]

    with Subscriber(site, broker):
        assert gateway.run(image, "--count", 0).returncode == 0
    assert [row["readings"][0]["value"] for row in site.export()] == [1, 2, 3]


def test_a_full_outbox_that_refuses_holds_the_input_back(gateway, site, broker, subscriber):
    image = site.provision("patient", broker, "--when-full", "refuse")
    text = "".join(f"voltage={n} opaque={'00' * 900}\n" for n in range(60)).encode()
    done = gateway.run(image, "--outbox", 12, text=text)
    assert (done.returncode, done.events[-1]["overflowed"]) == (0, 0)
    samples = subscriber.wait_for(60, "sample", device="patient")
    assert [event["readings"][0]["value"] for event in samples] == list(range(60))


def test_bad_downlinks_are_counted_and_a_signal_stops_it(gateway, site, broker, subscriber):
    bad = [b"", b"\x02junk", bytes(8193), bytes(200_000)]
    with gateway.start(site.provision("pestered", broker)) as process, Wire(broker) as wire:
        assert json.loads(process.stdout.readline())["event"] == "session"
        for payload in bad:
            wire.publish("pqmqtt/pestered/down", payload)
        print("voltage=1\nvoltage=23", end="", file=process.stdin, flush=True)
        assert any(json.loads(line)["event"] == "delivered" for line in process.stdout)
        process.terminate()
        last = json.loads(process.stdout.readlines()[-1])
        assert process.wait() == 0
    assert (last["downlinks_dropped"], last["delivered"], last["backlog"]) == (len(bad), 1, 0)
