"""Reads a table with a `name` column, as people type it and as spreadsheets save it."""

import csv
import difflib
import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from pqmqtt import _files
from pqmqtt._errors import Error

NAME = "name"

_SEPARATORS = ",;\t|"
_ALIASES = {"device": NAME, "device_name": NAME, "wi_fi_password": "wifi_password"}
# As in "Min temp", "Maximum humidity" and "Temperature max (°C)".
_BOUND = re.compile(r"(?:(min|max)(?:imum|\.)?_)?(\w+?)(?(1)|_(min|max)(?:imum)?)(?:_\(°?c\))?")
_REMARKS = {"note", "notes", "comment", "comments", "remarks", "description"}


class Row(NamedTuple):
    """`cells` has the columns that are not blank, with any outer spaces still on.

    Those in `guessed` rest on a guess at the file's encoding. `left_out` warns of other columns.
    """

    line: int
    cells: dict[str, str]
    separator: str
    guessed: list[str]
    left_out: list[str]


class _Header(NamedTuple):
    line: int
    separator: str
    spaced: bool
    columns: list[str]


def column_of(cell: str) -> str:
    name = re.sub(r"[\s_-]+", "_", cell.strip().lower().removeprefix("--"))
    if name != "batch_max" and (bound := _BOUND.fullmatch(name)):
        return f"{bound[1] or bound[3]}_{bound[2]}".replace(
            "_temp", "_temperature", bound[2] == "temp"
        )
    return _ALIASES.get(name, name)


def read(path: Path, known: Collection[str]) -> list[Row]:
    data = _files.read(path, "CSV file")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Error(f"{path} is a workbook: save it as CSV")
    if (found := _files.as_text(data)) is None:
        raise Error(f"{path} is not text: save it as CSV in UTF-8")
    lines = found.text.split("\n")
    header = _find_header(path, lines, known)
    _check_header(path, header, known)
    if rows := list(_rows(path, header, lines, found, known)):
        return rows
    raise Error(f"{path} has no device after line {header.line}: add a row for each")


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _find_header(path: Path, lines: list[str], known: Collection[str]) -> _Header:
    """The line and the separator that give the most known columns; the first, of equals."""
    found = [
        _Header(number, separator, f"{separator} " in line, columns)
        for number, line in enumerate(lines, 1)
        if re.search("name|device", line, re.IGNORECASE)
        for separator in _SEPARATORS
        if NAME in (columns := list(map(column_of, _split(line, separator))))
    ]
    if not found:
        raise Error(f"{path}, line 1: no line names the columns: start with one such as name,ssid")
    header = max(found, key=lambda each: len(set(each.columns) & set(known)))
    named = [at for at, column in enumerate(header.columns) if column]
    for number, line in enumerate(lines[: header.line - 1], 1):
        cells = _split(line, header.separator)
        filled = [at for at, cell in enumerate(cells) if cell.strip()]
        if len(named) > 2 and filled == named:
            raise Error(f"{path}, line {number}: a full row is above the column names: move it")
    return header


def _is_meant(column: str, known: Collection[str]) -> bool:
    """To leave out a misspelt setting would make devices that cannot work, or are not watched."""
    like_a_setting = re.search(r"pass|pasw|pwd|psk|wi_?fi|wlan|network|broker|^(min|max)_", column)
    return bool(like_a_setting or difflib.get_close_matches(column, known, 1, 0.75))


def _check_header(path: Path, header: _Header, known: Collection[str]) -> None:
    where = f"{path}, line {header.line}"
    for at, column in enumerate(header.columns):
        if column and column not in known and column not in _REMARKS and _is_meant(column, known):
            raise Error(
                f"{where}: column {at + 1}, {column}, is not one of {', '.join(known)}, note"
            )
        if column in known and header.columns.count(column) > 1:
            raise Error(f"{where}: the column {column} is there twice: remove one")


def _rows(
    path: Path, header: _Header, lines: list[str], found: _files.Text, known: Collection[str]
) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO("\n".join(lines[header.line :])),
        delimiter=header.separator,
        skipinitialspace=header.spaced,
        strict=True,
    )
    columns = header.columns
    least = max(at for at, name in enumerate(columns) if name in known and name != "location") + 1
    left_out = [
        f"column {at + 1}, {name}, is no setting of a device, so it is left out"
        for at, name in enumerate(columns)
        if name and name not in known and name not in _REMARKS
    ]
    while True:
        line = header.line + reader.line_num + 1
        where = f"{path}, line {line}"
        try:
            cells = next(reader, None)
        except csv.Error:
            raise Error(f"{where}: a quote is out of place: double any inside a cell") from None
        if cells is None:
            return
        filled = [at for at, cell in enumerate(cells) if cell.strip()]
        is_remark = columns[0] == NAME and lines[line - 1].lstrip().startswith("#")
        if not filled or is_remark or list(map(column_of, cells)) == columns:
            continue
        if len(cells) < least or any(at >= len(columns) or not columns[at] for at in filled):
            raise Error(
                f"{where}: its cells do not match the columns of line {header.line}: "
                f"give one for each, and quote any that holds {header.separator!r}"
            )
        values = {columns[at]: cells[at] for at in filled if columns[at] in known}
        guessed = [column for column, cell in values.items() if found.is_guess(cell)]
        yield Row(line, values, header.separator, guessed, left_out)
