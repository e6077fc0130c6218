"""What a row is asked to do, and what it reports."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tools.support.markdown import table


@dataclass(frozen=True)
class Plan:
    """`folder` is the row's own, and is removed after it."""

    folder: Path
    scale: float
    runs: int

    def scaled(self, full: int) -> int:
        return max(2, round(full * self.scale))


class Figure(NamedTuple):
    """With no target, it is there to be read beside one that has."""

    name: str
    measured: str
    baseline: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def spread(values: Iterable[float], unit: str = "", digits: int = 0) -> str:
    """The median, then the least and the most."""
    ordered = sorted(values)
    low, middle, high = (
        f"{each:,.{digits}f}" for each in (ordered[0], statistics.median(ordered), ordered[-1])
    )
    return f"{middle}{unit and ' '}{unit}" + (f" ({low} to {high})" if len(ordered) > 1 else "")


def compared(
    name: str,
    ours: Sequence[float],
    baseline: tuple[str, Sequence[float]],
    *,
    unit: str = "",
    least: float = 0,
    most: float = 0,
) -> Figure:
    """The ratio is that of the medians, rounded so that a near miss never reads as the target."""
    label, theirs = baseline
    ratio = statistics.median(ours) / statistics.median(theirs)
    shown = (math.ceil if most else math.floor)(round(ratio * 100, 6)) / 100
    figure = Figure(name, spread(ours, unit), f"{label}: {spread(theirs, unit)}", f"{shown:.2f}")
    if least:
        return figure._replace(target=f"at least {least:g}", met=ratio >= least)
    return figure._replace(target=f"at most {most:g}", met=ratio <= most) if most else figure


def as_table(figures: Iterable[Figure], *, judged: bool) -> str:
    verdicts = {True: "met", False: "MISSED"} if judged else {}
    rows = [
        [*each[:-1], "" if each.met is None else verdicts.get(each.met, "")] for each in figures
    ]
    return table(["figure", "measured", "baseline", "ratio", "target", "result"], rows, 6)
