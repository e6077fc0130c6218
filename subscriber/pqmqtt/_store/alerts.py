"""Alerts, and the queue of those that someone is yet to be told of.

Whoever raises or clears one holds its device's row. So it happens once among any number of
subscribers, and one device's notices are queued in order.
"""

import enum
import json
from collections.abc import Sequence
from typing import NamedTuple

from pqmqtt._protocol.limits import Limit
from pqmqtt._store.database import Lock, Row, Values
from pqmqtt._store.tables import Tables, only

# Longer than any one attempt to deliver.
_FROZEN_S = 120
_SELECT = """SELECT a.id, name, label, location, alert, subject, began_us, ended_us, worst,
    raised_us, cleared_us FROM alerts a CROSS JOIN devices d ON d.id = a.device"""


class About(enum.StrEnum):
    LIMIT = "limit"
    SILENT = "silent"
    GAP = "gap"
    CONFLICT = "conflict"


class Alert(NamedTuple):
    """A limit begins and ends by the samples' times. `raised_us` and `cleared_us` are the host's.

    One that is cleared with no `ended_us` was withdrawn, as its limit or its device is gone.
    """

    id: int
    device: str
    label: str | None
    location: str | None
    about: About
    limit: Limit | None
    began_us: int
    ended_us: int | None
    worst: int | None
    raised_us: int
    cleared_us: int | None

    @property
    def as_raised(self) -> "Alert":
        return self._replace(ended_us=None, cleared_us=None)


def subject_of(limit: Limit) -> str:
    return json.dumps(limit[:5])


def limit_in(subject: str) -> Limit:
    return Limit._make([*json.loads(subject), ()])


def _alert(row: Row) -> Alert:
    return Alert._make([*row[:4], About(row[4]), limit_in(row[5]) if row[5] else None, *row[6:]])


class Alerts:
    """Each change is queued for the `sinks`, and kept for news() once it is committed."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db
        self.sinks: Sequence[str] = ()
        self._news: list[Alert] = []

    def news(self) -> list[Alert]:
        news, self._news = self._news, []
        return news

    def where(self, condition: str, values: Values = (), end: str = "ORDER BY a.id") -> list[Alert]:
        rows = self._db.rows(f"{_SELECT} WHERE {condition} {end}", values)
        with self._tables.decoding("an alert"):
            return list(map(_alert, rows))

    def open(self) -> list[Alert]:
        return sorted(self.where("cleared_us IS NULL", end=""))

    def newest(self, most: int, name: str | None = None) -> list[Alert]:
        """Oldest first, and with every one that is still open."""
        chosen, values = only("name", name)
        with self._db.snapshot():
            found = self.where(chosen, values, f"ORDER BY a.id DESC LIMIT {most:d}")
            found += self.where(f"{chosen} AND cleared_us IS NULL", values, end="")
        return sorted(set(found))

    def add(
        self,
        device: int,
        about: About,
        began_us: int,
        now_us: int,
        subject: str = "",
        worst: int | None = None,
    ) -> int:
        [number] = self._db.new_ids("alerts", 1)
        row = (number, device, about.value, subject, began_us, None, worst, now_us, None)
        self._db.insert("alerts", [row])
        self._changed(number, cleared=False)
        return number

    def clear(self, number: int, ended_us: int | None, now_us: int) -> None:
        statement = """UPDATE alerts SET ended_us = ?, cleared_us = ?
            WHERE id = ? AND cleared_us IS NULL"""
        if self._db.run(statement, (ended_us, now_us, number)):
            self._changed(number, cleared=True)

    def _changed(self, number: int, *, cleared: bool) -> None:
        [alert] = self.where("a.id = ?", (number,))
        self._tables.after_commit(lambda: self._news.append(alert))
        rows = [(sink, number, int(cleared)) for sink in self.sinks]
        self._db.insert("notices", rows, "sink, alert, cleared")

    def take_turn(self, sink: str) -> bool:
        return self._db.take_turn(Lock[sink.upper()], _FROZEN_S)

    def next_notice(self, sink: str) -> tuple[int, Alert] | None:
        """On PostgreSQL ids commit out of order, so a notice stays until told() names it."""
        query = "SELECT id, alert, cleared FROM notices WHERE sink = ? ORDER BY id LIMIT 1"
        for notice, number, cleared in self._db.rows(query, (sink,)):
            [alert] = self.where("a.id = ?", (number,))
            return notice, alert if cleared else alert.as_raised
        return None

    def told(self, notice: int) -> None:
        with self._db.writing():
            self._db.run("DELETE FROM notices WHERE id = ?", (notice,))

    def untold(self) -> dict[str, int]:
        return dict(self._db.rows("SELECT sink, count(*) FROM notices GROUP BY sink"))
