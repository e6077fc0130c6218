"""The queue and `send`, against the C publisher."""

import json
import subprocess

import pytest

from pqmqtt._cli import main
from pqmqtt._fleet import remote
from pqmqtt._protocol import commands
from pqmqtt._protocol.model import Mode
from pqmqtt._site.folder import DATABASE, Site
from tests.subscriber.stores import execute, locked, query

pytestmark = pytest.mark.usefixtures("database")


def test_commands_arrive_in_order_with_their_outcomes(managed):
    pair = managed("--modes", "signed-sealed,sealed")
    ids = [
        pair.queue(commands.change(mode=Mode.SEALED, interval_ms=250, qos=2, batch=7)),
        pair.queue(commands.application(b"open")),
        pair.queue(commands.Command(0x7E, b"", "from a later version")),
        pair.queue(commands.Command(commands.Operation.SET, b"\x01\x00\x01b", "rename")),
        pair.queue(commands.change(batch=None)),
    ]
    pair.run(0)
    states = ["done", "done", "unknown", "invalid", "done"]
    assert [(e["id"], e["state"]) for e in pair.of("command")] == [*zip(ids, states, strict=True)]
    assert pair.overview.status[5:9] == (Mode.SEALED, 2, 250, 1)
    assert pair.device.commands == [b"open"]


@pytest.mark.parametrize("lost", [{0}, {1}, set(range(12))])
def test_a_command_is_repeated_and_obeyed_once(managed, lost):
    pair = managed("--probe-interval", 60)
    pair.carried, pair.fault = 0, lambda number, frame: None if number in lost else frame
    command = pair.queue(commands.application(b"once"))
    pair.until(lambda: pair.state(command) == "done", 6 if len(lost) == 1 else 900)
    assert pair.device.commands == [b"once"]


def test_a_silent_device_is_not_sent_commands_for_ever(managed):
    pair = managed()
    pair.fault, pair.down = lambda *_: None, []
    pair.queue(commands.rotate())
    pair.run(600)
    assert len(pair.down) == 4


def test_a_restarted_subscriber_learns_the_outcome(managed):
    pair = managed()
    pair.carried, pair.fault = 0, lambda number, frame: frame if number == 0 else None
    command = pair.queue(commands.application(b"once"))
    pair.run(0)
    assert pair.state(command) == "sent"
    pair.fault = lambda _, frame: frame
    pair.restart_subscriber()
    pair.until(lambda: pair.state(command) == "done")
    assert pair.device.commands == [b"once"]


def test_a_store_that_is_behind_reuses_no_counter(managed):
    pair = managed()
    for text in (b"1", b"2"):
        pair.queue(commands.application(text))
    pair.run(0)
    execute(pair.site.folder, "DELETE FROM commands", "UPDATE devices SET command_counter = 0")
    pair.restart_subscriber()
    command = pair.queue(commands.application(b"3"))
    pair.until(lambda: pair.state(command) == "done")
    assert (pair.store.commands.get(command).counter, pair.device.commands[2:]) == (3, [b"3"])


def test_a_locked_store_delays_commands_and_loses_none(managed):
    pair = managed()
    pair.store = pair.enter_context(pair.site.open_store(patience_s=0))
    pair.restart_subscriber()
    pair.reboot()
    pair.run(0)
    command = pair.queue(commands.application(b"later"))
    with locked(pair.site.folder):
        assert pair.service.commit().downlinks == []
    pair.run(0)
    assert pair.state(command) == "done"


@pytest.mark.parametrize(("reachable", "outcome"), [(True, "done"), (False, "rolled-back")])
def test_a_wifi_password_leaves_no_trace(managed, tmp_path, capsys, reachable, outcome):
    def stored():
        if not pair.site.database.is_sqlite:
            rows = query(pair.site.folder, "SELECT locked FROM commands")
            return b"".join(each or b"" for (each,) in rows)
        # Closing a copy of the descriptor in this process would drop SQLite's locks.
        copy = tmp_path / "copy"
        subprocess.run(["cp", "-rT", pair.site.folder, copy], check=True)
        return b"".join(path.read_bytes() for path in copy.glob(f"{DATABASE}*"))

    pair = managed()
    (tmp_path / "wifi").write_text("correct horse\n")
    wifi = ["--ssid", "barn", "--wifi-password-file", tmp_path / "wifi"]
    assert pair.cli("send", "a", *wifi, "--wait", 0) == 0
    argument = pair.store.commands.get(1).locked
    assert argument in stored()
    assert b"correct horse" not in stored()
    pair.run(0 if reachable else 130)
    pair.device.link(True)
    pair.until(lambda: pair.state(1).final)
    assert pair.state(1) == outcome
    assert (b"correct horse" in pair.device.read_flash()) == reachable
    assert argument not in stored()
    assert pair.cli("devices", "a") == 0
    said = "".join(capsys.readouterr()) + json.dumps(pair.events)
    assert "ssid=barn" in said
    assert "horse" not in said


def test_send_waits_for_the_outcome(managed):
    pair = managed()
    command = commands.change(qos=0)
    result = remote.send(pair.site, pair.store, "a", command, 100, pause=pair.run)
    assert (result.state, remote.explain(pair.store, result)) == ("done", "done")


def test_send_says_why_nothing_happens(managed, cli, provision, site):
    provision("b")
    assert main(["send", "b", "--site", str(site), "--qos", "0"]) == 1
    with Site(site).open_store() as store:
        assert "no subscriber is running" in remote.explain(store, store.commands.get(1))
        store.claim()
        assert "never been heard" in remote.explain(store, store.commands.get(1))
    pair = managed()
    pair.store.claim()
    result = remote.send(pair.site, pair.store, "a", commands.rotate(), 0)
    assert "has not answered" in remote.explain(pair.store, result)


def test_cancelling_frees_the_queue(managed):
    pair = managed()
    pair.fault = lambda *_: None
    ids = [pair.queue(commands.application(text)) for text in (b"1", b"2")]
    pair.run(0)
    assert pair.cli("send", "a", "--cancel") == 0
    assert list(map(pair.state, ids)) == ["unconfirmed", "cancelled"]
    pair.fault = lambda _, frame: frame
    pair.queue(commands.application(b"3"))
    pair.run(0)
    assert pair.device.commands == [b"3"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("a", 2, "give settings"),
        ("a --qos 1 --text x", 2, "give settings"),
        ("--qos 1", 2, "--all"),
        ("a --all --qos 1", 2, "--all"),
        ("a --hex 0g", 2, "hex digits"),
        ("a --open-wifi", 2, "--ssid"),
        ("a --text " + "x" * 1025, 1, "up to 1024"),
        ("a --mode plain", 1, "not enrolled for plain"),
        ("a nobody --qos 1", 1, "nobody is not enrolled"),
        ("a gone --qos 1", 1, "gone was revoked"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_command_is_queued_for_no_one(cli, site, provision, options, status, message):
    provision("a")
    provision("gone")
    cli("revoke", "gone", "--site", site)
    assert message in cli.fails("send", "--site", site, *options.split(), status=status)
    assert json.loads(cli("devices", "a", "--site", site, "--json"))["commands"] == []
