"""A command that is told to stop leaves no partial file."""

import os
import signal
import subprocess
import sys

import pytest

from pqmqtt._site.folder import Site

# Runs a command once for each signal and each call of os.fsync, and there signals it, twice.
SWEEP = """
import itertools, os, shutil, signal, sys
from pathlib import Path
from pqmqtt._cli import main

def run(number, at):
    calls, unlink = itertools.count(), os.unlink

    def again(*arguments, **options):
        os.kill(os.getpid(), number)
        unlink(*arguments, **options)

    def signalling(descriptor):
        if next(calls) == at:
            Path("../signalled").touch()
            os.unlink = again
            os.kill(os.getpid(), number)

    os.fsync = signalling
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.SIG_DFL)
    os._exit(main(sys.argv[2:]))

for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    for at in map(int, sys.argv[1].split(",")):
        folder = shutil.copytree("start", f"run-{number.name}-{at}")
        if os.fork() == 0:
            os.chdir(folder)
            run(number, at)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        os.unlink("signalled")
        print(folder, status, flush=True)
"""


def files(folder):
    paths = (path for path in folder.rglob("*") if path.suffix != ".lock")
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def sweep(cli, site, provision, tmp_path):
    """Gives the folder that each run left, and its status."""
    provision("old")
    (start := tmp_path / "start").mkdir()
    cli("backup", "--site", site, "--output", start / "old.zip")
    site.rename(start / "site")
    (start / "fleet.csv").write_text("name\na\nb\n")

    def run(command, steps):
        done = subprocess.run(
            [sys.executable, "-c", SWEEP, steps, *command.split()],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=True,
        )
        assert "Traceback" not in done.stderr
        lines = [line.split() for line in done.stdout.splitlines() if line.startswith("run-")]
        assert len(lines) == 3 * len(steps.split(","))
        return [(tmp_path / name, int(status)) for name, status in lines]

    return run


FLEET = "provision --csv fleet.csv --output images --site site --broker 127.0.0.1"


@pytest.mark.parametrize(
    ("command", "steps"),
    [
        ("backup --site site", "0"),
        ("restore old.zip --site site --replace", "0,7"),
        (FLEET, "0,3"),
    ],
    ids=["backup", "restore", "provision"],
)
def test_nothing_stays(sweep, tmp_path, command, steps):
    for folder, status in sweep(command, steps):
        assert status == 1
        assert files(folder) == files(tmp_path / "start")


@pytest.mark.parametrize(
    "command", ["init --site new", "rotate --site site --site-keys", "revoke old --site site"]
)
def test_no_hidden_draft_stays(sweep, command):
    for folder, status in sweep(command, "0"):
        assert (status, [*folder.rglob(".*"), *folder.glob("new/*")]) == (1, [])


def test_an_enrolment_that_has_begun_keeps_its_images(sweep):
    for folder, status in sweep(FLEET, "4"):
        with Site(folder / "site").open_store() as store:
            assert [each.name for each in store.reports.overview()] == ["a", "b", "old"]
        assert (status, sorted(os.listdir(folder / "images"))) == (0, ["a.uf2", "b.uf2"])


def test_a_hangup_is_still_ignored_under_nohup(cli, site, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGHUP))
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert "Wrote" in cli("backup", "--site", site, "--output", tmp_path / "site.zip")
    finally:
        signal.signal(signal.SIGHUP, before)
