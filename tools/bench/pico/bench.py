"""Measures latency, drain rate and updates on the virtual Pico, for docs/results/latency.md."""

import argparse
import math
import signal
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from scipy import stats

from tools import firmware
from tools.bench.pico import measure, update
from tools.bench.pico.measure import Drain, Latency
from tools.emulators.vpico.stack import Stack
from tools.support import markdown, paths
from tools.support.paths import ToolError

PAGE = paths.ROOT / "docs/results/latency.md"
# The versions of ESP-AT. The targets are for the first.
DIALECTS = ("2", "1.7")
BASELINE = ("pqclean", "signed-sealed", "2")
DEFAULT = ("default", "signed-sealed", "2")
FAST = ("fast", "signed-sealed", "2")
# For each build, mode and version, the most that its mean may be of the baseline's.
CASES = {
    BASELINE: None,
    DEFAULT: 1 / 3,
    FAST: None,
    ("fast", "signed-sealed", "2.4"): None,
    ("online", "signed-sealed", "2"): None,
    ("default", "sealed", "2"): 1 / 20,
    ("default", "signed-sealed", "1.7"): None,
    ("default", "sealed", "1.7"): None,
}
MEAN_TARGETS_MS = {DEFAULT: 66, FAST: 48}
FAST_P99_TARGET_MS = 85
DRAIN_TARGET = 0.45
PROFILE_ROWS = 20

Latencies = Mapping[tuple[str, str, str], Latency]


@contextmanager
def _stack(variant: str) -> Iterator[Stack]:
    image = firmware.build("rpi_pico", *([] if variant == "default" else [variant]))
    with tempfile.TemporaryDirectory() as folder, Stack(image, Path(folder)) as stack:
        yield stack


def _mean(values: list[float] | list[int]) -> str:
    return f"{statistics.fmean(values):.2f}"


def _margin(values: list[float]) -> float:
    """Half the width of the mean's 95% confidence interval."""
    return float(stats.norm.isf(0.025) * stats.sem(values))


def _percentile(values: list[float], percent: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def latency_table(latencies: Latencies) -> str:
    rows = []
    for case, result in latencies.items():
        overall = [
            len(result.total),
            f"{_mean(result.total)} ± {_margin(result.total):.2f}",
            *(f"{_percentile(result.total, percent):.2f}" for percent in (95, 99)),
        ]
        parts = [*result.stages.values(), result.floor]
        attempts = _mean(result.attempts) if any(result.attempts) else ""
        rows.append([*case, *overall, *map(_mean, parts), attempts])
    headers = ["build", "mode", "ESP-AT", "samples", "mean", "p95", "p99", *measure.STAGES]
    return markdown.table([*headers, "UART floor", "attempts"], rows, 3)


def drain_table(drains: Mapping[str, Drain]) -> str:
    rows = []
    for dialect, drain in drains.items():
        counts = [drain.samples, drain.sample_bytes, drain.frames, drain.wire_bytes]
        busy = drain.wire_bytes / drain.byte_rate / drain.seconds
        rates = [f"{drain.seconds:.2f}", round(drain.samples / drain.seconds)]
        rows.append([dialect, *counts, *rates, f"{drain.share:.1%}", f"{busy:.1%}"])
    headers = ["ESP-AT", "samples", "their bytes", "frames", "MQTT bytes", "seconds"]
    return markdown.table([*headers, "samples a second", "their share", "UART busy"], rows, 1)


def _verdict(slack: float, margin: float = 0) -> str:
    return ("met" if slack >= 0 else "MISSED") + (
        ", within the noise" if abs(slack) < margin else ""
    )


def target_table(latencies: Latencies, drain: Drain | None) -> str:
    rows = []
    for (build, mode, dialect), most in CASES.items():
        if most and latencies:
            pair = latencies[build, mode, dialect].total, latencies[BASELINE].total
            share = statistics.fmean(pair[0]) / statistics.fmean(pair[1])
            margin = share * math.hypot(*(_margin(each) / statistics.fmean(each) for each in pair))
            what = f"{build} {mode}: mean latency, as a share of pqclean's signed-sealed"
            found = f"{share:.1%} ± {margin:.1%}"
            rows.append([what, found, f"<= {most:.1%}", _verdict(most - share, margin)])
    if latencies:
        for case, limit in MEAN_TARGETS_MS.items():
            total = latencies[case].total
            verdict = _verdict(limit - statistics.fmean(total), _margin(total))
            found = f"{_mean(total)} ± {_margin(total):.2f}"
            rows.append(
                [f"{case[0]} {case[1]}: mean latency, in ms", found, f"<= {limit}", verdict]
            )
        p99 = _percentile(latencies[FAST].total, 99)
        what, verdict = "fast signed-sealed: p99 latency, in ms", _verdict(FAST_P99_TARGET_MS - p99)
        rows.append([what, f"{p99:.2f}", f"<= {FAST_P99_TARGET_MS}", verdict])
    if drain:
        what = "drain: sample bytes, as a share of the UART's byte rate"
        verdict = _verdict(drain.share - DRAIN_TARGET)
        rows.append([what, f"{drain.share:.1%}", f">= {DRAIN_TARGET:.1%}", verdict])
    return markdown.table(["what", "emulated", "target", "verdict"], rows, 1)


def _print_profile(profile: Counter[str], per: int, unit: str) -> None:
    for name, microseconds in profile.most_common(PROFILE_ROWS):
        print(f"{microseconds / per:12.0f} us a {unit}  {name}")


def _run(arguments: argparse.Namespace) -> dict[str, str]:
    latencies, drains, sections = {}, {}, {}
    if arguments.only in (None, "latency"):
        for case in CASES:
            build, mode, dialect = case
            print(f"Latency of the {build} build, {mode}, with ESP-AT {dialect}", flush=True)
            # A target in milliseconds needs a narrower interval than the shares do.
            samples = arguments.samples * (3 if case in MEAN_TARGETS_MS else 1)
            with _stack(build) as stack:
                latencies[case] = measure.latency(stack, mode, samples, dialect)
            if arguments.profile:
                _print_profile(latencies[case].profile, samples, "sample")
        sections["latency"] = latency_table(latencies)
    if arguments.only in (None, "drain"):
        for dialect in DIALECTS:
            print(f"Drain of a backlog, with ESP-AT {dialect}", flush=True)
            with _stack("three-readings") as stack:
                drains[dialect] = drain = measure.drain(stack, arguments.backlog, dialect)
            if arguments.profile:
                _print_profile(drain.profile, drain.frames, "frame")
        sections["drain"] = drain_table(drains)
    if latencies or drains:
        sections["targets"] = target_table(latencies, drains.get(DIALECTS[0]))
    if arguments.only in (None, "update"):
        print("An update", flush=True)
        sections["update"] = update.table()
    return sections


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-pico", description=__doc__)
    parser.add_argument("--samples", type=int, default=400, help="for each latency (default 400)")
    parser.add_argument("--backlog", type=int, default=10_000, help="samples (default 10,000)")
    parser.add_argument("--profile", action="store_true", help="show where the core's time goes")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", choices=["latency", "drain", "update"])
    choice.add_argument("--docs", action="store_true", help="write the tables into the page")
    arguments = parser.parse_args()
    if arguments.samples < 2 or not 1 <= arguments.backlog <= 15_000:
        parser.error("--samples must be at least 2, and --backlog from 1 to 15000")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sections = _run(arguments)
        print("\nEmulated; latencies in milliseconds", *sections.values(), sep="\n\n")
        if arguments.docs:
            PAGE.write_text(markdown.splice(PAGE.read_text(), sections))
    except (ToolError, TimeoutError, KeyboardInterrupt) as error:
        print(f"bench-pico: {str(error) or 'interrupted'}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
