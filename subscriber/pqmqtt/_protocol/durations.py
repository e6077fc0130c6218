"""Lengths of time, as people type and read them."""

import re

SECOND_US = 10**6

_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("min", "minute"), 60),
    **dict.fromkeys(("h", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86_400),
    **dict.fromkeys(("w", "week"), 7 * 86_400),
    **dict.fromkeys(("y", "year"), 365 * 86_400),
}
_SHOWN = (("d", 86_400), ("h", 3600), ("min", 60))


def parse_us(text: str, *, m_is_minutes: bool = True) -> int | None:
    """A whole number and a unit, as in 90d. None if it is not that."""
    units = _SECONDS | {"m": 60} if m_is_minutes else _SECONDS
    found = re.fullmatch(r"([0-9]{1,9}) ?([a-z]+?)(s?)", text.strip().lower())
    if not found or found[2] not in units or found[2] + found[3] == "ms":
        return None
    return int(found[1]) * units[found[2]] * SECOND_US


def roughly(length_us: int) -> str:
    seconds = max(0, length_us) // SECOND_US
    unit, size = next((each for each in _SHOWN if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds // size} {unit}"


def exactly(length_us: int) -> str:
    """To the second, as in 1 h 5 min."""
    parts, seconds = [], max(0, length_us) // SECOND_US
    for unit, size in (*_SHOWN, ("s", 1)):
        whole, seconds = divmod(seconds, size)
        if whole:
            parts.append(f"{whole} {unit}")
    return " ".join(parts) or "0 s"
