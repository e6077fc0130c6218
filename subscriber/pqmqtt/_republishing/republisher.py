"""Empties the store's feed into the second broker, on a thread and a connection of its own.

It works in rounds: read a batch, publish it, await every PUBACK, and only then delete it. After
any failure it starts again from what the store holds, so nothing in memory matters.
"""

import threading
import time
from collections import deque
from contextlib import closing
from dataclasses import dataclass

from pqmqtt._errors import Error
from pqmqtt._mqtt.backoff import Backoff, clash
from pqmqtt._mqtt.link import Broker, LinkDown
from pqmqtt._republishing.addresses import same_broker
from pqmqtt._republishing.messages import Messages
from pqmqtt._republishing.outlet import Outlet
from pqmqtt._site.folder import Site
from pqmqtt._store.alerts import About
from pqmqtt._store.feed import Feed
from pqmqtt._store.store import Store
from pqmqtt._subscriber.events import Trouble

_IDLE_S = 0.1
_STANDBY_S = 1
_FIRST_RETRY_S = 0.25
_LONGEST_RETRY_S = 10
_LAST_SAMPLES_S = 2


@dataclass(frozen=True)
class Target:
    """`not_at` is the devices' broker, unless republishing to it is allowed."""

    broker: Broker
    messages: Messages
    not_at: Broker | None

    def check(self) -> None:
        if self.not_at and same_broker(self.broker, self.not_at):
            raise Error(
                f"{self.broker} is the devices' own broker, which could read and forge what is "
                "republished: choose another, or give --republish-to-device-broker"
            )


class _Rounds:
    """What one connection has to send. The broker may have lost all that it retained."""

    def __init__(self, store: Store, feed: Feed, outlet: Outlet, messages: Messages) -> None:
        self._store, self._feed, self._outlet, self._messages = store, feed, outlet, messages
        self._revision: int | None = None
        self._announced: str | None = ""
        self._sent: list[int] = []
        self._removed: set[str] = set()
        # Whether each device that this connection has announced was silent, when last it said.
        self._said: dict[str, bool] = {}
        self._silent: set[str] = set()
        self._look_at = 0.0

    def next(self) -> bool:
        """Call it when all is acknowledged. Returns whether there was anything to send."""
        if self._sent or self._removed:
            self._feed.forget(self._sent, self._removed)
        self._remove_revoked()
        self._follow_silence()
        self._announce()
        self._send_samples()
        return not self._outlet.settled

    def _remove_revoked(self) -> None:
        revision, _ = self._store.devices.changes(self._revision)
        gone = self._feed.latest_of_revoked() if revision != self._revision else []
        if not gone:
            self._revision = revision
        self._removed = {each.device for each in gone}
        for each in gone:
            self._said.pop(each.device, None)
            self._outlet.send(self._messages.removal(each))

    def _follow_silence(self) -> None:
        if self._messages.discovery and time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _STANDBY_S
            before = self._silent
            self._silent = {a.device for a in self._store.alerts.open() if a.about is About.SILENT}
            for device in (before ^ self._silent) & self._said.keys():
                self._say_availability(device)

    def _say_availability(self, device: str) -> None:
        if self._messages.discovery and self._said.get(device) != (
            silent := device in self._silent
        ):
            self._said[device] = silent
            self._outlet.send([self._messages.availability(device, silent=silent)])

    def _announce(self) -> None:
        """A page in each round, so that a large fleet does not keep new samples waiting."""
        if self._outlet.take_birth():
            self._announced = ""
            self._said.clear()
        if self._announced is None:
            return
        page = self._feed.latest_after(self._announced)
        self._announced = page[-1].device if page else None
        for each in page:
            self._outlet.send(self._messages.state(each, with_config=True))
            self._say_availability(each.device)

    def _send_samples(self) -> None:
        batch = self._feed.oldest()
        self._sent = [each.id for each in batch]
        self._outlet.send(map(self._messages.sample, batch))
        for latest, is_first in self._feed.advance(batch):
            self._outlet.send(self._messages.state(latest, with_config=is_first))
            self._say_availability(latest.device)


class Republisher:
    """Enter it once this process is the site's subscriber."""

    def __init__(self, site: Site, target: Target) -> None:
        self._site, self._target = site, target
        self.connected = False
        self._thread = threading.Thread(target=self._run, name="republisher", daemon=True)
        self._stopping = threading.Event()
        self._notices: deque[Trouble] = deque(maxlen=100)
        self._trouble: str | None = None
        self._backoff = Backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S)
        self._retains = True

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(_LAST_SAMPLES_S)

    def news(self) -> list[Trouble]:
        return [self._notices.popleft() for _ in range(len(self._notices))]

    def _run(self) -> None:
        while True:
            failure = None
            try:
                with self._site.open_store() as store:
                    if self._await_turn(feed := store.feed):
                        self._serve(store, feed)
            except (Error, OSError) as error:
                failure, cut_off = str(error), isinstance(error, LinkDown)
            self.connected = False
            wait_s = self._backoff.down()
            if failure:
                if cut_off and self._backoff.clashing:
                    failure = clash(self._target.broker)
                self._failed(f"{failure}; samples wait to be republished")
            # The store is closed meanwhile, which gives another subscriber its turn.
            if self._stopping.wait(wait_s):
                return

    def _await_turn(self, feed: Feed) -> bool:
        since = time.monotonic()
        while not feed.take_turn():
            if self._stopping.wait(_STANDBY_S):
                return False
            # One that fails too gives its turn up long before.
            if time.monotonic() - since > 2 * _LONGEST_RETRY_S:
                self._recovered("another subscriber is republishing")
        return True

    def _serve(self, store: Store, feed: Feed) -> None:
        # The name may not have resolved at the start, or may lead elsewhere by now.
        self._target.check()
        broker, messages = self._target.broker, self._target.messages
        # Every subscriber uses this id, so the broker cuts off one whose turn has passed.
        client_id = f"{self._site.config.client_id}-republish"
        with closing(Outlet(broker, client_id, messages)) as outlet:
            rounds = _Rounds(store, feed, outlet, messages)
            rounds.next()
            while feed.take_turn():
                if not outlet.settle(_STANDBY_S):
                    continue
                self.connected = True
                self._backoff.up()
                if not self._backoff.clashing:
                    self._recovered(f"republishing to {broker} works")
                if self._retains and not outlet.retains:
                    message = f"{broker} takes no retained messages, so states go out unretained"
                    self._notices.append(Trouble("republish", True, message))
                self._retains = outlet.retains
                stopping = self._stopping.is_set()
                if not rounds.next():
                    if stopping:
                        return
                    outlet.listen(_IDLE_S)

    def _failed(self, message: str) -> None:
        if message != self._trouble:
            self._trouble = message
            self._notices.append(Trouble("republish", False, message))

    def _recovered(self, message: str) -> None:
        if self._trouble:
            self._trouble = None
            self._notices.append(Trouble("republish", True, message))
