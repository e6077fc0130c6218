"""CSV in which a spreadsheet takes no text for a formula, a number or a date."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

from pqmqtt._protocol.body import Gap, Number, Opaque
from pqmqtt._protocol.kinds import Kinds
from pqmqtt._store import StoredSample
from pqmqtt._views.records import Record, decimal, moment

_SAMPLE_COLUMNS = ("device", "boot", "count", "time_us", "time", "mode", "signed")
_READING_COLUMNS = ("tag", "kind", "index", "value", "unit", "hex")
_GAP_COLUMNS = ("device", *Gap._fields, "stored", "received_us", "inferred")

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
_CONVERTED = re.compile(rf"\s*([-=+@'\d]|[.,$(]\d|(true|false)$|({_MONTH})[-/ ]?\d)", re.IGNORECASE)


def text(value: str) -> str:
    """Puts an apostrophe first where one is needed. Removing one first apostrophe undoes it."""
    return f"'{value}" if _CONVERTED.match(value) else value


def _time(time_us: int) -> str:
    return f"{when:%Y-%m-%dT%H:%M:%S.%f}Z" if (when := moment(time_us)) else ""


def _flag(value: bool) -> str:
    return "true" if value else "false"


def _reading(each: Number | Opaque, kinds: Kinds) -> tuple[object, ...]:
    if isinstance(each, Opaque):
        # Without the 0x, 0012 would become 12 and 1e10 a large number.
        return each.tag, "", "", "", "", f"0x{each.value.hex()}"
    name, unit = (kind.name, kind.unit) if (kind := kinds.get(each.tag)) else ("", "")
    return each.tag, text(name), each.channel, decimal(each.millionths), text(unit), ""


def write_samples(file: TextIO, rows: Iterable[StoredSample], kinds: Kinds) -> None:
    """A row for each reading, and one for a sample that has none."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow((*_SAMPLE_COLUMNS, *_READING_COLUMNS, "time_derived"))
    for device, sample, mode, key_id, _, derived_us in rows:
        start = (
            text(device),
            sample.boot,
            sample.number,
            sample.time_us,
            _time(derived_us or sample.time_us),
            mode.label,
            _flag(key_id is not None),
        )
        readings = [_reading(each, kinds) for each in sample.readings]
        writer.writerows(
            (*start, *each, _flag(derived_us is not None))
            for each in readings or [("",) * len(_READING_COLUMNS)]
        )


def write_gaps(file: TextIO, gaps: Iterable[Record]) -> None:
    writer = csv.DictWriter(file, _GAP_COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(
        gap | {"device": text(gap["device"]), "inferred": _flag(gap["inferred"])} for gap in gaps
    )
