"""Our code beside the strongest peer of each kind, and the targets on the Cortex-M4."""

import statistics
from collections.abc import Callable, Sequence

from tools.studies.compare.measure import Outcome
from tools.studies.compare.schemes import Scheme
from tools.support.markdown import table

# A scheme, an operation, and whether the key is cached.
_ROWS = (
    ("ML-DSA-44", "sign", True),
    ("ML-DSA-44", "sign", False),
    ("ML-DSA-44", "verify", True),
    ("ML-DSA-44", "verify", False),
    ("ML-KEM-768", "decaps", True),
    ("ML-KEM-768", "decaps", False),
)
# The most that each may take, as a share of pqm4's operation.
_SHARES_OF_PQM4 = {_ROWS[0]: 0.5, _ROWS[3]: 1.0, _ROWS[5]: 1.0}


def _fastest(
    outcomes: Sequence[Outcome], operation: str, wanted: Callable[[Scheme], bool]
) -> tuple[float, str] | None:
    found = [
        (statistics.fmean(run.counted for run in each.operations[operation].runs), str(each.scheme))
        for each in outcomes
        if operation in each.operations and wanted(each.scheme)
    ]
    return min(found, default=None)


def _cells(ours: float, theirs: tuple[float, str] | None) -> list[str | int]:
    return [theirs[1], round(theirs[0] / 1000), f"{theirs[0] / ours:.2f}"] if theirs else [""] * 3


def _rows(
    outcomes: Sequence[Outcome], name: str, operation: str, cached: bool
) -> list[list[list[str | int]]]:
    """This operation's rows in the table of peers, and in that of targets."""
    backend = "tuned-cached" if cached else "tuned"

    def is_peer(other: Scheme) -> bool:
        foreign = other.name == name and not other.backend.startswith("tuned")
        return foreign and (cached or operation not in other.loaded)

    ours = _fastest(outcomes, operation, lambda s: (s.name, s.backend) == (name, backend))
    peer = _fastest(outcomes, operation, is_peer)
    if not (ours and peer):
        return [[], []]
    what = f"{name} {operation}{'-cached' if cached else ''}"
    classical = _fastest(outcomes, operation, lambda other: other.level == 0)
    row = [what, round(ours[0] / 1000), *_cells(ours[0], (peer[0], peer[1].split()[1][1:-1]))]
    rows: list[list[list[str | int]]] = [[[*row, *_cells(ours[0], classical)]], []]
    pqm4 = _fastest(outcomes, operation, lambda s: (s.name, s.backend) == (name, "pqm4"))
    if pqm4 and (most := _SHARES_OF_PQM4.get((name, operation, cached))):
        share = ours[0] / pqm4[0]
        rows[1].append([what, f"{share:.3f}", f"<= {most}", "met" if share <= most else "missed"])
    return rows


def tables(outcomes: Sequence[Outcome]) -> str:
    """Of one chip's outcomes."""
    found = [_rows(outcomes, *row) for row in _ROWS]
    peers, targets = ([row for each in found for row in each[kind]] for kind in (0, 1))
    headers = ["operation", "ours", "fastest peer", "its count", "ratio"]
    texts = [
        table([*headers, "fastest classical", "its count", "ratio"], peers, 1),
        table(["operation", "share of pqm4's", "target", "verdict"], targets, 1),
    ]
    chip = outcomes[0].chip
    caption = (
        f"{chip.cpu}: thousands of {chip.unit} (emulated). At a ratio under 1, ours is slower."
    )
    return "\n\n".join(filter(None, [caption, *texts])) if peers else ""
