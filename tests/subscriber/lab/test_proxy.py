import socket
import time
from contextlib import ExitStack

import pytest

from pqmqtt._lab import proxy, wire


def publish(topic, payload, qos):
    rest = len(topic).to_bytes(2) + topic + (b"\0\7" if qos else b"") + payload
    length = [len(rest)] if len(rest) < 128 else [len(rest) & 127 | 128, len(rest) >> 7]
    return bytes([0x30 | qos << 1, *length]) + rest


def read(stream, size):
    data = b""
    while len(data) < size and (more := stream.recv(size - len(data))):
        data += more
    return data


@pytest.fixture
def connect():
    """Gives a proxy, and the two ends of a connection through it."""
    with ExitStack() as stack:

        def make(**faults):
            server = stack.enter_context(socket.create_server((proxy.HOST, 0)))
            faults = {"delay_s": 0, "loss": 0, "every_s": 0, "seed": 1} | faults
            relay = stack.enter_context(proxy.Proxy(*server.getsockname(), **faults))
            client = stack.enter_context(socket.create_connection((proxy.HOST, relay.port)))
            return relay, client, stack.enter_context(server.accept()[0])

        yield make


@pytest.mark.parametrize("qos", [0, 1, 2])
@pytest.mark.parametrize("size", [0, 119, 120, 121, 122, 2500])
def test_packets_are_found_wherever_the_stream_is_cut(qos, size):
    packet, stream, found = publish(b"a/up", bytes(size), qos), bytearray(), []
    for byte in packet * 2:
        stream.append(byte)
        if taken := proxy.split(stream):
            found.append(taken[0])
    assert found == [packet] * 2
    assert wire.mqtt_bytes("a/up", size, qos) == (len(packet) + 4 * (qos == 2), 4 * qos)


def test_it_delays_both_ways_and_delivers_before_it_closes(connect):
    _, client, broker = connect(delay_s=0.05)
    packet, start = publish(b"a/up", bytes(3000), 0), time.monotonic()
    client.sendall(packet)
    assert read(broker, len(packet)) == packet
    broker.sendall(packet)
    broker.close()
    assert read(client, len(packet) + 1) == packet
    assert time.monotonic() - start >= 0.1


def test_it_loses_only_uplink_messages_and_acknowledges_them(connect):
    relay, client, broker = connect(loss=1)
    up, other = publish(b"a/up", b"x", 1), publish(b"a/status", b"x", 0)
    client.sendall(up)
    assert read(broker, len(up)) == up
    relay.impair(True)
    client.sendall(publish(b"a/up", b"x", 0) + up + publish(b"a/up", b"x", 2) + other)
    assert read(broker, len(other)) == other
    assert read(client, 8) == b"\x40\2\0\7\x50\2\0\7"
    assert relay.impair(False)["lost"] == 3


def test_it_disconnects_both_ends(connect):
    relay, client, broker = connect(every_s=0.01)
    relay.impair(True)
    assert (client.recv(1), broker.recv(1)) == (b"", b"")
    assert relay.impair(False)["cuts"] == 1
