"""Every release opens the sites of those before it, and leaves those of later ones alone."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from pqmqtt._cli import main
from pqmqtt._errors import Error
from pqmqtt._protocol import commands
from pqmqtt._site.folder import CONFIG, DATABASE, Site
from pqmqtt._store import schema
from pqmqtt._store.database import Dialect
from tests.subscriber import freeze
from tests.subscriber.rig import Rig, names
from tests.subscriber.stores import execute, query
from tests.support.device import sample

VERSION = len(schema.LAYOUT.migrations)
DUMPS = sorted(str(path.relative_to(freeze.FROZEN)) for path in freeze.FROZEN.glob("*/*.sql"))


@pytest.fixture
def thaw(tmp_path, request):
    def run(dump):
        dump = freeze.FROZEN / dump
        if dump.stem == "sqlite":
            return freeze.thaw_sqlite(dump.parent, tmp_path / "thawed")
        folder = shutil.copytree(dump.parent / "site", tmp_path / "thawed")
        with psycopg.connect(url := request.getfixturevalue("postgres").new_database()) as server:
            server.execute(dump.read_text())
        config = folder / CONFIG
        config.write_text(config.read_text().replace('= "sqlite"', f'= "{url}"'))
        return folder

    return run


def known_part(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return {key: known_part(now[key], then[key]) for key in then}
    if isinstance(then, list):
        return [known_part(*pair) for pair in zip(now, then, strict=True)]
    return now


def shape(folder):
    with closing(Site(folder).open_database()) as database:
        if database.dialect is Dialect.SQLITE:
            return database.rows("SELECT name, sql FROM sqlite_master ORDER BY name")
        return database.rows(
            """SELECT concat(table_name, '.', column_name, data_type, is_nullable, collation_name)
            FROM information_schema.columns WHERE table_schema = current_schema()
            UNION SELECT indexname::text FROM pg_indexes WHERE schemaname = current_schema()
            ORDER BY 1"""
        )


def test_this_version_is_frozen():
    assert {f"{VERSION}/sqlite.sql", f"{VERSION}/postgresql.sql"} <= set(DUMPS)


@pytest.mark.parametrize("dump", DUMPS)
def test_a_frozen_site_opens_whole_and_goes_on(thaw, dump, cli, tmp_path, request):
    folder = thaw(dump)
    then = json.loads((freeze.FROZEN / dump).with_name("reports.json").read_text())
    now = freeze.reports("--site", folder)
    # Count 2 never came. Only from version 3 on is that shown.
    [hole] = (each for each in now["export --what gaps"] if each["inferred"])
    assert (hole["first_count"], hole["last_count"]) == (2, 2)
    if hole not in then["export --what gaps"]:
        now["export --what gaps"].remove(hole)
    assert known_part(now, then) == then
    (evidence := tmp_path / "evidence").write_text(
        cli("export", "--site", folder, "--what", "evidence")
    )
    assert main(["verify", str(evidence), "--allow-unsigned"]) == 0

    with (site := Site(folder)).open_store() as store:
        rig = Rig(store, site.kem_keys())
        waiting = store.commands.start({"shed": None}, 0)["shed"]
        assert (waiting.counter, site.keyring().unlock("shed", waiting.locked)) == (2, b"open")
        assert store.commands.queue([("shed", commands.rotate())], 0) == [3]
        rig.shake_hands(device := freeze.shed(rig, 2))
        events = rig.send(device, "signed", sample(2) + sample(4))
        assert names(events) == ["sample", "duplicate"]
        assert names(rig.send(device, "sealed", sample(1))) == ["duplicate"]

    url = "sqlite" if site.database.is_sqlite else request.getfixturevalue("postgres").new_schema()
    cli("init", "--site", tmp_path / "new", "--database", url)
    assert shape(folder) == shape(tmp_path / "new")


def add_step(monkeypatch, *statements):
    steps = [*schema.LAYOUT.migrations[:VERSION], statements]
    monkeypatch.setattr(schema, "LAYOUT", schema.LAYOUT._replace(migrations=steps))


NOTE = "ALTER TABLE devices ADD COLUMN note TEXT"


def contents(folder):
    """SQLite's bytes, or what PostgreSQL has in every table and which transaction wrote it."""
    site = Site(folder)
    if site.database.is_sqlite:
        return (folder / DATABASE).read_bytes()
    with psycopg.connect(site.database.url, **site.database.secrets) as server:
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        return {
            name: server.execute(f"SELECT xmin, * FROM {name}").fetchall()
            for (name,) in server.execute(tables).fetchall()
        }


@pytest.mark.parametrize("dump", DUMPS)
def test_a_migration_is_whole_or_nothing_and_made_once(thaw, dump, monkeypatch):
    folder = thaw(dump)
    before = contents(folder)
    add_step(monkeypatch, NOTE, "DROP TABLE absent")
    with pytest.raises(Error):
        Site(folder).open_store()
    assert contents(folder) == before

    add_step(monkeypatch, NOTE)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Site(folder).open_store(120).close(), range(4)))
    assert query(folder, "SELECT name, note FROM devices WHERE id = 1") == [("shed", None)]
    assert query(folder, "SELECT count(*) FROM site") == [(1,)]


@pytest.mark.usefixtures("database")
def test_a_newer_database_is_refused_untouched(cli, site, rig, broker, monkeypatch):
    device = rig.enrol()
    with monkeypatch.context() as later:
        add_step(later, NOTE)
        execute(site)
    with pytest.raises(Error, match="upgrade pqmqtt"):
        rig.send(device, "signed", sample(1))
    rig.store.close()
    before = contents(site)
    for command in ["subscribe", "--broker", broker.url], ["prune", "--older-than", "0s"]:
        assert f"version {VERSION + 1}, and this" in cli.fails(*command, "--site", site)
    assert contents(site) == before
