"""How figures are written in the tables."""

from tools.bench.crypto.tables import CLOCK_KHZ

NOT_EXPLAINED = "not explained"
# In a cell that needs a workspace.
SKIPPED = "skipped"


def number(value: float | None, places: int = 0) -> str:
    return SKIPPED if value is None else f"{value:,.{places}f}"


def milliseconds(cycles: float | None, places: int = 1) -> str:
    return number(cycles and cycles / CLOCK_KHZ, places)


def kilo(value: float | None) -> str:
    return number(value and value / 1000)


def kibibytes(value: float | None) -> str:
    return number(value and value / 1024, 1)


def difference(ours: float | None, theirs: float) -> str:
    return "" if ours is None else f"{round(ours / theirs - 1, 3) + 0.0:+.1%}"


def ratio(value: float | None, base: float | None, places: int = 2) -> str:
    return SKIPPED if value is None or base is None else number(value / base, places)
