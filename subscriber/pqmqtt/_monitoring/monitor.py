"""Answers a scrape or a health check, on the thread that asks.

What is said of devices comes from the store and not from this process. So it outlasts a restart,
and every subscriber of a site says the same, whichever of them has the device.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from importlib import metadata
from typing import TypeVar

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric

from pqmqtt._errors import Error
from pqmqtt._monitoring.counts import Counts
from pqmqtt._monitoring.health import Health
from pqmqtt._protocol.kinds import Kinds, kind_of
from pqmqtt._protocol.model import SystemClock
from pqmqtt._protocol.shares import SHARES
from pqmqtt._republishing.republisher import Republisher
from pqmqtt._site.folder import Site
from pqmqtt._store.alerts import About
from pqmqtt._store.reports import Survey
from pqmqtt._store.store import Store
from pqmqtt._subscriber.events import Shares
from pqmqtt._subscriber.output import Output
from pqmqtt._views import glance
from pqmqtt._views.glance import Glance, State

_T = TypeVar("_T")

# Twice this is within Prometheus's default time-out, so a hung store still gets reported.
_STORE_PATIENCE_S = 4


class Monitor:
    def __init__(
        self, site: Site, republisher: Republisher | None = None, *, readings: bool = True
    ) -> None:
        self._readings = readings
        self._site = site
        self._republisher = republisher
        self._health = Health()
        self._counts = Counts()
        self._shares = SHARES if site.database.is_sqlite else 0
        self._asking = threading.Lock()
        self._version = metadata.version("pqmqtt")
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def add(self, output: Output) -> None:
        self._health.turned()
        for event in self._counts.add(output):
            self._health.note(event)
            if isinstance(event, Shares):
                self._shares = len(event.served)

    def health(self) -> dict[str, bool]:
        answer = self._ask(lambda store: store.devices.is_empty())
        return self._health.parts(store_answers=answer is not None)

    def metrics(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        survey, fleet, untold = self._ask(self._survey) or (None, [], {})
        parts = self._health.parts(store_answers=survey is not None)
        yield InfoMetricFamily("pqmqtt_build", "Always 1.", {"version": self._version})
        yield _gauges("pqmqtt_healthy", "1 if that part works.", "part", parts.items())
        text = f"How many of the {SHARES} shares of the devices this subscriber serves."
        yield GaugeMetricFamily("pqmqtt_shares_served", text, self._shares)
        yield from self._counts.collect()
        if survey:
            yield from _devices(survey)
            yield from _fleet(fleet, self._site.config.kinds)
            text = "Changes of alerts that are yet to be delivered there."
            yield _gauges("pqmqtt_alerts_waiting", text, "sink", untold.items())
        if self._republisher:
            text = "1 if this subscriber is sending to the second broker."
            yield GaugeMetricFamily("pqmqtt_republish_connected", text, self._republisher.connected)
            if survey:
                yield from _backlog(survey)

    def _survey(self, store: Store) -> tuple[Survey, list[Glance], dict[str, int]]:
        rules, now_us = self._site.rules()[0], SystemClock().unix_us()
        fleet = glance.fleet(store, rules, now_us, readings=self._readings)
        return store.reports.survey(), fleet, dict.fromkeys(rules.sinks, 0) | store.alerts.untold()

    def _ask(self, question: Callable[[Store], _T]) -> _T | None:
        """None if the store fails or hangs. At most one connection is ever open for this."""
        answer: Future[_T | None] = Future()

        def work() -> None:
            result = None
            try:
                with self._site.open_store(_STORE_PATIENCE_S) as store:
                    result = question(store)
            except (Error, OSError):
                pass
            finally:
                self._asking.release()
                answer.set_result(result)

        if not self._asking.acquire(timeout=_STORE_PATIENCE_S):
            return None
        threading.Thread(target=work, daemon=True).start()
        try:
            return answer.result(_STORE_PATIENCE_S)
        except TimeoutError:
            return None


def _gauges(name: str, text: str, label: str, values: Iterable[tuple[str, float]]) -> Metric:
    family = GaugeMetricFamily(name, text, labels=[label])
    for key, value in values:
        family.add_metric([key], value)
    return family


def _devices(survey: Survey) -> Iterator[Metric]:
    """Times, and not counts: increase() misses the event that makes a series appear."""
    states = (("active", len(survey.heard)), ("revoked", survey.revoked))
    yield _gauges("pqmqtt_devices", "Enrolled devices.", "state", states)
    for event, text, times in (
        ("heard", "Its last accepted frame, or its enrolment if it has sent none.", survey.heard),
        ("gap", "When it last reported dropped samples.", survey.gaps),
        ("conflict", "When it last sent other bytes for a stored sample.", survey.conflicts),
    ):
        seconds = ((device, time_us // 10**6) for device, time_us in times)
        yield _gauges(f"pqmqtt_device_last_{event}_timestamp_seconds", text, "device", seconds)


def _fleet(fleet: list[Glance], kinds: Kinds) -> Iterator[Metric]:
    text = "1, under the state that the device is in."
    states = GaugeMetricFamily("pqmqtt_device_state", text, labels=["device", "state"])
    text = "The newest verified value, while the device's samples keep coming."
    values = GaugeMetricFamily("pqmqtt_reading", text, labels=["device", "kind", "index", "unit"])
    fleet = [each for each in fleet if not each.pulse.revoked]
    for device in fleet:
        states.add_metric([device.pulse.name, device.state], 1)
        for each in device.readings if device.state in (State.OK, State.ALERTING) else ():
            kind, (_, channel, millionths) = kind_of(kinds, each.number.tag), each.number
            if each.verified:
                labels = [device.pulse.name, kind.name, str(channel), kind.unit]
                values.add_metric(labels, millionths / 10**6)
    yield states
    text = "1, under the version of the device's firmware."
    versions = GaugeMetricFamily("pqmqtt_device_firmware", text, labels=["device", "version"])
    for pulse in (each.pulse for each in fleet if each.pulse.version):
        versions.add_metric([pulse.name, str(pulse.version)], 1)
    yield versions
    yield values
    last = ((e.pulse.name, us // 10**6) for e in fleet if (us := e.pulse.sampled_us) is not None)
    text = "When its last new sample came."
    yield _gauges("pqmqtt_device_last_sample_timestamp_seconds", text, "device", last)
    counts = Counter(alert.about for device in fleet for alert in device.alerts)
    yield _gauges("pqmqtt_alerts_open", "Raised alerts.", "alert", ((a, counts[a]) for a in About))


def _backlog(survey: Survey) -> Iterator[Metric]:
    text = "Samples that the second broker has not acknowledged, up to a million."
    yield GaugeMetricFamily("pqmqtt_republish_backlog_samples", text, survey.backlog)
    since_us = survey.oldest_queued_us
    lag_s = 0 if since_us is None else max(0, time.time() - since_us / 10**6)
    yield GaugeMetricFamily("pqmqtt_republish_lag_seconds", "The oldest one's wait.", lag_s)
