"""A run's figures for each QoS level, in memory that does not grow with the run."""

import operator
from collections import Counter, defaultdict

from pqmqtt._protocol.body import UNKNOWN, Timing
from pqmqtt._protocol.distribution import Distribution
from pqmqtt._protocol.receiver import Confirmed
from pqmqtt._subscriber import events
from pqmqtt._subscriber.output import Output
from pqmqtt._views.records import Record, milliseconds

DEVICE_STAGES = ("queue", "sign", "seal", "send")
HOST_STAGES = ("open", "verify", "commit")


def in_milliseconds(values: Distribution) -> Record | None:
    if not values.count:
        return None
    return {
        "count": values.count,
        "mean": milliseconds(values.mean),
        "median": milliseconds(values.percentile(50)),
        "p95": milliseconds(values.percentile(95)),
        "p99": milliseconds(values.percentile(99)),
        "max": milliseconds(values.most),
    }


class _Level:
    def __init__(self) -> None:
        self.samples = 0
        self.sizes = Distribution()
        self.latency = Distribution()
        self._bounded = self._worst_error_us = 0
        self.device = Distribution()
        self.host = Distribution()
        self.stages = {name: Distribution() for name in DEVICE_STAGES + HOST_STAGES}
        self._first: events.Delivery | None = None
        self._first_samples = 0
        self._last_us = 0

    def add_frames(self, frames: list[events.Delivery], stored: list[events.Stored]) -> None:
        first = self._first = self._first or frames[0]
        self._last_us = frames[-1].received_us
        _, _, _, sizes, _, _, *spent = zip(*frames, strict=True)
        self.sizes.add(*sizes)
        self.host.add(*map(operator.add, *spent[:2]))
        for name, values in zip(HOST_STAGES, spent, strict=True):
            self.stages[name].add(*values)
        self.samples += len(stored)
        if first is frames[0]:
            self._first_samples += sum(each.delivery is first for each in stored)
        self.latency.add(*[us for each in stored if (us := each.latency_us) is not None])
        errors = [us for each in stored if (us := each.latency_error_us) is not None]
        self._bounded += len(errors)
        self._worst_error_us = max(self._worst_error_us, max(errors, default=0))

    def add_timing(self, timing: Timing) -> None:
        spent = (timing.queue_us, timing.sign_us, timing.seal_us, timing.send_us)
        for name, value in zip(DEVICE_STAGES, spent, strict=True):
            if value != UNKNOWN:
                self.stages[name].add(value)
        if UNKNOWN not in spent:
            self.device.add(sum(spent))

    def record(self) -> Record:
        sizes = self.sizes
        samples_per_s = bytes_per_s = None
        # The first frame starts the clock, so what it carried is not counted.
        if self._first and (span_s := (self._last_us - self._first.received_us) / 1e6) > 0:
            samples_per_s = round((self.samples - self._first_samples) / span_s, 3)
            bytes_per_s = round((sizes.total - self._first.size) / span_s, 1)
        return {
            "samples": self.samples,
            "frames": sizes.count,
            "bytes": {
                "total": sizes.total,
                "mean": round(sizes.mean or 0, 1),
                "min": sizes.least,
                "max": sizes.most,
            },
            "samples_per_s": samples_per_s,
            "bytes_per_s": bytes_per_s,
            "latency_ms": in_milliseconds(self.latency),
            "latency_error_ms": milliseconds(self._worst_error_us if self._bounded else None),
            "latency_unbounded": self.latency.count - self._bounded,
            "device_ms": in_milliseconds(self.device),
            "host_ms": in_milliseconds(self.host),
            "stages_ms": {name: milliseconds(each.mean) for name, each in self.stages.items()},
        }


class Summary:
    def __init__(self, *, emulated: bool) -> None:
        self.emulated = emulated
        self.samples = 0
        self._counts: Counter[str] = Counter()
        self._rejected: Counter[str] = Counter()
        self._levels: defaultdict[int, _Level] = defaultdict(_Level)

    def add(self, output: Output) -> None:
        stored = [each for each in output.events if isinstance(each, events.Stored)]
        self.samples += len(stored)
        self._counts["signed"] += sum([each.delivery.signed for each in stored])
        for qos in {frame.qos for frame in output.deliveries}:
            self._levels[qos].add_frames(
                [frame for frame in output.deliveries if frame.qos == qos],
                [each for each in stored if each.delivery.qos == qos],
            )
        for (_, reason), count in output.rejections.items():
            self._rejected[reason.value] += count
        for event in output.events if len(stored) < len(output.events) else ():
            match event:
                case events.TimingReported() if event.timing.qos <= 2:
                    self._levels[event.timing.qos].add_timing(event.timing)
                case events.SeenAgain():
                    self._counts[event.outcome] += 1
                case Confirmed():
                    self._counts["session"] += 1
                case events.GapReported():
                    self._counts["gap"] += 1

    def record(self) -> Record:
        return {
            "event": "summary",
            "emulated": self.emulated,
            "samples": self.samples,
            "signed": self._counts["signed"],
            "attested": self._counts["attested"],
            "duplicates": self._counts["duplicate"],
            "conflicts": self._counts["conflict"],
            "gaps": self._counts["gap"],
            "sessions": self._counts["session"],
            "rejected": dict(sorted(self._rejected.items())),
            "levels": [{"qos": qos, **each.record()} for qos, each in sorted(self._levels.items())],
        }
