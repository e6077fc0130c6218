"""One connection to the broker, driven by the caller's loop, with manual acknowledgement.

It reads and writes many packets in one system call. At QoS 2 the manual acknowledgement is
PUBREC, at which a broker forgets the message: a crash before the commit then gives a duplicate,
which the store knows, and never a loss.
"""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from pqmqtt._errors import Error
from pqmqtt._mqtt import packets
from pqmqtt._mqtt.broker import Broker, LinkDown
from pqmqtt._mqtt.packets import Control, Message

__all__ = ["Broker", "Link", "LinkDown", "Message", "wait"]

_KEEPALIVE_S = 30
_CLOSE_TIMEOUT_S = 1
_READ_BYTES = 1 << 16
_MOST_UNSENT_BYTES = 8 << 20
_PACKET_IDS = 0xFFFF
# AWS IoT Core takes no more in one request, and never answers one for QoS 2.
_FILTERS_A_REQUEST = 8
_QOS_2_PATIENCE_S = 10
_REQUESTS_IN_FLIGHT = 200
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
# CONNACK's return codes.
_LOGIN_REFUSALS = (4, 5)
# Mosquitto 2.0.20 also gives this for a keep-alive over its max_keepalive.
_BAD_CLIENT_ID = 2
_REFUSALS = {1: "it does not speak MQTT 3.1.1", 3: "unavailable"}


class Link:
    """Connects with a lasting session, unless `clean`, and subscribes even if the broker kept it.

    With `status_topic` the session is clean, and that topic says if the client is online.
    If the broker hangs up on that retained will, it connects again, and `retains` nothing.
    Whatever is to be sent waits for flush(), which receive() and wait() call too.
    """

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        filters: str | Iterable[str] = (),
        *,
        clean: bool = False,
        status_topic: str | None = None,
        keepalive_s: int = _KEEPALIVE_S,
    ) -> None:
        self._hello = partial(
            packets.connect,
            client_id,
            keepalive_s,
            clean=clean or status_topic is not None,
            will=(status_topic, "offline") if status_topic else None,
            user=broker.user,
            password=broker.password,
        )
        try:
            hello = self._hello()
        except UnicodeError:
            raise Error("the broker login is not UTF-8 text: check it, and the locale") from None
        except OverflowError:
            raise Error("the broker login is too long for MQTT: check it") from None
        self.connected = False
        self.retains = True
        self._broker = broker
        self._status_topic = status_topic
        self._keepalive_s = keepalive_s
        self._reader = packets.Reader()
        self._inbox: deque[Message] = deque()
        self._unsent = bytearray(hello)
        # Not the exception itself, whose traceback would keep this link and its buffers alive.
        self._failure: tuple[str, bool] | None = None
        self._packet_id = 0
        self._unconfirmed: set[int] = set()
        self._to_ask: deque[tuple[bool, list[str]]] = deque()
        self._asked: dict[int, list[str]] = {}
        # At QoS 2 each frame comes at the level at which it was sent. Only a subscriber cares.
        self._qos = 1 if status_topic else 2
        self._qos_is_known = self._qos == 1
        # The first subscription's packet id and deadline. Later requests wait, to keep their order.
        self._trial: tuple[int, float] | None = None
        self._stream = broker.open()
        self._pinged_at = self._heard_at = time.monotonic()
        self.subscribe([filters] if isinstance(filters, str) else filters)
        self.flush()

    @property
    def subscribed(self) -> bool:
        """The broker has taken the login, and every subscribe() and unsubscribe() so far."""
        return self.connected and not (self._to_ask or self._asked)

    @property
    def unconfirmed(self) -> int:
        """How many messages published at QoS 1 or 2 the broker has yet to confirm."""
        return len(self._unconfirmed)

    def fileno(self) -> int:
        return self._stream.fileno()

    def subscribe(self, filters: Iterable[str]) -> None:
        self._request(list(filters), wanted=True)

    def unsubscribe(self, filters: Iterable[str]) -> None:
        self._request(list(filters), wanted=False)

    def receive(self, wait_s: float, wake_on: int | None = None) -> Message | None:
        """The next message, or None once nothing more has arrived. Waits at most once."""
        if not self._inbox:
            if wait_s:
                wait([self], wait_s, wake_on)
            self._read()
            if not self._inbox:
                if self._failure:
                    raise LinkDown(self._failure[0], refused=self._failure[1])
                return None
        return self._inbox.popleft()

    def keep_alive(self) -> None:
        now = time.monotonic()
        if self._trial and now > self._trial[1]:
            self._to_ask.appendleft((True, self._asked.pop(self._trial[0])))
            self._qos, self._qos_is_known, self._trial = 1, True, None
            self._ask()
        if not self._keepalive_s or now < self._pinged_at + self._keepalive_s:
            return
        if not self._inbox:
            self._read()
        if self._heard_at <= self._pinged_at and not self._inbox:
            self._fail(f"{self._broker} does not answer: check the broker and the network")
        self._pinged_at = time.monotonic()
        self._unsent += packets.PING
        if self.connected and not self.retains:
            # Whoever subscribed since has not heard it.
            self._say("online")
        self.flush()

    def acknowledge(self, packet_id: int, qos: int) -> None:
        if qos:
            self._unsent += packets.answer(
                packets.PUBACK if qos == 1 else packets.PUBREC, packet_id
            )

    def publish(self, topic: str, payload: bytes, qos: int = 0, *, retain: bool = False) -> bool:
        """Returns False, having dropped the message, if the broker has fallen far behind."""
        if len(self._unsent) > _MOST_UNSENT_BYTES or self.unconfirmed > _PACKET_IDS // 2:
            return False
        packet_id = 0
        if qos:
            self._unconfirmed.add(packet_id := self._new_packet_id())
        self._unsent += packets.publish(topic, payload, qos, packet_id, retain and self.retains)
        return True

    def flush(self) -> None:
        """Sends as much as the network takes at once. A failure shows in receive()."""
        try:
            while self._unsent:
                del self._unsent[: self._stream.send(self._unsent)]
        except _WOULD_BLOCK:
            pass
        except OSError:
            # What the broker said before it closed may give the reason, and is still to be read.
            self._unsent.clear()
            with suppress(OSError):
                socket.socket.shutdown(self._stream, socket.SHUT_WR)

    def close(self) -> None:
        """Waits briefly for the broker's own close: a reset could lose the last receipts."""
        with self._stream:
            if self.connected and not self._failure:
                self._say("offline")
                self._unsent += packets.DISCONNECT
                deadline = time.monotonic() + _CLOSE_TIMEOUT_S
                while not self._failure and (left_s := deadline - time.monotonic()) > 0:
                    self._inbox.clear()
                    wait([self], left_s)
                    self._read()
        self._fail(self._loss())

    def _has_news(self) -> bool:
        decrypted = isinstance(self._stream, ssl.SSLSocket) and self._stream.pending()
        return bool(self._inbox or self._failure or decrypted)

    def _read(self) -> None:
        """Until a message is whole, or nothing more has come, or a buffer's worth holds none."""
        budget = _READ_BYTES
        while not (self._inbox or self._failure) and budget > 0:
            self.flush()
            try:
                if not (data := self._stream.recv(_READ_BYTES)):
                    raise ConnectionResetError
                for packet in self._reader.feed(data):
                    if type(packet) is Message:
                        self._inbox.append(packet)
                    elif type(packet) is Control:
                        self._control(packet)
            except _WOULD_BLOCK:
                return
            except OSError:
                if self._status_topic and self.retains and not self.connected:
                    self._connect_without_retaining()
                    return
                self._fail(self._loss())
            except packets.Garbled:
                self._fail(self._loss())
            else:
                self._heard_at = time.monotonic()
                budget -= len(data)

    def _connect_without_retaining(self) -> None:
        """MQTT 3.1.1 has no code for that refusal, so a broker just closes the connection."""
        self.retains = False
        try:
            stream = self._broker.open()
        except LinkDown as error:
            self._fail(str(error), refused=error.refused)
            return
        self._stream.close()
        self._stream, self._reader = stream, packets.Reader()
        self._unsent = bytearray(self._hello(retain_will=False))
        self.flush()

    def _control(self, packet: Control) -> None:
        kind, number, rest = packet
        if kind in (packets.PUBACK, packets.PUBCOMP):
            self._unconfirmed.discard(number)
        elif kind in (packets.PUBREC, packets.PUBREL):
            self._answer(kind + 1, number)
        elif kind in (packets.SUBACK, packets.UNSUBACK) and number in self._asked:
            if (refused := rest.find(packets.REFUSED_FILTER, 0, len(self._asked[number]))) < 0:
                del self._asked[number]
                if self._trial and self._trial[0] == number:
                    self._qos_is_known, self._trial = True, None
                self._ask()
            else:
                topic = self._asked[number][refused]
                self._refuse(f"a subscription to {topic}: allow it in the broker's ACL")
        elif kind == packets.CONNACK and not self.connected:
            self._greeted(number & 0xFF)

    def _answer(self, kind: int, packet_id: int) -> None:
        if len(self._unsent) > 2 * _MOST_UNSENT_BYTES:
            raise packets.Garbled
        self._unsent += packets.answer(kind, packet_id)

    def _greeted(self, code: int) -> None:
        if code == 0:
            self.connected = True
            self._ask()
            self._say("online")
        elif code in _LOGIN_REFUSALS:
            remedy = f"check {self._broker.option}-user and its password"
            if self._broker.option == Broker.option:
                remedy = f"give it the site's mosquitto files, or {remedy}"
            self._refuse(f"the login: {remedy}")
        elif code == _BAD_CLIENT_ID:
            self._refuse(
                f"the keep-alive of {self._keepalive_s} s, or the client id: "
                "raise its max_keepalive, or see its log"
            )
        else:
            self._refuse(f"us ({_REFUSALS.get(code, code)}): see its log")

    def _request(self, filters: list[str], *, wanted: bool) -> None:
        for start in range(0, len(filters), _FILTERS_A_REQUEST):
            self._to_ask.append((wanted, filters[start : start + _FILTERS_A_REQUEST]))
        self._ask()

    def _ask(self) -> None:
        while self.connected and self._to_ask and len(self._asked) < _REQUESTS_IN_FLIGHT:
            if self._trial:
                return
            wanted, filters = self._to_ask.popleft()
            self._asked[packet_id := self._new_packet_id()] = filters
            if not wanted:
                self._unsent += packets.unsubscribe(packet_id, filters)
                continue
            self._unsent += packets.subscribe(packet_id, filters, self._qos)
            if not self._qos_is_known:
                self._trial = packet_id, time.monotonic() + _QOS_2_PATIENCE_S

    def _new_packet_id(self) -> int:
        while True:
            self._packet_id = self._packet_id % _PACKET_IDS + 1
            if self._packet_id not in self._unconfirmed and self._packet_id not in self._asked:
                return self._packet_id

    def _say(self, status: str) -> None:
        if self._status_topic:
            self.publish(self._status_topic, status.encode(), retain=True)

    def _refuse(self, what: str) -> None:
        self._fail(f"the broker at {self._broker} refused {what}", refused=True)

    def _fail(self, message: str, *, refused: bool = False) -> None:
        self._failure = self._failure or (message, refused)

    def _loss(self) -> str:
        if self.connected:
            return f"lost the broker at {self._broker}"
        remedy = "write mqtts:// if the port is for TLS"
        if self._broker.tls:
            remedy = "that it asks for no client certificate"
        return (
            f"{self._broker} closed the connection: check that it is an MQTT broker, and {remedy}"
        )


def wait(links: Iterable[Link], wait_s: float, wake_on: int | None = None) -> list[Link]:
    """The links on which receive(0) has work to do. Ends early if `wake_on` can be read."""
    by_number = {link.fileno(): link for link in links}
    waiting = select.poll()
    ready = set()
    for number, link in by_number.items():
        link.flush()
        waiting.register(number, select.POLLIN | (select.POLLOUT if link._unsent else 0))
        if link._has_news():
            ready.add(number)
    if wake_on is not None:
        waiting.register(wake_on, select.POLLIN)
    ready.update(number for number, _ in waiting.poll(0 if ready else 1000 * wait_s))
    return [link for number, link in by_number.items() if number in ready]
