"""The CSV file of `provision`: a column for each option, and a cell overrides the command line."""

import re
import unicodedata
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import cast

from pqmqtt._cli import options, settings
from pqmqtt._errors import Error
from pqmqtt._fleet import sheet
from pqmqtt._protocol import crypto
from pqmqtt._protocol.kinds import Kinds
from pqmqtt._protocol.settings import SETTINGS
from pqmqtt._site.rules import Bounds

_YES_NO = {"yes": True, "no": False, "true": True, "false": False, "1": True, "0": False}
_EXACT = ("ssid", "wifi_password", "broker_user", "broker_password")
_ENDS = ("min", "max")
_SUMS = ("total", "totals", "subtotal", "sum")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")


def _name(text: str) -> str:
    """ "Kühlraum 2" becomes kuhlraum-2. What would lose more than that is refused."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return options.device_name("-".join(plain.casefold().split()))


def _bound(text: str) -> Decimal:
    if not re.fullmatch(r"[-+]?[0-9]{1,12}(\.[0-9]{1,6})?", text := text.replace("\u2212", "-")):
        raise ArgumentTypeError("give a number such as 2.5, with no unit")
    return Decimal(text)


def _limits(origin: str, values: dict[str, object], kinds: Kinds) -> list[Bounds]:
    found = []
    for kind in kinds.values():
        least, most = (values.get(sheet.column_of(f"{end}_{kind.name}")) for end in _ENDS)
        if isinstance(least, Decimal) and isinstance(most, Decimal) and least > most:
            raise Error(f"{origin}the least {kind.name} is above the most: swap them")
        if (least, most) != (None, None):
            found.append(cast(Bounds, (kind.name, least, most)))
    return found


def _columns(folder: Path, kinds: Kinds) -> dict[str, tuple[str, Callable[[str], object]]]:
    """Each column's place among the arguments, and what reads it."""

    def file(text: str) -> Path:
        return folder / options.path(text)

    readers: dict[str, Callable[[str], object]] = {
        "name": _name,
        "label": options.label,
        "location": options.label,
        **dict.fromkeys(_EXACT, str),
        "wifi_password_file": file,
        "broker_password_file": file,
        "broker": options.device_broker,
        "signature": options.one_of(crypto.SIGNATURE_SETS),
        "kem": options.one_of(crypto.KEM_SETS),
        "modes": options.modes,
        "mode": options.one_of(options.MODES),
        **dict.fromkeys(("hybrid", "device_keys", "open_wifi"), options.one_of(_YES_NO)),
        **{sheet.column_of(f"{end}_{k.name}"): _bound for k in kinds.values() for end in _ENDS},
    }
    return {name: (name, reader) for name, reader in readers.items()} | {
        each.column: (each.name, settings.reader(each)) for each in SETTINGS.values()
    }


def read(path: Path, defaults: Namespace, kinds: Kinds) -> Iterator[tuple[str, Namespace]]:
    """The arguments for each device, after the words that start an error about it.

    Their `doubts` are warnings about the row.
    """
    columns = _columns(path.parent, kinds)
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
        if (written := row.cells["name"].strip()).lower() != name:
            values.setdefault("label", options.label(written))
        values["limits"] = _limits(origin, values, kinds)
        values["doubts"] = row.left_out + [
            f"the {column} may be garbled, since the file's encoding had to be guessed: "
            "save it as UTF-8"
            for column in row.guessed
            if column in (*_EXACT, "label", "location")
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
    if column in ("label", "location"):
        return text
    mark = "," if separator == "," else "[.,]"
    if column != "name" and re.fullmatch(rf"[1-9]\d{{0,2}}{mark}\d{{3}}", text):
        raise ArgumentTypeError(f"{text} may be a fraction or thousands: write it as 1.5 or 1500")
    return text.replace(",", ".") if re.fullmatch(r"[-\u2212]?\d+,\d+", text) else text
