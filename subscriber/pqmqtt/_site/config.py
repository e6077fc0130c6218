"""site.toml."""

import re
from dataclasses import dataclass
from pathlib import Path

from pqmqtt._errors import Error
from pqmqtt._protocol.body import USER_TAGS
from pqmqtt._protocol.kinds import KINDS, Kind, Kinds
from pqmqtt._site import rules
from pqmqtt._site.toml_file import Table
from pqmqtt._store.address import SQLITE, Address

VERSION = 1

PREFIX_RULE = "1 to 64 bytes, with no +, #, control character, leading $ or outer space or /"

_SETTINGS = (
    "version",
    "prefix",
    "client_id",
    "site_id",
    "database",
    "readings",
    "limits",
    "alerts",
)
_STATE_CLASSES = ("measurement", "measurement_angle", "total", "total_increasing")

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

# To be told of a reading out of range, take the # off these lines.
# [[limits]]
# kind = "temperature"
# min = 2
# max = 8
# for = "10m"
#
# [alerts]
# webhook = "https://example.org/hook"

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
    rules: rules.Rules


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
    return parse(Table.read(path, "site configuration"))


def parse(document: Table) -> Config:
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise document.error("version", f"the version is missing or wrong: set it to {VERSION}")
    if version > VERSION:
        raise document.error("version", f"version {version} is too new: upgrade pqmqtt")
    document.only(*_SETTINGS)
    prefix, client_id = document.get("prefix"), document.get("client_id")
    if not isinstance(prefix, str) or not is_prefix(prefix):
        raise document.error("prefix", f"set prefix to quoted text of {PREFIX_RULE}")
    if not is_label(client_id):
        raise document.error("client_id", "set client_id to quoted text that no other client uses")
    if not is_label(site_id := document.get("site_id", client_id)):
        raise document.error("site_id", "put site_id back as it was, in quotes")
    try:
        database = Address.parse(str(document.get("database", SQLITE)))
    except Error as error:
        raise document.error("database", str(error)) from None
    kinds = _kinds(document.table("readings"))
    return Config(prefix, client_id, kinds, site_id, database, rules.read(document, kinds))


def _kinds(readings: Table) -> dict[int, Kind]:
    kinds = dict(KINDS)
    for key, value in readings.values.items():
        number = re.fullmatch(r"0x[0-9a-f]{1,4}|[1-9][0-9]{1,2}", key)
        if not number or (tag := int(key, 0)) not in USER_TAGS:
            raise readings.error(key, f"{key!r} is not a tag of yours: use 0x40 to 0x5F")
        kind = _kind(readings.table(key)) if isinstance(value, dict) else Kind(value)
        if not is_label(kind.name) or not (kind.unit == "" or is_label(kind.unit)):
            raise readings.error(key, "give the name and unit as quoted text, up to 64 characters")
        if tag in kinds or any(kind.name == other.name for other in kinds.values()):
            raise readings.error(key, "that tag or name is already in use: choose another")
        kinds[tag] = kind
    return kinds


def _kind(fields: Table) -> Kind:
    fields.only("name", "unit", "device_class", "state_class")
    device_class = fields.get("device_class")
    if device_class is not None and not re.fullmatch(r"[a-z][a-z0-9_]*", str(device_class)):
        raise fields.error("device_class", 'give one of Home Assistant\'s, such as "energy"')
    if (state_class := fields.get("state_class", _STATE_CLASSES[0])) not in _STATE_CLASSES:
        raise fields.error("state_class", f"set state_class to one of {', '.join(_STATE_CLASSES)}")
    return Kind(fields.get("name"), fields.get("unit", ""), device_class, state_class=state_class)


def is_label(value: object) -> bool:
    return isinstance(value, str) and 1 <= len(value) <= 64 and value.isprintable()
