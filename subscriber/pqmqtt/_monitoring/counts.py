"""What this process has handled since it started.

The main loop adds to plain integers, since prometheus-client's own take a lock for each addition.
Every label value is known beforehand: no stranger can add a series, and each starts at zero.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric

from pqmqtt._protocol.model import Mode, Reason
from pqmqtt._protocol.receiver import Confirmed
from pqmqtt._store import Outcome
from pqmqtt._subscriber.events import Event, SeenAgain, Stored
from pqmqtt._subscriber.output import Output

_COMMIT_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_LATENCY_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)
# A device's clock can say anything, and must not make a histogram's sum fall or run away.
_LONGEST_US = 86_400 * 10**6


class _Histogram:
    def __init__(self, bounds_s: tuple[float, ...]) -> None:
        self._names = [*(str(float(each)) for each in bounds_s), "+Inf"]
        self._bounds_us = [round(each * 10**6) for each in bounds_s]
        self._counts = [0] * len(self._names)
        self._total_us = 0

    def add(self, value_us: int) -> None:
        self._counts[bisect_left(self._bounds_us, value_us)] += 1
        if value_us > 0:
            self._total_us += value_us if value_us < _LONGEST_US else _LONGEST_US

    def family(self, name: str, text: str) -> Metric:
        buckets = list(zip(self._names, accumulate(self._counts), strict=True))
        return HistogramMetricFamily(name, text, buckets, self._total_us / 10**6)


def _counter(name: str, text: str, label: str, values: Iterable[tuple[str, int]]) -> Metric:
    family = CounterMetricFamily(name, text, labels=[label])
    for key, value in values:
        family.add_metric([key], value)
    return family


class Counts:
    def __init__(self) -> None:
        self._frames = [0] * len(Mode)
        self._bytes = self._new = self._sessions = 0
        self._again = dict.fromkeys((Outcome.DUPLICATE, Outcome.CONFLICT, Outcome.ATTESTED), 0)
        self._rejected = dict.fromkeys(Reason, 0)
        self._commit = _Histogram(_COMMIT_S)
        self._latency = _Histogram(_LATENCY_S)

    def add(self, output: Output) -> list[Event]:
        """Returns the events that it does not count."""
        for frame in output.deliveries:
            self._frames[frame.mode] += 1
            self._bytes += frame.size
            self._commit.add(frame.commit_us)
        for (_, reason), count in output.rejections.items():
            self._rejected[reason] += count
        others: list[Event] = []
        for event in output.events:
            if isinstance(event, Stored):
                self._new += 1
                if event.latency_us is not None:
                    self._latency.add(event.latency_us)
            elif isinstance(event, SeenAgain):
                self._again[event.outcome] += 1
            elif isinstance(event, Confirmed):
                self._sessions += 1
            else:
                others.append(event)
        return others

    def collect(self) -> Iterator[Metric]:
        frames = ((mode.label, self._frames[mode]) for mode in Mode)
        yield _counter("pqmqtt_frames", "Accepted frames with samples.", "mode", frames)
        yield CounterMetricFamily("pqmqtt_frame_bytes", "The size of those frames.", self._bytes)
        outcomes = [("new", self._new), *((key.value, n) for key, n in self._again.items())]
        yield _counter("pqmqtt_samples", "Samples in those frames.", "outcome", outcomes)
        reasons = ((key.value, n) for key, n in self._rejected.items())
        yield _counter("pqmqtt_rejections", "Refused frames.", "reason", reasons)
        yield CounterMetricFamily("pqmqtt_handshakes", "Confirmed handshakes.", self._sessions)
        yield self._latency.family(
            "pqmqtt_latency_seconds", "From when a new sample was due to its verification."
        )
        yield self._commit.family(
            "pqmqtt_commit_seconds", "From a frame's verification to the end of its commit."
        )
