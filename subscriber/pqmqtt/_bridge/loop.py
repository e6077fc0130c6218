"""Moves the bytes between the port, the relay and the broker, and says what changes."""

import os
import select
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NoReturn

from pqmqtt._bridge.packets import Reason
from pqmqtt._bridge.port import Absent, open_port
from pqmqtt._bridge.relay import News, Relay, Stream
from pqmqtt._errors import Error
from pqmqtt._mqtt import streams
from pqmqtt._mqtt.broker import BAD_CLIENT_ID, LOGIN_REFUSALS, Broker, LinkDown

_REOPEN_S = 0.25
# A board without a bridge calls at least every two seconds.
_QUIET_S = 6
_READ_BYTES = 1 << 16
_CONNACK, _CONNACK_BYTES = b"\x20\x02", 4
_NEWS = {
    News.CLOSED: "the board closed its connection",
    News.STARTED_AGAIN: "the board has started again",
    News.BYTES_LOST: "bytes from the board were lost: check the cable if this goes on",
    News.BROKER_STALLED: "the broker takes no more bytes: check it, and the network",
    News.OTHER_VERSION: "the board has another version of the link: update it or pqmqtt",
}

Say = Callable[[str], None]


def run(path: Path, baud: int, broker: Broker, tell: Say) -> NoReturn:
    """Raises only if the port is there at the start, and cannot be used."""
    last = ""

    def say(line: str) -> None:
        nonlocal last
        if line != last:
            tell(last := line)

    while True:
        try:
            port = open_port(path, baud)
        except Error as error:
            # Later it may pass: a new port gets its group a moment after it appears.
            if not last and not isinstance(error, Absent):
                raise
            say(str(error))
        else:
            with port, closing(_Carrier(path, port.fileno(), broker, say)) as carrier:
                say(f"opened {path}")
                with suppress(OSError):
                    carrier.run()
            say(f"lost {path}")
        time.sleep(_REOPEN_S)


class _Connection:
    """Carries one stream. Of the MQTT in it, it reads only the CONNACK, to report a refusal."""

    def __init__(self, stream: Stream, broker: Broker, say: Say) -> None:
        self.stream = stream
        self.socket = broker.open()
        self._broker = broker
        self._say = say
        self._greeting = b""

    def events(self) -> int:
        reads = select.POLLIN if self.stream.has_room else 0
        return reads | (select.POLLOUT if self.stream.to_broker else 0)

    def receive(self) -> None:
        if (data := streams.receive(self.socket)) is None:
            return
        self.stream.to_board += data
        if not data:
            self.stream.end = Reason.BROKER_CLOSED
            self._report_end()
        elif (missing := _CONNACK_BYTES - len(self._greeting)) > 0:
            self._greeting += data[:missing]
            self._report_greeting()

    def send(self) -> None:
        streams.send(self.socket, self.stream.to_broker)

    def _code(self) -> int | None:
        whole = len(self._greeting) == _CONNACK_BYTES and self._greeting.startswith(_CONNACK)
        return self._greeting[-1] if whole else None

    def _report_greeting(self) -> None:
        if (code := self._code()) == 0:
            self._say(f"the board is connected to {self._broker}")
        elif code in LOGIN_REFUSALS:
            self._say(
                f"the broker at {self._broker} refused the board's login: "
                "give it the site's mosquitto files"
            )
        elif code == BAD_CLIENT_ID:
            self._say(
                f"the broker at {self._broker} refused the board's keep-alive, or its client id: "
                "raise its max_keepalive, or see its log"
            )
        elif code is not None:
            self._say(f"the broker at {self._broker} refused the board: see its log")

    def _report_end(self) -> None:
        if (code := self._code()) == 0:
            self._say(f"lost the broker at {self._broker}")
        elif code is None:
            self._say(
                f"{self._broker} closed the connection: "
                "check that it is an MQTT broker, and whether the port is for TLS"
            )


class _Carrier:
    """Lasts as long as the port stays open."""

    def __init__(self, path: Path, port: int, broker: Broker, say: Say) -> None:
        self._path = path
        self._port = port
        self._broker = broker
        self._say = say
        self._relay = Relay()
        self._connection: _Connection | None = None
        self._unsent = b""
        self._heard_bytes = False

    def run(self) -> NoReturn:
        """Raises OSError when the port goes away."""
        doubt_at = time.monotonic() + _QUIET_S
        while not self._relay.heard_a_board and (left_s := doubt_at - time.monotonic()) > 0:
            self._step(1000 * left_s)
        if not self._relay.heard_a_board:
            self._say(self._doubt())
        while True:
            self._step(None)

    def close(self) -> None:
        if self._connection:
            self._connection.socket.close()
            self._connection = None

    def _doubt(self) -> str:
        if self._heard_bytes:
            return (
                f"{self._path} sends something other than the link, as a console would: "
                "give the board's second port, or on a UART check --baud"
            )
        return (
            f"no board calls on {self._path}: give its second port and not its console, "
            "and check that it has the serial firmware and is provisioned"
        )

    def _step(self, wait_ms: float | None) -> None:
        waiting = select.poll()
        waiting.register(self._port, select.POLLIN | (select.POLLOUT if self._unsent else 0))
        if self._connection:
            waiting.register(self._connection.socket, self._connection.events())
        ready = dict(waiting.poll(wait_ms))
        if ready.get(self._port, 0) & ~select.POLLOUT:
            self._read()
        if connection := self._connection:
            # Even a stream that the board has just closed has its last bytes sent.
            connection.send()
            if self._wants(connection.stream) and connection.socket.fileno() in ready:
                connection.receive()
            if not self._wants(connection.stream):
                self.close()
        self._write()
        if (stream := self._relay.stream) and not stream.connected and stream.end is None:
            self._connect(stream)
            self._write()

    def _wants(self, stream: Stream) -> bool:
        return stream is self._relay.stream and stream.end is None

    def _connect(self, stream: Stream) -> None:
        try:
            self._connection = _Connection(stream, self._broker, self._say)
        except LinkDown as error:
            self._say(str(error))
        self._relay.settle(stream, connected=self._connection is not None)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if not (data := os.read(self._port, _READ_BYTES)):
                raise ConnectionResetError
            self._heard_bytes = True
            for news in self._relay.feed(data):
                self._say(_NEWS[news])

    def _write(self) -> None:
        with suppress(BlockingIOError):
            while unsent := self._unsent or self._relay.answer():
                self._unsent = unsent
                self._unsent = unsent[os.write(self._port, unsent) :]
