"""Readings that have no receipt yet, in a SQLite file.

A reading is numbered only under a `boot` that the subscriber has confirmed, so it can be
accepted before any session, and a lost file uses no number twice.
"""

import hashlib
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pqmqtt._errors import Error, StoreUnavailable
from pqmqtt._protocol import body
from pqmqtt._protocol.image import Provision
from pqmqtt._store.database import Layout
from pqmqtt._store.sqlite import SqliteDatabase

_LAYOUT = Layout(
    int.from_bytes(b"PQMO"),
    [
        [
            "CREATE TABLE state (device TEXT NOT NULL, boot INTEGER NOT NULL)",
            """CREATE TABLE samples (
                id INTEGER PRIMARY KEY AUTOINCREMENT,
                boot INTEGER,
                count INTEGER,
                time_us INTEGER NOT NULL,
                readings BLOB NOT NULL
            )""",
            "CREATE INDEX samples_by_number ON samples (boot, count)",
        ],
        [
            "ALTER TABLE state ADD COLUMN site_key_name TEXT",
            "ALTER TABLE state ADD COLUMN site_key BLOB",
        ],
        [
            # How far each boot got. NULL is for those that an earlier version ran.
            "CREATE TABLE ends (boot INTEGER PRIMARY KEY, count INTEGER)",
            "INSERT INTO ends SELECT 0, NULL FROM state WHERE boot > 0",
        ],
    ],
)
_FORGET_ENDS = """DELETE FROM ends WHERE boot < (SELECT max(boot) FROM ends
    WHERE boot < coalesce((SELECT min(boot) FROM samples), ?))"""
_SAMPLE = struct.Struct(">IIQ")
_BOOT_MARGIN = 1024
_LAST_BOOT = 0xFFFF_FFFF
# A higher one would soon leave the device no number (docs/reference/protocol.md).
_HIGHEST_FOLLOWED = 0xFF00_0000


class Entry(NamedTuple):
    id: int
    time_us: int
    tlv: bytes
    # Its boot, if it is the first of one.
    begins: int | None


class Outbox:
    """A method that writes syncs before it returns."""

    def __init__(self, path: Path, provision: Provision) -> None:
        self.boot = self._count = 0
        self._confirmed = False
        try:
            self._db = SqliteDatabase(path, create=True, patience_s=0, layout=_LAYOUT)
            self._run = self._db.sql.execute
            self._run("PRAGMA locking_mode = EXCLUSIVE")
            with self._db.writing():
                self.backlog: int = self._run("SELECT count(*) FROM samples").fetchone()[0]
                owner = self._claim(provision)
        except StoreUnavailable as error:
            raise Error(f"{error}, or give each publisher its own --storage") from None
        if owner:
            self.close()
            raise Error(
                f"{path} belongs to {owner}, and its {self.backlog:,} samples are kept and not "
                "sent: deliver them with that device's image, and give this one its own --storage"
            )

    def _claim(self, provision: Provision) -> str | None:
        """Records whose outbox it is, or else says whose, by docs/reference/storage.md."""
        device, key = f"{provision.prefix}/{provision.name}", provision.site_key
        key_name = f"{key.parameters.code}/{provision.site_key_id}" if key else ""
        digest = hashlib.sha256(key.raw if key else b"").digest()
        state = self._run("SELECT device, boot, site_key_name, site_key FROM state").fetchone()
        self._stored_boot: int = state[1] if state else 0
        if state and state[0] != device:
            return str(state[0])
        # A key of another name may be a later one of the same site.
        if state and self.backlog and state[2] == key_name and state[3] != digest:
            return f"{device} of another site"
        self._run("DELETE FROM state")
        row = device, self._stored_boot, key_name, digest
        self._run("INSERT INTO state VALUES (?, ?, ?, ?)", row)
        return None

    def close(self) -> None:
        self._db.sql.close()

    def add(self, readings: list[bytes], time_us: int) -> None:
        with self._db.writing():
            query = "INSERT INTO samples (time_us, readings) VALUES (?, ?)"
            self._db.sql.executemany(query, ((time_us, each) for each in readings))
            self._number()
        self.backlog += len(readings)

    def claim_boot(self, highest: int) -> bool:
        """Chooses the `boot` to announce after message 2's `highest_boot`. False: there is none."""
        if self.boot > highest or (self._confirmed and self.boot == highest):
            return True
        stored = self._stored_boot
        boot = stored + 1 if stored >= max(highest, 1) else highest + _BOOT_MARGIN
        if boot > _LAST_BOOT or highest > max(stored, _HIGHEST_FOLLOWED):
            return False
        with self._db.writing():
            self._run("UPDATE state SET boot = ?", (boot,))
            self._run(_FORGET_ENDS, (boot,))
        self.boot = self._stored_boot = boot
        self._count, self._confirmed = 0, False
        return True

    def confirm_boot(self) -> None:
        if not self._confirmed:
            self._confirmed = True
            with self._db.writing():
                self._number()

    def _number(self) -> None:
        if not self._confirmed:
            return
        ids = self._run("SELECT id FROM samples WHERE boot IS NULL ORDER BY id").fetchall()
        self._db.sql.executemany(
            "UPDATE samples SET boot = ?, count = ? WHERE id = ?",
            ((self.boot, count, row) for count, (row,) in enumerate(ids, self._count)),
        )
        self._count += len(ids)
        if ids:
            self._run("INSERT OR REPLACE INTO ends VALUES (?, ?)", (self.boot, self._count - 1))

    def previous(self, boot: int) -> body.Previous | None:
        """The sample before that boot's first, unless it is not known."""
        query = "SELECT * FROM ends WHERE boot < ? ORDER BY boot DESC LIMIT 1"
        with self._db.reading():
            last_boot, count = self._run(query, (boot,)).fetchone() or (0, 0)
        return None if count is None else body.Previous(boot, last_boot, count)

    def after(self, last_id: int) -> Iterator[Entry]:
        query = "SELECT * FROM samples WHERE id > ? AND +boot IS NOT NULL ORDER BY id"
        with self._db.reading():
            for row, boot, count, time_us, readings in self._run(query, (last_id,)):
                value = _SAMPLE.pack(boot, count, time_us) + readings
                yield Entry(row, time_us, body.tlv(body.SAMPLE, value), None if count else boot)

    def free(self, receipts: Iterable[body.Receipt]) -> int:
        with self._db.writing():
            query = "DELETE FROM samples WHERE boot = ? AND count BETWEEN ? AND ?"
            freed = sum(self._run(query, each).rowcount for each in receipts)
        self.backlog -= freed
        return freed
