"""Runs the long forms of the fault suites, and prints what each one counted."""

import argparse
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from tabulate import tabulate

from tools.support import paths
from tools.support.markdown import splice

DOCS = paths.ROOT / "docs/results"
REPORT = paths.BUILD / "soak" / "junit.xml"

# They start in this order. The quickest come last, so that no core idles at the end.
SUITES = {
    "processes": "tests/system/faults/test_processes.py",
    "modem": "tests/system/vpico",
    "fuzz": "tests/system/fuzz",
    "network": "tests/system/faults/test_network.py",
    "power": "tests/system/faults/test_power.py",
    "model": "tests/system/model",
}


@dataclass
class Report:
    """`counts` sums what the tests gave to pytest's record_property."""

    outcomes: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def table(self) -> str:
        rows = [(what, f"{count:,}") for what, count in sorted(self.counts.items())]
        headers = ("what", "count")
        return tabulate(rows, headers, "pipe", disable_numparse=True, colalign=("left", "right"))


def read_report(path: Path, suite: str) -> Report:
    report = Report()
    for case in ElementTree.parse(path).iter("testcase"):
        if not case.get("file", "").startswith(SUITES[suite]):
            continue
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            report.outcomes["failed"] += 1
        elif "skipped" in tags:
            report.outcomes["skipped"] += 1
        else:
            report.outcomes["passed"] += 1
            for entry in case.iter("property"):
                if entry.attrib["value"].isdecimal():
                    report.counts[entry.attrib["name"]] += int(entry.attrib["value"])
    return report


def run(suites: list[str], seed: int) -> bool:
    """Runs the suites side by side, into REPORT. The modem's scenarios often wait for the clock."""
    REPORT.unlink(missing_ok=True)
    workers = (os.cpu_count() or 1) + 2
    options = ["-v", "--timeout=0", f"--junitxml={REPORT}", "-o", "junit_family=xunit1"]
    options += [f"--numprocesses={workers}", "--dist=loadgroup", "--no-loadscope-reorder"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *(SUITES[suite] for suite in suites)],
        cwd=paths.ROOT,
        env=os.environ | {"SOAK": "1", "SEED": str(seed)},
        check=False,
    )
    return done.returncode == 0


def write_docs(suite: str, report: Report) -> None:
    for page in DOCS.glob("*.md"):
        if f"<!-- soak:{suite} -->" in (text := page.read_text()):
            page.write_text(splice(text, {suite: report.table}, "soak"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of: {', '.join(SUITES)}")
    parser.add_argument("--seed", type=int, default=os.environ.get("SEED", "1"))
    parser.add_argument("--docs", action="store_true", help="write the counts into the manual")
    arguments = parser.parse_args()
    for suite in arguments.suites:
        if suite not in SUITES:
            parser.error(f"there is no suite {suite!r}: choose from {', '.join(SUITES)}")
    if arguments.seed < 0:
        parser.error("--seed is negative: give 0 or more")

    suites = [suite for suite in SUITES if suite in (arguments.suites or SUITES)]
    passed = run(suites, arguments.seed)
    total: Counter[str] = Counter()
    for suite in suites if REPORT.exists() else []:
        report = read_report(REPORT, suite)
        total += report.outcomes
        outcomes = ", ".join(f"{count} {outcome}" for outcome, count in report.outcomes.items())
        print(f"\n{suite}: {outcomes}")
        if report.counts:
            print(report.table)
        if arguments.docs and report.counts and report.outcomes.keys() == {"passed"}:
            write_docs(suite, report)
    print(f"\n{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
