"""The store: one connection to either database, and a part for each job that is done on it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

from pqmqtt._store import schema
from pqmqtt._store.alerts import Alerts
from pqmqtt._store.commands import Commands
from pqmqtt._store.database import Database, Dialect
from pqmqtt._store.devices import Devices
from pqmqtt._store.feed import Feed
from pqmqtt._store.ingest import Ingest
from pqmqtt._store.judging import Judging
from pqmqtt._store.leases import Leases
from pqmqtt._store.pruning import Pruning
from pqmqtt._store.reports import Reports
from pqmqtt._store.resuming import Resuming
from pqmqtt._store.rollouts import Rollouts
from pqmqtt._store.samples import Samples
from pqmqtt._store.sqlite import SqliteDatabase
from pqmqtt._store.surviving import Surviving
from pqmqtt._store.tables import Tables
from pqmqtt._store.traffic import Traffic
from pqmqtt._store.transfer import Transfer
from pqmqtt._store.updates import Updates
from pqmqtt._store.watching import Watching


class Store:
    """`check_named` comes before each commit, and raises if the site names another database now.

    `db` is for tests and benchmarks. The rest of the package goes through the parts.
    """

    def __init__(self, database: Database, check_named: Callable[[], None] = lambda: None) -> None:
        self.db = database
        self._tables = tables = Tables(database)
        self.commands = Commands(tables)
        self.devices = Devices(tables, self.commands)
        self.alerts = Alerts(tables)
        self.judging = Judging(tables, self.alerts)
        self.watching = Watching(tables, self.alerts)
        self.traffic = Traffic(tables)
        self.updates = Updates(tables)
        self.rollouts = Rollouts(tables, self.updates, self.commands)
        self.ingest = Ingest(tables, self.devices, self.commands, self.judging, check_named)
        self.samples = Samples(tables)
        self.reports = Reports(tables)
        self.pruning = Pruning(tables)
        self.feed = Feed(tables)
        self.leases = Leases(database)
        self.transfer = Transfer(database)
        self.resuming = Resuming(tables, self.commands)
        self.surviving = Surviving(tables, self.ingest)

    @classmethod
    def in_file(cls, path: Path, *, create: bool = False, patience_s: float = 10) -> Self:
        """A SQLite store with no site around it."""
        return cls(SqliteDatabase(path, create=create, patience_s=patience_s, layout=schema.LAYOUT))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def name(self) -> str:
        """For messages. It holds no password."""
        return self.db.name

    @property
    def shared(self) -> bool:
        """Whether several subscribers can use it at once."""
        return self.db.dialect is Dialect.POSTGRESQL

    def claim(self) -> None:
        """Makes this process a subscriber until the store is closed. SQLite admits only one."""
        self.db.claim()

    def is_claimed(self) -> bool:
        """Whether a subscriber is running."""
        return self.db.is_claimed()

    def snapshot(self) -> AbstractContextManager[None]:
        """Within it, reads see the store as it was at the first of them."""
        return self.db.snapshot()

    def close(self) -> None:
        self.db.close()
