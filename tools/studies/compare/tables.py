"""The outcomes as Markdown tables, for the terminal and for docs/results/families.md."""

import statistics
from collections.abc import Sequence

from tools.studies.compare import results, strongest
from tools.studies.compare.chips import KB, Chip
from tools.studies.compare.measure import Outcome
from tools.studies.compare.results import Row
from tools.studies.compare.schemes import OPERATIONS
from tools.support import paths
from tools.support.markdown import table

PAGE = paths.ROOT / "docs/results/families.md"


def _sizes(outcomes: Sequence[Outcome]) -> str:
    rows = {}
    for outcome in sorted(outcomes, key=lambda each: each.scheme.kind):
        scheme = outcome.scheme
        public_key, secret_key, output = scheme.sizes
        cell = f"{output:,}"
        lengths = [row["signature"] for row in results.runs(outcome) if row["signature"]]
        if lengths and min(lengths) < output:
            cell = f"{statistics.fmean(lengths):,.0f}, at most {cell}"
        cells = [cell, ""] if scheme.kind == "kem" else ["", cell]
        rows[scheme.name] = [scheme.name, scheme.level or "", public_key, secret_key, *cells]
    headers = ["scheme", "category", "public key", "secret key", "ciphertext", "signature"]
    return table(headers, rows.values(), 1)


def _time(row: Row) -> str:
    """A standard deviation under a hundredth of the mean is left out."""
    mean = f"{row['mean'] / 1000:,.0f}"
    varies = row["sd"] and row["sd"] >= row["mean"] / 100
    return f"{mean} ± {row['sd'] / 1000:,.0f}" if varies else mean


def _costs(outcomes: Sequence[Outcome], kind: str) -> str:
    lines = []
    for outcome in outcomes:
        if outcome.scheme.kind == kind:
            rows = list(results.summary(outcome))
            peaks = [max(row[name] for row in rows) for name in ("stack", "heap", "static", "ram")]
            too_large = [row["operation"] for row in rows if row["fits"] == "no"]
            fits = f"**no**: {', '.join(too_large)}" if too_large else "yes"
            names = [outcome.scheme.name, outcome.scheme.backend]
            runs = ", ".join(str(row["runs"]) for row in rows[:2])
            code = " / ".join(f"{row['code'] / KB:.1f}" for row in rows)
            lines.append([*names, runs, *map(_time, rows), *peaks, fits, code])
    headers = ["scheme", "backend", "runs", *OPERATIONS[kind], "stack", "heap", "static", "RAM"]
    return table([*headers, "fits", "code, KB"], lines, 2)


def _chip(chip: Chip, outcomes: Sequence[Outcome]) -> str:
    caption = f"{chip.cpu}: thousands of {chip.unit} (emulated), and bytes."
    caption += f" `fits` is judged by {chip.ram // KB} KB of RAM."
    return "\n\n".join(filter(None, [caption, *(_costs(outcomes, kind) for kind in OPERATIONS)]))


def sections(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """By the name of their markers in the page. An outcome with no operations gets no row."""
    measured = [outcome for outcome in outcomes if outcome.operations]
    found = {"sizes": _sizes(measured)} if measured else {}
    for chip in dict.fromkeys(outcome.chip for outcome in measured):
        own = [outcome for outcome in measured if outcome.chip == chip]
        found[chip.cpu] = _chip(chip, own)
        if text := strongest.tables(own):
            found[f"strongest-{chip.cpu}"] = text
    return found
