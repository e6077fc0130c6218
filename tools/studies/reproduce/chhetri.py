"""Chhetri's tables of time, energy and memory, beside ours."""

import math
from collections.abc import Iterable

from tools.bench.crypto import builds
from tools.bench.crypto.classical import NO_MBEDTLS
from tools.bench.crypto.measure import Samples
from tools.bench.crypto.results import Key
from tools.bench.crypto.tables import CLOCK_KHZ
from tools.emulators.cycles import MLDSA, MLKEM, Crypto, Machine, profile
from tools.emulators.cycles.workload import Workload
from tools.studies.reproduce import figures
from tools.studies.reproduce.cells import (
    NOT_EXPLAINED,
    difference,
    kibibytes,
    milliseconds,
    number,
    ratio,
)
from tools.studies.reproduce.counting import (
    SDK_MULTIPLY_CYCLES,
    Skipped,
    multiply_share,
    remembered,
)
from tools.studies.reproduce.sources import Sources
from tools.support.markdown import table

TRACED_CASES = 3
# A cause, or a remainder, under this share of a row is not named.
NOTABLE = 0.01


def known_causes(scheme: str, operation: str) -> dict[str, float]:
    """The shares of a `pqclean` operation's cycles that the paper's build does not spend."""
    machine = Machine(builds.build_for("pqclean", scheme).link())

    def trace() -> dict[str, float]:
        workload = Workload(Crypto(machine), scheme)
        machine.trace()
        for index in range(TRACED_CASES):
            workload.prepare(operation, index)()
        ran = profile.functions(machine)
        total = sum(each.own for each in ran)
        return {
            "key check": sum(f.inclusive for f in ran if "pqc_mlkem_check" in f.name) / total,
            "stack wipe": sum(f.inclusive for f in ran if f.name == "pqc_wipe_stack") / total,
            "libgcc's multiply": multiply_share(machine),
        }

    inputs = ["causes", scheme, operation, TRACED_CASES, SDK_MULTIPLY_CYCLES]
    return dict(remembered(machine, inputs, trace))


def remainder(ours: float, theirs: float, chance: float = 0) -> str:
    """`chance` is the half-width of the difference's 95% interval, as a share of the paper's."""
    gap = abs(ours / theirs - 1)
    if gap < NOTABLE:
        return "agrees"
    return f"within chance (±{chance:.0%})" if gap <= chance else NOT_EXPLAINED


def _cv(samples: Samples) -> float:
    return samples.sd / samples.mean


def time(sources: Sources) -> str:
    rows = []
    for scheme in [*MLKEM, *MLDSA]:
        for operation, (paper, cv) in figures.CHHETRI_TIME[scheme].items():
            middle = [number(None), "", "", "", "", ""]
            if ours := sources.samples("pqclean", scheme, operation):
                causes, theirs = known_causes(scheme, operation), paper * CLOCK_KHZ
                left = ours.mean * (1 - sum(causes.values()))
                errors = (
                    cv / 100 / figures.CHHETRI_SIGNATURES**0.5,
                    _cv(ours) / len(ours.cycles) ** 0.5,
                )
                chance = 1.96 * math.hypot(*errors) if operation == "sign" else 0
                named = [f"{cause} {part:.1%}" for cause, part in causes.items() if part >= NOTABLE]
                middle = [milliseconds(ours.mean, 2), f"{cv}, {100 * _cv(ours):.1f}"]
                middle += [difference(ours.mean, theirs), ", ".join(named)]
                middle += [difference(left, theirs), remainder(left, theirs, chance)]
            tuned = milliseconds(sources.mean("tuned", scheme, operation), 2)
            rows.append([scheme, operation, number(paper, 2), *middle, tuned])
    headers = ["scheme", "operation", "paper, board", "`pqclean`, emulated", "CV %: paper, ours"]
    headers += ["difference", "known causes", "left, modelled", "which is", "`tuned`, emulated"]
    return table(headers, rows, 2)


def classical(sources: Sources) -> str:
    if not sources.classical:
        raise Skipped(NO_MBEDTLS)
    rows = []
    low, high = figures.CHHETRI_RSA_RANGE
    for (scheme, operation), count in sources.classical.items():
        paper, ours = figures.CHHETRI_TIME[scheme][operation][0], count.samples.mean / CLOCK_KHZ
        left = ours * (1 - count.multiply)
        why = remainder(left, paper)
        if (scheme, operation) == ("RSA-2048", "keygen") and low <= left <= high:
            why = f"within the paper's range, {low:,} to {high:,}"
        counts = [number(paper, 1), len(count.samples.cycles), number(ours, 1)]
        gaps = [difference(ours, paper), f"{count.multiply:.1%}", difference(left, paper), why]
        rows.append([scheme, operation, *counts, *gaps])
    headers = ["scheme", "operation", "paper, board", "runs", "ours, emulated", "difference"]
    return table([*headers, "libgcc's multiply", "left, modelled", "which is"], rows, 2)


def _total(means: Iterable[float | None]) -> float | None:
    parts = list(means)
    return None if None in parts else sum(filter(None, parts))


def _cycle(sources: Sources, backend: str, scheme: str, sign: str = "sign") -> float | None:
    """The cycles of a scheme's three operations together."""
    operations = [sign if each == "sign" else each for each in figures.CHHETRI_TIME[scheme]]
    return _total(sources.mean(backend, scheme, operation) for operation in operations)


def millijoules(cycles: float | None) -> float | None:
    return cycles and cycles / CLOCK_KHZ * figures.CHHETRI_WATTS


def energy(sources: Sources) -> str:
    rows = []
    for scheme, paper in figures.CHHETRI_ENERGY.items():
        operations = list(figures.CHHETRI_TIME[scheme])[scheme == "RSA-2048" :]
        if scheme in MLKEM or scheme in MLDSA:
            ours = _cycle(sources, "pqclean", scheme)
            ways = ["sign", "sign-cached"] if scheme in MLDSA else ["sign"]
            tuned = [number(millijoules(_cycle(sources, "tuned", scheme, way)), 2) for way in ways]
        else:
            found = [sources.classical.get((scheme, operation)) for operation in operations]
            ours, tuned = _total(each.samples.mean if each else None for each in found), []
        both = [number(paper, 2), number(millijoules(ours), 2)]
        change = difference(millijoules(ours), paper)
        rows.append([scheme, " + ".join(operations), *both, change, *[*tuned, "", ""][:2]])
    headers = ["scheme", "operations", "paper, modelled", "`pqclean` or mbedTLS, modelled"]
    return table([*headers, "difference", "`tuned`, modelled", "with `sign-cached`"], rows, 2)


def memory(sources: Sources) -> str:
    rows = []
    for scheme, paper in figures.CHHETRI_MEMORY.items():
        operation = "decaps" if scheme in MLKEM else "sign"
        buffers = sum((MLKEM[scheme] if scheme in MLKEM else MLDSA[scheme])[1:])
        ours: dict[str, list[int | None]] = {}
        for backend in ("pqclean", "tuned"):
            ours[backend] = [None] * 3
            if samples := sources.samples(backend, scheme, operation):
                code = sources.bench.code[Key(backend, scheme, operation)]
                ours[backend] = [samples.stack, code, samples.stack + buffers]
        for index, quantity in enumerate((f"stack of {operation}", "code", "RAM in all")):
            clean, tuned = ours["pqclean"][index], ours["tuned"][index]
            both = [paper[index], kibibytes(clean), difference(clean, paper[index] * 1024)]
            rows.append([scheme, quantity, *both, kibibytes(tuned)])
    headers = ["scheme", "KB of", "paper, board", "`pqclean`, emulated", "difference"]
    return table([*headers, "`tuned`, emulated"], rows, 2)


def cortex_m4(sources: Sources) -> str:
    rows = []
    for scheme, (m4, slowdown) in figures.CHHETRI_M4.items():
        paper = CLOCK_KHZ * sum(mean for mean, _ in figures.CHHETRI_TIME[scheme].values())
        cycles = [paper, *(_cycle(sources, backend, scheme) for backend in ("pqclean", "tuned"))]
        rows.append([scheme, m4, f"{slowdown:.2f}", *(ratio(each, 1000 * m4) for each in cycles)])
    headers = ["scheme", "Cortex-M4, thousands of cycles", "paper, board", "paper at 125 MHz"]
    return table([*headers, "`pqclean`, emulated", "`tuned`, emulated"], rows, 1)
