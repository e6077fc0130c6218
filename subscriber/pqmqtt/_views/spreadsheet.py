"""CSV in which a spreadsheet takes no text for a formula, a number or a date."""

import csv
import re
import tempfile
from collections.abc import Iterable
from datetime import UTC, tzinfo
from typing import TextIO

from pqmqtt._protocol.body import FIRST_UNIX_TIME, Gap, Number, Opaque
from pqmqtt._protocol.kinds import Kinds, kind_of, title
from pqmqtt._store import StoredSample
from pqmqtt._views import times
from pqmqtt._views.periods import Period
from pqmqtt._views.records import Record, decimal

_SAMPLE_COLUMNS = ("device", "boot", "count", "time_us", "time", "mode", "signed")
_READING_COLUMNS = ("tag", "kind", "index", "value", "unit", "hex")
PERIOD_COLUMNS = (
    "device",
    "start_us",
    "start",
    "kind",
    "index",
    "unit",
    "samples",
    "signed",
    "min",
    "mean",
    "max",
)
_GAP_COLUMNS = ("device", *Gap._fields, "stored", "received_us", "inferred")

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
_CONVERTED = re.compile(rf"\s*([-=+@'\d]|[.,$(]\d|(true|false)$|({_MONTH})[-/ ]?\d)", re.IGNORECASE)


def text(value: str) -> str:
    """Puts an apostrophe first where one is needed. Removing one first apostrophe undoes it."""
    return f"'{value}" if _CONVERTED.match(value) else value


def _flag(value: bool) -> str:
    return "true" if value else "false"


def _reading(each: Number | Opaque, kinds: Kinds) -> tuple[object, ...]:
    if isinstance(each, Opaque):
        # Without the 0x, 0012 would become 12 and 1e10 a large number.
        return each.tag, "", "", "", "", f"0x{each.value.hex()}"
    name, unit = (kind.name, kind.unit) if (kind := kinds.get(each.tag)) else ("", "")
    return each.tag, text(name), each.channel, decimal(each.millionths), text(unit), ""


def _start(row: StoredSample, where: tzinfo) -> tuple[object, ...]:
    device, sample, mode, key_id, _, derived_us = row
    time_us = derived_us or sample.time_us
    time = times.text(time_us, where, "microseconds") if time_us >= FIRST_UNIX_TIME else ""
    return text(device), *sample[:3], time, mode.label, _flag(key_id is not None)


def write_samples(
    file: TextIO, rows: Iterable[StoredSample], kinds: Kinds, where: tzinfo = UTC
) -> None:
    """A row for each reading, and one for a sample that has none."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow((*_SAMPLE_COLUMNS, *_READING_COLUMNS, "time_derived"))
    for row in rows:
        start, readings = _start(row, where), [_reading(r, kinds) for r in row.sample.readings]
        writer.writerows(
            (*start, *each, _flag(row.derived_us is not None))
            for each in readings or [("",) * len(_READING_COLUMNS)]
        )


def _heading(tag: int, channel: int, kinds: Kinds) -> str:
    unit = kind_of(kinds, tag).unit
    return text(title(kinds, tag, channel) + (f" ({unit})" if unit else ""))


def write_wide(file: TextIO, rows: Iterable[StoredSample], kinds: Kinds, where: tzinfo) -> None:
    """A row for each sample. The columns are known only at the end, so the rows wait on disk."""
    places: dict[tuple[int, int], int] = {}
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as spool:
        writer = csv.writer(spool)
        for row in rows:
            cells: dict[int, str] = {}
            for each in row.sample.readings:
                if isinstance(each, Number):
                    cells[places.setdefault(each[:2], len(places))] = decimal(each.millionths)
                else:
                    at = places.setdefault((each.tag, 0), len(places))
                    cells[at] = f"{cells.get(at, '')} 0x{each.value.hex()}".lstrip()
            start = (*_start(row, where), _flag(row.derived_us is not None))
            writer.writerow((*start, *(cells.get(at, "") for at in range(len(places)))))
        spool.seek(0)
        fixed, order = [*_SAMPLE_COLUMNS, "time_derived"], sorted(places)
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow((*fixed, *(_heading(*key, kinds) for key in order)))
        for line in csv.reader(spool):
            values = line[len(fixed) :] + [""] * len(order)
            writer.writerow((*line[: len(fixed)], *(values[places[key]] for key in order)))


def write_periods(file: TextIO, periods: Iterable[Period], kinds: Kinds, where: tzinfo) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(PERIOD_COLUMNS)
    for device, start_us, tag, channel, samples, signed, *values in periods:
        kind, start = kind_of(kinds, tag), times.text(start_us, where)
        reading = (text(kind.name), channel, text(kind.unit))
        writer.writerow(
            (text(device), start_us, start, *reading, samples, signed, *map(decimal, values))
        )


def write_gaps(file: TextIO, gaps: Iterable[Record]) -> None:
    writer = csv.DictWriter(file, _GAP_COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(
        gap | {"device": text(gap["device"]), "inferred": _flag(gap["inferred"])} for gap in gaps
    )
