"""One connection to the second broker, which sends in order at QoS 1."""

import time
from collections import deque
from collections.abc import Iterable

from pqmqtt._mqtt.link import Broker, Link, LinkDown, wait
from pqmqtt._republishing.messages import Message, Messages

PATIENCE_S = 15

_IN_FLIGHT = 200


class Outlet:
    """Sends nothing until its own "online" has come back.

    An MQTT 3.1.1 broker may acknowledge what its ACL forbids, and so would empty the feed. One
    "online" may be retained from long ago, so it says it twice and awaits two.
    """

    def __init__(self, broker: Broker, client_id: str, messages: Messages) -> None:
        self._broker = broker
        self._status_topic, self._birth_topic = messages.status_topic, messages.birth_topic
        filters = filter(None, (self._status_topic, self._birth_topic))
        self._link = Link(broker, client_id, filters, status_topic=self._status_topic)
        self._waiting: deque[Message] = deque()
        self._echoes = 0
        self._repeated = self._birth = False
        self._moved_at = time.monotonic()

    @property
    def _allowed(self) -> bool:
        return self._echoes >= 2

    @property
    def settled(self) -> bool:
        return self._allowed and not (self._waiting or self._link.unconfirmed)

    @property
    def retains(self) -> bool:
        return self._link.retains

    def send(self, messages: Iterable[Message]) -> None:
        if self.settled:
            self._moved_at = time.monotonic()
        self._waiting += messages

    def settle(self, wait_s: float) -> bool:
        """Whether all that was sent is acknowledged within that time."""
        deadline = time.monotonic() + wait_s
        while not self.settled and (left_s := deadline - time.monotonic()) > 0:
            self._publish()
            before = self._link.unconfirmed
            self.listen(left_s)
            if self.settled or self._link.unconfirmed < before:
                self._moved_at = time.monotonic()
            elif time.monotonic() - self._moved_at > PATIENCE_S:
                raise LinkDown(self._silence())
        return self.settled

    def listen(self, wait_s: float) -> None:
        link = self._link
        wait([link], wait_s)
        while message := link.receive(0):
            link.acknowledge(message.packet_id, message.qos)
            if message.payload == b"online":
                self._echoes += message.topic == self._status_topic
                self._birth |= message.topic == self._birth_topic
        link.keep_alive()

    def take_birth(self) -> bool:
        """Whether Home Assistant has started since the last call."""
        birth, self._birth = self._birth, False
        return birth

    def close(self) -> None:
        self._link.close()

    def _publish(self) -> None:
        if self._link.subscribed and not self._repeated:
            self._repeated = self._link.publish(self._status_topic, b"online")
        while self._allowed and self._waiting and self._link.unconfirmed < _IN_FLIGHT:
            topic, payload, retain = self._waiting[0]
            if not self._link.publish(topic, payload, 1, retain=retain):
                return
            self._waiting.popleft()

    def _silence(self) -> str:
        if self._link.subscribed and not self._allowed:
            root = self._status_topic.removesuffix("/status")
            return f"{self._broker} drops what is sent: let its ACL allow {root}/# both ways"
        return f"{self._broker} does not answer: check the broker and the network"
