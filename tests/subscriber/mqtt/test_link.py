"""The MQTT client, against Mosquitto, and its codec."""

import queue
import random
import socket
import weakref
from contextlib import ExitStack, closing

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from pqmqtt._mqtt import packets
from pqmqtt._mqtt.link import Broker, Link, LinkDown, Message, wait
from tools.support import certificates
from tools.support.mosquitto import Mosquitto


@pytest.fixture(params=["plain", "tls"])
def connect(request, tmp_path):
    certificate = certificates.issue(tmp_path)

    def link(*arguments, **options):
        return settled(stack.enter_context(closing(Link(where, *arguments, **options))))

    with (
        Mosquitto(tls=certificate, extra=["max_packet_size 17000"]) as broker,
        ExitStack() as stack,
    ):
        where = Broker.parse(broker.url)
        if request.param == "tls":
            where = Broker.parse(broker.tls_url).trusting(certificate.ca_file)
        yield link


def settled(link):
    while not link.subscribed or link.unconfirmed:
        assert link.receive(0.1) is None
    return link


def take(count, *links):
    taken = []
    while len(taken) < count:
        for link in wait(links, 1):
            while message := link.receive(0):
                link.acknowledge(message.packet_id, message.qos)
                taken.append(message)
    return taken


def test_thousands_of_filters_come_and_go_in_order(connect):
    topics = [f"{'p' * 64}/{number:032}/up" for number in range(3000)]
    connect("reader", topics).close()
    reader, writer = connect("reader"), connect("writer")
    reader.subscribe(["late", "brief"])
    reader.unsubscribe([*topics[1:-1], "brief"])
    assert not reader.subscribed
    settled(reader)
    for topic in (*topics[::500], "brief", topics[-1], "late"):
        writer.publish(topic, b"", 1)
    assert [each.topic for each in take(3, reader, writer)] == [topics[0], topics[-1], "late"]


@pytest.mark.parametrize("qos", [0, 1, 2])
def test_a_burst_reaches_several_links_whole(connect, qos):
    readers, writer = [connect(name, name) for name in "ab"], connect("writer")
    chance = random.Random(qos)
    sent = [("ab"[n % 2], chance.randbytes(chance.choice([0, 99, 16384]))) for n in range(190)] * 4
    taken = []
    for start in range(0, len(sent), 190):
        assert all(writer.publish(*each, qos) for each in sent[start : start + 190])
        taken += take(190, *readers, writer)
        settled(writer)
    assert {each.qos for each in taken} == {qos}
    for name in "ab":
        assert [each[:2] for each in taken if each.topic == name] == [
            each for each in sent if each[0] == name
        ]


@pytest.mark.parametrize("seed", range(3))
def test_paho_reads_what_a_link_writes_and_the_reverse(broker, seed):
    chance = random.Random(seed)
    link = Link(Broker.parse(broker.url), "ours", "to-us/#")
    with closing(settled(link)), closing(Paho(broker, "to-paho/#")) as paho:
        for _ in range(60):
            leaf = "".join(chance.choices("aé/€😀 ", k=chance.randrange(40)))
            payload = chance.randbytes(chance.choice([0, 1 << 7, 1 << 14]) + chance.randrange(200))
            payload, qos = payload[chance.randrange(200) :], chance.randrange(3)
            link.publish(f"to-paho/{leaf}", payload, qos)
            link.flush()
            settled(link)
            assert paho.messages.get() == (f"to-paho/{leaf}", payload, qos)
            paho.publish(f"to-us/{leaf}", payload, qos)
            assert take(1, link)[0][:3] == (f"to-us/{leaf}", payload, qos)


class Paho(Client):
    def __init__(self, broker, topic_filter):
        super().__init__(CallbackAPIVersion.VERSION2)
        self.messages = queue.Queue()
        self.on_subscribe = lambda *_: self.messages.put(None)
        self.on_message = lambda _, __, m: self.messages.put((m.topic, m.payload, m.qos))
        self.connect(broker.host, broker.port)
        self.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.subscribe(topic_filter, 2)
        self.loop_start()
        self.messages.get()

    def close(self):
        self.disconnect()
        self.loop_stop()


def test_a_status_says_online_and_then_offline(connect):
    watcher = connect("watcher", "status")
    connect("device", status_topic="status").close()
    assert [each.payload for each in take(2, watcher)] == [b"online", b"offline"]


@pytest.fixture
def scripted():
    """A link, and the other end of its connection."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        link = Link(Broker(*listener.getsockname()), "a", ["x", "y"], keepalive_s=10)
        with closing(link), listener.accept()[0] as peer:
            yield link, peer


@pytest.mark.parametrize(
    ("said", "error"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n\0\0" * 9, "that it is an MQTT broker"),
        (b"\x20\2\0\3", r"refused us \(unavailable\)"),
        (b"\x20\2\0\0\x90\4\0\1\2\x80", "refused a subscription to y"),
        (b"\x30\2\0\1", "that it is an MQTT broker"),
    ],
)
def test_what_a_peer_should_not_say_ends_the_link(scripted, said, error):
    link, peer = scripted
    peer.sendall(said)
    with pytest.raises(LinkDown, match=error):
        settled(link)


def test_a_failed_link_is_freed_without_the_collector(broker):
    link = settled(Link(Broker.parse(broker.url), "a"))
    broker.kill()
    with pytest.raises(LinkDown, match="lost the broker"):
        link.receive(60)
    link.close()
    watched = weakref.ref(link)
    del link
    assert watched() is None


def test_an_unanswered_ping_ends_the_link(scripted, monkeypatch):
    link, peer = scripted
    peer.sendall(b"\x20\2\0\0\x90\4\0\1\2\2")
    settled(link)
    monkeypatch.setattr("time.monotonic", lambda: 1e12)
    link.keep_alive()
    assert link.receive(0) is None
    monkeypatch.setattr("time.monotonic", lambda: 2e12)
    link.keep_alive()
    with pytest.raises(LinkDown, match="does not answer"):
        link.receive(0)


@pytest.mark.parametrize("seed", range(10))
def test_a_stream_reads_the_same_wherever_it_is_cut(seed):
    chance = random.Random(seed)
    sizes = [0, 120, 121, 122, 123, 124, 16378, 16381, packets.LONGEST_KEPT, 3 << 20]
    sent = [Message("é", chance.randbytes(size), 1, size & 0xFFFF) for size in sizes]
    chance.shuffle(sent)
    stream = b"".join(packets.publish(*each) for each in sent)
    reader, read, at = packets.Reader(), [], 0
    while at < len(stream):
        read += reader.feed(stream[at : (at := at + chance.choice([1, 1, 1, 2, 100, 30000]))])
    assert read == [
        each._replace(payload=each.payload[: packets.LONGEST_KEPT - 6]) for each in sent
    ]


def test_junk_is_packets_or_garbled():
    chance, outcomes = random.Random(1), set()
    for _ in range(5000):
        junk = bytes(chance.choices(b"\0\0\0\2\4\x20\x30\x32\x36\xff", k=6))
        try:
            outcomes.update(map(type, packets.Reader().feed(junk)))
        except packets.Garbled:
            outcomes.add(packets.Garbled)
    assert outcomes == {Message, packets.Control, packets.Garbled}
