"""The CSV file of `provision`: a column for each option, and a cell overrides the command line."""

import re
import unicodedata
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from pqmqtt._cli import options, settings
from pqmqtt._errors import Error
from pqmqtt._fleet import sheet
from pqmqtt._protocol import crypto
from pqmqtt._protocol.settings import SETTINGS

_YES_NO = {"yes": True, "no": False, "true": True, "false": False, "1": True, "0": False}
_EXACT = ("ssid", "wifi_password", "broker_user", "broker_password")
_SUMS = ("total", "totals", "subtotal", "sum")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")


def _columns(folder: Path) -> dict[str, tuple[str, Callable[[str], object]]]:
    """Each column's place among the arguments, and what reads it."""

    def file(text: str) -> Path:
        return folder / options.path(text)

    readers: dict[str, Callable[[str], object]] = {
        "name": lambda text: options.device_name(text.lower()),
        **dict.fromkeys(_EXACT, str),
        "wifi_password_file": file,
        "broker_password_file": file,
        "broker": options.device_broker,
        "signature": options.one_of(crypto.SIGNATURE_SETS),
        "kem": options.one_of(crypto.KEM_SETS),
        "modes": options.modes,
        "mode": options.one_of(options.MODES),
        **dict.fromkeys(("hybrid", "device_keys", "open_wifi"), options.one_of(_YES_NO)),
    }
    return {name: (name, reader) for name, reader in readers.items()} | {
        each.column: (each.name, settings.reader(each)) for each in SETTINGS.values()
    }


def read(path: Path, defaults: Namespace) -> Iterator[tuple[str, Namespace]]:
    """The arguments for each device, after the words that start an error about it.

    Their `doubts` are warnings about the row.
    """
    columns = _columns(path.parent)
    lines: dict[str, int] = {}
    for row in sheet.read(path, columns):
        origin = f"{path}, line {row.line}: "
        values = {}
        for column, text in row.cells.items():
            place, reader = columns[column]
            try:
                values[place] = reader(_clean(column, text, row.separator))
            except ArgumentTypeError as error:
                raise Error(f"{origin}{column}: {error}") from None
        if not isinstance(name := values.get("name"), str):
            raise Error(f"{origin}the name is missing: give one, or empty the row")
        if name in _SUMS:
            raise Error(
                f"{origin}it looks like a row of sums: remove it, or use `provision {name}`"
            )
        if lines.setdefault(name, row.line) != row.line:
            raise Error(f"{origin}{name} is on line {lines[name]} too: rename or remove one")
        values["doubts"] = [
            f"the {column} may be garbled, since the file's encoding had to be guessed: "
            "save it as UTF-8"
            for column in row.guessed
            if column in _EXACT
        ]
        yield origin, Namespace(**_inherited(defaults, values) | values)


def _inherited(defaults: Namespace, row: dict[str, object]) -> dict[str, object]:
    """A password on the command line belongs to the network or login that is named there."""
    values = dict(vars(defaults))
    for owner, secret in ("ssid", "wifi_password"), ("broker_user", "broker_password"):
        other = values[owner] is not None and row.get(owner, values[owner]) != values[owner]
        if other or row.keys() & {secret, f"{secret}_file"}:
            values[f"{secret}_file"] = None
            values["open_wifi"] &= owner != "ssid"
    return values


def _clean(column: str, text: str, separator: str) -> str:
    """No message repeats a cell of _EXACT, since it may be a password."""
    if column in _EXACT:
        if text != text.strip():
            raise ArgumentTypeError(
                "it starts or ends with a space: remove that, or if it is meant, use the option"
            )
        if not unicodedata.is_normalized("NFC", text):
            # It looks the same as the composed form, and Wi-Fi compares bytes.
            raise ArgumentTypeError("an accent is stored apart from its letter: type it again")
        if _ROUNDED.fullmatch(text):
            raise ArgumentTypeError("a spreadsheet has rounded it: format the column as text")
        return text
    text = text.strip()
    mark = "," if separator == "," else "[.,]"
    if column != "name" and re.fullmatch(rf"[1-9]\d{{0,2}}{mark}\d{{3}}", text):
        raise ArgumentTypeError(f"{text} may be a fraction or thousands: write it as 1.5 or 1500")
    return text.replace(",", ".") if re.fullmatch(r"\d+,\d+", text) else text
