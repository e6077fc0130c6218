"""Reaches into a site's database, whichever it is, as another program would."""

from contextlib import closing, contextmanager

from pqmqtt._site.folder import Site
from pqmqtt._store.database import Dialect


def query(folder, sql, *values):
    with closing(Site(folder).open_database()) as database:
        return database.rows(sql, values)


def execute(folder, *statements):
    with closing(Site(folder).open_database()) as database:
        for statement in statements:
            database.run(statement)


@contextmanager
def locked(folder):
    """Others can read, and cannot write."""
    with closing(Site(folder).open_database(60)) as database, database.writing():
        if database.dialect is Dialect.POSTGRESQL:
            database.run("SET idle_in_transaction_session_timeout = 0")
            database.run("LOCK TABLE devices IN EXCLUSIVE MODE")
        yield
