"""What the store says about the fleet and its keys."""

import json
from collections import defaultdict
from collections.abc import Iterator

from pqmqtt._protocol.body import Status
from pqmqtt._protocol.crypto import SIGNATURE_SETS, VerifyingKey
from pqmqtt._protocol.model import Mode, SiteKeys, modes_of
from pqmqtt._store import Overview, StoredKey, holes
from pqmqtt._store.database import Row
from pqmqtt._store.tables import Tables


class Reports(Tables):
    def overview(self, name: str | None = None) -> list[Overview]:
        chosen, values = ("TRUE", ()) if name is None else ("name = ?", (name,))
        devices = f"""SELECT id, name, modes, revoked_us, last_seen_us, last_mode, health, status,
                site_key_id, site_kem,
                (SELECT count(*) FROM gaps WHERE device = d.id),
                (SELECT CAST(coalesce(sum(dropped), 0) AS BIGINT) FROM gaps WHERE device = d.id),
                (SELECT count(*) FROM commands WHERE device = d.id AND finished_us IS NULL),
                cloned_us
            FROM devices d WHERE {chosen} ORDER BY name"""
        keys = f"""SELECT device, purpose, key_id, algorithm
            FROM devices d CROSS JOIN keys k ON k.device = d.id
            WHERE {chosen} AND retired_us IS NULL AND k.revoked_us IS NULL"""
        in_use: defaultdict[tuple[int, str], dict[int, str]] = defaultdict(dict)
        with self.db.snapshot():
            rows = self.db.rows(devices, values)
            missing = holes.undeclared(self.db, rows[0][0] if name and rows else None)
            for device, purpose, key_id, algorithm in self.db.rows(keys, values):
                in_use[device, purpose][key_id] = algorithm
        with self._decoding("a device's state"):
            return [
                _overview(row, in_use[row[0], "sign"], in_use[row[0], "kem"], missing[row[0]])
                for row in rows
            ]

    def signing_keys(self, name: str | None = None) -> Iterator[StoredKey]:
        query = f"""SELECT name, k.key_id, algorithm, public_key, k.enrolled_us, retired_us,
                coalesce(k.revoked_us, d.revoked_us), by_old, by_new
            FROM devices d CROSS JOIN keys k ON k.device = d.id AND purpose = 'sign'
            LEFT JOIN rotations r ON r.device = d.id AND r.key_id = k.key_id
            {"WHERE name = ?" if name else ""} ORDER BY name, k.key_id"""
        with self._decoding("a key"):
            for device, key_id, algorithm, raw, *rest in self.db.stream(
                query, [name] if name else []
            ):
                key = VerifyingKey(SIGNATURE_SETS[algorithm], raw)
                yield StoredKey(device, key_id, key, *rest)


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
    )
