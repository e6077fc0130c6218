"""Tells systemd that the subscriber is ready, and then that it is alive (sd_notify(3))."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    """Does nothing unless the unit has Type=notify."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        self._due = 0.0

    def alive(self) -> None:
        """Call it often. It speaks once a second, so a message that is lost does no harm."""
        if not self._address or (now := time.monotonic()) < self._due:
            return
        self._due = now + 1
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, self._address)
