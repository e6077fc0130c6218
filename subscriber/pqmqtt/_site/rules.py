"""The parts of site.toml that say when to raise an alert, and whom to tell."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from urllib.parse import urlsplit

from pqmqtt._protocol import durations
from pqmqtt._protocol.body import NUMBER_TAGS
from pqmqtt._protocol.kinds import Kinds
from pqmqtt._protocol.limits import Limit
from pqmqtt._site.toml_file import Table

WEBHOOK, APPRISE = "webhook", "apprise"

# A kind's name, and its least and most values.
Bounds = tuple[str, Decimal | None, Decimal | None]

_LARGEST = 9 * 10**12
_LONGEST_US = 3650 * 86_400 * durations.SECOND_US


@dataclass(frozen=True)
class Rules:
    """The addresses may hold secrets, so nothing prints them."""

    limits: tuple[Limit, ...] = ()
    silent_after_us: int | None = None
    webhook: str | None = field(default=None, repr=False)
    apprise: tuple[str, ...] = field(default=(), repr=False)
    _by_device: dict[str, tuple[Limit, ...]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @property
    def sinks(self) -> list[str]:
        return [name for name, on in ((WEBHOOK, self.webhook), (APPRISE, self.apprise)) if on]

    def limits_of(self, device: str) -> tuple[Limit, ...]:
        if (found := self._by_device.get(device)) is None:
            found = tuple(limit for limit in self.limits if limit.is_for(device))
            self._by_device[device] = found
        return found


def read(document: Table, kinds: Kinds) -> Rules:
    alerts = document.table("alerts")
    alerts.only("webhook", "apprise", "silent_after")
    silent_after_us = _duration(alerts, "silent_after")
    if silent_after_us == 0:
        raise alerts.error("silent_after", "silent_after cannot be 0: give a time such as 15m")
    return Rules(limits(document, kinds), silent_after_us, _webhook(alerts), _apprise(alerts))


def limits(document: Table, kinds: Kinds) -> tuple[Limit, ...]:
    return tuple(_limit(table, kinds) for table in document.tables("limits"))


def as_toml(kind: str, least: Decimal | None, most: Decimal | None, names: Iterable[str]) -> str:
    lines = ["[[limits]]", f"devices = {json.dumps(list(names))}"]
    lines.append(f"kind = {json.dumps(kind, ensure_ascii=False)}")
    lines += (f"{key} = {x:f}" for key, x in (("min", least), ("max", most)) if x is not None)
    return "".join(f"{line}\n" for line in lines)


def _limit(table: Table, kinds: Kinds) -> Limit:
    table.only("devices", "kind", "index", "min", "max", "for")
    least, most, channel = _bound(table, "min"), _bound(table, "max"), table.get("index")
    if least is None and most is None:
        raise table.error("min", "this limit has no bound: give min, max or both")
    if least is not None and most is not None and least > most:
        raise table.error("min", "min is above max, so every value would be outside: swap them")
    if channel is not None and (type(channel) is not int or not 0 <= channel <= 255):
        raise table.error("index", "set index to a whole number from 0 to 255, or leave it out")
    patterns = tuple(each.strip().lower() for each in _texts(table, "devices", ["*"]))
    if not patterns or not all(re.fullmatch(r"[a-z0-9_*?\[\]!-]+", each) for each in patterns):
        raise table.error("devices", 'list device names, not labels, as in ["shed", "fridge-*"]')
    return Limit(_tag(table, kinds), least, most, _duration(table, "for") or 0, channel, patterns)


def _tag(table: Table, kinds: Kinds) -> int:
    given = table.get("kind")
    if isinstance(given, str):
        tags = {f"0x{tag:02x}": tag for tag in NUMBER_TAGS}
        tags |= {kind.name.casefold(): tag for tag, kind in kinds.items()}
        exact = (tag for tag, kind in kinds.items() if kind.name == given)
        given = next(exact, tags.get(given.strip().casefold()))
    if type(given) is not int or given not in NUMBER_TAGS:
        names = ", ".join(kind.name for kind in kinds.values())
        raise table.error("kind", f"set kind to one of {names}, in quotes")
    return given


def _bound(table: Table, key: str) -> int | None:
    if (value := table.get(key)) is None:
        return None
    if type(value) not in (int, float) or not abs(value) <= _LARGEST:
        raise table.error(key, f"set {key} to a number such as 2.5, with no quotes or unit")
    return round(Decimal(str(value)) * 10**6)


def _duration(table: Table, key: str) -> int | None:
    if (value := table.get(key)) is None:
        return None
    length_us = durations.parse_us(value) if isinstance(value, str) else None
    if length_us is None or length_us > _LONGEST_US:
        raise table.error(key, f'set {key} to a time in quotes, such as "30s", "10m" or "2h"')
    return length_us


def _texts(table: Table, key: str, default: list[str]) -> list[str]:
    found = table.get(key, default)
    found = [found] if isinstance(found, str) else found
    if not isinstance(found, list) or not all(isinstance(each, str) for each in found):
        raise table.error(key, f"set {key} to a list of quoted text")
    return found


def _webhook(table: Table) -> str | None:
    if (url := table.get("webhook")) is None:
        return None
    try:
        parts = urlsplit(url := str(url).strip())
        good = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        good = False
    if not good or not re.fullmatch(r"[!-~]+", url):
        problem = "set webhook to an address such as https://example.org/hook, in ASCII"
        raise table.error("webhook", problem)
    return str(url)


def _apprise(table: Table) -> tuple[str, ...]:
    urls = tuple(_texts(table, "apprise", []))
    if not all(re.fullmatch(r"\w+://.*", url) for url in urls):
        raise table.error("apprise", "give Apprise's addresses, such as ntfys://example.org/topic")
    return urls
