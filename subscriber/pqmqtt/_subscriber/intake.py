"""The subscriber's lasting sessions at the broker: connecting, subscribing and acknowledging."""

import dataclasses
import time
from collections.abc import Iterable, Sequence

from pqmqtt._mqtt.backoff import Backoff
from pqmqtt._mqtt.link import Broker, Link, LinkDown, Message, wait
from pqmqtt._protocol.shares import Subscription
from pqmqtt._site import logins

_SUBSCRIBE_TIMEOUT_S = 20


class Lane:
    """One share's session, over any number of connections."""

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        wildcard: str,
        subscription: Subscription,
        names: Iterable[str],
    ) -> None:
        self._broker = broker
        self._client_id = client_id
        self._wildcard = wildcard
        self.subscription = subscription
        self._names = list(names)
        self.link: Link | None = None
        self.heard_at = self.quiet_at = time.monotonic()
        self.disconnections = 0
        self._unacknowledged: list[tuple[int, int]] = []
        self._left_unread = False
        self._subscribe_by = 0.0
        self.backoff = Backoff()

    @property
    def subscribed(self) -> bool:
        return self.link is not None and self.link.subscribed

    @property
    def due(self) -> bool:
        return self.link is None and self.backoff.due

    def is_drained(self, quiet_s: float) -> bool:
        """MQTT cannot ask for a session's length, but a broker sends what it has at once."""
        idle = self.subscribed and not (self._unacknowledged or self._left_unread)
        return idle and self.quiet_at - self.heard_at >= quiet_s

    def listen(self, subscription: Subscription) -> None:
        if subscription is not self.subscription:
            self.subscription, self.disconnections = subscription, 0
            self._ask(self._names)

    def add(self, names: Sequence[str]) -> None:
        self._names += names
        if self.subscription is Subscription.OWN_DEVICES:
            self._ask(names)

    def connect(self) -> None:
        self.link = Link(self._broker, self._client_id)
        self._ask(self._names)

    def _ask(self, names: Sequence[str]) -> None:
        """What the last holder left in the session is not known, so all the rest is withdrawn."""
        if self.link is None:
            return
        start, _, end = self._wildcard.rpartition("+")
        filters = {
            Subscription.WILDCARD: [self._wildcard],
            Subscription.OWN_DEVICES: [f"{start}{name}{end}" for name in names],
        }
        self.link.subscribe(filters.pop(self.subscription, ()))
        self.link.unsubscribe(each for unwanted in filters.values() for each in unwanted)
        self._subscribe_by = time.monotonic() + _SUBSCRIBE_TIMEOUT_S

    def check(self) -> None:
        if self.link is None:
            return
        self.link.keep_alive()
        if self.link.subscribed:
            self.backoff.up()
        elif time.monotonic() > self._subscribe_by:
            raise LinkDown(f"{self._broker} does not answer: check that it is an MQTT broker")

    def took(self, message: Message) -> None:
        # Acknowledgements must keep their order, so none may pass one that is left out.
        if message.qos and not self._left_unread:
            self._unacknowledged.append((message.packet_id, message.qos))

    def left(self, message: Message) -> None:
        self._left_unread |= message.qos > 0

    def acknowledge(self) -> None:
        """All that it took is committed."""
        if self.link is None:
            return
        if self._unacknowledged:
            self.heard_at = time.monotonic()
        for packet_id, qos in self._unacknowledged:
            self.link.acknowledge(packet_id, qos)
        self._unacknowledged.clear()
        self.link.flush()
        if self._left_unread:
            # Only a new connection makes the broker send those messages again.
            self.close()

    def lost(self) -> None:
        self.disconnections += self.link is not None
        if self.subscribed:
            self.backoff.up()
        self.close()
        self.backoff.down()

    def close(self) -> None:
        if self.link:
            self.link.close()
        self.link = None
        self._unacknowledged.clear()
        self._left_unread = False


class Intake:
    """The lanes of the shares that this subscriber holds."""

    def __init__(self, broker: Broker, client_id: str, wildcard: str) -> None:
        self.broker = broker
        self._client_id = client_id
        self._wildcard = wildcard
        self.lanes: dict[int, Lane] = {}

    @property
    def subscribed(self) -> bool:
        return all(lane.subscribed for lane in self.lanes.values())

    @property
    def clashing(self) -> bool:
        return any(lane.backoff.clashing for lane in self.lanes.values())

    def open(self, share: int, subscription: Subscription, names: Iterable[str] = ()) -> None:
        broker, client_id = self.broker, self._client_id
        if share:
            user = broker.user and logins.of_share(broker.user, share)
            broker, client_id = dataclasses.replace(broker, user=user), f"{client_id}-{share}"
        self.lanes[share] = Lane(broker, client_id, self._wildcard, subscription, names)

    def close(self, keep: Iterable[int] = ()) -> None:
        for share in self.lanes.keys() - keep:
            self.lanes.pop(share).close()

    def wait(self, wait_s: float) -> list[Lane]:
        """The lanes with something to read, starting with the one read longest ago."""
        lanes = {lane.link: lane for lane in self.lanes.values() if lane.link}
        ready = [lanes.pop(link) for link in wait(lanes, wait_s)]
        now = time.monotonic()
        for lane in lanes.values():
            lane.quiet_at = now
        return sorted(ready, key=lambda lane: lane.heard_at)

    def answer(self, downlinks: Iterable[tuple[str, bytes]]) -> None:
        """Sends a commit's frames on any one connection, and then its acknowledgements."""
        links = (lane.link for lane in self.lanes.values() if lane.link and lane.link.connected)
        if link := next(links, None):
            for topic, payload in downlinks:
                link.publish(topic, payload)
        for lane in self.lanes.values():
            lane.acknowledge()
