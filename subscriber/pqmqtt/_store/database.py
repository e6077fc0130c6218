"""One connection to either database, which hides how they differ.

Queries are in the SQL that both accept, with `?` for each value, or `?1` and so on for values
that they use twice. A value is an int, str, bytes or None.

Three things more are translated: `FOR UPDATE`, which SQLite has no need of; `CROSS JOIN … ON`,
which fixes SQLite's order of loops; and SQLite's column types in a migration.

SQLite has one writer at a time, and PostgreSQL many, each statement of which sees all that was
committed before it. Writers cannot deadlock there, since they take locks in one order:
Lock.ENROLMENT or Lock.ROLLOUTS, the rows of devices by name, and last Lock.REVISION.
"""

import enum
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple

from pqmqtt._errors import Error

Row = tuple[Any, ...]
Values = Sequence[int | str | bytes | None]


class Dialect(enum.StrEnum):
    SQLITE = "SQLite"
    POSTGRESQL = "PostgreSQL"


class Only(NamedTuple):
    """A statement of a migration that is for one database, and is not translated."""

    dialect: Dialect
    statement: str


class Layout(NamedTuple):
    """Migration n takes version n to n + 1."""

    application_id: int
    migrations: Sequence[Sequence[str | Only]]


class Lock(enum.IntEnum):
    """PostgreSQL's advisory locks. Releases run side by side, so a number never changes."""

    SCHEMA = 1
    ENROLMENT = 2
    REVISION = 3
    SUBSCRIBER = 4
    REPUBLISHER = 5
    LEASES = 6
    WEBHOOK = 7
    APPRISE = 8
    ROLLOUTS = 9


class Database(ABC):
    """`name` is for messages, and holds no password. Any method may raise StoreUnavailable."""

    dialect: ClassVar[Dialect]

    def __init__(self, name: str, layout: Layout) -> None:
        self.name = name
        self._layout = layout
        # The id of the site that opened it, which a new connection must find again.
        self.site_id: str | None = None

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def writing(self) -> AbstractContextManager[None]:
        """One transaction, durable when it ends."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """Within it, reads see one instant, and may take any time. It may be nested."""

    @abstractmethod
    def rows(self, query: str, values: Values = ()) -> list[Row]: ...

    @abstractmethod
    def run(self, statement: str, values: Values = ()) -> int:
        """Returns the number of rows changed."""

    @abstractmethod
    def stream(self, query: str, values: Values = ()) -> Generator[Row, None, None]:
        """As rows(), in constant memory. Write nothing on this connection until it has ended."""

    @abstractmethod
    def rows_of_each(self, query: str, each: Sequence[Values]) -> list[Row]:
        """All the rows that a SELECT gives for each set of values, none of which is None."""

    @abstractmethod
    def run_each(self, statement: str, each: Sequence[Values]) -> None: ...

    @abstractmethod
    def insert(self, table: str, rows: Sequence[Values], columns: str = "") -> None:
        """The quickest way in. Without `columns`, a row has a value for every one."""

    @abstractmethod
    def new_ids(self, table: str, count: int) -> Sequence[int]:
        """Rising values for the column `id` of rows that this transaction inserts next."""

    @abstractmethod
    def ids_were_given(self, table: str) -> None:
        """Call it after copying rows in, so that later ids are above theirs."""

    @abstractmethod
    def lock(self, which: Lock) -> None:
        """Waits for it, and holds it until the transaction ends."""

    @abstractmethod
    def take_turn(self, which: Lock, frozen_s: int) -> bool:
        """Whether this connection is the site's one for that job. Ask again within `frozen_s`."""

    @abstractmethod
    def claim(self) -> None:
        """Marks this process as a subscriber until close(). SQLite admits only one."""

    @abstractmethod
    def is_claimed(self) -> bool: ...

    @abstractmethod
    def scrub_after_commit(self) -> None:
        """Asks that no copy stay on disk of what this transaction deletes, where that can be."""

    @abstractmethod
    def spare_log(self) -> None:
        """Call it between transactions, so that on a full disk the next needs no more room."""

    @abstractmethod
    def damaged(self, why: str) -> Error: ...

    def value(self, query: str, values: Values = ()) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.rows(query, values)
        return rows[0][0] if rows else None

    def _known(self, version: int) -> int:
        if version > len(self._layout.migrations):
            raise Error(
                f"{self.name} has schema version {version}, and this pqmqtt knows "
                f"{len(self._layout.migrations)}: upgrade pqmqtt"
            )
        return version

    def _migrate(self, version: int) -> None:
        for step in self._layout.migrations[version:]:
            for statement in step:
                if isinstance(statement, str):
                    self.run(self._definition(statement))
                elif statement.dialect is self.dialect:
                    self.run(statement.statement)

    def _definition(self, statement: str) -> str:
        return statement
