"""What only a server can do: be named wrongly, refuse a login, or go away."""

import socket
import stat
import sys
from contextlib import contextmanager, suppress

import pytest

import pqmqtt
from pqmqtt._errors import CommitUncertain, StoreUnavailable
from pqmqtt._site.folder import CONFIG, DATABASE, DATABASE_SECRETS, Site
from pqmqtt._store import postgresql
from pqmqtt._store.address import Address
from tests.subscriber.rig import names
from tests.subscriber.stores import execute, query
from tests.support.device import sample
from tests.support.subscriber import Subscriber, export
from tests.support.wire import Wire
from tools.support.server import HOST, free_port


@pytest.fixture
def database(postgres):
    return postgres.new_schema()


@pytest.fixture(autouse=True)
def _no_login_from_outside(monkeypatch, tmp_path):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "absent"))


def test_init_keeps_the_password_apart(cli, postgres, tmp_path, monkeypatch):
    site = tmp_path / "site"
    said = cli("init", "--site", site, "--database", postgres.new_database())
    assert postgres.password not in said + (site / CONFIG).read_text()
    assert DATABASE_SECRETS in said
    assert stat.S_IMODE((site / DATABASE_SECRETS).stat().st_mode) == 0o600
    assert not (site / DATABASE).exists()
    assert cli("devices", "--site", site) == "No device is enrolled.\n"

    elsewhere = Address.parse(postgres.url()).url
    assert "needs a password" in cli.fails("devices", "--site", site, "--database", elsewhere)
    (site / DATABASE_SECRETS).write_text("[]")
    assert "set PGPASSWORD" in cli.fails("devices", "--site", site)
    (site / DATABASE_SECRETS).unlink()
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    cli("devices", "--site", site)


def test_the_option_comes_before_the_environment_and_that_before_the_file(
    cli, site, provision, postgres, monkeypatch
):
    first, second = postgres.new_schema(), postgres.new_schema()
    provision("first", "--database", first)
    monkeypatch.setenv("PQMQTT_DATABASE", second)
    provision("second")
    assert "second" in cli("devices", "--site", site)
    assert "first" in cli("devices", "--site", site, "--database", first)
    assert "No device" in cli("devices", "--site", site, "--database", "sqlite")
    assert list(pqmqtt.samples(site, devices="first", database=first)) == []


def test_a_site_in_use_does_not_start_afresh(cli, site, provision, postgres):
    provision("a")
    url = postgres.new_schema()
    assert "restore a backup into it" in cli.fails("devices", "--site", site, "--database", url)
    cli("init", "--site", site.parent / "new", "--database", url)


def test_a_schema_that_was_never_created(cli, postgres, tmp_path):
    url = f"{postgres.new_schema()}_absent"
    assert "create the URL's" in cli.fails("init", "--site", tmp_path / "new", "--database", url)


def test_a_database_that_is_taken_leaves_no_site(cli, site, database, tmp_path):
    init = ["init", "--site", tmp_path / "new", "--database", database]
    assert "belongs to another site" in cli.fails(*init)
    execute(site, "ALTER TABLE pqmqtt_schema RENAME TO invoices")
    assert "another program's tables" in cli.fails(*init)
    assert list((tmp_path / "new").iterdir()) == []


@pytest.mark.parametrize(
    ("url", "status", "message"),
    [
        ("mysql://pqmqtt:{secret}@{place}/postgres", 2, "no database URL"),
        ("host=127.0.0.1 password={secret}", 2, "no database URL"),
        ("postgresql://pqmqtt:a@{secret}@{place}/postgres", 2, "%40"),
        ("postgresql://pqmqtt:1/{secret}@{place}/postgres", 2, "%2F"),
        ("postgresql://pqmqtt:x{secret}/postgres", 2, "check the port"),
        ("postgresql://{place}/postgres?password=a&{secret}", 2, "%26"),
        ("postgresql://pqmqtt:{secret}@{place}/postgres?colour=red", 1, "wrong parameter"),
        ("postgresql://pqmqtt:{secret}@{place}/postgres?sslmode=yes", 1, "correct the URL"),
        ("postgresql://pqmqtt:{secret}@{place}/postgres?connect_timeout=x", 1, "correct the URL"),
        ("postgresql://pqmqtt:{secret}@{place}/postgres?sslmode=require", 1, "TLS"),
        ("postgresql://pqmqtt:{secret}@127.0.0.1:{closed}/postgres", 1, "server is running"),
        ("postgresql://pqmqtt:{secret}@{place}/absent", 1, "createdb"),
        ("postgresql://pqmqtt:x{secret}@{place}/postgres", 1, "check the user and the password"),
        ("postgres://{place}/postgres?user=nobody&password={secret}", 1, "check the user"),
    ],
)
def test_a_wrong_url_is_one_line_without_the_password(cli, site, postgres, url, status, message):
    url = url.format(secret=postgres.password, place=f"{HOST}:{postgres.port}", closed=free_port())
    error = cli.fails("devices", "--site", site, "--database", url, status=status)
    assert message in error
    assert postgres.password not in error


def test_an_unknown_host_is_named(cli, site, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    url = "postgresql://localhost:1/site"
    assert "not known" in cli.fails("devices", "--site", site, "--database", url)


def test_no_other_error_repeats_the_password(cli, site):
    for url in ("postgresql://me:se@cret@localhost/db", "postgresql:///db?password=cret"):
        assert "cret" not in cli.fails("devices", "--site", site, "--databse", url, status=2)
    config = site / CONFIG
    config.write_text(config.read_text().replace('= "sqlite"', '= "pg://me:cret@localhost/db"'))
    error = cli.fails("devices", "--site", site)
    assert "line 14: that is no database URL" in error
    assert "cret" not in error


def test_without_psycopg_the_extra_is_named(cli, site, postgres, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, postgresql.__name__)
    cli("devices", "--site", site)
    url = postgres.url()
    assert ".[postgresql]" in cli.fails("devices", "--site", site, "--database", url)


@pytest.mark.parametrize(("asked", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_durable_whatever_the_server_prefers(site, database, asked, used):
    address = Address.parse(f"{database}%20-csynchronous_commit%3D{asked}")
    with Site(site, address).open_store() as store:
        assert store.db.value("SHOW synchronous_commit") == used


def end_connection(store, postgres):
    backend = store.db.value("SELECT pg_backend_pid()")
    postgres.execute(f"SELECT pg_terminate_backend({backend}, 120000)")


@pytest.mark.usefixtures("database")
@pytest.mark.parametrize("made", [True, False])
def test_a_commit_that_is_never_answered_gives_each_event_once(rig, site, postgres, made):
    device = rig.connected()
    rig.send(device, "signed", sample(0))
    device.receipts.clear()
    rig.clock.now += 1
    rig.store.ingest.feeding, run = True, rig.store.db.run

    def breaking(statement, values=()):
        if statement == "COMMIT":
            del rig.store.db.run
            if made:
                run(statement)
            end_connection(rig.store, postgres)
        return run(statement, values)

    rig.store.db.run = breaking
    with pytest.raises(CommitUncertain):
        rig.send(device, "signed", sample(0) + sample(1))
    assert (device.receipts, query(site, "SELECT count(*) FROM samples")) == ([], [(1 + made,)])
    events = rig.send(device, "signed", sample(1) + sample(2))
    assert names(events) == ["duplicate", "sample", "duplicate", "sample"]
    assert device.receipts == [(1, 0, 2)]
    assert query(site, "SELECT count(*) FROM feed") == [(2,)]


@pytest.mark.usefixtures("database")
def test_a_transaction_does_not_go_on_in_a_new_connection(rig, site, postgres):
    rig.store.claim()
    with pytest.raises(StoreUnavailable), rig.store.db.writing():  # noqa: PT012
        end_connection(rig.store, postgres)
        with pytest.raises(StoreUnavailable):
            rig.store.db.run("DELETE FROM site")
        rig.store.db.run("DELETE FROM site")
    assert rig.store.db.value("SELECT count(*) FROM site") == 1
    with Site(site).open_store() as other:
        assert other.is_claimed()


@pytest.mark.usefixtures("database")
def test_a_failed_transaction_is_never_taken_for_a_commit(rig):
    with pytest.raises(StoreUnavailable), rig.store.db.writing(), suppress(pqmqtt.Error):
        rig.store.db.run("SELECT 1 / 0")


@pytest.mark.usefixtures("database")
def test_a_slow_change_is_not_overtaken_by_a_later_revision(rig, site):
    rig.enrol("a")
    rig.enrol("b")
    revision, run = rig.store.devices.changes(None)[0], rig.store.db.run

    def slow(statement, values=()):
        nonlocal revision
        if statement == "COMMIT":
            with suppress(StoreUnavailable):
                other.devices.revoke("b", 0)
            revision, _ = other.devices.changes(revision)
        return run(statement, values)

    rig.store.db.run = slow
    with Site(site).open_store(patience_s=0) as other:
        rig.store.devices.revoke("a", 0)
        assert other.devices.changes(revision)[1] == ["a"]


@pytest.mark.usefixtures("database")
def test_a_frozen_writer_frees_its_devices(rig, site, monkeypatch):
    rig.enrol()
    with Site(site).open_store(patience_s=120) as other:
        monkeypatch.setattr(postgresql, "FROZEN_MS", 500)
        frozen = Site(site).open_store()
        with pytest.raises(StoreUnavailable), frozen, frozen.db.writing():  # noqa: PT012
            frozen.db.run("UPDATE devices SET highest_boot = 7")
            other.commands.cancel("a", 0)
    assert rig.store.devices.get("a").highest_boot == 0


@contextmanager
def stopped(postgres):
    postgres.stop()
    try:
        yield "cannot be reached"
    finally:
        postgres.start()


@contextmanager
def killed(postgres):
    postgres.kill()
    try:
        yield "cannot be reached"
    finally:
        postgres.start()


@contextmanager
def silent(postgres):
    with postgres.frozen():
        yield "does not answer"


IMPATIENT = (
    sys.executable,
    "-c",
    "from pqmqtt._store import postgresql; postgresql.SILENCE_S = 2; "
    "import runpy; runpy.run_module('pqmqtt', run_name='__main__')",
)


@pytest.mark.usefixtures("database")
@pytest.mark.parametrize("outage", [stopped, killed, silent])
def test_the_subscriber_holds_its_receipts_and_goes_on(site, broker, provision, postgres, outage):
    device = provision("a")
    with Subscriber(site, broker, command=IMPATIENT) as subscriber, Wire(broker) as wire:
        wire.shake_hands(device)
        wire.send(device, "signed-sealed", sample(0))
        wire.until(lambda: device.receipts)
        with outage(postgres) as cause:
            for count in range(1, 30):
                wire.send(device, "signed-sealed", sample(count), qos=count % 3)
            subscriber.until(lambda: any(cause in e["message"] for e in subscriber.of("store")))
            wire.subscribe("a/round/trip")
            assert device.receipts == [(1, 0, 0)]
        # The broker keeps all but QoS 0 frames, and a device resends what has no receipt.
        wire.until(lambda: device.receipted >= {(1, count) for count in range(30) if count % 3})
        for count in range(3, 30, 3):
            wire.send(device, "signed-sealed", sample(count))
        wire.until(lambda: len(device.receipted) == 30)
        subscriber.wait("store", ok=True)
    for stored in (subscriber.of("sample"), export(site)):
        assert sorted(each["count"] for each in stored) == list(range(30))
    assert postgres.password not in subscriber.stderr + str(subscriber.events)
