"""Makes Mosquitto behave as brokers that we lack."""

import socket
import threading
from contextlib import contextmanager, suppress

from tools.support.mosquitto import HOST

CONNECT, SUBSCRIBE = 1, 8


def packets_of(connection):
    """Yields each packet's kind, its body, and all its bytes."""
    with connection.makefile("rb") as stream:
        while len(head := stream.read(2)) == 2:
            while head[-1] & 0x80:
                head += stream.read(1)
            body = stream.read(sum((byte & 0x7F) << 7 * n for n, byte in enumerate(head[1:])))
            yield head[0] >> 4, body, head + body


@contextmanager
def in_front_of(broker, passes):
    """A proxy for a broker that we lack. `passes(kind, body, client)` sees what clients send."""

    def pump(source, sink, check):
        with suppress(OSError):
            for kind, body, whole in packets_of(source):
                if check(kind, body, source):
                    sink.sendall(whole)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def carry(near):
        with near, socket.create_connection((broker.host, broker.port)) as far:
            back = threading.Thread(target=pump, args=(far, near, lambda *_: True), daemon=True)
            back.start()
            pump(near, far, passes)
            back.join()

    def serve():
        with suppress(OSError):
            while True:
                threading.Thread(target=carry, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"mqtt://{HOST}:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def refuses_the_keep_alive(kind, _, client):
    """As Mosquitto 2.0.20 does over its max_keepalive. 2.0.11 lets the client in."""
    if kind == CONNECT:
        client.sendall(b"\x20\2\0\2")


def closes_after_the_subscription(kind, body, client):
    if kind == SUBSCRIBE:
        client.sendall(b"\x90\3" + body[:2] + b"\0")
        client.shutdown(socket.SHUT_RDWR)
    return True
