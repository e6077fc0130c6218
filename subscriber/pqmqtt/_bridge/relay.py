"""The bridge's end of the serial link. It does no I/O, and keeps no time.

The caller feeds it the line's bytes, makes its connection to the broker match `stream`, and
sends `answer()`. However many polls have come, they get one answer.
"""

from dataclasses import dataclass, field
from enum import Enum, auto

from pqmqtt._bridge.packets import PAYLOAD_MAX, Kind, OtherVersion, Packet, Reader, Reason

# A board has a few frames of 16 KB in flight. A UART cannot be told to wait.
_MOST_UNSENT_BYTES = 1 << 20
_MOST_UNREAD_BYTES = 1 << 16
_OFFSETS = 1 << 32


class News(Enum):
    """What the board or the line did."""

    CLOSED = auto()
    STARTED_AGAIN = auto()
    BYTES_LOST = auto()
    BROKER_STALLED = auto()
    OTHER_VERSION = auto()


@dataclass(eq=False)
class Stream:
    """One connection to the broker. The caller drains `to_broker`, and fills `to_board`."""

    number: int
    connected: bool = False
    # The board is told once it has all of `to_board`, which may say why.
    end: Reason | None = None
    to_broker: bytearray = field(default_factory=bytearray, repr=False)
    to_board: bytearray = field(default_factory=bytearray, repr=False)
    up: int = 0
    # Where `to_board` starts in the stream.
    down: int = 0
    turn: int = 0
    used_turn: int = 0

    @property
    def has_room(self) -> bool:
        return len(self.to_board) < _MOST_UNREAD_BYTES


class Relay:
    def __init__(self) -> None:
        self.stream: Stream | None = None
        self.heard_a_board = False
        self._reader = Reader()
        # The number of the stream that is owed an answer.
        self._asked: int | None = None

    def feed(self, data: bytes) -> list[News]:
        return [news for packet in self._reader.feed(data) if (news := self._take(packet))]

    def answer(self) -> bytes:
        """The packet to send now, if there is one."""
        asked, self._asked, stream = self._asked, None, self.stream
        if asked is not None and (stream is None or asked != stream.number):
            return Packet(Kind.END, asked, payload=bytes([Reason.FORGOTTEN])).encode()
        if stream is None:
            return b""
        kind, payload = Kind.DOWN if stream.connected else Kind.WAIT, b""
        if stream.to_board and stream.turn != stream.used_turn:
            stream.used_turn, payload = stream.turn, bytes(stream.to_board[:PAYLOAD_MAX])
        elif asked is None:
            return b""
        elif stream.end is not None and not stream.to_board:
            kind, payload = Kind.END, bytes([stream.end])
        return Packet(
            kind, stream.number, stream.up, stream.down, stream.used_turn, payload
        ).encode()

    def settle(self, stream: Stream, *, connected: bool) -> None:
        """Gives the outcome of connecting, for which the board is waiting."""
        stream.connected, stream.end = connected, None if connected else Reason.UNREACHABLE
        self._asked = stream.number

    def _take(self, packet: Packet | OtherVersion) -> News | None:
        if isinstance(packet, OtherVersion):
            # Any packet of ours tells the board our version.
            self.heard_a_board, self.stream, self._asked = True, None, 0
            return News.OTHER_VERSION
        if packet.kind not in (Kind.OPEN, Kind.POLL, Kind.UP, Kind.CLOSE):
            return None
        self.heard_a_board = True
        if packet.kind in (Kind.OPEN, Kind.POLL):
            self._asked = packet.stream
        stream = self.stream
        if stream and packet.stream == stream.number:
            return self._follow(stream, packet)
        if packet.kind == Kind.OPEN:
            self.stream = Stream(packet.stream, turn=packet.turn)
            if stream and stream.connected and stream.end is None:
                return News.STARTED_AGAIN
        return None

    def _follow(self, stream: Stream, packet: Packet) -> News | None:
        if packet.kind == Kind.CLOSE:
            self.stream = self._asked = None
            return News.CLOSED if stream.end is None else None
        accepted = (packet.down - stream.down) % _OFFSETS
        if packet.up != stream.up or accepted > len(stream.to_board):
            return self._abandon(stream, Reason.BYTES_LOST, News.BYTES_LOST)
        del stream.to_board[:accepted]
        stream.down, stream.turn = packet.down, packet.turn
        if packet.kind == Kind.UP:
            stream.up = (stream.up + len(packet.payload)) % _OFFSETS
            if stream.end is None:
                stream.to_broker += packet.payload
        if len(stream.to_broker) > _MOST_UNSENT_BYTES:
            return self._abandon(stream, Reason.UNREACHABLE, News.BROKER_STALLED)
        return None

    def _abandon(self, stream: Stream, reason: Reason, news: News) -> News | None:
        stream.to_board.clear()
        stream.to_broker.clear()
        if stream.end is not None:
            return None
        stream.end, self._asked = reason, stream.number
        return news
