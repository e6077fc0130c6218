"""The living subscribers and their leases, in PostgreSQL. Only the server's clock ends a lease."""

import os
import socket
import time
from collections.abc import Callable

from pqmqtt._protocol.shares import SHARES, Lease, Roster, State
from pqmqtt._store.database import Database, Lock

_RENEW = """UPDATE subscribers SET renewed = clock_timestamp(), backend = pg_backend_pid()
    WHERE id = ?"""
# A killed process's connection closes at once, so only a lost machine needs the time to run out.
_DEAD = """(renewed < clock_timestamp() - ? * interval '1 ms'
    OR backend NOT IN (SELECT pid FROM pg_stat_activity))"""


class Leases:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._me = 0
        self._backend: int | None = None
        self._renewed_at: float | None = None
        self._lenient_until = 0.0

    def renew(self, revise: Callable[[Roster], Roster], lease_s: float) -> Roster:
        """Joins if need be, frees the leases of the dead, and stores what `revise` returns."""
        db, lease_ms = self._db, round(lease_s * 1000)
        known = db.run(_RENEW, (self._me,))
        strict = self._is_steady(lease_s)
        # Most calls change nothing. They take no lock, which a frozen process would keep.
        if known and not (
            strict and db.rows(f"SELECT 1 FROM subscribers WHERE {_DEAD}", [lease_ms])
        ):
            roster = self._roster(self._me)
            if self._me in roster.members and revise(roster) == roster:
                return roster
        with db.writing():
            db.lock(Lock.LEASES)
            me = self._me if db.run(_RENEW, (self._me,)) else self._join()
            if strict:
                db.run(f"DELETE FROM subscribers WHERE id != ? AND {_DEAD}", (me, lease_ms))
            roster = revise(self._roster(me))
            db.run("DELETE FROM leases")
            rows = [(n, each.holder, each.state.value) for n, each in enumerate(roster.leases)]
            db.run_each("INSERT INTO leases VALUES (?, ?, ?)", rows)
        self._me = me
        return roster

    def leave(self) -> None:
        with self._db.writing():
            self._db.lock(Lock.LEASES)
            self._db.run("DELETE FROM subscribers WHERE id = ?", (self._me,))

    def _is_steady(self, lease_s: float) -> bool:
        """After the database's outage everyone looks dead, and gets a lease's time to return."""
        now, backend = time.monotonic(), self._db.value("SELECT pg_backend_pid()")
        if self._renewed_at and (backend != self._backend or now > self._renewed_at + lease_s / 2):
            self._lenient_until = now + lease_s
        self._renewed_at, self._backend = now, backend
        return now >= self._lenient_until

    def _join(self) -> int:
        query = """INSERT INTO subscribers (name, backend, renewed)
            VALUES (?, pg_backend_pid(), clock_timestamp()) RETURNING id"""
        return int(self._db.value(query, (f"{socket.gethostname()}:{os.getpid()}",)))

    def _roster(self, me: int) -> Roster:
        members = self._db.rows("SELECT id FROM subscribers ORDER BY id")
        leases = [Lease()] * SHARES
        for share, holder, state in self._db.rows("SELECT share, holder, state FROM leases"):
            leases[share] = Lease(holder, State(state))
        return Roster(me, tuple(member for (member,) in members), tuple(leases))
