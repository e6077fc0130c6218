"""One connection to the broker, driven by the caller's loop, with manual acknowledgement.

paho speaks MQTT. This moves its bytes, paces the subscriptions, and words each failure.
"""

import select
import ssl
import struct
import time
from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from paho.mqtt.enums import ConnackCode, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from pqmqtt._errors import Error
from pqmqtt._mqtt import streams
from pqmqtt._mqtt.broker import BAD_CLIENT_ID, LOGIN_REFUSALS, Broker, LinkDown
from pqmqtt._mqtt.client import Client

__all__ = ["Broker", "Link", "LinkDown", "Message", "wait"]

_KEEPALIVE_S = 30
_CLOSE_TIMEOUT_S = 1
_MOST_UNSENT_BYTES = 8 << 20
_MOST_UNCONFIRMED = 1 << 15
# AWS IoT Core takes no more in one request, and never answers one for QoS 2.
_FILTERS_A_REQUEST = 8
_QOS_2_PATIENCE_S = 10
_REQUESTS_IN_FLIGHT = 200
_REFUSALS: dict[int, str] = {
    ConnackCode.CONNACK_REFUSED_PROTOCOL_VERSION: "it does not speak MQTT 3.1.1",
    ConnackCode.CONNACK_REFUSED_SERVER_UNAVAILABLE: "unavailable",
}


class Message(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    packet_id: int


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
        self.connected = False
        self.retains = True
        self._broker = broker
        self._client_id = client_id
        self._clean = clean or status_topic is not None
        self._status_topic = status_topic
        self._keepalive_s = keepalive_s
        # The packet id of each request that is answered, and whether each filter was refused.
        self._answers: deque[tuple[int, list[bool]]] = deque()
        # Not the exception itself, whose traceback would keep this link and its buffers alive.
        self._failure: tuple[str, bool] | None = None
        self._to_ask: deque[tuple[bool, list[str]]] = deque()
        self._asked: dict[int, list[str]] = {}
        # At QoS 2 each frame comes at the level at which it was sent. Only a subscriber cares.
        self._qos = 1 if status_topic else 2
        self._qos_is_known = self._qos == 1
        # The first subscription's packet id and deadline. Later requests wait, to keep their order.
        self._trial: tuple[int, float] | None = None
        self._client = self._new_client()
        self._stream = broker.open()
        self._pinged_at = time.monotonic()
        self.subscribe([filters] if isinstance(filters, str) else filters)
        self.flush()

    @property
    def subscribed(self) -> bool:
        """The broker has taken the login, and every subscribe() and unsubscribe() so far."""
        return self.connected and not (self._to_ask or self._asked)

    @property
    def unconfirmed(self) -> int:
        """How many messages published at QoS 1 or 2 the broker has yet to confirm."""
        return self._client.unconfirmed

    def fileno(self) -> int:
        return self._stream.fileno()

    def subscribe(self, filters: Iterable[str]) -> None:
        self._request(list(filters), wanted=True)

    def unsubscribe(self, filters: Iterable[str]) -> None:
        self._request(list(filters), wanted=False)

    def receive(self, wait_s: float, wake_on: int | None = None) -> Message | None:
        """The next message, or None once nothing more has arrived. Waits at most once."""
        if not self._client.messages:
            if wait_s:
                wait([self], wait_s, wake_on)
            self._read()
            if not self._client.messages:
                if self._failure:
                    raise LinkDown(self._failure[0], refused=self._failure[1])
                return None
        message = self._client.messages.popleft()
        try:
            topic = message.topic
        except UnicodeDecodeError as error:
            topic = error.object.decode(errors="replace")
        return Message(topic, bytes(message.payload), message.qos, message.mid)

    def keep_alive(self) -> None:
        now = time.monotonic()
        if self._trial and now > self._trial[1]:
            self._to_ask.appendleft((True, self._asked.pop(self._trial[0])))
            self._qos, self._qos_is_known, self._trial = 1, True, None
            self._ask()
        if not self._keepalive_s or now < self._pinged_at + self._keepalive_s:
            return
        # However long the caller was busy, an answer that is waiting counts.
        self._read_once()
        # paho pings, or gives the connection up if nothing has come since its last ping.
        self._client.loop_misc()
        if self._client.socket() is None:
            self._fail(f"{self._broker} does not answer: check the broker and the network")
        self._pinged_at = time.monotonic()
        if self.connected and not self.retains:
            # Whoever subscribed since has not heard it.
            self._say("online")
        self.flush()

    def acknowledge(self, packet_id: int, qos: int) -> None:
        self._client.ack(packet_id, qos)

    def publish(self, topic: str, payload: bytes, qos: int = 0, *, retain: bool = False) -> bool:
        """Returns False, having dropped the message, if the broker has fallen far behind."""
        client = self._client
        if len(self._unsent) > _MOST_UNSENT_BYTES or client.unconfirmed >= _MOST_UNCONFIRMED:
            return False
        sent = client.publish(topic, payload, qos, retain and self.retains)
        if qos:
            # Its packet id has come round to one that is still unconfirmed.
            if sent.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
                return False
            client.forget_payload(sent.mid)
        return True

    def flush(self) -> None:
        """Sends as much as the network takes at once. A failure shows in receive()."""
        streams.send(self._stream, self._unsent)

    def close(self) -> None:
        """Waits briefly for the broker's own close: a reset could lose the last receipts."""
        with self._stream:
            if self.connected and not self._failure:
                self._say("offline")
                self._client.disconnect()
                self._client.messages.clear()
                deadline = time.monotonic() + _CLOSE_TIMEOUT_S
                while (left_s := deadline - time.monotonic()) > 0:
                    wait([self], left_s)
                    if streams.receive(self._stream) == b"":
                        break
        self._fail(self._loss())

    @property
    def _unsent(self) -> bytearray:
        return self._client.buffers.unsent

    def _new_client(self) -> Client:
        """Its CONNECT is ready to send. A callback that held the link would make a cycle."""
        try:
            client = Client(self._client_id, clean=self._clean)
            client.username_pw_set(self._broker.user, self._broker.password)
            if self._status_topic:
                client.will_set(self._status_topic, "offline", retain=self.retains)
            client.connect(self._broker.host, keepalive=self._keepalive_s)
        except UnicodeError:
            raise Error("the broker login is not UTF-8 text: check it, and the locale") from None
        except struct.error:
            raise Error("the broker login is too long for MQTT: check it") from None
        client.on_subscribe = client.on_unsubscribe = partial(_on_answer, self._answers)
        return client

    def _has_news(self) -> bool:
        decrypted = isinstance(self._stream, ssl.SSLSocket) and self._stream.pending()
        return bool(self._client.messages or self._failure or decrypted)

    def _read(self) -> None:
        """Until a message is whole, or nothing more has come, or a buffer's worth holds none."""
        budget = streams.READ_BYTES
        while (
            not (self._client.messages or self._failure)
            and budget > 0
            and (size := self._read_once())
        ):
            budget -= size

    def _read_once(self) -> int:
        """Returns how many bytes came."""
        self.flush()
        if self._failure or (data := streams.receive(self._stream)) is None:
            return 0
        if not data and self._status_topic and self.retains and not self.connected:
            self._connect_without_retaining()
            return 0
        works = bool(data) and self._client.feed(data)
        if not self.connected and (code := self._client.return_code) is not None:
            self._greeted(code)
        while self._answers:
            self._answered(*self._answers.popleft())
        # paho answers some packets itself, which a broker might send and never read.
        if not works or len(self._unsent) > 2 * _MOST_UNSENT_BYTES:
            self._fail(self._loss())
        return len(data)

    def _connect_without_retaining(self) -> None:
        """MQTT 3.1.1 has no code for that refusal, so a broker just closes the connection."""
        self.retains = False
        try:
            stream = self._broker.open()
        except LinkDown as error:
            self._fail(str(error), refused=error.refused)
            return
        self._stream.close()
        self._stream, self._client = stream, self._new_client()
        self._pinged_at = time.monotonic()
        self.flush()

    def _answered(self, packet_id: int, refusals: list[bool]) -> None:
        if packet_id not in self._asked:
            return
        for topic, refused in zip(self._asked[packet_id], refusals, strict=False):
            if refused:
                self._refuse(f"a subscription to {topic}: allow it in the broker's ACL")
                return
        del self._asked[packet_id]
        if self._trial and self._trial[0] == packet_id:
            self._qos_is_known, self._trial = True, None
        self._ask()

    def _greeted(self, code: int) -> None:
        if code == ConnackCode.CONNACK_ACCEPTED:
            self.connected = True
            self._ask()
            self._say("online")
        elif code in LOGIN_REFUSALS:
            remedy = f"check {self._broker.option}-user and its password"
            if self._broker.option == Broker.option:
                remedy = f"give it the site's mosquitto files, or {remedy}"
            self._refuse(f"the login: {remedy}")
        elif code == BAD_CLIENT_ID:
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
            if wanted:
                _, packet_id = self._client.subscribe([(each, self._qos) for each in filters])
            else:
                _, packet_id = self._client.unsubscribe(filters)
            # paho gives no id once it has given the connection up, and no answer comes then.
            self._asked[packet_id := packet_id or 0] = filters
            if wanted and not self._qos_is_known:
                self._trial = packet_id, time.monotonic() + _QOS_2_PATIENCE_S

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


def _on_answer(
    answers: deque[tuple[int, list[bool]]],
    _client: object,
    _userdata: object,
    packet_id: int,
    reasons: list[ReasonCode],
    _properties: object,
) -> None:
    answers.append((packet_id, [reason.is_failure for reason in reasons]))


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
