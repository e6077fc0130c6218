"""Delivers the store's notices, in order. Each sink has a thread and a connection of its own.

A notice is deleted only once it is delivered, so after a crash one may go twice.
"""

import threading
import time
from collections import deque

from pqmqtt._alerts import sinks
from pqmqtt._errors import Error
from pqmqtt._mqtt.backoff import Backoff
from pqmqtt._site.folder import Site
from pqmqtt._site.rules import APPRISE, WEBHOOK
from pqmqtt._subscriber.events import Trouble
from pqmqtt._views import records

_IDLE_S = 0.25
_FIRST_RETRY_S = 1
_LONGEST_RETRY_S = 30
_LAST_NOTICES_S = 2


class Couriers:
    """Enter it once this process is the site's subscriber."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._stopping = threading.Event()
        self._news: deque[Trouble] = deque(maxlen=100)
        self._troubles: dict[str, str] = {}
        self._threads = [
            threading.Thread(target=self._run, args=[sink], name=sink, daemon=True)
            for sink in (WEBHOOK, APPRISE)
        ]

    def __enter__(self) -> "Couriers":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        end = time.monotonic() + _LAST_NOTICES_S
        for thread in self._threads:
            thread.join(max(0, end - time.monotonic()))

    def news(self) -> list[Trouble]:
        return [self._news.popleft() for _ in range(len(self._news))]

    def _run(self, sink: str) -> None:
        backoff = Backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S)
        while True:
            wait_s = 1.0
            try:
                if sink in self._site.rules()[0].sinks:
                    self._serve(sink)
            except (Error, OSError) as error:
                if sink not in self._troubles:
                    backoff = Backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S)
                if self._troubles.get(sink) != str(error):
                    self._troubles[sink] = str(error)
                    self._news.append(Trouble(sink, False, f"{error}; alerts wait for it"))
                wait_s = backoff.down()
            # The store is closed meanwhile, which gives another subscriber its turn.
            if self._stopping.wait(wait_s):
                return

    def _serve(self, sink: str) -> None:
        with self._site.open_store() as store:
            while sink in (rules := self._site.rules()[0]).sinks:
                stopping = self._stopping.is_set()
                if store.alerts.take_turn(sink) and (found := store.alerts.next_notice(sink)):
                    notice, alert = found
                    sinks.send(sink, rules, records.alert(alert, self._site.config.kinds))
                    store.alerts.told(notice)
                    if self._troubles.pop(sink, None):
                        self._news.append(Trouble(sink, True, f"alerts reach the {sink} address"))
                elif stopping:
                    return
                else:
                    self._stopping.wait(_IDLE_S)
