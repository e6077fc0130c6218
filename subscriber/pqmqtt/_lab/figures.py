"""A cell's figures, from its spooled samples. docs/guide/measuring.md defines each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, pairwise

from pqmqtt._lab import stats
from pqmqtt._lab.runs import HOST_STAGES, STAGES, Cell, Figure, TimeBase
from pqmqtt._lab.spool import Spool
from pqmqtt._lab.stats import Estimate
from pqmqtt._protocol import body
from pqmqtt._protocol.body import Probe

_PERCENTILES = {"median": 50, "p95": 95, "p99": 99}
_EACH_FRAME = "frame_place = 0"
_KEEPS_UP = 0.95


def rate(spool: Spool) -> Estimate | None:
    """Samples a second, from the end of the first frame to the end of the last."""

    def gaps() -> Iterator[float]:
        instants = spool.values("done_ms", order="done_ms")
        return dropwhile(lambda gap: gap == 0, (b - a for a, b in pairwise(instants)))

    if (n := sum(1 for _ in gaps())) == 0:
        return None
    # In emulated time, a sample whose timing report was lost has no instant.
    scale = 1000 * spool.delivered / spool.count("done_ms")
    gap, least, most = stats.mean(gaps(), n)
    return Estimate(
        scale / gap, scale / most if most else None, scale / least if least and least > 0 else None
    )


def _losses(spool: Spool) -> Iterator[bool]:
    expected = 0
    for index in spool.values('"index"'):
        yield from (True for _ in range(index - expected))
        yield False
        expected = index + 1
    yield from (True for _ in range(len(spool.kept) - expected))


class Figures:
    def __init__(self, time_base: TimeBase) -> None:
        self._base = time_base
        self.figures: dict[str, Figure] = {}
        self.warnings: list[str] = []

    def _put(
        self, name: str, estimate: Estimate, unit: str, base: TimeBase | None, n: int | None = None
    ) -> None:
        self.figures[name] = Figure(estimate.value, unit, base, estimate.low, estimate.high, n)

    def _mean(
        self, name: str, values: Iterable[float], n: int, unit: str, base: TimeBase | None
    ) -> None:
        if n:
            self._put(name, stats.mean(values, n), unit, base, n)

    def add_cell(self, cell: Cell, spool: Spool, interval_us: int) -> None:
        self._latency(spool)
        for stage in STAGES:
            column, base = f"{stage}_ms", "host" if stage in HOST_STAGES else self._base
            self._mean(f"stage.{stage}", spool.values(column), spool.count(column), "ms", base)
        self._sizes(cell, spool)
        self._counts(spool)
        offered = 1e6 / interval_us
        self._put("rate.offered", Estimate(offered), "1/s", self._base)
        if delivered := rate(spool):
            self._put("rate.delivered", delivered, "1/s", self._base, spool.delivered)
            expected = offered * spool.delivered / len(spool.kept)
            if delivered.value < _KEEPS_UP * expected:
                self.warnings.append(
                    f"it delivered {delivered.value:.3g} of {offered:.3g} samples a second, so "
                    "its latency grows with the length of the cell: lower the rate"
                )

    def _latency(self, spool: Spool) -> None:
        n = spool.count("latency_ms")
        if n < spool.delivered:
            self.warnings.append(
                f"{spool.delivered - n} samples have no latency, for want of a clock or of their "
                "timing report"
            )
        if n == 0:
            return
        self._mean("latency.mean", spool.values("latency_ms"), n, "ms", self._base)
        for name, percent in _PERCENTILES.items():
            value = spool.ranked("latency_ms", stats.rank(percent, n))
            worth = stats.effective_count((each <= value for each in spool.values("latency_ms")), n)
            ranks = stats.rank_interval(percent, n, worth)
            ends = (rank and spool.ranked("latency_ms", rank) for rank in ranks)
            self._put(f"latency.{name}", Estimate(value, *ends), "ms", self._base, n)
            if None in ranks:
                needed = stats.samples_needed(percent)
                have = f"{n}" if n < needed else f"{n}, as alike as these, are worth {worth}"
                self.warnings.append(
                    f"too few samples to bound the {name}: it takes {needed}, and "
                    + (f"there are {have}" if n < needed else have)
                )
        most = spool.ranked("latency_ms", n)
        self._put("latency.max", Estimate(most, most), "ms", self._base, n)
        if (bounded := spool.count("clock_error_ms")) == n:
            error = spool.ranked("clock_error_ms", bounded)
            self._put("clock.error", Estimate(error), "ms", self._base)
        elif self._base != "emulated":
            self.warnings.append(f"{n - bounded} latencies have no bound on the clock's error")

    def _sizes(self, cell: Cell, spool: Spool) -> None:
        self._put("bytes.payload", Estimate(cell.payload), "B", None)
        frames = spool.count("bytes", _EACH_FRAME)
        self._mean("bytes.frame", spool.values("bytes", _EACH_FRAME), frames, "B", None)
        for name, total in {
            "wire": spool.up + spool.down,
            "up": spool.up,
            "down": spool.down,
        }.items():
            self._put(f"bytes.{name}", Estimate(total / len(spool.kept)), "B", None)
        if frames and spool.delivered / frames < _KEEPS_UP * cell.batch:
            held = spool.delivered / frames
            self.warnings.append(f"its frames held {held:.3g} samples, and not {cell.batch}")
        if signed := spool.count("attempts", _EACH_FRAME):
            self._mean("attempts.mean", spool.values("attempts", _EACH_FRAME), signed, "", None)
            most = max(spool.values("attempts"))
            self._put("attempts.max", Estimate(most, most), "", None, signed)

    def _counts(self, spool: Spool) -> None:
        offered = len(spool.kept)
        lost = offered - spool.delivered
        counts = {"offered": offered, "delivered": spool.delivered, "lost": lost}
        for name, count in (counts | {"duplicates": spool.duplicates}).items():
            self._put(f"samples.{name}", Estimate(count), "", None)
        worth = stats.effective_count(_losses(spool), offered)
        self._put("loss", stats.proportion(lost / offered, worth), "", None, offered)

    def add_sustained(self, spool: Spool) -> None:
        if sustained := rate(spool):
            self._put("rate.sustained", sustained, "1/s", self._base, spool.delivered)

    def add_clock(self, offset_us: tuple[int, int] | None, probe: Probe) -> None:
        """These intervals are hard bounds. An emulated clock has no relation to the host's."""
        if offset_us is None or probe.error_us == body.UNKNOWN:
            return
        for name, (value, bound), scale, unit in [
            ("clock.offset", offset_us, 1e6, "s"),
            ("clock.drift", (probe.drift_ppb, probe.growth_ppb), 1e3, "ppm"),
        ]:
            estimate = Estimate(value / scale, (value - bound) / scale, (value + bound) / scale)
            self._put(name, estimate, unit, self._base)

    def add_handshakes(self, times_us: Sequence[int], size: int) -> None:
        if times_us:
            times = (each / 1000 for each in times_us)
            self._mean("handshake.time", times, len(times_us), "ms", self._base)
            self._put("handshake.bytes", Estimate(size), "B", None)
