"""Makes the events of a commit."""

from contextlib import suppress

from pqmqtt._errors import StoreUnavailable
from pqmqtt._protocol import body
from pqmqtt._protocol.receiver import Accepted, Receiver, Rejected
from pqmqtt._store import Committed, Outcome
from pqmqtt._store.devices import Devices
from pqmqtt._subscriber import events
from pqmqtt._subscriber.directory import Directory, Known
from pqmqtt._subscriber.events import Delivery, Stored
from pqmqtt._subscriber.floods import RejectionLog
from pqmqtt._subscriber.output import Output


class Reporter:
    """With `emulated`, the devices' time is not the host's, so no latency is given."""

    def __init__(
        self, devices: Devices, directory: Directory, receiver: Receiver, *, emulated: bool
    ) -> None:
        self._devices = devices
        self._directory, self._known = directory, directory.known
        self._receiver = receiver
        self._emulated = emulated
        self._log = RejectionLog()

    def accepted(
        self, output: Output, frame: Accepted, committed: Committed, qos: int, commit_us: int
    ) -> None:
        name, content, samples = frame.device, frame.body, frame.body.samples
        device = self._known.get(name)
        if device and content.probe:
            device.probe, device.probed_us = content.probe, frame.received_us
            self._watch(output, device, frame, content.probe)
        if samples:
            delivery = Delivery(
                frame.mode,
                frame.evidence is not None,
                qos,
                frame.size,
                len(samples),
                frame.received_us,
                frame.open_us,
                frame.verify_us,
                commit_us,
            )
            output.deliveries.append(delivery)
        errors = device.clock_errors_us(samples) if device else [None] * len(samples)
        new, add = Outcome.NEW, output.events.append
        for sample, outcome, error in zip(samples, committed.outcomes, errors, strict=True):
            if outcome is not new:
                add(events.SeenAgain(name, sample, outcome))
            elif (time_us := sample.time_us) < body.FIRST_UNIX_TIME or self._emulated:
                add(Stored(name, sample, delivery, None, None))
            else:
                add(Stored(name, sample, delivery, frame.verified_us - time_us, error))
        for gap in committed.gaps:
            add(events.GapReported(name, gap))
        for timing in content.timings:
            add(events.TimingReported(name, timing))
        if content.health:
            add(events.HealthReported(name, content.health))
        if committed.command:
            add(events.CommandChanged(committed.command))
        if committed.rotated_to is not None:
            add(events.Rotated(name, committed.rotated_to))

    def rejected(self, output: Output, rejected: Rejected, now: int) -> None:
        source = rejected.device if self._directory.has_met(rejected.device) else None
        output.rejections[source, rejected.reason] += 1
        if self._log.shows(source, rejected.reason, now):
            output.events.append(rejected)

    def summarize(self, output: Output, now: int) -> None:
        """From time to time, counts the rejections that got no event."""
        if summary := self._log.summary(now):
            output.events.append(summary)

    def _watch(self, output: Output, device: Known, frame: Accepted, probe: body.Probe) -> None:
        name, session, now_us = frame.device, frame.session, frame.received_us
        live = self._receiver.live_session(name) == session
        if session and device.watch.sees_clone(session, probe, frame.body, now_us, live=live):
            output.events.append(events.Cloned(name))
            # The frames are committed, and the boards will soon evict each other again.
            with suppress(StoreUnavailable):
                self._devices.note_clone(name, now_us)
