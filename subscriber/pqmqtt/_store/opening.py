"""Opens a site's database, and sees that it is that site's."""

from collections.abc import Callable
from pathlib import Path

from pqmqtt._errors import Error, install
from pqmqtt._store import schema
from pqmqtt._store.address import Address
from pqmqtt._store.database import Database, Layout, Lock
from pqmqtt._store.sqlite import SqliteDatabase


def open_database(
    address: Address,
    file: Path,
    site_id: str,
    *,
    patience_s: float = 10,
    on_blank: Callable[[], None] | None = None,
    layout: Layout | None = None,
) -> Database:
    """Makes the tables if there are none.

    With `on_blank`, SQLite's `file` must hold them already, and an empty PostgreSQL database gets
    them only if that returns.
    """
    layout = layout or schema.LAYOUT
    database: Database
    if address.is_sqlite:
        database = SqliteDatabase(file, create=not on_blank, patience_s=patience_s, layout=layout)
    else:
        try:
            from pqmqtt._store.postgresql import PostgresqlDatabase
        except ImportError:
            raise Error(f"PostgreSQL needs psycopg: {install('postgresql')}") from None
        database = PostgresqlDatabase(
            address, on_blank=on_blank or (lambda: None), patience_s=patience_s, layout=layout
        )
    try:
        if _owner(database, site_id) != site_id:
            raise Error(
                f"{database.name} belongs to another site: check --site and --database, "
                "or give this site a database of its own"
            )
    except BaseException:
        database.close()
        raise
    database.site_id = site_id
    return database


def _owner(database: Database, claimant: str) -> object:
    query = "SELECT id FROM site"
    if (owner := database.value(query)) is not None:
        return owner
    with database.writing():
        database.lock(Lock.SCHEMA)
        if not database.rows(query):
            database.insert("site", [(claimant,)])
        return database.value(query)
