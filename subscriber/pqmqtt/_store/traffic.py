"""What came at each QoS level, minute by minute, for the last week."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from pqmqtt._protocol.distribution import Distribution
from pqmqtt._store.tables import Tables

MINUTE_US = 60 * 10**6
KEPT_MINUTES = 7 * 24 * 60

# A percentile is within 3%, and a minute's row stays small.
_BITS = 5


class Figures(NamedTuple):
    """`batches` has the samples of each frame, repeats included, and `sizes` its bytes."""

    batches: Distribution
    sizes: Distribution
    latency_us: Distribution

    @classmethod
    def empty(cls) -> Self:
        return cls(Distribution(_BITS), Distribution(_BITS), Distribution(_BITS))


class Traffic:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db

    def save(self, writer: int, minutes: Mapping[tuple[int, int], Figures]) -> None:
        """By minute and QoS. Each takes the place of what this writer saved for it before."""
        statement = """INSERT INTO traffic VALUES (?, ?, ?, ?)
            ON CONFLICT (minute, qos, writer) DO UPDATE SET figures = excluded.figures"""
        rows: list[tuple[Any, ...]] = [
            (*key, writer, json.dumps([each.dump() for each in figures], separators=(",", ":")))
            for key, figures in minutes.items()
        ]
        with self._db.writing():
            self._db.run_each(statement, rows)
            self._db.run("DELETE FROM traffic WHERE minute < ?", (min(minutes)[0] - KEPT_MINUTES,))

    def since(self, since_us: int) -> dict[int, tuple[Figures, int]]:
        """By QoS, each with the first minute that had any."""
        query = "SELECT minute, qos, figures FROM traffic WHERE minute >= ? ORDER BY minute"
        levels: dict[int, tuple[Figures, int]] = {}
        with self._db.snapshot(), self._tables.decoding("the record of traffic"):
            for minute, qos, text in self._db.rows(query, (since_us // MINUTE_US,)):
                if qos not in levels:
                    levels[qos] = Figures.empty(), minute
                for total, part in zip(levels[qos][0], json.loads(text), strict=True):
                    total.merge(part)
        return dict(sorted(levels.items()))
