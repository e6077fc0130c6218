"""What paho takes for its socket.

paho reads three or four times for each packet, and writes once. Here that costs no system call,
and the link moves many packets at a time between these buffers and the network.
"""

import io


class Buffers:
    def __init__(self) -> None:
        self.unread = io.BytesIO()
        self.unsent = bytearray()

    def recv(self, buffer_size: int) -> bytes:
        if data := self.unread.read(buffer_size):
            return data
        raise BlockingIOError

    def send(self, buffer: bytes | bytearray) -> int:
        self.unsent += buffer
        return len(buffer)

    def close(self) -> None:
        """The link closes the real socket."""

    def setblocking(self, flag: bool) -> None:
        """They never block."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation
