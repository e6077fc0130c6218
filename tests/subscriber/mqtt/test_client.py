"""Acknowledgement after the commit, against Mosquitto: what paho alone would not give."""

import select
import signal
from contextlib import closing

import pytest
from paho.mqtt import client as paho

from pqmqtt._mqtt.client import Client
from pqmqtt._mqtt.link import Broker, Link
from tests.subscriber.cli.test_surroundings import after
from tests.support.device import sample
from tests.support.proxy import in_front_of
from tests.support.subscriber import PATIENCE_S, Subscriber, export
from tests.support.wire import Wire

PUBACK, PUBREC, PUBCOMP = 4, 5, 7

# The round trip shows that the broker has read whatever the client sent of its own accord.
DIE_BEFORE_THE_COMMIT = """
import os, signal
from pqmqtt._subscriber.intake import Lane
def took(lane, message):
    lane.link.unsubscribe(["nothing"])
    while not lane.link.subscribed:
        lane.link.receive(1)
    os.kill(os.getpid(), signal.SIGKILL)
Lane.took = took
"""


def heard(link):
    """The messages that come before the answer to a new request, with none acknowledged."""
    link.subscribe(["t"])
    messages = []
    while (message := link.receive(0.01)) or not link.subscribed:
        messages += [message] if message else []
    return messages


def first(link):
    while not (message := link.receive(1)):
        pass
    return message


@pytest.fixture
def session(broker):
    """Connects to one lasting session. `answers` has the acknowledgements that it has sent."""

    def passes(kind, body, _):
        if kind in (PUBACK, PUBREC, PUBCOMP):
            connect.answers.append((kind, int.from_bytes(body)))
        return True

    def connect():
        return closing(Link(Broker.parse(url), "lasting"))

    connect.answers = []
    with in_front_of(broker, passes) as url:
        with connect() as link:
            assert heard(link) == []
        yield connect


@pytest.mark.parametrize("qos", [1, 2])
def test_a_kill_between_delivery_and_commit_loses_nothing(site, broker, provision, qos):
    device = provision("a", "--modes", "signed")
    with Wire(broker) as wire:
        with Subscriber(site, broker, command=after(DIE_BEFORE_THE_COMMIT)) as dying:
            wire.send(device, "signed", sample(1), qos)
            assert dying.finish() == -signal.SIGKILL
        assert not dying.of("sample")
        with Subscriber(site, broker) as subscriber:
            wire.send(device, "signed", sample(2), qos)
            subscriber.wait("sample", count=2)
    assert [each["count"] for each in subscriber.of("sample", qos=qos)] == [1, 2]
    assert len(export(site)) == 2


@pytest.mark.parametrize("qos", [1, 2])
def test_a_message_comes_again_with_its_packet_id_until_it_is_acknowledged(broker, session, qos):
    with Wire(broker) as wire:
        wire.publish("t", b"once", qos)
    with session() as link:
        message = first(link)
        assert (message[:3], heard(link)) == (("t", b"once", qos), [])
    assert session.answers == []
    with session() as link:
        assert first(link) == message
        link.acknowledge(message.packet_id, qos)
        # The second round trip follows PUBCOMP.
        assert heard(link) + heard(link) == []
    kinds = [PUBACK] if qos == 1 else [PUBREC, PUBCOMP]
    assert session.answers == [(kind, message.packet_id) for kind in kinds]
    with session() as link:
        assert heard(link) == []


def test_a_pubrel_for_an_unknown_id_is_answered_after_a_restart(broker, session):
    with Wire(broker) as wire:
        wire.publish("t", b"committed", 2)
    with session() as link:
        packet_id = first(link).packet_id
        link.acknowledge(packet_id, 2)
        link.flush()
        # The link closes without reading the PUBREL.
        assert select.select([link], [], [], PATIENCE_S)[0]
    with session() as link:
        assert heard(link) + heard(link) == []
    assert session.answers == [(PUBREC, packet_id), (PUBCOMP, packet_id)]


def test_paho_has_every_private_method_that_is_overridden():
    private = {name for name in vars(Client) if name[0] == "_" and name[1] != "_"}
    assert private - set(vars(paho.Client)) == {"_two_bytes"}
