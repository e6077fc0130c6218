"""site.toml."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pqmqtt import _files
from pqmqtt._errors import Error
from pqmqtt._protocol.body import USER_TAGS
from pqmqtt._protocol.kinds import KINDS, Kind, Kinds
from pqmqtt._store.address import SQLITE, Address

VERSION = 1

PREFIX_RULE = "1 to 64 bytes, with no +, #, control character, leading $ or outer space or /"

_TEMPLATE = """\
version = {version}

# The start of every topic. Sites that share a broker need different prefixes.
# Devices hold it too, so after a change they must be provisioned again.
prefix = "{prefix}"

# The broker keeps frames for an absent subscriber under this name.
client_id = "{client_id}"

# The database holds this too, and refuses any other site. Never change it.
site_id = "{site_id}"

# "sqlite" for the file in this folder, or "postgresql://USER@HOST:PORT/DATABASE".
database = "{database}"

# Names for your own readings, which have the tags 0x40 to 0x5F.
[readings]
# 0x40 = "door"
# 0x41 = {{ name = "co2", unit = "ppm" }}
"""


@dataclass(frozen=True)
class Config:
    prefix: str
    client_id: str
    kinds: Kinds
    site_id: str
    database: Address


def is_prefix(text: str) -> bool:
    return (
        text.isprintable()
        and 1 <= len(text.encode()) <= 64
        and not re.search(r"[+#]|^[$/ ]|[/ ]$", text)
    )


def template(prefix: str, site_id: str, database: Address) -> str:
    return _TEMPLATE.format(
        version=VERSION,
        prefix=_quoted(prefix),
        client_id=f"pqmqtt-{site_id}",
        site_id=site_id,
        database=_quoted(database.url),
    )


def _quoted(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def load(path: Path) -> Config:
    text = _files.decode(_files.read(path, "site configuration"))
    if text is None:
        raise Error(f"{path} is not text: save it as UTF-8")
    try:
        return _Reader(path, text).config(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise Error(f"{path} is not valid TOML, so correct it: {error}") from None


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._lines = text.split("\n")

    def config(self, document: dict[str, Any]) -> Config:
        settings = self._folded(document)
        version = settings.get("version")
        if type(version) is not int or version < 1:
            raise self._error("version", f"the version is missing or wrong: set it to {VERSION}")
        if version > VERSION:
            raise self._error("version", f"version {version} is too new: upgrade pqmqtt")
        self._only(settings, "version", "prefix", "client_id", "site_id", "database", "readings")
        prefix, client_id = settings.get("prefix"), settings.get("client_id")
        if not isinstance(prefix, str) or not is_prefix(prefix):
            raise self._error("prefix", f"set prefix to quoted text of {PREFIX_RULE}")
        if not _is_label(client_id):
            raise self._error("client_id", "set client_id to quoted text that no other client uses")
        readings = settings.get("readings", {})
        if not isinstance(readings, dict):
            raise self._error("readings", "readings must be a table: write [readings]")
        if not _is_label(site_id := settings.get("site_id", client_id)):
            raise self._error("site_id", "put site_id back as it was, in quotes")
        database = self._database(settings.get("database", SQLITE))
        return Config(prefix, str(client_id), self._kinds(readings), str(site_id), database)

    def _database(self, value: object) -> Address:
        try:
            return Address.parse(str(value))
        except Error as error:
            raise self._error("database", str(error)) from None

    def _kinds(self, readings: dict[str, Any]) -> dict[int, Kind]:
        kinds = dict(KINDS)
        for key, value in readings.items():
            number = re.fullmatch(r"0[xX][0-9a-fA-F]{1,4}|[1-9][0-9]{1,2}", key)
            if not number or (tag := int(key, 0)) not in USER_TAGS:
                raise self._error(key, f"{key!r} is not a tag of yours: use 0x40 to 0x5F")
            fields = self._folded(value) if isinstance(value, dict) else {"name": value}
            self._only(fields, "name", "unit")
            name, unit = fields.get("name"), fields.get("unit", "")
            if not _is_label(name) or not (unit == "" or _is_label(unit)):
                raise self._error(key, "give the name and unit as quoted text, up to 64 characters")
            if tag in kinds or any(name == kind.name for kind in kinds.values()):
                raise self._error(key, "that tag or name is already in use: choose another")
            kinds[tag] = Kind(str(name), unit)
        return kinds

    def _folded(self, table: dict[str, Any]) -> dict[str, Any]:
        folded: dict[str, Any] = {}
        for key, value in table.items():
            name = key.strip().lower().replace("-", "_").replace(" ", "_")
            if name in folded:
                raise self._error(key, f"{name} is set twice: remove one")
            folded[name] = value
        return folded

    def _only(self, table: dict[str, Any], *known: str) -> None:
        for key in table:
            if key not in known:
                raise self._error(key, f"{key!r} is not a setting: use {', '.join(known)}")

    def _error(self, key: str, problem: str) -> Error:
        name = re.escape(key).replace("_", "[-_ ]")
        pattern = re.compile(rf"^[^#]*?(?<!\w){name}[\"']?\s*[=\].]", re.IGNORECASE)
        lines = (at for at, line in enumerate(self._lines, 1) if pattern.match(line))
        where = f", line {line}" if (line := next(lines, None)) else ""
        return Error(f"{self._path}{where}: {problem}")


def _is_label(value: object) -> bool:
    return isinstance(value, str) and 1 <= len(value) <= 64 and value.isprintable()
