"""A TCP relay to a broker on loopback, which stands for a network that can fail."""

import select
import socket
import threading
from contextlib import suppress

from tools.support.mosquitto import HOST, free_port


class Relay:
    def __init__(self, broker):
        self._target, self._port = (broker.host, broker.port), free_port()
        self.url = f"mqtt://{HOST}:{self._port}"

    def __enter__(self):
        self.mend()
        return self

    def __exit__(self, *_):
        self.cut()

    def mend(self):
        self._working = True
        listener = socket.create_server((HOST, self._port))
        self._thread = threading.Thread(target=self._serve, args=[listener], daemon=True)
        self._thread.start()

    def cut(self):
        """Ends every connection, and refuses new ones."""
        self._working = False
        self._thread.join()

    def _serve(self, listener):
        peers = {}
        while self._working:
            for end in select.select([listener, *peers], [], [], 0.05)[0]:
                if end is listener:
                    near, far = listener.accept()[0], socket.create_connection(self._target)
                    peers |= {near: far, far: near}
                elif end in peers and not _pass_on(end, peers[end]):
                    peers.pop(other := peers.pop(end)).close()
                    other.close()
        for end in (listener, *peers):
            end.close()


def _pass_on(source, sink):
    with suppress(OSError):
        if data := source.recv(1 << 16):
            sink.sendall(data)
            return True
    return False
