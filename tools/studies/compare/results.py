"""The outcomes as rows, and the three CSV files that docs/results/families.md describes."""

import csv
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tools.studies.compare.measure import Outcome

VERSION = 1
Row = dict[str, Any]

SUMMARY = (
    *("version", "chip", "unit", "family", "scheme", "backend", "kind", "level", "operation"),
    *("runs", "mean", "sd", "min", "max", "public_key", "secret_key", "ciphertext", "signature"),
    *("stack", "heap", "static", "ram", "chip_ram", "fits", "code", "checked"),
)
RUNS = (
    *("version", "chip", "unit", "scheme", "backend", "operation", "run", "count"),
    *("stack", "heap", "ram", "signature"),
)
SKIPPED = ("version", "chip", "scheme", "backend", "reason")


def _identity(outcome: Outcome) -> Row:
    names = {"scheme": outcome.scheme.name, "backend": outcome.scheme.backend}
    return {"version": VERSION, "chip": outcome.chip.cpu, **names}


def summary(outcome: Outcome) -> Iterator[Row]:
    chip, scheme = outcome.chip, outcome.scheme
    for name, operation in outcome.operations.items():
        counts = [run.counted for run in operation.runs]
        stack = max(run.stack for run in operation.runs)
        ram = max(map(operation.ram, operation.runs))
        yield _identity(outcome) | {
            "unit": chip.unit,
            "family": scheme.family,
            "kind": scheme.kind,
            "level": scheme.level,
            "operation": name,
            "runs": len(counts),
            "mean": round(statistics.fmean(counts)),
            "sd": round(statistics.stdev(counts)) if len(counts) > 1 else None,
            "min": min(counts),
            "max": max(counts),
            "public_key": scheme.sizes.public_key,
            "secret_key": scheme.sizes.secret_key,
            "ciphertext" if scheme.kind == "kem" else "signature": scheme.sizes.output,
            "stack": stack,
            "heap": max(run.heap for run in operation.runs),
            "static": operation.footprint.static,
            "ram": ram,
            "chip_ram": chip.ram,
            "fits": "yes" if chip.fits(ram, stack) else "no",
            "code": operation.footprint.code,
            "checked": "; ".join(outcome.checked),
        }


def runs(outcome: Outcome) -> Iterator[Row]:
    signing = outcome.operations.get("sign")
    lengths = [len(run.outputs[0]) for run in signing.runs if run.outputs] if signing else []
    for name, operation in outcome.operations.items():
        for index, run in enumerate(operation.runs):
            yield _identity(outcome) | {
                "unit": outcome.chip.unit,
                "operation": name,
                "run": index,
                "count": run.counted,
                "stack": run.stack,
                "heap": run.heap,
                "ram": operation.ram(run),
                "signature": lengths[index] if name in ("sign", "verify") else None,
            }


def _write(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    draft = path.with_suffix(".new")
    with draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    draft.replace(path)


def write(folder: Path, outcomes: Sequence[Outcome]) -> None:
    _write(folder / "summary.csv", SUMMARY, (row for each in outcomes for row in summary(each)))
    _write(folder / "runs.csv", RUNS, (row for each in outcomes for row in runs(each)))
    skipped = (_identity(each) | {"reason": each.reason} for each in outcomes if each.reason)
    _write(folder / "skipped.csv", SKIPPED, skipped)
