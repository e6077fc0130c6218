"""The distribution of signing time: a geometric number of attempts, each at a nearly fixed cost."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tools.bench.crypto.measure import Samples
from tools.emulators.cycles import MLDSA
from tools.emulators.cycles.workload import Workload, host
from tools.studies.reproduce import figures
from tools.studies.reproduce.cells import milliseconds, number
from tools.studies.reproduce.sources import Sources
from tools.support.markdown import table

# Attempts are the same on any processor, so the host can count many more than the interpreter.
HOST_SIGNATURES = 2000
# The first number of attempts in each class of the test. The last class is the tail.
CLASSES = (1, 2, 3, 4, 5, 7, 10, 15)
WAYS = (("pqclean", "sign"), *(("tuned", way) for way in ("sign", "sign-cached", "sign-online")))


@dataclass(frozen=True)
class Geometric:
    mean: float

    def beyond(self, attempts: int) -> float:
        """The chance of needing more attempts than these."""
        return (1 - 1 / self.mean) ** attempts

    def quantile(self, share: float) -> int:
        return max(1, math.ceil(math.log(1 - share) / math.log(self.beyond(1))))

    def classes(self) -> list[float]:
        tails = [self.beyond(first - 1) for first in CLASSES]
        return [tail - after for tail, after in zip(tails, [*tails[1:], 0], strict=True)]


@dataclass(frozen=True)
class Fit:
    law: Geometric
    # Half of the mean's 95% interval.
    margin: float
    observed: list[int]
    # Of the chi-square test, with one degree of freedom spent on the mean.
    p_value: float


def fit(attempts: Sequence[int]) -> Fit:
    law = Geometric(statistics.fmean(attempts))
    counts = Counter(max(first for first in CLASSES if first <= each) for each in attempts)
    observed = [counts[first] for first in CLASSES]
    expected = [len(attempts) * share for share in law.classes()]
    half = sum((o - e) ** 2 / e for o, e in zip(observed, expected, strict=True)) / 2
    # The chi-square's tail has this closed form for an even number of degrees.
    terms = range((len(CLASSES) - 2) // 2)
    p_value = math.exp(-half) * sum(half**k / math.factorial(k) for k in terms)
    return Fit(law, 1.96 * math.sqrt(law.mean * (law.mean - 1) / len(attempts)), observed, p_value)


def host_attempts(scheme: str, signatures: int) -> list[int]:
    start = host().target.allocate(0)
    workload = Workload(host(), scheme)
    found = [workload.prepare("sign-cached", index)().attempts for index in range(signatures)]
    host().target.release(start)
    return found


def attempts(_: Sources) -> str:
    fits = {scheme: fit(host_attempts(scheme, HOST_SIGNATURES)) for scheme in MLDSA}
    rows = []
    for index, first in enumerate(CLASSES):
        last = CLASSES[index + 1] - 1 if first != CLASSES[-1] else None
        name = f"{first}" if last == first else f"{first} to {last}" if last else f"{first} or more"
        pairs = [
            (f.observed[index], HOST_SIGNATURES * f.law.classes()[index]) for f in fits.values()
        ]
        rows.append([name, *(f"{seen} ({expected:.0f})" for seen, expected in pairs)])
    rows.append(
        ["mean, 95% interval", *(f"{f.law.mean:.2f} ± {f.margin:.2f}" for f in fits.values())]
    )
    rows.append(["mean in the paper", *(f"{figures.EXPECTED_ATTEMPTS[s]:.2f}" for s in fits)])
    rows.append(["p of the chi-square test", *(f"{f.p_value:.2f}" for f in fits.values())])
    return table(["attempts, on the host (fitted)", *fits], rows, 1)


def line(samples: Samples) -> tuple[float, float]:
    """The cycles of one more attempt, and of the rest of a signature, by least squares."""
    slope, intercept = statistics.linear_regression(samples.attempts, samples.cycles)
    return slope, intercept


def distribution(sources: Sources) -> str:
    rows: list[list[object]] = []
    names = ("min", "p95", "p99", "max")
    for scheme in MLDSA:
        (mean, cv), tail = figures.CHHETRI_TIME[scheme]["sign"], figures.CHHETRI_SIGNING[scheme]
        law = Geometric(figures.EXPECTED_ATTEMPTS[scheme])
        quoted = [number(tail[name], 1) if name in tail else "" for name in names]
        paper = [figures.CHHETRI_SIGNATURES, mean, cv, *quoted, number(mean / law.mean)]
        rows.append([scheme, "paper, board", *paper, "", ""])
        for backend, way in WAYS:
            label = f"`{backend}` {way}, emulated"
            if (ours := sources.samples(backend, scheme, way)) is None:
                rows.append([scheme, label, number(None), *[""] * 9])
                continue
            slope, intercept = line(ours)
            seen = [min(ours.cycles), ours.percentile(95), ours.percentile(99), max(ours.cycles)]
            modelled = [intercept + slope * law.quantile(share) for share in (0.99, 0.9999)]
            spread = [milliseconds(ours.mean), number(100 * ours.sd / ours.mean, 1)]
            times = map(milliseconds, [*seen, slope, *modelled])
            rows.append([scheme, label, len(ours.cycles), *spread, *times])
    headers = ["scheme", "source", "runs", "mean", "CV %", *names, "an attempt"]
    return table([*headers, "p99, modelled", "p99.99, modelled"], rows, 2)
