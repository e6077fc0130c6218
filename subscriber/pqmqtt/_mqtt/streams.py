"""Reads and writes a stream that Broker.open() gave. Neither waits, nor raises."""

import socket
import ssl
from contextlib import suppress

# One read takes a whole TLS record, so none is left where poll() cannot see it.
READ_BYTES = 1 << 16

_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


def receive(stream: socket.socket) -> bytes | None:
    """None if nothing has come, and no bytes if the connection has ended."""
    try:
        return stream.recv(READ_BYTES)
    except _WOULD_BLOCK:
        return None
    except OSError:
        return b""


def send(stream: socket.socket, unsent: bytearray) -> None:
    """Removes from `unsent` as much as the network takes. A failure shows in receive()."""
    try:
        while unsent:
            del unsent[: stream.send(unsent)]
    except _WOULD_BLOCK:
        pass
    except OSError:
        # What the broker said before it closed may give the reason, and is still to be read.
        unsent.clear()
        with suppress(OSError):
            socket.socket.shutdown(stream, socket.SHUT_WR)
