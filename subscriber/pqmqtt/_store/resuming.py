"""Makes a restored store safe to go on with, and adds what a surviving store knows better."""

from collections import defaultdict
from typing import NamedTuple

from pqmqtt._protocol import bounds
from pqmqtt._store.commands import Commands
from pqmqtt._store.database import Row
from pqmqtt._store.tables import Tables

_DEVICE = "modes, hybrid, enrolled_us, revoked_us, highest_boot, command_counter, decided_us"
_ROTATION = "key_id, by_old, by_new, ordered"
_KEY = "purpose, key_id, algorithm, public_key, revoked_us, enrolled_us, retired_us"


class History(NamedTuple):
    """A device's rows in `devices`, `keys` and `rotations`."""

    name: str
    device: Row
    keys: list[Row]
    rotations: list[Row]


def _rank(decided_us: int, keys: list[Row]) -> tuple[int, int]:
    """The owner's last enrolment outranks any rotation, which may be a thief's."""
    return decided_us, max((at for key in keys for at in key[-2:] if at is not None), default=0)


class Resuming:
    def __init__(self, tables: Tables, commands: Commands) -> None:
        self._tables, self._db = tables, tables.db
        self._commands = commands

    def histories(self) -> list[History]:
        def by_device(query: str) -> defaultdict[int, list[Row]]:
            found = defaultdict(list)
            for row in self._db.stream(query):
                found[row[0]].append(row[1:])
            return found

        with self._db.snapshot():
            keys = by_device(f"SELECT device, {_KEY} FROM keys")
            rotations = by_device(f"SELECT device, {_ROTATION} FROM rotations")
            devices = self._db.rows(f"SELECT id, name, {_DEVICE} FROM devices")
        return [History(row[1], row[2:], keys[row[0]], rotations[row[0]]) for row in devices]

    def resume(self, survivors: list[History], least: int, now_us: int) -> int:
        """Raises every counter and boot to `least`. Returns the number of commands that it ends."""
        with self._tables.writing():
            for each in survivors:
                self._merge(each, now_us)
            # Even one that was only queued may have been obeyed since.
            ended = self._commands.abandon_all(now_us)
            # The fleet may have moved on since, or the image have reverted.
            self._db.run(
                """UPDATE updates SET state = 'cancelled', detail = 'the site was restored',
                finished_us = ? WHERE finished_us IS NULL""",
                (now_us,),
            )
            for column in ("command_counter", "highest_boot"):
                self._db.run(f"UPDATE devices SET {column} = ? WHERE {column} < ?", (least, least))
            # These orders may have been used since. One rotation without any takes their place.
            self._db.run(
                """UPDATE devices SET restored_us = ?,
                orders_used = (SELECT coalesce(max(id), 0) FROM commands)""",
                (now_us,),
            )
            return ended

    def _merge(self, other: History, now_us: int) -> None:
        """Revocations add up, and counters rise. The side that ranks higher gives all else."""
        self._db.run(
            f"""INSERT INTO devices (name, revision, {_DEVICE}) VALUES (?, 0, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (name) DO UPDATE
            SET revoked_us = coalesce(devices.revoked_us, excluded.revoked_us)""",
            (other.name, *other.device),
        )
        self._tables.touch(device := self._tables.id_of(other.name))
        [row] = self._db.rows(f"SELECT {_DEVICE} FROM devices WHERE id = ?", (device,))
        ours = self._db.rows(f"SELECT {_KEY} FROM keys WHERE device = ?", (device,))
        winner, loser, kept = row, other.device, ours
        if _rank(other.device[-1], other.keys) >= _rank(row[-1], ours):
            winner, loser, kept = other.device, row, other.keys
            self._take_keys(device, other, now_us)
        # A number that is out of bounds has been mended, if the winner lacks it.
        limits = bounds.most_boot(now_us), bounds.most_counter(now_us)
        numbers = [
            max(won, lost if lost <= most else 0)
            for won, lost, most in zip(winner[4:6], loser[4:6], limits, strict=True)
        ]
        # A revoked key that is not kept must not come back by its voucher.
        public = {key[3] for key in kept}
        decided_us = max(
            [winner[-1], *(k[4] or 0 for k in ours + other.keys if k[3] not in public)]
        )
        self._db.run(
            """UPDATE devices SET modes = ?, hybrid = ?, highest_boot = ?, command_counter = ?,
                decided_us = ? WHERE id = ?""",
            (*winner[:2], *numbers, decided_us, device),
        )
        self._db.run_each(
            """UPDATE keys SET revoked_us = coalesce(revoked_us, ?)
            WHERE device = ? AND public_key = ?""",
            [(key[4], device, key[3]) for key in ours + other.keys if key[4] is not None],
        )

    def _take_keys(self, device: int, other: History, now_us: int) -> None:
        self._db.run(
            "UPDATE keys SET retired_us = coalesce(retired_us, ?) WHERE device = ?",
            (now_us, device),
        )
        self._db.run_each(
            "DELETE FROM keys WHERE device = ? AND purpose = ? AND key_id = ?",
            [(device, *key[:2]) for key in other.keys],
        )
        self._db.insert("keys", [(device, *key) for key in other.keys], f"device, {_KEY}")
        self._db.run_each(
            "DELETE FROM rotations WHERE device = ? AND key_id = ?",
            [(device, key[1]) for key in other.keys if key[0] == "sign"],
        )
        rotations = [(device, *each) for each in other.rotations]
        self._db.insert("rotations", rotations, f"device, {_ROTATION}")
