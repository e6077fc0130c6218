"""A SQLite file, whose failures are turned into ones with a remedy."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO

from pqmqtt._errors import Error, StoreUnavailable
from pqmqtt._store import reserve
from pqmqtt._store.database import Database, Dialect, Layout, Lock, Row, Values

# Several of the largest commits, so that a page which all of them change is copied once.
_PAGES_PER_CHECKPOINT = 8192
# A log that need not grow is quicker to sync.
_WAL_BYTES_KEPT = 32 << 20
# The newest page of samples of each of 10,000 devices, and the pages that lead to them.
_SUBSCRIBER_CACHE_KIB = 32 << 10
_CLAIM_TRIES = 20
# A statement costs more than a row does, and few sizes keep every one compiled.
_ROWS_PER_INSERT = (64, 8, 1)

_PASSING = {
    sqlite3.SQLITE_BUSY: "is locked by another program: end that program's transaction",
    sqlite3.SQLITE_LOCKED: "is locked by another program: end that program's transaction",
    sqlite3.SQLITE_PROTOCOL: "is locked by another program: end that program's transaction",
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full: free some space",
    sqlite3.SQLITE_IOERR: "met a disk I/O error: check the disk, its free space and any quota",
    sqlite3.SQLITE_READONLY: "is read-only: check its permissions and those of its folder",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check its permissions and the free space",
}


class SqliteDatabase(Database):
    """`patience_s` is how long a call waits for another program's lock."""

    dialect = Dialect.SQLITE

    def __init__(self, path: Path, *, create: bool, patience_s: float, layout: Layout) -> None:
        super().__init__(str(path), layout)
        self.path = path
        self._patience_ms = round(patience_s * 1000)
        self._scrub = False
        self._claim: IO[str] | None = None
        if create and not path.exists():
            path.touch(mode=0o600)
        elif not path.exists():
            raise Error(f"{path} is missing, and the enrolments with it: restore it from a backup")
        self._log = path.with_name(f"{path.name}-wal")
        self._opened: list[tuple[int, int] | None] | None = None
        self._read_only = bool(os.statvfs(path).f_flag & os.ST_RDONLY)
        # Without a log to read, SQLite would want to make one.
        how = "mode=ro" if self._log.exists() else "immutable=1"
        uri = f"{path.absolute().as_uri()}?{how if self._read_only else 'mode=rw'}"
        with self.reading():
            self.sql = sqlite3.connect(uri, patience_s, uri=True, isolation_level=None)
        try:
            self._prepare(create)
        except BaseException:
            self.sql.close()
            raise
        self._opened = self._files()

    def _files(self) -> list[tuple[int, int] | None]:
        """Which files have the names now. While ours are open, no other can have their numbers."""
        found: list[tuple[int, int] | None] = [None, None]
        for at, path in enumerate((self.path, self._log)):
            with suppress(FileNotFoundError, NotADirectoryError):
                status = path.stat()
                found[at] = status.st_dev, status.st_ino
        return found

    def close(self) -> None:
        self.sql.close()
        if self._claim:
            self._claim.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """For those who use `sql` themselves."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.DatabaseError) -> Error:
        if cause := _PASSING.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            return StoreUnavailable(f"{self.path} {cause}")
        return self.damaged(str(error))

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.reading():
            self.sql.execute("BEGIN IMMEDIATE")
            try:
                self._version()
                yield
                self.sql.execute("COMMIT")
            except BaseException:
                self.sql.rollback()
                raise
        if self._opened and self._files() != self._opened:
            raise Error(
                f"{self.path} or its log was deleted or replaced while in use, so what was written "
                "is not there: start this command again"
            )
        if self._scrub:
            self._empty_log()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        if self.sql.in_transaction:
            yield
            return
        self.run("BEGIN")
        try:
            yield
        finally:
            # A stream that was left unfinished may outlive the connection.
            with suppress(sqlite3.ProgrammingError):
                self.sql.rollback()

    def rows(self, query: str, values: Values = ()) -> list[Row]:
        try:
            return self.sql.execute(query.removesuffix("FOR UPDATE"), values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from error

    def run(self, statement: str, values: Values = ()) -> int:
        with self.reading():
            return self.sql.execute(statement, values).rowcount

    def stream(self, query: str, values: Values = ()) -> Generator[Row, None, None]:
        with self.reading():
            cursor = self.sql.execute(query, values)
            # `yield from` would close the cursor, which fails once the connection is closed.
            while rows := cursor.fetchmany(64):
                yield from rows

    def rows_of_each(self, query: str, each: Sequence[Values]) -> list[Row]:
        query = query.removesuffix("FOR UPDATE")
        with self.reading():
            execute = self.sql.cursor().execute
            return [row for values in each for row in execute(query, values)]

    def run_each(self, statement: str, each: Sequence[Values]) -> None:
        if each:
            with self.reading():
                self.sql.executemany(statement, each)

    def insert(self, table: str, rows: Sequence[Values], columns: str = "") -> None:
        into, start = f"{table} ({columns})" if columns else table, 0
        for size in _ROWS_PER_INSERT:
            if starts := range(start, len(rows) - size + 1, size):
                marks = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * size)
                chunks = [[*chain.from_iterable(rows[at : at + size])] for at in starts]
                # OR ROLLBACK spares a journal of each statement, by which to undo it alone.
                self.run_each(f"INSERT OR ROLLBACK INTO {into} VALUES {marks}", chunks)
                start = starts[-1] + size

    def new_ids(self, table: str, count: int) -> Sequence[int]:
        first = self.value(f"SELECT coalesce(max(id), 0) + 1 FROM {table}")
        return range(first, first + count)

    def ids_were_given(self, table: str) -> None:
        """SQLite notices."""

    def lock(self, which: Lock) -> None:
        """A writer has the whole file."""

    def take_turn(self, which: Lock, frozen_s: int) -> bool:
        return True

    def claim(self) -> None:
        # is_claimed() in another process holds the lock for an instant.
        for _ in range(_CLAIM_TRIES):
            if lock := self._try_lock(fcntl.LOCK_EX):
                self._claim = lock
                reserve.keep(self.path)
                self.run(f"PRAGMA cache_size = -{_SUBSCRIBER_CACHE_KIB}")
                return
            time.sleep(0.01)
        raise Error(
            f"another subscriber is running on {self.path.parent}: stop it first, "
            "or move the site to PostgreSQL, which several can share"
        )

    def is_claimed(self) -> bool:
        if self._read_only:
            return False
        if lock := self._try_lock(fcntl.LOCK_SH):
            lock.close()
        return lock is None

    def _try_lock(self, kind: int) -> IO[str] | None:
        lock = self.path.with_suffix(".lock").open("a")
        try:
            fcntl.flock(lock, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            return None
        return lock

    def scrub_after_commit(self) -> None:
        self._scrub = True

    def spare_log(self) -> None:
        """Once all of the log is copied, the next transaction writes it from its start."""
        self.rows("PRAGMA wal_checkpoint(PASSIVE)")

    def _empty_log(self) -> None:
        """The log keeps old pages. If a reader is in the way, the next write tries again."""
        self.sql.execute("PRAGMA busy_timeout = 0")
        with suppress(sqlite3.OperationalError):
            self._scrub = bool(self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0])
        self.sql.execute(f"PRAGMA busy_timeout = {self._patience_ms}")

    def damaged(self, why: str) -> Error:
        return Error(
            f"{self.path} is damaged ({why}): restore a backup, or try sqlite3's .recover on a copy"
        )

    def _version(self) -> int:
        return self._known(self.value("PRAGMA user_version"))

    def _prepare(self, may_be_blank: bool) -> None:
        # A first start that was killed leaves a database with nothing in it.
        blank = may_be_blank and not self.rows("SELECT 1 FROM sqlite_master LIMIT 1")
        if not blank and self.value("PRAGMA application_id") != self._layout.application_id:
            raise self.damaged("it is not a pqmqtt database of this kind")
        version = self._version()
        if self._read_only:
            if version < len(self._layout.migrations):
                self._migrate_a_copy()
            return
        for setting in (
            # A commit writes a page for each device in it, and a signed frame of 2.5 KB would
            # leave the rest of a 4 KB page empty. Only a new file is affected.
            "page_size = 2048",
            "journal_mode = WAL",
            # In WAL mode anything less can lose the last commits to a power cut.
            "synchronous = FULL",
            "fullfsync = ON",
            # To check a deleted frame it would read every sample.
            "foreign_keys = OFF",
            "secure_delete = ON",
            f"wal_autocheckpoint = {_PAGES_PER_CHECKPOINT}",
            f"journal_size_limit = {_WAL_BYTES_KEPT}",
        ):
            self.rows(f"PRAGMA {setting}")
        if version < len(self._layout.migrations):
            self._bring_up_to_date()

    def _migrate_a_copy(self) -> None:
        """SQLite keeps a database with no name in a temporary file."""
        with self.reading(), closing(self.sql) as original:
            self.sql = sqlite3.connect("", isolation_level=None)
            original.backup(self.sql)
        self._bring_up_to_date()
        self.run("PRAGMA query_only = ON")

    def _bring_up_to_date(self) -> None:
        with self.writing():
            # Read again under the lock: another process may have migrated in the meantime.
            self._migrate(self._version())
            self.run(f"PRAGMA application_id = {self._layout.application_id}")
            self.run(f"PRAGMA user_version = {len(self._layout.migrations)}")
