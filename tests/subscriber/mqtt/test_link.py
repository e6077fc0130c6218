"""The layer on paho, against Mosquitto, and against peers that say what it never would."""

import os
import queue
import random
import resource
import select
import socket
import threading
import time
import tracemalloc
import weakref
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from pqmqtt._errors import Error
from pqmqtt._mqtt import streams
from pqmqtt._mqtt.client import LONGEST_KEPT
from pqmqtt._mqtt.link import Broker, Link, LinkDown, Message, wait
from tests.support import packets
from tests.support.subscriber import PATIENCE_S
from tools.support import certificates
from tools.support.mosquitto import Mosquitto

GREETING = b"\x20\2\0\0\x90\4\0\1\2\2"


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
def test_plain_paho_reads_what_a_link_writes_and_the_reverse(broker, seed):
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


@contextmanager
def link_and_peer():
    """A link, and the other end of its connection."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        link = Link(Broker(*listener.getsockname()), "a", ["x", "y"], keepalive_s=10)
        with closing(link), listener.accept()[0] as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield link, peer


@pytest.fixture
def scripted():
    with link_and_peer() as pair:
        yield pair


@pytest.fixture
def greeted(scripted):
    link, peer = scripted
    peer.sendall(GREETING)
    return settled(link), peer


@pytest.fixture
def pass_time(monkeypatch):
    """Moves the link's clock and paho's, which otherwise stand still."""
    now = [time.monotonic()]

    def move(seconds):
        now[0] += seconds
        for clock in ("time.monotonic", "paho.mqtt.client.time_func"):
            monkeypatch.setattr(clock, lambda: now[0])

    return move


@contextmanager
def in_at_most(size):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()


@contextmanager
def saying(peer, pieces):
    """For more than a socket's buffers hold."""

    def say():
        with suppress(OSError):
            for piece in pieces:
                peer.sendall(piece)

    (thread := threading.Thread(target=say)).start()
    try:
        yield
    finally:
        peer.shutdown(socket.SHUT_RDWR)
        thread.join()


@pytest.mark.parametrize(
    ("said", "error"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n\0\0" * 9, "that it is an MQTT broker"),
        (b"\x20\2\0\3", r"refused us \(unavailable\)"),
        (b"\x20\2\0\1", r"refused us \(it does not speak MQTT 3.1.1\)"),
        (b"\x20\2\0\x09", r"refused us \(9\)"),
        (b"\x20\3\0\0\0", "that it is an MQTT broker"),
        (b"\x30\xff\xff\xff\xff\xff", "that it is an MQTT broker"),
        (b"\x20\2\0\0\x90\4\0\1\2\x55", "lost the broker"),
        (b"\x20\2\0\0\x62\1\0", "lost the broker"),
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


def test_an_unanswered_ping_ends_the_link(greeted, pass_time):
    link, _ = greeted
    pass_time(1000)
    link.keep_alive()
    assert link.receive(0) is None
    pass_time(11)
    link.keep_alive()
    with pytest.raises(LinkDown, match="does not answer"):
        link.receive(0)


def test_an_unanswered_login_ends_the_link(scripted, pass_time):
    link, _ = scripted
    pass_time(1000)
    link.keep_alive()
    with pytest.raises(LinkDown, match="does not answer"):
        link.receive(0)


def test_a_backlog_that_hides_the_answer_to_a_ping_keeps_the_link(greeted, pass_time):
    link, peer = greeted
    for _ in range(4):
        peer.sendall(packets.publish("x", b""))
        assert select.select([link], [], [], PATIENCE_S)[0]
        pass_time(1000)
        link.keep_alive()
    assert len(take(4, link)) == 4
    sent = b""
    while not sent.endswith(4 * packets.PING):
        sent += peer.recv(1000)


@pytest.mark.parametrize(
    ("password", "error"),
    [("\udcff", "not UTF-8"), ("p" * 65536, "too long")],
    ids=["text", "size"],
)
def test_a_login_that_mqtt_cannot_carry_is_one_line(broker, password, error):
    with pytest.raises(Error, match=error):
        Link(Broker(broker.host, broker.port, "me", password), "a")


def test_a_topic_that_is_not_utf_8_is_delivered(greeted):
    link, peer = greeted
    peer.sendall(b"\x32\x08\0\3a/\xff\0\7!")
    assert take(1, link) == [Message("a/\ufffd", b"!", 1, 7)]


def test_a_descriptor_may_be_beyond_the_reach_of_select(broker):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1024):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        link = settled(stack.enter_context(closing(Link(Broker.parse(broker.url), "a", "t"))))
        link.publish("t", b"far", 1)
        assert link.fileno() >= 1024
        assert take(1, link)[0].payload == b"far"


def test_a_huge_message_takes_little_memory(greeted):
    link, peer = greeted
    said = [packets.publish("x", bytes(32 << 20), 2), packets.publish("y", b"next")]
    with saying(peer, said), in_at_most(2 << 20):
        assert [len(each.payload) for each in take(2, link)] == [LONGEST_KEPT - 5, 4]


def test_a_huge_suback_takes_little_memory(scripted):
    link, peer = scripted
    with saying(peer, [b"\x20\2\0\0\x90\x80\x80\1\0\1" + bytes(16382)]), in_at_most(2 << 20):
        assert settled(link).subscribed


def test_messages_that_the_broker_never_confirms_take_little_memory(greeted):
    link, peer = greeted
    with in_at_most(2 << 20):
        for _ in range(300):
            assert link.publish("x", bytes(16384), 1)
            link.flush()
            peer.recv(1 << 20)
    assert link.unconfirmed == 300


def test_a_broker_that_reads_nothing_costs_messages_and_no_wait(greeted):
    link, _ = greeted
    taken = []
    for _ in range(64):
        taken.append(link.publish("x", bytes(1 << 20)))
        link.flush()
    assert taken[:8] == [True] * 8
    assert not taken[-1]


def test_a_peer_that_asks_and_never_reads_ends_the_link(greeted, monkeypatch):
    link, peer = greeted
    monkeypatch.setattr("pqmqtt._mqtt.link._MOST_UNSENT_BYTES", 100)
    peer.sendall(b"\x62\2\0\1" * 100)
    with pytest.raises(LinkDown, match="lost the broker"):
        link.receive(PATIENCE_S)


def test_a_packet_id_is_not_used_again_while_it_is_unconfirmed(greeted):
    link, _ = greeted
    assert link.publish("x", b"", 1)
    # paho numbers the messages at QoS 0 too.
    assert all(link.publish("x", b"") for _ in range(0xFFFF - 1))
    assert [link.publish("x", b"", 1) for _ in range(2)] == [False, True]
    assert link.unconfirmed == 2


@pytest.mark.parametrize("seed", range(10))
def test_a_stream_reads_the_same_wherever_it_is_cut(greeted, monkeypatch, seed):
    link, peer = greeted
    chance = random.Random(seed)
    sizes = [0, 120, 121, 122, 123, 124, 16378, 16381, LONGEST_KEPT, 3 << 20]
    sent = [Message("é", chance.randbytes(size), chance.choice([1, 2]), 1) for size in sizes]
    chance.shuffle(sent)
    read = []
    with saying(peer, [packets.publish(*each[:3]) for each in sent]):
        while len(read) < len(sent):
            monkeypatch.setattr(streams, "READ_BYTES", chance.choice([1, 1, 1, 2, 100, 30000]))
            read += filter(None, [link.receive(1)])
    assert read == [each._replace(payload=each.payload[: LONGEST_KEPT - 6]) for each in sent]


def test_junk_is_messages_or_the_end_of_the_link():
    chance, outcomes = random.Random(1), set()
    for _ in range(1000):
        junk = b""
        for _ in range(chance.randrange(1, 4)):
            body = bytes(chance.choices(b"\0\0\0\1\1\2\x80\xff", k=chance.choice([0, 2, 2, 3, 6])))
            kind = chance.choice([0x30, 0x32, 0x34, chance.randrange(256), chance.randrange(256)])
            junk += bytes([kind, chance.choice([len(body)] * 9 + [1, 0xFF])]) + body
        with link_and_peer() as (link, peer):
            peer.sendall(chance.choice([b"", GREETING]) + junk)
            peer.shutdown(socket.SHUT_WR)
            try:
                while True:
                    outcomes.add(type(link.receive(PATIENCE_S)))
            except LinkDown as error:
                outcomes.add("refused" if error.refused else link.connected)
    assert outcomes - {type(None)} == {Message, "refused", True, False}
