"""Takes one device through its cells, by signed commands. It does no I/O but through `Link`."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Protocol

from pqmqtt._errors import Error
from pqmqtt._fleet import remote
from pqmqtt._lab import sweep, wire
from pqmqtt._lab.figures import Figures
from pqmqtt._lab.observer import Observer
from pqmqtt._lab.runs import Cell, TimeBase
from pqmqtt._lab.spool import Spool
from pqmqtt._lab.wire import Plan
from pqmqtt._protocol import commands
from pqmqtt._protocol.body import Probe, Status
from pqmqtt._protocol.commands import Command, State
from pqmqtt._protocol.model import Clock, Mode
from pqmqtt._protocol.receiver import Rejected
from pqmqtt._subscriber.output import Output

_MODES = {mode.label: mode for mode in Mode}
_SIGN_LATER = 50
# A fast cell is over before the usual probe comes, and the clock's bound grows until one does.
_PROBE_S, _SAMPLES_A_PROBE = 30, 100
# Four frames await a receipt, and one more is ready.
_FRAMES_IN_WINDOW = 5
_LEAST_FRAMES = 10
# A batch waits to be full, since the device flushes after a plan's last sample.
_NEVER_MS = 0xFFFF_FFFF
# The report of a plan's end goes at QoS 0, and may overtake frames at QoS 2.
_LINGER_S = 1
_LEAVING_S = 15


class Link(Protocol):
    def step(self) -> Output:
        """Runs the subscriber for a moment."""

    def impair(self, on: bool) -> None:
        """Starts or stops the losses and disconnections. A delay always holds."""


class Silent(Error):
    """The device has stopped answering."""


class Refused(Error):
    """The device cannot do what the cell asks."""


def _whole(count: int, batch: int) -> int:
    return -(-count // batch) * batch


class Driver:
    """`tick` gets the share of the cell that is done, often."""

    def __init__(
        self,
        observer: Observer,
        link: Link,
        clock: Clock,
        method: sweep.Method,
        time_base: TimeBase,
        patience_s: float,
        tick: Callable[[float], None] = lambda _: None,
    ) -> None:
        self._observer, self._store, self._link, self._clock = observer, observer.store, link, clock
        self._method, self._base, self._patience_s, self._tick = method, time_base, patience_s, tick
        self.status: Status | None = None
        self._health: dict[int, int] = {}
        self._probes: deque[Probe] = deque(maxlen=32)
        self._spool: Spool | None = None
        self._handshakes: list[int] = []
        self._rejection = ""
        self._tag = 0
        self._moved_s = self._done = 0.0

    def _now(self) -> float:
        return self._clock.monotonic_us() / 1e6

    def _step(self) -> None:
        for event in self._link.step().events:
            if isinstance(event, Rejected) and event.device == self._store.device:
                self._rejection = f"; its last rejected frame was {event.reason}"
        news = self._observer.news()
        for arrival in news.arrivals:
            content = arrival.frame.body
            self._health.update(content.health)
            self.status = arrival.frame.status or self.status
            if content.probe:
                self._probes.append(content.probe)
            if content.samples:
                self._moved_s = self._now()
        if self._spool:
            self._spool.take(news, self._probes)
            if self._spool.delivered and self._done < 1:
                self._done = self._spool.delivered / len(self._spool.kept)
        self._tick(self._done)

    def _wait(self, reached: Callable[[], object], patience_s: float, *, fixed: bool) -> bool:
        """Unless the time is `fixed`, each frame of samples starts it anew."""
        self._moved_s = start = self._now()
        while not reached():
            if self._now() - (start if fixed else self._moved_s) > patience_s:
                return False
            self._step()
        return True

    def _silent(self, what: str) -> Silent:
        return Silent(
            f"{self._store.device} {what} within {self._patience_s:g} s{self._rejection}: "
            "check the device and its broker, or raise --patience"
        )

    def order(self, command: Command) -> None:
        store = self._store
        [number] = remote.queue(self._observer.site, store, [store.device], command)
        try:
            if not self._wait(
                lambda: store.commands.get(number).state.final, self._patience_s, fixed=True
            ):
                raise self._silent("did not answer a command")
        except BaseException:
            # Left in the queue, it would start a measurement under the next subscriber.
            store.commands.end(number, State.UNCONFIRMED, self._clock.unix_us())
            raise
        if (result := store.commands.get(number)).state is not State.DONE:
            raise Refused(f"the device did not take a command: {remote.explain(store, result)}")

    def greet(self) -> wire.Build:
        """Waits for the device, and for the end of whatever it was doing."""
        if not self._wait(lambda: self._health, self._patience_s, fixed=True):
            raise self._silent("made no session")
        if wire.Build.of(self._health) is None:
            raise Refused(
                f"the firmware of {self._store.device} takes no measurement commands: "
                "build it with measure.conf, which sets CONFIG_APP_MEASURE"
            )
        self.settle()
        build = wire.Build.of(self._health)
        assert build
        return build

    def _next_tag(self) -> int:
        self._tag = (self._tag or self._health.get(wire.ENDED, 0)) % 0xFFFF + 1
        return self._tag

    def _ended(self, tag: int) -> Callable[[], bool]:
        return lambda: self._health.get(wire.ENDED) == tag

    def settle(self, *, handshake: bool = False) -> None:
        """Replaces any plan by an empty one, and waits until the outbox is empty."""
        tag = self._next_tag()
        self.order(commands.application(Plan(handshake=handshake).encode(tag)))
        if not self._wait(self._ended(tag), self._patience_s, fixed=False):
            raise self._silent("made no new session" if handshake else "did not empty its outbox")

    def leave(self, last: Command) -> bool:
        """Ends any plan, and sends `last`. If that takes too long, both stay queued."""
        store, stop = self._store, commands.application(Plan().encode(self._next_tag()))
        for command in stop, last:
            [number] = remote.queue(self._observer.site, store, [store.device], command)
        patience_s = min(self._patience_s, _LEAVING_S)
        return self._wait(lambda: store.commands.get(number).state.final, patience_s, fixed=True)

    def shake_hands(self) -> None:
        self._handshakes.clear()
        for _ in range(self._method.handshakes):
            self.settle(handshake=True)
            self._handshakes.append(self._health[wire.HANDSHAKE_US])

    @contextmanager
    def _run(self, plan: Plan, kept: range, batch: int) -> Iterator[Spool]:
        tag = self._next_tag()
        with closing(Spool(tag, kept, emulated=self._base == "emulated")) as spool:
            self._spool = spool
            try:
                self.order(commands.application(plan.encode(tag)))
                self._link.impair(True)
                quiet_s = self._patience_s + batch * plan.interval_us / 1e6
                if not plan.resend:
                    # Every frame may be lost, and that is a result.
                    quiet_s += plan.samples * plan.interval_us / 1e6 * bool(self._method.impaired)
                if not self._wait(self._ended(tag), quiet_s, fixed=False):
                    raise self._silent(
                        f"sent {spool.arrived} of {plan.samples} samples, and no more"
                    )
                self._link.impair(False)
                linger_s = _LINGER_S + 4 * self._method.delay / 1000
                self._wait(lambda: spool.arrived >= plan.samples, linger_s, fixed=False)
            finally:
                self._spool = None
                self._link.impair(False)
            spool.finish()
            yield spool

    @contextmanager
    def measure(self, cell: Cell) -> Iterator[tuple[Figures, Spool]]:
        """The spool has the cell's rows for as long as the block lasts."""
        method, mode = self._method, _MODES[cell.mode]
        later = mode is Mode.SIGN_LATER
        if cell.signature == sweep.ECDSA and not self._store.devices.ecdsa_key:
            raise Refused("ECDSA borrows key id 0, which the device uses: rotate its keys")
        self._done, self._rejection = 0.0, ""
        self.order(
            commands.change(
                mode=mode,
                qos=cell.qos,
                batch=cell.batch,
                batch_age_ms=_NEVER_MS,
                batch_max=None if later else cell.batch,
                sign_later=max(_SIGN_LATER, cell.batch),
                probe_interval_s=max(1, min(_PROBE_S, round(_SAMPLES_A_PROBE / cell.rate))),
                timeout_ms=round(method.timeout * 1000),
            )
        )
        key = self._store.devices.ecdsa_key if cell.signature == sweep.ECDSA else b""

        def plan(samples: int, interval_us: int, window: int) -> Plan:
            return Plan(samples, cell.payload, interval_us, window, method.resend, ecdsa_key=key)

        figures = Figures(self._base)
        interval_us = round(1e6 / cell.rate)
        first = _whole(method.warm_up, cell.batch)
        kept = range(first, first + _whole(method.samples, cell.batch))
        with self._run(plan(kept.stop, interval_us, 0), kept, cell.batch) as spool:
            figures.add_cell(cell, spool, interval_us)
            figures.add_clock(spool.offset_us, self._probes[-1])
            figures.add_handshakes(self._handshakes, sum(self._observer.handshake))
            self._done = 1
            if method.sustained:
                # While the window fills and empties, the rate is not the steady one.
                unit = max(_SIGN_LATER, cell.batch) if later else cell.batch
                window = _FRAMES_IN_WINDOW * unit
                steady = max(_whole(method.samples // 2, unit), _LEAST_FRAMES * unit)
                kept = range(window, window + steady)
                with self._run(plan(kept.stop + window, 0, window), kept, cell.batch) as flood:
                    figures.add_sustained(flood)
            yield figures, spool
