"""What the store says about the fleet."""

import json
from collections import defaultdict
from typing import NamedTuple

from pqmqtt._protocol.body import Status
from pqmqtt._protocol.model import Mode, SiteKeys, modes_of
from pqmqtt._store import Overview, holes
from pqmqtt._store.database import Row
from pqmqtt._store.tables import Tables, only

# Counting a longer queue would make a scrape slow just when it is needed.
_MOST_COUNTED = 1_000_000


class Survey(NamedTuple):
    """The lists hold a name and a time in microseconds for devices that are not revoked."""

    heard: list[Row]
    gaps: list[Row]
    conflicts: list[Row]
    revoked: int
    backlog: int
    oldest_queued_us: int | None


class Reports:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db

    def overview(self, name: str | None = None) -> list[Overview]:
        """One device or all, by name. It reads no sample."""
        chosen, values = only("name", name)
        devices = f"""SELECT id, name, modes, revoked_us, last_seen_us, last_mode, health, status,
                site_key_id, site_kem,
                (SELECT count(*) FROM gaps WHERE device = d.id),
                (SELECT CAST(coalesce(sum(dropped), 0) AS BIGINT) FROM gaps WHERE device = d.id),
                (SELECT count(*) FROM commands WHERE device = d.id AND finished_us IS NULL),
                cloned_us, decided_us
            FROM devices d WHERE {chosen} ORDER BY name"""
        keys = f"""SELECT device, purpose, key_id, algorithm
            FROM devices d CROSS JOIN keys k ON k.device = d.id
            WHERE {chosen} AND retired_us IS NULL AND k.revoked_us IS NULL"""
        in_use: defaultdict[tuple[int, str], dict[int, str]] = defaultdict(dict)
        with self._db.snapshot():
            rows = self._db.rows(devices, values)
            missing = holes.undeclared(self._db, rows[0][0] if name and rows else None)
            for device, purpose, key_id, algorithm in self._db.rows(keys, values):
                in_use[device, purpose][key_id] = algorithm
        with self._tables.decoding("a device's state"):
            return [
                _overview(row, in_use[row[0], "sign"], in_use[row[0], "kem"], missing[row[0]])
                for row in rows
            ]

    def survey(self) -> Survey:
        """What a scrape reads. It reads no stored sample."""
        heard = """SELECT name, coalesce(last_seen_us, enrolled_us) FROM devices
            WHERE revoked_us IS NULL"""
        latest = """SELECT name, last_us
            FROM (SELECT device, max(received_us) AS last_us FROM {} GROUP BY device) t
            CROSS JOIN devices d ON d.id = t.device WHERE revoked_us IS NULL"""
        return Survey(
            self._db.rows(heard),
            self._db.rows(latest.format("gaps")),
            self._db.rows(latest.format("conflicts")),
            self._db.value("SELECT count(*) FROM devices WHERE revoked_us IS NOT NULL"),
            self._db.value("SELECT count(*) FROM (SELECT 1 FROM feed LIMIT ?) f", (_MOST_COUNTED,)),
            self._db.value("SELECT received_us FROM feed ORDER BY id LIMIT 1"),
        )


def _overview(
    row: Row, signing: dict[int, str], kems: dict[int, str], found: list[holes.Hole]
) -> Overview:
    return Overview(
        name=row[1],
        modes=modes_of(row[2]),
        revoked_us=row[3],
        last_seen_us=row[4],
        last_mode=None if row[5] is None else Mode(row[5]),
        health=tuple((int(k), v) for k, v in json.loads(row[6]).items()) if row[6] else (),
        status=row[7] and Status.unpack(row[7]),
        site_keys=row[9] and SiteKeys(row[8], row[9]),
        key_ids=tuple(sorted(signing)),
        signature=max(signing.values(), default=None),
        kem=max(kems.values(), default=None),
        gaps=row[10],
        dropped=row[11],
        holes=len(found),
        missing=sum(hole.last - hole.first + 1 for hole in found),
        commands=row[12],
        cloned_us=row[13],
        mute=row[7] is None and (row[4] or 0) > row[14],
    )
