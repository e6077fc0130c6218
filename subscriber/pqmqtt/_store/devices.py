"""Devices and their keys, by the table of states in docs/design/security.md.

Of two ML-KEM keys in use, the later is a rotation's.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, dropwhile, takewhile

from pqmqtt._errors import Error
from pqmqtt._protocol import bounds
from pqmqtt._protocol.crypto import KEM_SETS, SIGNATURE_SETS, EncapsulationKey, VerifyingKey
from pqmqtt._protocol.model import Enrolment, Mode, PeerError, SiteKeys, mask_of, modes_of
from pqmqtt._protocol.rotation import Announcement
from pqmqtt._store import Description, Device, StoredKey
from pqmqtt._store.commands import Commands
from pqmqtt._store.database import Lock, Row
from pqmqtt._store.tables import LAST_REVISION, Tables, not_enrolled

_SETS = SIGNATURE_SETS | KEM_SETS
_ADD = "INSERT INTO keys VALUES (?, ?, ?, ?, ?, NULL, NULL, ?)"
_RETIRE = "UPDATE keys SET retired_us = ? WHERE device = ? AND retired_us IS NULL AND "
_REVOKE = "SET revoked_us = coalesce(revoked_us, ?) WHERE"


class Devices:
    def __init__(self, tables: Tables, commands: Commands) -> None:
        self._tables, self._db = tables, tables.db
        self._commands = commands

    def enrol(
        self,
        devices: Sequence[Enrolment],
        now_us: int,
        *,
        replace: bool = False,
        provisioned: Mapping[str, SiteKeys] | None = None,
        described: Mapping[str, Description] | None = None,
    ) -> None:
        """Enrolling the same again does nothing. Any other change needs `replace`.

        That retires the keys that are no longer listed. A new key's id must be the highest yet.
        `provisioned` names the devices with a new image, and the site keys in it.
        """
        with self._tables.writing():
            # A new device has no row to hold.
            self._db.lock(Lock.ENROLMENT)
            self._tables.hold(device.name for device in devices)
            for device in devices:
                known = self.get(device.name)
                old = known.enrolment if known else None
                held = (provisioned or {}).get(device.name)
                if old == device and not held:
                    continue
                if old and old.revoked:
                    raise Error(f"{device.name} was revoked: enrol the board under another name")
                if old and not replace and (held or not old.awaits_keys):
                    raise Error(
                        f"{device.name} is already enrolled, with other keys or modes: "
                        "choose another name, or give --replace"
                    )
                if old and old.revoked_keys:
                    self._check_none_is_revoked(device)
                self._enrol(device, old, now_us)
                self._decide(row := self._tables.id_of(device.name), now_us)
                if held or (old and old.kem_key and old.kem_key != device.kem_key):
                    self._start_afresh(row, held, now_us)
                    self._mend_numbers(row, now_us)
            for name, description in (described or {}).items():
                self._describe(name, description)

    def describe(self, name: str, description: Description) -> None:
        with self._tables.writing():
            self._describe(name, description)

    def _describe(self, name: str, description: Description) -> None:
        statement = """UPDATE devices SET label = nullif(coalesce(?, label), ''),
            location = nullif(coalesce(?, location), ''), period_ms = coalesce(?, period_ms)
            WHERE id = ?"""
        self._db.run(statement, (*description, self._tables.id_of(name)))

    def _check_none_is_revoked(self, device: Enrolment) -> None:
        query = """SELECT key_id FROM keys
            WHERE device = ? AND public_key = ? AND revoked_us IS NOT NULL"""
        for key in device.keys.values():
            if (
                key_id := self._db.value(query, (self._tables.id_of(device.name), key.raw))
            ) is not None:
                raise Error(f"that is {device.name}'s revoked key {key_id}: make new keys")

    def recover(self, device: Enrolment, issued_us: int, restored_us: int) -> bool:
        """Enrols what a voucher of that date names, unless the owner has decided since."""
        with self._tables.writing():
            self._db.lock(Lock.ENROLMENT)
            self._tables.hold([device.name])
            known = self.get(device.name)
            if known and (known.enrolment.revoked or known.decided_us > issued_us):
                return False
            # Dated as it first was, so that a later voucher still counts as news.
            self._enrol(device, known.enrolment if known else None, issued_us)
            self._start_afresh(row := self._tables.id_of(device.name), None, issued_us)
            self._db.run("UPDATE devices SET restored_us = ? WHERE id = ?", (restored_us, row))
            return True

    def _decide(self, device: int, now_us: int) -> None:
        statement = "UPDATE devices SET decided_us = ?, restored_us = NULL WHERE id = ?"
        self._db.run(statement, (now_us, device))

    def _start_afresh(self, device: int, held: SiteKeys | None, now_us: int) -> None:
        self._commands.cancel_open(device, now_us)
        self._commands.void_finished_orders(device)
        self._db.run(
            """UPDATE devices SET status = NULL, cloned_us = NULL, site_key_id = ?, site_kem = ?
            WHERE id = ?""",
            (*(held or (None, None)), device),
        )

    def _mend_numbers(self, device: int, now_us: int) -> None:
        """Takes a number that is out of bounds back to the highest that was used within them."""
        seen_us = self._db.value("SELECT last_seen_us FROM devices WHERE id = ?", (device,))
        # A clock that has fallen behind must not make a sound number look too high.
        now_us = max(now_us, seen_us or 0)
        boot, counter = bounds.most_boot(now_us), bounds.most_counter(now_us)
        for column, most, source, tables in (
            ("highest_boot", boot, "boot", ("samples", "pruned")),
            ("command_counter", counter, "counter", ("commands",)),
        ):
            query = f"SELECT max({source}) FROM {{}} WHERE device = ? AND {source} <= ?"
            used = max(self._db.value(query.format(each), (device, most)) or 0 for each in tables)
            statement = f"UPDATE devices SET {column} = ? WHERE id = ? AND {column} > ?"
            self._db.run(statement, (used, device, most))
        # The new board's readings would never count as newer.
        self._db.run("DELETE FROM latest WHERE device = ? AND boot > ?", (device, boot))

    def note_clone(self, name: str, now_us: int) -> None:
        with self._tables.writing():
            self._db.run("UPDATE devices SET cloned_us = ? WHERE name = ?", (now_us, name))

    def _enrol(self, device: Enrolment, old: Enrolment | None, now_us: int) -> None:
        self._db.run(
            """INSERT INTO devices (name, modes, hybrid, revision, enrolled_us)
            VALUES (?, ?, ?, 0, ?) ON CONFLICT (name) DO UPDATE
            SET modes = excluded.modes, hybrid = excluded.hybrid""",
            (device.name, mask_of(device.modes), int(device.hybrid), now_us),
        )
        self._tables.touch(row := self._tables.id_of(device.name))
        old_keys = old.keys if old else {}
        for key_id in old_keys.keys() - device.keys.keys():
            self._db.run(_RETIRE + "purpose = 'sign' AND key_id = ?", (now_us, row, key_id))
        for key_id, key in sorted(device.keys.items()):
            if old_keys.get(key_id) == key:
                continue
            if old and key_id < (least := self._next_id(device.name, "sign")):
                raise Error(f"key ids only rise: give {device.name}'s new key {least} or more")
            self._db.run(_ADD, (row, "sign", key_id, key.parameters.name, now_us, key.raw))
        if device.kem_keys != (old.kem_keys if old else []):
            self._db.run(_RETIRE + "purpose = 'kem'", (now_us, row))
            if kem := device.kem_key:
                key_id = self._next_id(device.name, "kem")
                self._db.run(_ADD, (row, "kem", key_id, kem.parameters.name, now_us, kem.raw))

    def revoke(self, name: str, now_us: int, key_id: int | None = None) -> list[int]:
        """Revokes one signing key, or else the device.

        A successor that nobody ordered goes too, with all of its own. Returns their ids.
        """
        with self._tables.writing():
            self._tables.hold([name])
            self._tables.touch(row := self._tables.id_of(self._enrolment(name).name))
            if key_id is None:
                self._db.run(f"UPDATE devices {_REVOKE} id = ?", (now_us, row))
                self._commands.cancel_open(row, now_us)
                return []
            successors = self._unordered_successors(row, key_id)
            for each in (key_id, *successors):
                self._revoke_key(name, each, now_us)
            return successors

    def _unordered_successors(self, device: int, key_id: int) -> list[int]:
        """Whoever holds a key that nobody ordered also gets the orders that follow."""
        query = "SELECT key_id, ordered FROM rotations WHERE device = ?"
        ordered: dict[int, int] = dict(self._db.rows(query, (device,)))
        line = takewhile(ordered.__contains__, count(key_id + 1))
        return list(dropwhile(ordered.__getitem__, line))

    def _revoke_key(self, name: str, key_id: int, now_us: int) -> None:
        device, row = self._enrolment(name), self._tables.id_of(name)
        statement = f"UPDATE keys {_REVOKE} device = ? AND purpose = 'sign' AND key_id = ?"
        if not self._db.run(statement, (now_us, row, key_id)):
            raise Error(f"{name} has no key {key_id}: check the key id")
        if device.next_kem_key and key_id in device.keys:
            # Otherwise its ML-KEM twin would shake hands on the other generation's strength.
            twin = device.kem_keys[key_id == max(device.keys)]
            self._db.run(_RETIRE + "public_key = ?", (now_us, row, twin.raw))

    def _enrolment(self, name: str) -> Enrolment:
        if (found := self.get(name)) is None:
            raise not_enrolled(name)
        return found.enrolment

    def get(self, name: str) -> Device | None:
        # One statement, so that a concurrent enrolment is seen whole or not at all.
        rows = self._db.rows(
            """SELECT modes, hybrid, d.revoked_us, highest_boot, command_counter, decided_us,
                site_kem, purpose, key_id, algorithm, public_key, retired_us, k.revoked_us
            FROM devices d LEFT JOIN keys k ON k.device = d.id
            WHERE name = ? ORDER BY purpose, key_id""",
            (name,),
        )
        if not rows:
            return None
        with self._tables.decoding(f"the enrolment of {name}"):
            return self._device(name, rows)

    def _device(self, name: str, rows: list[Row]) -> Device:
        keys, revoked_keys, kem_keys = {}, set(), []
        for *_, purpose, key_id, algorithm, raw, retired_us, revoked_us in rows:
            if purpose and len(raw) != _SETS[algorithm].public_bytes:
                raise ValueError
            if purpose == "sign" and revoked_us is not None:
                revoked_keys.add(key_id)
            elif purpose == "sign" and retired_us is None:
                keys[key_id] = VerifyingKey(SIGNATURE_SETS[algorithm], raw)
            elif purpose == "kem" and retired_us is None:
                kem_keys.append(EncapsulationKey(KEM_SETS[algorithm], raw))
        bits, hybrid, revoked_us, highest_boot, command_counter, decided_us, site_kem = rows[0][:7]
        enrolment = Enrolment(
            name=name,
            modes=modes_of(bits),
            keys=keys,
            kem_key=kem_keys[0] if kem_keys else None,
            next_kem_key=kem_keys[1] if len(kem_keys) > 1 else None,
            hybrid=bool(hybrid),
            revoked=revoked_us is not None,
            revoked_keys=frozenset(revoked_keys),
            has_image=site_kem is not None,
        )
        return Device(enrolment, highest_boot, command_counter, decided_us)

    def next_key_id(self, name: str) -> int:
        return self._next_id(name, "sign")

    def _next_id(self, name: str, purpose: str) -> int:
        query = """SELECT coalesce(max(key_id), 0) + 1 FROM keys
            WHERE device = (SELECT id FROM devices WHERE name = ?) AND purpose = ?"""
        return int(self._db.value(query, (name, purpose)))

    def kem_sets(self) -> set[str]:
        """The names of the ML-KEM parameter sets that devices are enrolled with."""
        query = """SELECT DISTINCT algorithm FROM keys k JOIN devices d ON d.id = k.device
            WHERE purpose = 'kem' AND retired_us IS NULL AND d.revoked_us IS NULL"""
        return {name for (name,) in self._db.rows(query)}

    def changes(self, since: int | None) -> tuple[int, list[str]]:
        """The enrolments' revision, and the devices changed after revision `since`, if given."""
        if since is None:
            return self._db.value(LAST_REVISION), []
        query = "SELECT revision, name FROM devices WHERE revision > ? ORDER BY revision"
        rows = self._db.rows(query, (since,))
        return (rows[-1][0] if rows else since), [name for _, name in rows]

    def signing_keys(self, name: str | None = None) -> Iterator[StoredKey]:
        """Every one that a device has had, in order of device and id."""
        query = f"""SELECT name, k.key_id, algorithm, public_key, k.enrolled_us, retired_us,
                coalesce(k.revoked_us, d.revoked_us), by_old, by_new
            FROM devices d CROSS JOIN keys k ON k.device = d.id AND purpose = 'sign'
            LEFT JOIN rotations r ON r.device = d.id AND r.key_id = k.key_id
            {"WHERE name = ?" if name else ""} ORDER BY name, k.key_id"""
        with self._tables.decoding("a key"):
            for device, key_id, algorithm, raw, *rest in self._db.stream(
                query, [name] if name else []
            ):
                key = VerifyingKey(SIGNATURE_SETS[algorithm], raw)
                yield StoredKey(device, key_id, key, *rest)

    def allowing(self, mode: Mode) -> list[str]:
        """The devices that may send in that mode."""
        query = "SELECT name, modes FROM devices WHERE revoked_us IS NULL ORDER BY name"
        return [name for name, bits in self._db.rows(query) if mode in modes_of(bits)]

    def is_empty(self) -> bool:
        return not self._db.rows("SELECT 1 FROM devices LIMIT 1")

    # The rest is for Ingest, within its transaction.

    def take_keys(self, name: str, announcement: Announcement, now_us: int) -> str | None:
        """Checks again, since the enrolment may have changed. Returns the reason for a refusal."""
        keys, device = announcement.keys, self._enrolment(name)
        if device.revoked:
            return "the device was revoked"
        if keys.are_enrolled(device):
            return None
        try:
            keys.check(device)
        except PeerError as error:
            return error.detail
        row, kem_id = self._tables.id_of(name), self._next_id(name, "kem")
        query = "SELECT 1 FROM keys WHERE device = ? AND public_key IN (?, ?)"
        if (
            not announcement.by_old
            or keys.key_id < self._next_id(name, "sign")
            or self._db.rows(query, (row, keys.key.raw, keys.kem_key.raw))
        ):
            return "the new keys, or their id, have been used before"
        ordered = self._commands.use_order(row)
        if not (ordered or self._may_have_lost_an_order(row, now_us)):
            return "no rotation was ordered: if the keys were not stolen, run `pqmqtt rotate`"
        for purpose, key_id, key in ("sign", keys.key_id, keys.key), ("kem", kem_id, keys.kem_key):
            self._db.run(_ADD, (row, purpose, key_id, key.parameters.name, now_us, key.raw))
        self._db.run(
            "INSERT INTO rotations VALUES (?, ?, ?, ?, ?)",
            (row, keys.key_id, announcement.by_old, announcement.by_new, int(ordered)),
        )
        self._db.run("UPDATE devices SET restored_us = NULL WHERE id = ?", (row,))
        self._tables.touch(row)
        return None

    def _may_have_lost_an_order(self, device: int, now_us: int) -> bool:
        restored_us = self._db.value("SELECT restored_us FROM devices WHERE id = ?", (device,))
        return restored_us is not None and now_us < restored_us + bounds.CATCH_UP_US

    def retire_old_keys(self, name: str, kem_key: EncapsulationKey, now_us: int) -> int | None:
        """Returns the new key id, if this ends a rotation."""
        device, row = self._enrolment(name), self._tables.id_of(name)
        if device.next_kem_key != kem_key:
            return None
        key_id = max(device.keys)
        self._db.run(_RETIRE + "purpose = 'sign' AND key_id < ?", (now_us, row, key_id))
        self._db.run(_RETIRE + "purpose = 'kem' AND public_key != ?", (now_us, row, kem_key.raw))
        self._commands.void_finished_orders(row)
        self._tables.touch(row)
        return key_id
