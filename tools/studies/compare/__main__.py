"""Checks and measures the post-quantum families under emulation, into build/compare/."""

import argparse
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from tools.bench.crypto.tables import compiler
from tools.studies.compare import results, sources, tables
from tools.studies.compare.chips import CHIPS, KB, Chip
from tools.studies.compare.measure import Outcome, measure
from tools.studies.compare.schemes import SCHEMES, Runs, Scheme
from tools.support.markdown import splice
from tools.support.paths import ToolError

QUICK = Runs(2, 2)


def _positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError("give a whole number from 1 up")
    return int(text)


def _spelled(names: Sequence[str], text: str) -> str:
    return next((name for name in names if name.lower() == text.lower()), text)


def _parse(arguments: Sequence[str] | None) -> tuple[argparse.Namespace, list[tuple[Chip, Scheme]]]:
    parser = argparse.ArgumentParser(prog="python -m tools.studies.compare", description=__doc__)
    filters = {
        "chip": list(CHIPS),
        "family": list(dict.fromkeys(scheme.family for scheme in SCHEMES)),
        "scheme": list(dict.fromkeys(scheme.name for scheme in SCHEMES)),
        "backend": list(dict.fromkeys(scheme.backend for scheme in SCHEMES)),
    }
    for name, values in filters.items():
        parser.add_argument(
            f"--{name}",
            action="extend",
            nargs="+",
            type=partial(_spelled, values),
            choices=values,
            metavar="NAME",
            help=f"only these of: {', '.join(values)}",
        )
    parser.add_argument("--quick", action="store_true", help="at most two runs of each operation")
    parser.add_argument("--ram", type=_positive, metavar="KB", help="judge fit by this much RAM")
    parser.add_argument("--docs", action="store_true", help="also rewrite docs/results/families.md")
    parser.add_argument("--fresh", action="store_true", help="ignore the counts of earlier runs")
    parser.add_argument("--jobs", type=_positive, default=os.cpu_count(), help="processes to use")
    parser.add_argument("--output", type=Path, default=sources.OUTPUT, help="the CSV files' folder")
    options = parser.parse_args(arguments)
    wanted = [getattr(options, name) for name in filters]
    if options.docs and any([*wanted, options.quick, options.ram]):
        parser.error("--docs needs a full run: drop --quick, --ram and the filters")
    jobs = []
    for chip in CHIPS.values():
        if options.ram:
            chip = replace(chip, ram=options.ram * KB, bank=options.ram * KB)
        for scheme in SCHEMES:
            if scheme.cpu not in (None, chip.cpu):
                continue
            names = (chip.cpu, scheme.family, scheme.name, scheme.backend)
            if all(not only or name in only for name, only in zip(names, wanted, strict=True)):
                jobs.append((chip, scheme))
    if not jobs:
        parser.error("no scheme has that family, name and backend together: drop a filter")
    return options, jobs


def _run(jobs: Sequence[tuple[Chip, Scheme]], options: argparse.Namespace) -> list[Outcome]:
    outcomes = []
    with ProcessPoolExecutor(options.jobs) as pool:
        pending = []
        for chip, scheme in jobs:
            runs = scheme.runs_in(chip.unit)
            runs = min(runs, QUICK) if options.quick else runs
            pending.append(pool.submit(measure, chip, scheme, runs, options.fresh))
        try:
            for number, future in enumerate(pending, 1):
                outcomes.append(outcome := future.result())
                state = "FAILED" if outcome.failed else "skipped" if outcome.reason else "measured"
                name = f"{outcome.chip.cpu} {outcome.scheme}"
                print(f"{name}: {state} ({number} of {len(jobs)})", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    return outcomes


def _compare(options: argparse.Namespace, jobs: Sequence[tuple[Chip, Scheme]]) -> int:
    options.output.mkdir(parents=True, exist_ok=True)
    outcomes = _run(jobs, options)
    results.write(options.output, outcomes)
    sections = tables.sections(outcomes)
    for text in sections.values():
        print(f"\n{text}")
    print()
    left_out = defaultdict(list)
    for outcome in outcomes:
        if outcome.reason:
            left_out[outcome.reason].append(outcome)
    for reason, group in left_out.items():
        names = ", ".join(dict.fromkeys(str(outcome.scheme) for outcome in group))
        chips = " and ".join(dict.fromkeys(outcome.chip.cpu for outcome in group))
        print(f"no rows for {names} on {chips}: {reason}")
    failed = sum(outcome.failed for outcome in outcomes)
    measured = sum(not outcome.reason for outcome in outcomes)
    print(f"Every row and every run is in {options.output}")
    print(f"{measured} measured, {failed} failed, {len(outcomes) - measured - failed} skipped")
    if options.docs:
        if left_out:
            raise ToolError("--docs needs every row: mend what is named above")
        sections["compiler"] = f"Built with {compiler()}."
        tables.PAGE.write_text(splice(tables.PAGE.read_text(), sections, "compare"))
    return 0 if measured and not failed else 1


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _compare(*_parse(arguments))
    except (ToolError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("stopped: the next run goes on from what was counted", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
