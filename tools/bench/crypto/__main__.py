"""Counts Cortex-M0+ cycles, stack and code under emulation, into build/bench/cycles.csv."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from tools.bench.crypto import builds, classical, tables, targets
from tools.bench.crypto.measure import Job, Samples, measure
from tools.bench.crypto.results import PREPARATIONS, Key, Results
from tools.emulators.cycles import MLDSA, MLKEM, Refused
from tools.emulators.cycles.image import Image
from tools.emulators.cycles.pair import with_second_core
from tools.emulators.cycles.workload import host, operations
from tools.support import markdown, paths
from tools.support.paths import ToolError

CSV = paths.BUILD / "bench" / "cycles.csv"
# Signing time is random, so it needs many cases. The others vary by about one percent.
RUNS = {"sign": 200, "sign-cached": 200, "sign-dual": 200, "sign-online": 700}
OTHER_RUNS = 30
CLASSICAL_RUNS = 10
QUICK_DIVISOR = 20
POOL_CAPACITIES = (2, 4, 8, 16)


def all_rows() -> Iterator[Key]:
    for backend in builds.LEVELS:
        for scheme in [*MLKEM, *MLDSA]:
            for operation in operations(scheme, backend, cores=2):
                if not any(operation in steps for steps in PREPARATIONS.values()):
                    yield Key(backend, scheme, operation)
    for scheme, functions in classical.OPERATIONS.items():
        yield from (Key("mbedtls", scheme, operation) for operation in functions)


def _parse(arguments: Sequence[str] | None) -> tuple[argparse.Namespace, list[Key]]:
    parser = argparse.ArgumentParser(prog="python -m tools.bench.crypto", description=__doc__)
    for column in Key._fields:
        values = list(dict.fromkeys(getattr(key, column) for key in all_rows()))
        case = str.upper if column == "scheme" else str.lower
        parser.add_argument(
            f"--{column}",
            action="extend",
            nargs="+",
            type=case,
            choices=values,
            metavar="NAME",
            help=f"only these of: {', '.join(values)}",
        )
    parser.add_argument("--quick", action="store_true", help="a twentieth of the cases")
    parser.add_argument("--sizes", action="store_true", help="only the table of flash and RAM")
    parser.add_argument("--docs", action="store_true", help="also rewrite docs/results/cycles.md")
    parser.add_argument("--fresh", action="store_true", help="ignore the counts of earlier runs")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="processes to use")
    parser.add_argument("--csv", type=Path, default=CSV, help="where to write the rows")
    options = parser.parse_args(arguments)
    filters = {column: getattr(options, column) for column in Key._fields}
    options.whole = not any(filters.values())
    rows = [
        key
        for key in all_rows()
        if all(not wanted or getattr(key, column) in wanted for column, wanted in filters.items())
    ]
    if not rows:
        parser.error("no row has that backend, scheme and operation together: drop a filter")
    if options.docs and (options.quick or not options.whole):
        parser.error("--docs takes its figures from a full run: drop --quick and the filters")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options, [] if options.sizes else rows


def _obstacle(backend: str) -> str | None:
    if backend == "pqclean" and paths.pqclean() is None:
        return paths.NO_PQCLEAN
    return classical.NO_MBEDTLS if backend == "mbedtls" and paths.mbedtls() is None else None


def _plan(rows: Sequence[Key], quick: bool, results: Results) -> dict[Key, Job]:
    """Builds what the rows need, and notes their sizes."""
    jobs: dict[Key, Job] = {}
    compiled = classical.objects() if any(key.backend == "mbedtls" for key in rows) else []
    for key in rows:
        if key.backend == "mbedtls":
            image = classical.image(compiled, key.scheme, key.operation)
            results.code[key] = Image(image).flash_bytes
        else:
            build = builds.build_for(key.backend, key.scheme)
            image = (with_second_core(build) if key.operation == "sign-dual" else build).link()
            results.code[key] = builds.code_bytes(*key)
        if key.operation in PREPARATIONS:
            public = key.operation == "verify-cached"
            size = host().verify_cache_bytes if public else host().cache_bytes
            results.cache_bytes[key] = size(key.scheme)
        if key.operation == "sign-online":
            results.commitment_bytes[key.scheme] = host().commitment_bytes(key.scheme)
        for operation in (key.operation, *PREPARATIONS.get(key.operation, ())):
            runs = CLASSICAL_RUNS if key.backend == "mbedtls" else RUNS.get(operation, OTHER_RUNS)
            runs = max(1, runs // QUICK_DIVISOR) if quick else runs
            step = key._replace(operation=operation)
            jobs[step] = Job(image, *step, runs)
    return jobs


def _run(jobs: Sequence[Job], options: argparse.Namespace) -> dict[Job, Samples]:
    done = {}
    # Built before the workers fork, which then share it.
    host()
    with ProcessPoolExecutor(options.jobs) as pool:
        longest_first = sorted(jobs, key=lambda job: -job.runs)
        pending = {pool.submit(measure, job, options.fresh): job for job in longest_first}
        try:
            for future in as_completed(pending):
                done[pending[future]] = future.result()
                if sys.stderr.isatty():
                    print(f"measured {len(done)} of {len(jobs)}", end="\r", file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)
    return done


def _measure(rows: Sequence[Key], options: argparse.Namespace, results: Results) -> None:
    jobs = _plan(rows, options.quick, results)
    pools = []
    if options.whole and not options.quick:
        online = jobs[Key("tuned", "ML-DSA-44", "sign-online")]
        pools = [online, *(replace(online, pool_capacity=size) for size in POOL_CAPACITIES)]
    done = _run(list(dict.fromkeys([*jobs.values(), *pools])), options)
    results.samples = {key: done[job] for key, job in jobs.items()}
    results.pools = {job.pool_capacity: done[job] for job in pools}
    for key in rows:
        theirs = results.baseline(key)
        if theirs and key.operation != "sign-online" and theirs.outputs != done[jobs[key]].outputs:
            raise ToolError(f"the backends differ in {key.scheme} {key.operation}: run `make kat`")


def collect(rows: Sequence[Key], jobs: int) -> Results:
    """The rows as a full run counts them, apart from those that need an absent workspace."""
    results = Results()
    options = argparse.Namespace(quick=False, whole=False, fresh=False, jobs=jobs)
    _measure([key for key in rows if not _obstacle(key.backend)], options, results)
    return results


def _bench(options: argparse.Namespace, rows: list[Key]) -> None:
    results = Results()
    for backend in ("pqclean", "mbedtls"):
        if why := _obstacle(backend):
            if options.docs and not options.sizes:
                raise ToolError(f"--docs needs every row, and there is {why}")
            if skipped := [key for key in rows if key.backend == backend]:
                print(f"skipped the {len(skipped)} {backend} rows: {why}")
            rows = [key for key in rows if key not in skipped]
    if rows:
        print(f"Building and measuring {len(rows)} rows", flush=True)
        _measure(rows, options, results)
    if not options.sizes:
        results.write_csv(options.csv)
    if options.whole or options.sizes:
        for name, build in builds.CONFIGURATIONS.items():
            if name == builds.BUDGETED or not options.quick:
                results.sizes[name] = builds.size(build)

    texts = {name: make(results) for name, (_, make) in tables.SECTIONS.items()}
    for name, text in texts.items():
        if text:
            print(f"\n{tables.SECTIONS[name][0]}\n\n{text}")
    if options.docs:
        sections = {"sizes": texts["sizes"]} if options.sizes else texts
        tables.PAGE.write_text(markdown.splice(tables.PAGE.read_text(), sections))
    if not options.sizes:
        print(f"\nEmulated, in thousands of cycles and in bytes. Every row is in {options.csv}")
    verdicts = Counter(target.verdict for target in targets.evaluate(results))
    counts = ", ".join(f"{verdicts[word]} {word}" for word in ("met", "missed", "skipped"))
    print(f"targets: {counts}{' (--quick: too few cases for signing)' if options.quick else ''}")


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _bench(*_parse(arguments))
    except (ToolError, Refused, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
