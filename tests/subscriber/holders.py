"""Whoever holds a device's keys, rightly or not, and a site that can go back to a backup."""

import dataclasses
import sqlite3
import struct
from contextlib import closing

from pqmqtt._protocol import rotation
from pqmqtt._protocol.model import Mode, SiteKeys
from pqmqtt._site.keyring import Keyring
from pqmqtt._site.recovery import Recovery
from pqmqtt._subscriber.service import Service
from tests.subscriber.announcing import announce, new_keys
from tests.subscriber.rig import SECOND, Rig, enrolment, names
from tests.support.device import Device, probe, sample, tlv, tlvs

MODES = (Mode.SIGNED_SEALED, Mode.SIGNED, Mode.SEALED)


def status(counter):
    return tlv(0x0A, struct.pack(">IBH4sHBBIH", counter, 0, 1, b"site", 1, 0, 1, 1000, 1))


class Holder(Device):
    """Keeps a voucher, and the one in the last key receipt."""

    voucher = received_voucher = None

    def receive(self, frame):
        if frame[0] == 0x02 and frame[3:11] == self.session:
            inner = self._down.decrypt(bytes(4) + frame[11:19], frame[19:], frame[:19])
            if inner[0] != 0x00:
                return
            if receipt := dict(tlvs(inner[3:])).get(0x0C):
                self.received_voucher = receipt[2:]
        super().receive(frame)


class Estate(Rig):
    """A site with the one name "a". Its backups are copies of its SQLite database, in memory."""

    def __init__(self, store, site_keys):
        kem = {key.parameters: {1: key} for key in site_keys}
        self.keyring, self.count = Keyring(kem, {}, Recovery.fresh(1)), 0
        super().__init__(store, site_keys)

    def restart(self):
        self.service = Service(self.store, lambda: self.keyring, clock=self.clock)

    def tick(self, seconds=10):
        self.clock.now += seconds * SECOND
        return self.clock.unix_us()

    def holder(self, key_id):
        return Holder("a", self.device().site_key, key_id=key_id)

    def provision(self, modes=MODES, *, device_keys=False):
        """With `device_keys`, the board's are still to be enrolled."""
        board, now_us = self.holder(self.store.devices.next_key_id("a")), self.tick()
        terms = enrolment(board, modes)
        if device_keys:
            terms = dataclasses.replace(terms, keys={}, kem_key=None)
        else:
            board.voucher = self.keyring.vouch(terms, rotation.parse(new_keys(board)), now_us)
        self.store.devices.enrol(
            [terms], now_us, replace=True, provisioned={"a": SiteKeys(1, b"site")}
        )
        return board

    def backup(self):
        return self.store.db.sql.serialize()

    def restore(self, backup, *, site_survives=False):
        survivors, now_us = self.store.resuming.histories() if site_survives else [], self.tick()
        with closing(sqlite3.connect(":memory:")) as copied:
            # Bytes 18 and 19 ask for a write-ahead log, which a database in memory cannot have.
            copied.deserialize(backup[:18] + b"\1\1" + backup[20:])
            copied.backup(self.store.db.sql)
        self.store.resuming.resume(survivors, now_us // SECOND, now_us)
        recovery = dataclasses.replace(self.keyring.recovery, restored_s=now_us // SECOND)
        self.keyring = dataclasses.replace(self.keyring, recovery=recovery)
        self.restart()

    def introduce(self, holder):
        self.tick()
        if holder.voucher is None:
            return []
        return self.deliver(holder, tlv(0x12, new_keys(holder) + holder.voucher))

    def connect(self, holder):
        self.tick()
        holder.session = None
        self.deliver(holder, holder.hello())
        return bool(holder.session) and "session" in names(self.send(holder, "sealed", probe()))

    def announce(self, holder):
        """Gives the holder of the next keys if the site took them, and the events."""
        successor, holder.received_voucher = self.holder(holder.key_id + 1), None
        if not self.connect(holder):
            return None, []
        events = announce(self, holder, holder, successor, body=new_keys(successor))
        successor.voucher = holder.received_voucher
        return successor if successor.voucher else None, events

    def stores(self, holder):
        """Whether the site takes a sample from it in any way that needs a key."""
        events = []
        for mode in ("signed", "sealed") if self.connect(holder) else ("signed",):
            self.count += 1
            events += self.send(holder, mode, sample(self.count))
        return "sample" in names(events)

    def takes_plain(self):
        self.count += 1
        return "sample" in names(self.send(self.device(), "plain", sample(self.count)))
