"""The backup file, and what `backup` and `restore` refuse."""

import hashlib
import json
import os
import random
import shutil
import stat
import time
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from pqmqtt._backup.archive import Backup
from pqmqtt._errors import Error
from pqmqtt._site.folder import DATABASE, Site
from pqmqtt._store import schema, transfer
from tests.subscriber.stores import query
from tests.support.device import sample

both = pytest.mark.usefixtures("database")


@pytest.fixture
def backup(cli, site, rig, tmp_path):
    device = rig.connected()
    rig.send(device, "signed-sealed", sample(1) + sample(2))
    rig.send(device, "sealed", sample(3))
    cli("send", "a", "--site", site, "--text", "hunter2", "--wait", 0)
    cli("backup", "--site", site, "--output", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def contents(folder):
    """Even a reader changes SQLite's shared memory."""
    paths = (path for path in folder.rglob("*") if not path.name.endswith("-shm"))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def exports(cli, folder):
    kinds = ("samples", "evidence", "keys", "gaps", "conflicts")
    return [cli("export", "--site", folder, "--what", what) for what in kinds]


def rewritten(backup, members=(), **fields):
    """With other members or manifest fields, and checksums that fit. None removes a member."""
    with zipfile.ZipFile(backup) as old:
        files = {name: old.read(name) for name in old.namelist()} | dict(members)
    manifest = json.loads(files.pop("manifest.json"))
    files = {name: data for name, data in files.items() if data is not None}
    manifest["sha256"] = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    with zipfile.ZipFile(path := backup.with_name("other.zip"), "w") as new:
        for name, data in {**files, "manifest.json": json.dumps(manifest | fields)}.items():
            new.writestr(name, data)
    return path


@both
@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_site_moves_between_the_databases(cli, site, backup, tmp_path, postgres, target):
    url = postgres.new_schema() if target == "postgresql" else target
    said = cli("restore", backup, "--site", new := tmp_path / "new", "--database", url)
    assert postgres.password not in said + (new / "site.toml").read_text()
    assert exports(cli, new) == exports(cli, site)
    assert Site(new).database.is_sqlite == (target == "sqlite") == (new / DATABASE).exists()
    assert Site(new).kem_keys()[0].seed == Site(site).kem_keys()[0].seed
    for path in [backup, *new.rglob("*")]:
        public = path.name == "site.toml" or path.suffix in (".pub", ".lock")
        assert public or stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    # New rows get ids above the copied ones.
    cli("provision", "b", "--site", new, "--broker", "127.0.0.1", "--output", tmp_path / "b.bin")
    cli("send", "a", "b", "--site", new, "--qos", 0, "--wait", 0)
    assert query(new, "SELECT id, state FROM commands ORDER BY id") == [
        (1, "unconfirmed"),
        (2, "queued"),
        (3, "queued"),
    ]


def test_every_shared_table_is_copied_but_no_waiting_password(site, backup):
    names = query(site, "SELECT name FROM sqlite_master WHERE type = 'table'")
    with zipfile.ZipFile(backup) as archive:
        absent = {name for (name,) in names if f"tables/{name}.jsonl" not in archive.namelist()}
        assert absent == {"site", "sqlite_sequence"}
        assert len(archive.read("tables/commands.jsonl")) < 80


@both
def test_it_is_one_instant_while_others_write(cli, site, rig, tmp_path, monkeypatch):
    dump = transfer.Transfer.dump

    def interrupted(part, table):
        rig.send(rig.connected(f"after-{table.name}"), "signed-sealed", sample(1))
        return dump(part, table)

    rig.send(rig.connected(), "signed-sealed", sample(1))
    before = exports(cli, site)
    monkeypatch.setattr(transfer.Transfer, "dump", interrupted)
    cli("backup", "--site", site, "--output", path := tmp_path / "backup.zip")
    cli("restore", path, "--site", tmp_path / "new", "--database", "sqlite")
    assert exports(cli, tmp_path / "new") == before != exports(cli, site)


@both
def test_both_commands_stream(cli, site, rig, tmp_path):
    rig.enrol()
    with rig.store.db.writing():
        rig.store.db.insert("evidence", [(n, 1, 1, 0, bytes(2500)) for n in range(4000)])
    tracemalloc.start()
    try:
        cli("backup", "--site", site, "--output", path := tmp_path / "backup.zip")
        cli("restore", path, "--site", tmp_path / "new", "--database", "sqlite")
        assert tracemalloc.get_traced_memory()[1] < 6_000_000
    finally:
        tracemalloc.stop()
    assert query(tmp_path / "new", "SELECT sum(length(frame)) FROM evidence") == [(10_000_000,)]


def test_a_backup_that_fails_leaves_nothing(cli, site, backup, tmp_path, monkeypatch):
    before = set(tmp_path.iterdir()), backup.read_bytes()
    assert "never overwritten" in cli.fails("backup", "--site", site, "--output", backup)
    assert "check its folder" in cli.fails("backup", "--site", site, "--output", backup / "x")

    def full(_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in cli.fails("backup", "--site", site, "--output", tmp_path, "--keep", 1)
    assert (set(tmp_path.iterdir()), backup.read_bytes()) == before


def test_keep_deletes_only_this_sites_oldest(cli, site, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    start = f"pqmqtt-{Site(site).config.site_id}"
    kept = [f"{start}-20010103T000000Z.zip", f"{start}-mine.zip", "pqmqtt-1-20010101T000000Z.zip"]
    for name in [*kept, f"{start}-20010101T000000Z.zip", f"{start}-20010102T000000Z.zip"]:
        (folder / name).touch()
    assert cli("backup", "--site", site, "--output", folder, "--keep", 2).count("Deleted") == 2
    [new] = (path for path in folder.iterdir() if path.name not in kept)
    assert zipfile.is_zipfile(new)
    assert len(list(folder.iterdir())) == 4
    cli.fails("backup", "--site", site, "--output", folder / "x.zip", "--keep", 2, status=2)
    cli.fails("backup", "--site", site, "--output", f"{folder}/unmounted/", status=2)


def test_damage_is_refused_or_harmless(backup):
    def read(data):
        backup.write_bytes(data)
        with backup.open("rb") as file:
            found = Backup(backup, file)
            return found.made_s, found.files, {k: list(v) for k, v in found.dumps().items()}

    good = read(whole := backup.read_bytes())
    chance, refused = random.Random(1), 0
    for trial in range(300):
        # The ZIP's directory is at the end.
        at = chance.randrange(len(whole) - 2000 if trial % 2 else 0, len(whole))
        rest = b"" if trial % 10 == 0 else bytes([chance.randrange(256)]) + whole[at + 1 :]
        try:
            assert read(whole[:at] + rest) == good
        except Error:
            refused += 1
    assert refused > 150


@pytest.mark.parametrize(
    ("members", "fields", "why"),
    [
        ({}, {"version": 2}, "upgrade pqmqtt"),
        ({}, {"schema": transfer.VERSION + 1}, "upgrade pqmqtt"),
        ({}, {"made_s": int(time.time()) + 86_400}, "set the clock"),
        ({}, {"sha256": []}, "damaged"),
        ({"tables/keys.jsonl": None}, {}, "damaged"),
        ({"tables/gaps.jsonl": b"[1]\n"}, {}, "damaged"),
        ({"keys/recovery.secret": None}, {}, "missing"),
        *(
            ({name: b"x"}, {}, "no site has")
            for name in ("../x", "keys/../../x", "keys/..", "keys/a/b", "keys\\..\\x", DATABASE)
        ),
    ],
)
def test_a_bad_backup_changes_nothing(cli, site, backup, tmp_path, members, fields, why):
    other = rewritten(backup, members, **fields)
    before = contents(tmp_path)
    assert why in cli.fails("restore", other, "--site", tmp_path / "new")
    assert why in cli.fails("restore", other, "--site", site, "--replace")
    assert contents(tmp_path) == before


def test_other_files_are_named_as_no_backup(cli, site, tmp_path):
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    for path in (site / DATABASE, site / "site.toml", tmp_path / "empty.zip"):
        assert "is no backup" in cli.fails("restore", path, "--site", tmp_path / "new")
    assert "check the path" in cli.fails("restore", tmp_path / "no", "--site", tmp_path / "new")


@both
def test_a_later_release_migrates_it(cli, site, backup, tmp_path, postgres, monkeypatch):
    url = "sqlite" if Site(site).database.is_sqlite else postgres.new_schema()
    step = ["ALTER TABLE devices RENAME COLUMN health TO vigour"]
    later = schema.LAYOUT._replace(migrations=[*schema.LAYOUT.migrations, step])
    monkeypatch.setattr(schema, "LAYOUT", later)
    cli("restore", backup, "--site", tmp_path / "new", "--database", url)
    assert query(tmp_path / "new", "SELECT name, vigour FROM devices") == [("a", None)]


@both
def test_what_is_there_is_never_overwritten(cli, site, rig, backup, tmp_path, database):
    assert "--replace" in cli.fails("restore", backup, "--site", site)
    if database != "sqlite":
        assert "--keep-database" in cli.fails("restore", backup, "--site", tmp_path / "new")
        assert not (tmp_path / "new").exists()
    rig.store.claim()
    for options in (["--database", "sqlite"], ["--keep-database"]):
        assert "stop it first" in cli.fails(
            "restore", backup, "--site", site, "--replace", *options
        )
    assert not list(site.glob("*restore*"))


@both
def test_lost_files_go_back_beside_a_surviving_database(cli, site, rig, backup):
    rig.send(rig.connected("b"), "signed-sealed", sample(9))
    before = exports(cli, site)
    shutil.rmtree(site / "keys")
    (site / "site.toml").unlink()
    assert "are lost" not in cli("restore", backup, "--site", site, "--keep-database")
    assert exports(cli, site) == before


@pytest.mark.parametrize("old", ["damaged", "another site"])
def test_a_site_that_is_of_no_use_is_only_set_aside(cli, site, backup, tmp_path, old):
    if old == "damaged":
        cli("restore", backup, "--site", folder := tmp_path / "old")
        (folder / DATABASE).write_bytes(b"x" * 5000)
    else:
        cli("init", "--site", folder := tmp_path / "old")
    (folder / "notes.txt").touch()
    before = {path.relative_to(folder): data for path, data in contents(folder).items()}
    said = cli("restore", backup, "--site", folder, "--replace")
    assert old in said
    assert "revocations are undone" in said
    assert exports(cli, folder) == exports(cli, site)
    assert Site(folder).kem_keys()[0].seed == Site(site).kem_keys()[0].seed
    [aside] = folder.glob("before-restore-*")
    after = {path.relative_to(aside): data for path, data in contents(aside).items()}
    assert [str(path) for path in before if before[path] != after.get(path)] == ["notes.txt"]


def test_a_killed_subscribers_log_is_merged_and_set_aside(cli, site, rig, backup, tmp_path):
    rig.send(rig.connected("b"), "signed-sealed", sample(9))
    killed = shutil.copytree(site, tmp_path / "killed")
    assert (killed / f"{DATABASE}-wal").stat().st_size
    cli("restore", backup, "--site", killed, "--replace")
    assert query(killed, "SELECT name FROM devices ORDER BY name") == [("a",), ("b",)]
    assert exports(cli, next(killed.glob("before-restore-*"))) == exports(cli, site)


def test_a_move_that_fails_is_undone(cli, backup, tmp_path, monkeypatch):
    cli("restore", backup, "--site", folder := tmp_path / "old")
    before, rename = contents(folder), Path.rename

    def busy(path, target):
        if path.name == "site.toml" and path.parent.name.startswith(".restore-"):
            raise OSError(16, os.strerror(16), str(path))
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", busy)
    assert "busy" in cli.fails("restore", backup, "--site", folder, "--replace")
    assert contents(folder) == before
