"""Times as people type them: a date, a month, a word or an age, in any time zone."""

import re
from argparse import ArgumentTypeError
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from pqmqtt._protocol import durations
from pqmqtt._protocol.model import SystemClock
from pqmqtt._views.records import EPOCH, unix_us

_AGES = "a whole number with s, min, h, d, w or y, as in 90d"
_DAY = timedelta(days=1)
_LAST_US = unix_us(datetime(9999, 1, 1, tzinfo=UTC))


def ago(text: str) -> int:
    """The instant, in Unix microseconds, at which something of this age began."""
    # There is no `m`, since to take minutes for months would delete nearly everything.
    if (age_us := durations.parse_us(text, m_is_minutes=False)) is None:
        raise ArgumentTypeError(f"{text!r} is not an age: give {_AGES}")
    return max(0, SystemClock().unix_us() - age_us)


def zone(name: str) -> tzinfo:
    if (wanted := name.strip().casefold().replace(" ", "_")) == "utc":
        return UTC
    if found := next((each for each in available_timezones() if each.casefold() == wanted), None):
        return ZoneInfo(found)
    raise ArgumentTypeError(f"{name!r} is not a time zone: give one like Europe/Berlin or UTC")


def next_month(start: datetime) -> datetime:
    return (start + 32 * _DAY).replace(day=1)


def period(text: str, where: tzinfo = UTC) -> tuple[int, int]:
    """Where a day or a month starts, and where the next one does."""
    word = text.strip().lower()
    try:
        if word in ("today", "yesterday"):
            start = datetime.fromtimestamp(SystemClock().unix_us() // 10**6, where)
            start = start.replace(hour=0, minute=0, second=0, fold=0) - _DAY * (word != "today")
            return unix_us(start), unix_us(start + _DAY)
        if found := re.fullmatch(r"([0-9]{4})-([0-9]{2})(?:-([0-9]{2}))?", word):
            start = datetime(int(found[1]), int(found[2]), int(found[3] or 1), tzinfo=where)
            return unix_us(start), unix_us(start + _DAY if found[3] else next_month(start))
    except (ValueError, OverflowError):
        pass
    raise ArgumentTypeError(
        f"{text!r} is not a day or a month: give one like 2027-03-01, 2027-03 or yesterday"
    )


def instant(text: str, where: tzinfo = UTC) -> int:
    """In Unix microseconds. A day or a month stands for its start."""
    try:
        if re.match(r"\s*[0-9]{4}-[0-9]{2}-[0-9]{2}[\sTt]+[0-9]", text):
            when = datetime.fromisoformat(re.sub(r" ?UTC$", "Z", text.strip().upper()))
            return unix_us(when if when.tzinfo else when.replace(tzinfo=where))
        if re.match(r"\s*([0-9]{4}-|[a-zA-Z])", text):
            return period(text, where)[0]
        return ago(text)
    except (ArgumentTypeError, ValueError):
        raise ArgumentTypeError(
            f"{text!r} is not a time: give one like 2027-03-01, 2027-03-01T14:30+01:00, "
            "2027-03, yesterday or 24h"
        ) from None


def local(time_us: int, where: tzinfo) -> datetime | None:
    """None past the calendar's ends."""
    if not 0 <= time_us < _LAST_US:
        return None
    return (EPOCH + timedelta(microseconds=time_us)).astimezone(where)


def text(time_us: int, where: tzinfo = UTC, timespec: str = "seconds") -> str:
    """ISO 8601, or nothing past the calendar's end."""
    when = local(time_us, where)
    return when.isoformat(timespec=timespec).replace("+00:00", "Z") if when else ""
