"""The commands, at brokers that offer less than Mosquitto does by default."""

import shutil
import threading
from contextlib import closing

import pytest

from pqmqtt._mqtt.backoff import Backoff
from pqmqtt._mqtt.link import Broker, Link
from pqmqtt._site.folder import Site
from tests.subscriber.cli.test_surroundings import after
from tests.subscriber.monitoring.watching import eventually
from tests.subscriber.republishing.test_republish import TOPICS, Consumer
from tests.support.device import sample
from tests.support.proxy import (
    SUBSCRIBE,
    closes_after_the_subscription,
    in_front_of,
    refuses_the_keep_alive,
)
from tests.support.subscriber import Subscriber, export, pqmqtt
from tests.support.wire import Wire
from tools.support.mosquitto import Mosquitto

CLASH = "same client id"


def levels(body):
    """The QoS that a SUBSCRIBE asks for each filter."""
    at, found = 2, []
    while at < len(body):
        at += 3 + int.from_bytes(body[at : at + 2])
        found.append(body[at - 1])
    return found


def test_publishing_and_republishing_need_no_retained_messages(site, provision, tmp_path):
    provision("a")
    limit = ["retain_available false"]
    with (
        Mosquitto(extra=limit) as broker,
        Mosquitto(extra=limit) as second,
        Consumer(second) as consumer,
        Subscriber(site, broker, "--republish", second.url) as subscriber,
    ):
        words = ["publish", "--image", tmp_path / "a.bin", "--broker", broker.url]
        assert pqmqtt(*words, input="temperature=21.5\n").stderr == ""
        assert consumer.wait_for(1, f"{TOPICS}/a/state/temperature/0")[0]["value"] == 21.5
        assert len(consumer.on(f"{TOPICS}/a/sample")) == 1
        assert "no retained messages" in subscriber.wait("republish", ok=True)["message"]
        subscriber.kill()
        consumer.until(lambda: (f"{TOPICS}/status", b"offline") in consumer.messages)
    assert len(subscriber.of("republish")) == 1


def test_an_unretained_online_is_repeated_for_latecomers(site, broker):
    command = after(
        "from pqmqtt._mqtt.link import Link; Link.__init__.__kwdefaults__['keepalive_s']=2"
    )
    with (
        Mosquitto(extra=["retain_available false"]) as second,
        Subscriber(site, broker, "--republish", second.url, command=command) as subscriber,
    ):
        subscriber.wait("republish", ok=True)
        with Consumer(second) as late:
            late.until(lambda: (f"{TOPICS}/status", b"online") in late.messages)


@pytest.mark.usefixtures("database")
def test_a_broker_that_ignores_qos_2(site, broker, provision):
    device = provision("a", "--modes", "signed")
    asked = []

    def passes(kind, body, _):
        if kind == SUBSCRIBE:
            asked.append(levels(body))
        return kind != SUBSCRIBE or 2 not in levels(body)

    command = after("from pqmqtt._mqtt import link; link._QOS_2_PATIENCE_S = 0.1")
    with (
        in_front_of(broker, passes) as url,
        Subscriber(site, url, command=command) as subscriber,
        Wire(broker) as wire,
    ):
        wire.send(device, "signed", sample(1), qos=2)
        assert subscriber.wait("sample")["qos"] == 1
    assert (asked[0], asked[-1]) == ([2], [1])
    assert len(export(site)) == 1


def test_mosquitto_without_qos_2(site, provision):
    device = provision("a", "--modes", "signed")
    with Mosquitto(extra=["max_qos 1"]) as broker, Subscriber(site, broker) as subscriber:
        with Wire(broker) as wire:
            wire.send(device, "signed", sample(1))
        subscriber.wait("sample")


def test_a_refused_keep_alive_is_named(cli, site, broker):
    with in_front_of(broker, refuses_the_keep_alive) as url:
        error = cli.fails("subscribe", "--site", site, "--broker", url)
    assert "keep-alive of 30 s" in error
    assert "max_keepalive" in error


@pytest.mark.parametrize("part", ["broker", "republish"])
def test_a_copy_of_the_site_is_named_once(site, broker, tmp_path, part):
    copy = shutil.copytree(site, tmp_path / "copy")

    def is_named():
        return any(CLASH in each["message"] for each in first.of(part))

    with Mosquitto() as other, Mosquitto() as second:
        options = ["--republish", second.url] if part == "republish" else []
        with (
            Subscriber(site, broker, *options) as first,
            Subscriber(copy, other if options else broker, *options),
        ):
            first.until(is_named)
            said = first.of(part)
            log = second if options else broker
            taken = log.log.count("New client connected")
            eventually(lambda: log.log.count("New client connected") >= taken + 2)
            assert first.of(part) == said
    assert not said[-1]["ok"]


def test_the_wait_starts_again_only_after_a_connection_has_lasted(monkeypatch):
    backoff, now = Backoff(1, 5), 0
    monkeypatch.setattr("time.monotonic", lambda: now)
    seen = []
    for lasts_s in (0, 9, 9, 9, 10, 0, None, None):
        if lasts_s is not None:
            backoff.up()
            now += lasts_s
            backoff.up()
        seen.append((backoff.down(), backoff.clashing))
    assert [wait_s for wait_s, _ in seen] == [1, 2, 4, 5, 1, 2, 4, 5]
    assert [n for n, (_, clashing) in enumerate(seen) if clashing] == [2, 3]


def test_a_connection_is_due_at_first_and_after_each_wait(monkeypatch):
    backoff, now = Backoff(2, 8), 0
    monkeypatch.setattr("time.monotonic", lambda: now)
    tries = []
    while now < 25:
        if backoff.due:
            tries.append(now)
            backoff.down()
        now += 1
    assert tries == [0, 2, 6, 14, 22]


def test_a_request_holds_at_most_eight_filters(broker):
    asked = []

    def passes(kind, body, _):
        if kind == SUBSCRIBE:
            asked.append(len(levels(body)))
        return True

    with (
        in_front_of(broker, passes) as url,
        closing(Link(Broker.parse(url), "a", map(str, range(20)))) as link,
    ):
        eventually(lambda: link.receive(0.1) is None and link.subscribed)
    assert asked == [8, 8, 4]


def test_a_broker_that_closes_after_each_subscription(site, broker):
    cutting = threading.Event()

    def passes(*packet):
        return not cutting.is_set() or closes_after_the_subscription(*packet)

    with in_front_of(broker, passes) as url, Subscriber(site, url) as subscriber:
        cutting.set()
        with Wire(broker, client_id=Site(site).config.client_id):
            subscriber.until(lambda: any(CLASH in e["message"] for e in subscriber.of("broker")))
