"""The results as Markdown tables, for the terminal and for docs/results/cycles.md."""

import math
from collections.abc import Callable, Sequence

from tools.bench.crypto import targets
from tools.bench.crypto.results import PREPARATIONS, Key, Results
from tools.emulators.cycles import MLDSA, Build
from tools.support import hostbuild, paths
from tools.support.markdown import table

PAGE = paths.ROOT / "docs/results/cycles.md"
CLOCK_KHZ = 125_000


def _kilo(cycles: float) -> int:
    return round(cycles / 1000)


def _ms(cycles: float) -> str:
    return f"{cycles / CLOCK_KHZ:.1f}"


def _ratio(value: float) -> str:
    """Rounded down, so that a near miss never reads as the target."""
    return f"{math.floor(round(value * 100, 6)) / 100:.2f}"


def _operations(results: Results, backends: Sequence[str]) -> str:
    rows = []
    for key in results.code:
        if key.backend in backends:
            row = results.row(key)
            counts = [_kilo(row[column]) for column in ("mean", "min", "p95", "p99")]
            attempts = f"{row['attempts']:.2f}" if "attempts" in row else ""
            rest = [_ms(row["mean"]), attempts, row["stack"], row["code"]]
            rows.append([key.scheme, key.operation, row["runs"], *counts, *rest])
    headers = ["scheme", "operation", "runs", "mean", "min", "p95", "p99", "mean ms"]
    return table([*headers, "attempts", "stack", "code"], rows, 2)


def _caches(results: Results) -> str:
    rows = []
    for key in results.code:
        if key.operation.endswith("-cached"):
            row = results.row(key)
            step = results.samples[key._replace(operation=PREPARATIONS[key.operation][0])]
            rows.append([key.scheme, key.operation, row["cache"], _kilo(step.mean), step.stack])
    return table(["scheme", "operation", "cache bytes", "making it", "its stack"], rows, 2)


def _ahead(results: Results) -> str:
    rows = []
    for scheme in MLDSA:
        if (key := Key("tuned", scheme, "sign-online")) in results.code:
            row = results.row(key)
            commit = results.samples[key._replace(operation="commit")]
            pool = [row["commitment"], _kilo(commit.mean), _kilo(row["idle"])]
            rows.append([scheme, *pool, commit.stack])
    headers = ["scheme", "commitment bytes", "making one", "idle per signature", "its stack"]
    return table(headers, rows, 1)


def _pools(results: Results) -> str:
    rows = []
    for capacity, samples in sorted(results.pools.items()):
        dry = sum(attempts > capacity for attempts in samples.attempts) / len(samples.attempts)
        memory = capacity * results.commitment_bytes["ML-DSA-44"]
        counts = [_kilo(samples.mean), _kilo(samples.percentile(95)), _ms(samples.mean)]
        rows.append([capacity, memory, f"{dry:.1%}", *counts])
    return table(["commitments", "pool bytes", "ran dry", "mean", "p95", "mean ms"], rows, 0)


def _targets(results: Results) -> str:
    rows = []
    for target in targets.evaluate(results):
        value, limit = (
            "" if number is None else _ratio(number) if target.is_speed else f"{number:,}"
            for number in (target.value, target.limit)
        )
        bound = limit and f"{'>=' if target.is_speed else '<='} {limit}"
        rows.append([target.subject, target.quantity, value, bound, target.verdict])
    return table(["what", "quantity", "emulated", "target", "verdict"], rows, 2)


def compiler() -> str:
    name = Build().compiler[0]
    return f"{name} {hostbuild.run([name, '-dumpversion']).strip()}"


def _sizes(results: Results) -> str:
    rows = [[name, s.flash, s.kernels, s.static] for name, s in results.sizes.items()]
    text = table(["build", "flash", "hot kernels", "static RAM"], rows, 1)
    return text and f"{text}\n\nBuilt with {compiler()}."


# By the name of its markers in the page: a caption for the terminal, and the table.
SECTIONS: dict[str, tuple[str, Callable[[Results], str]]] = {
    "tuned": ("tuned", lambda results: _operations(results, ["tuned"])),
    "caches": ("Caches", _caches),
    "ahead": ("Commitments", _ahead),
    "pools": ("ML-DSA-44 sign-online, by the size of the pool", _pools),
    "baselines": (
        "pqclean and mbedTLS",
        lambda results: _operations(results, ["pqclean", "mbedtls"]),
    ),
    "sizes": ("Bytes of flash and RAM", _sizes),
    "targets": ("Targets", _targets),
}
