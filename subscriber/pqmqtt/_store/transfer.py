"""Copies a store's rows out and in, in a form that is the same for both databases."""

import itertools
import json
import sqlite3
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import NamedTuple

from pqmqtt._store import schema
from pqmqtt._store.database import Database, Dialect, Layout, Only

VERSION = len(schema.LAYOUT.migrations)

_ROWS_AT_ONCE = 256
# A restore ends every unfinished command, so a backup need not hold their passwords.
_LEFT_OUT = {("commands", "locked")}


class Table(NamedTuple):
    name: str
    columns: dict[str, str]


def layout(version: int) -> Layout:
    return schema.LAYOUT._replace(migrations=schema.LAYOUT.migrations[:version])


def tables(version: int = VERSION) -> list[Table]:
    """Those that both databases have, each after any that it refers to. Opening fills `site`."""
    with closing(sqlite3.connect(":memory:")) as model:
        for statement in itertools.chain(*layout(version).migrations):
            if not isinstance(statement, Only):
                model.execute(statement)
            elif statement.dialect is Dialect.SQLITE:
                model.execute(statement.statement)
        query = """SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND t.name != 'site' AND t.name NOT LIKE 'sqlite%'
            ORDER BY t.rowid, c.cid"""
        found: dict[str, dict[str, str]] = {}
        for table, column, kind in model.execute(query):
            if (table, column) not in _LEFT_OUT:
                found.setdefault(table, {})[column] = kind
    return list(itertools.starmap(Table, found.items()))


class Transfer:
    def __init__(self, database: Database) -> None:
        self._db = database

    @contextmanager
    def instant(self) -> Iterator[None]:
        """Within it, dump() gives the store as it was on entry."""
        with self._db.snapshot():
            # A snapshot is taken by its first read.
            self._db.rows("SELECT id FROM site")
            yield

    def dump(self, table: Table) -> Iterator[bytes]:
        """A line for each row: a JSON list, with bytes in base64."""
        encode = json.JSONEncoder(separators=(",", ":"), default=_base64).encode
        with closing(
            self._db.stream(f"SELECT {', '.join(table.columns)} FROM {table.name}")
        ) as rows:
            while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
                yield "".join(f"{encode(row)}\n" for row in some).encode()

    def load(self, dumps: Mapping[str, Iterable[bytes]], version: int) -> None:
        """All or nothing. A line that is no row raises ValueError."""
        with self._db.writing():
            for table in tables(version):
                rows = (_row(table, line) for line in dumps[table.name])
                while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
                    self._db.insert(table.name, some, ", ".join(table.columns))
                if "id" in table.columns:
                    self._db.ids_were_given(table.name)


def _base64(value: bytes) -> str:
    return b2a_base64(value, newline=False).decode()


def _row(table: Table, line: bytes) -> list[int | str | bytes | None]:
    row = json.loads(line)
    if not isinstance(row, list) or any(isinstance(value, list | dict) for value in row):
        raise ValueError
    return [
        a2b_base64(value) if kind == "BLOB" and isinstance(value, str) else value
        for kind, value in zip(table.columns.values(), row, strict=True)
    ]
