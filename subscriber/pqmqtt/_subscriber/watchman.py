"""A subscriber's work between commits: silence, edits of the limits, and the record of traffic."""

import secrets
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from pqmqtt._errors import StoreUnavailable
from pqmqtt._protocol.durations import SECOND_US
from pqmqtt._protocol.model import Clock
from pqmqtt._site.rules import Rules
from pqmqtt._store.store import Store
from pqmqtt._store.traffic import MINUTE_US, Figures
from pqmqtt._subscriber import events
from pqmqtt._subscriber.output import Output

# The rules in force, and what is wrong with the file that should hold them.
RulesSource = Callable[[], tuple[Rules, str | None]]

_SAVE_US = 5 * SECOND_US
# However large the fleet, reviews take at most this share of the time.
_REVIEW_SHARE = 100


class Watchman:
    def __init__(self, store: Store, source: RulesSource, clock: Clock) -> None:
        self._store, self._source, self._clock = store, source, clock
        self._problem: str | None = None
        self._started = self._review_at = clock.monotonic_us()
        self._save_at = self._started + _SAVE_US
        self._writer = secrets.randbits(62)
        self._minutes: defaultdict[tuple[int, int], Figures] = defaultdict(Figures.empty)
        self._unsaved = False
        self._read_rules(Output([]))

    def after_commit(self, output: Output) -> None:
        self._count(output)
        now = self._clock.monotonic_us()
        # The frames are committed, and their answers must go out. This can wait.
        with suppress(StoreUnavailable):
            if now >= self._review_at:
                self._review(output, now)
            if now >= self._save_at:
                self._save_at = now + _SAVE_US
                self.save()
        output.events += map(events.AlertChanged, self._store.alerts.news())

    def save(self) -> None:
        if self._unsaved:
            self._store.traffic.save(self._writer, self._minutes)
            self._unsaved, newest = False, max(self._minutes)[0]
            for key in [key for key in self._minutes if key[0] < newest]:
                del self._minutes[key]

    def _read_rules(self, output: Output) -> None:
        self._rules, problem = self._source()
        self._store.judging.limits_of = self._rules.limits_of
        self._store.alerts.sinks = self._rules.sinks
        if problem != self._problem:
            text = f"{problem}; the earlier limits still hold" if problem else "site.toml is mended"
            output.events.append(events.Trouble("rules", not problem, text))
        self._problem = problem

    def _review(self, output: Output, now: int) -> None:
        self._review_at = now + SECOND_US
        self._read_rules(output)
        rules, now_us = self._rules, self._clock.unix_us()
        self._store.watching.review(
            rules.limits_of, rules.silent_after_us, now_us, now - self._started
        )
        pause_us = min(_REVIEW_SHARE * (self._clock.monotonic_us() - now), 30 * SECOND_US)
        self._review_at = now + max(SECOND_US, pause_us)

    def _count(self, output: Output) -> None:
        if not output.deliveries:
            return
        self._unsaved, minute = True, self._clock.unix_us() // MINUTE_US
        stored = [each for each in output.events if type(each) is events.Stored]
        for qos in {each.qos for each in output.deliveries}:
            figures = self._minutes[minute, qos]
            frames = [each for each in output.deliveries if each.qos == qos]
            figures.batches.add(*[each.samples for each in frames])
            figures.sizes.add(*[each.size for each in frames])
            figures.latency_us.add(
                *[us for e in stored if (us := e.latency_us) is not None and e.delivery.qos == qos]
            )
