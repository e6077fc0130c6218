"""Freezes a small site as this release stores it, for test_releases.py.

python -m tests.subscriber.freeze

Run it before a release that adds a schema step. What it has written is never changed.
"""

import io
import json
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, redirect_stdout
from dataclasses import replace
from pathlib import Path

from pqmqtt._cli import main
from pqmqtt._protocol import commands
from pqmqtt._protocol.limits import Limit
from pqmqtt._protocol.update import Facts, Version
from pqmqtt._site.folder import DATABASE, Site
from pqmqtt._site.rules import Rules
from pqmqtt._store import Description, schema
from pqmqtt._store.address import Address
from tests.subscriber.announcing import announce, new_keys
from tests.subscriber.rig import SECOND, Rig, enrolment
from tests.support.device import gap, health, number, probe, sample, tlv
from tools.support.postgres import Postgres, find_tool

FROZEN = Path(__file__).with_name("frozen")
REPORTS = (
    "export",
    "export --what gaps",
    "export --what conflicts",
    "alerts --json",
    "devices --json",
    "devices shed --json",
)


def shed(rig, key_id):
    seed = bytes([key_id])
    return rig.device("shed", key_id=key_id, seeds=(seed * 32, seed * 64))


def run(*arguments):
    with redirect_stdout(io.StringIO()) as output:
        assert main(list(map(str, arguments))) == 0
    return output.getvalue()


def reports(*where):
    return {
        each: list(map(json.loads, run(*each.split(), *where).splitlines())) for each in REPORTS
    }


def _live(site, store):
    """Puts something in every table that outlasts a subscriber."""
    rig = Rig(store, site.kem_keys())
    old, new = shed(rig, 1), shed(rig, 2)
    store.devices.enrol([enrolment(old), enrolment(rig.device("gone"), with_kem=False)], 1)
    store.devices.revoke("gone", 2)
    rig.shake_hands(old)
    rig.send(old, "sealed", sample(0) + sample(1))
    rig.clock.now += SECOND
    store.pruning.prune(rig.clock.unix_us())
    readings = number(0x10, -1_500_000) + number(0x40, 1, 2) + tlv(0x7F, b"\0'\\\xff")
    rig.send(old, "signed", sample(3, readings, time_us=rig.clock.unix_us()) + sample(4))
    [first] = store.commands.queue([("shed", commands.rotate())], 3)
    announce(rig, old, old, new, body=new_keys(new))
    rig.deliver(new, new.hello())
    rig.send(new, "sealed", probe())
    store.ingest.feeding = True
    rig.send(new, "sealed", sample(4, b"") + sample(0, boot=7) + gap((1, 5), (1, 9), 5))
    rig.send(new, "sealed", health({3: 12}))
    store.db.run("INSERT INTO latest VALUES (1, 16, 0, 1, 3, 0, 1, -1500000)")
    store.commands.start({"shed": None}, 4)
    store.commands.end(first, commands.State.DONE, 5)
    waiting = replace(commands.application(b"open"), argument=site.keyring().lock("shed", b"open"))
    store.commands.queue([("shed", waiting)], 6)
    store.devices.describe("shed", Description("Tool shed", "Garden", 1000))
    rig.restart(rules=lambda: (Rules((Limit(0x10, None, 0),), webhook="http://127.0.0.1/"), None))
    rig.send(new, "signed", sample(1, boot=7))
    rig.service.finish()
    store.rollouts.start(b"image", Facts(Version(1, 2, 3), "board", 5, bytes(32)), ["shed"], 7)


def _sqlite_dump(path):
    with closing(sqlite3.connect(path)) as database:
        marks = ("application_id", "user_version")
        lines = [f"PRAGMA {m} = {database.execute(f'PRAGMA {m}').fetchone()[0]};" for m in marks]
        return "\n".join([*lines, *database.iterdump(), ""])


def _postgresql_dump(url):
    command = [find_tool("pg_dump"), "--inserts", "--no-owner", url]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return "".join(f"{line}\n" for line in lines if line and not line.startswith(("--", "\\")))


def thaw_sqlite(frozen, folder):
    shutil.copytree(frozen / "site", folder)
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        database.executescript(f"PRAGMA journal_mode = WAL; {(frozen / 'sqlite.sql').read_text()}")
    return folder


def freeze():
    (target := FROZEN / str(len(schema.LAYOUT.migrations))).mkdir()
    with tempfile.TemporaryDirectory() as temporary, Postgres() as server:
        run("init", "--site", folder := Path(temporary) / "site")
        with (folder / "site.toml").open("a") as config:
            config.write('0x40 = "door"\n')
        for database in (url := server.new_database(), "sqlite"):
            with (site := Site(folder, Address.parse(database))).open_store() as store:
                _live(site, store)
        (target / "postgresql.sql").write_text(_postgresql_dump(url))
        (target / "sqlite.sql").write_text(_sqlite_dump(folder / DATABASE))
        said = reports("--site", folder, "--database", "sqlite")
        (target / "reports.json").write_text(f"{json.dumps(said, indent=1)}\n")
        shutil.copytree(folder, target / "site", ignore=shutil.ignore_patterns("pqmqtt.*", "*.pub"))


if __name__ == "__main__":
    freeze()
