"""Runs the service against a broker: read what has arrived, commit it, then acknowledge.

A commit starts as soon as nothing more is waiting, so an idle subscriber adds no delay, and a
busy one shares each sync among the frames that came during the last.
"""

import dataclasses
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress

from pqmqtt._errors import Error, StoreUnavailable
from pqmqtt._mqtt.backoff import clash
from pqmqtt._mqtt.link import Broker, LinkDown
from pqmqtt._protocol.crypto import KEM_SETS
from pqmqtt._protocol.shares import Subscription, share_of
from pqmqtt._site import logins
from pqmqtt._site.folder import Site
from pqmqtt._store.store import Store
from pqmqtt._subscriber.cluster import Cluster
from pqmqtt._subscriber.events import Event, Ready, Trouble
from pqmqtt._subscriber.intake import Intake, Lane
from pqmqtt._subscriber.output import Output
from pqmqtt._subscriber.service import Service

_IDLE_S = 0.1
_LONGEST_READ_S = 0.05
_STORE_RETRY_S = 0.5
# Long enough for an enrolment to finish, and short enough to keep the broker's pings answered.
_LOCK_PATIENCE_S = 1


class Runner:
    """With a `shared` store, other subscribers may serve some of the devices."""

    def __init__(
        self, service: Service, broker: Broker, client_id: str, shared: Store | None = None
    ) -> None:
        self._service = service
        self._intake = Intake(broker, client_id, service.topic_filter)
        self._cluster = Cluster(shared, self._intake) if shared else None
        self.ready = False
        self._troubles: dict[str, str] = {}
        self._notices: list[Event] = []
        self._commit_at = 0.0

    def run(self, stopping: Callable[[], bool]) -> Generator[Output, None, None]:
        """Yields several times a second. Raises LinkDown only if it never got to subscribe."""
        if self._cluster is None:
            self._intake.open(0, Subscription.WILDCARD)
        try:
            while not stopping():
                self._share_out()
                self._connect()
                self._read()
                # Frames that the broker kept come before its answer to the subscription. They
                # wait for it, unless there is no more room.
                if not self.ready and (self._subscribed or self._service.full):
                    self.ready = True
                    yield Output([Ready()])
                output = Output([])
                if self.ready:
                    output = self._commit()
                    output.events[:0] = self._notices
                    self._notices.clear()
                yield output
        finally:
            self._intake.close()
            with suppress(Error):
                self._service.finish()
            if self._cluster:
                # Otherwise the others find out within the time of a lease.
                with suppress(StoreUnavailable):
                    self._cluster.leave()

    @property
    def _subscribed(self) -> bool:
        return self._intake.subscribed and (self._cluster is None or self._cluster.placed)

    def _share_out(self) -> None:
        if (cluster := self._cluster) is None:
            return
        try:
            news = cluster.step()
        except StoreUnavailable as error:
            if not self.ready:
                raise
            self._store_failed(error)
            return
        if news:
            self._service.keep_only(lambda name: share_of(name) in cluster.served)
            self._notices.append(news)

    def _connect(self) -> None:
        """One at a time, since each may take seconds to fail."""
        due = (lane for lane in self._intake.lanes.values() if lane.due)
        if (lane := next(due, None)) and (self._cluster is None or self._cluster.may_connect):
            with self._minding(lane):
                lane.connect()

    def _read(self) -> None:
        waiting = self._intake.wait(0 if self._service.busy and not self._troubles else _IDLE_S)
        deadline = time.monotonic() + _LONGEST_READ_S
        for lane in waiting:
            with self._minding(lane):
                if not self._take(lane, deadline):
                    break
        for lane in self._intake.lanes.values():
            with self._minding(lane):
                lane.check()
        if "broker" in self._troubles and self._subscribed and not self._intake.clashing:
            self._recovered("broker", f"subscribed again at {self._intake.broker}")

    def _take(self, lane: Lane, deadline: float) -> bool:
        """False if it is time to commit."""
        lane.heard_at = time.monotonic()
        while lane.link and (message := lane.link.receive(0)):
            try:
                self._service.receive(message.topic, message.payload, message.qos)
            except StoreUnavailable as error:
                lane.left(message)
                if "store" not in self._troubles:
                    self._store_failed(error)
            else:
                lane.took(message)
            must_commit = self._service.full and "store" not in self._troubles
            if must_commit or time.monotonic() > deadline:
                return False
        return True

    def _commit(self) -> Output:
        if time.monotonic() < self._commit_at:
            return Output([])
        try:
            if "store" in self._troubles:
                self._service.refresh()
            output = self._service.commit()
        except StoreUnavailable as error:
            self._store_failed(error)
            return Output([])
        self._recovered("store", "the store works again, and receipts go out")
        self._intake.answer(output.downlinks)
        return output

    def _store_failed(self, error: StoreUnavailable) -> None:
        self._commit_at = time.monotonic() + _STORE_RETRY_S
        if self._troubles.get("store") != str(error):
            self._troubles["store"] = str(error)
            self._notices.append(Trouble("store", False, f"receipts have stopped, as {error}"))

    @contextmanager
    def _minding(self, lane: Lane) -> Iterator[None]:
        try:
            yield
        except LinkDown as error:
            clashed = LinkDown(clash(self._intake.broker), refused=True)
            if not self.ready:
                raise (clashed if lane.subscribed else error) from None
            lane.lost()
            if lane.backoff.clashing:
                error = clashed
            # A refusal needs someone to act, so it is news even in the middle of an outage.
            known = self._troubles.get("broker")
            if known is None or (error.refused and known != str(error)):
                self._troubles["broker"] = str(error)
                self._notices.append(Trouble("broker", False, f"{error}; trying again"))

    def _recovered(self, part: str, message: str) -> None:
        if self._troubles.pop(part, None) is not None:
            self._notices.append(Trouble(part, True, message))


@contextmanager
def for_site(
    site: Site,
    broker: Broker,
    *,
    anonymous: bool = False,
    emulated: bool = False,
    feeding: bool = False,
) -> Iterator[Runner]:
    """Becomes the site's subscriber. Unless the broker has a login, it uses the site's own."""
    if broker.user is None and not anonymous and (password := logins.subscriber_password(site)):
        broker = dataclasses.replace(broker, user=logins.SUBSCRIBER, password=password)
    with site.open_store(_LOCK_PATIENCE_S) as store:
        store.claim()
        store.ingest.feeding = feeding
        for name in store.devices.kem_sets():
            KEM_SETS[name].require()
        config, shared = site.config, store.shared
        service = Service(
            store,
            site.keyring,
            prefix=config.prefix,
            emulated=emulated,
            shared=shared,
            rules=site.rules,
        )
        yield Runner(service, broker, config.client_id, store if shared else None)
