"""The rows of the table in docs/design/security.md, one at a time."""

import copy
import dataclasses
import json
import sqlite3
import time
from contextlib import closing

import pytest

from pqmqtt._errors import Error
from pqmqtt._fleet import remote
from pqmqtt._protocol import commands, frames
from pqmqtt._protocol.model import Mode
from pqmqtt._site.folder import DATABASE, Site
from tests.subscriber.announcing import announce, new_keys, order, rotate
from tests.subscriber.freeze import FROZEN, thaw_sqlite
from tests.subscriber.holders import MODES, Estate, status
from tests.subscriber.rig import SECOND, START, enrolment, names
from tests.subscriber.stores import execute, query
from tests.support.device import health, probe, sample
from tests.support.harness import Harness

both = pytest.mark.usefixtures("database")
MOST = 2**32 - 1


@pytest.fixture
def estate(rig, site_keys):
    return Estate(rig.store, site_keys)


def refusals(rig, device):
    successor = rig.device(key_id=device.key_id + 1)
    events = announce(rig, device, device, successor, body=new_keys(successor))
    return [each["detail"].partition(":")[0] for each in events]


@both
def test_an_order_is_good_for_one_rotation(rig):
    first = rig.connected()
    assert refusals(rig, first) == ["no rotation was ordered"]
    assert rig.output.downlinks == []
    rig.store.commands.queue([("a", commands.rotate())], 0)
    rig.store.commands.cancel("a", 0)
    assert refusals(rig, first) == ["no rotation was ordered"]
    # The device answers both orders with the same keys.
    order(rig)
    assert refusals(rig, rotate(rig, first)) == ["no rotation was ordered"]


@both
def test_an_order_does_not_outlast_its_board(rig):
    rig.enrol()
    order(rig)
    rig.store.devices.enrol([enrolment(board := rig.device(key_id=2))], 1, replace=True)
    rig.shake_hands(board)
    assert refusals(rig, board) == ["no rotation was ordered"]


@both
def test_revoke_takes_unordered_successors_and_names_the_others(rig, cli, site):
    second = rotate(rig, rig.connected())
    said = cli("revoke", "a", "--site", site, "--key-id", 1)
    assert "Still in use: key 2." in said
    assert "Also" not in said
    rig.shake_hands(second)
    execute(site, f"UPDATE devices SET restored_us = {START}")
    announce(rig, second, second, third := rig.device(key_id=3), body=new_keys(third))
    rig.deliver(third, third.hello())
    rig.send(third, "sealed", probe())
    assert refusals(rig, third) == ["no rotation was ordered"]
    fourth = rotate(rig, third)
    said = cli("revoke", "a", "--site", site, "--key-id", 1)
    assert "Also revoked key 3 and key 4," in said
    assert "Still" not in said
    assert names(rig.send(fourth, "signed", sample(1))) == ["revoked"]


@both
def test_a_revoked_key_is_not_enrolled_under_another_id(rig):
    device = rig.enrol()
    rig.store.devices.revoke("a", 0, 1)
    device.key_id = 2
    with pytest.raises(Error, match="revoked key 1"):
        rig.store.devices.enrol([enrolment(device)], 1, replace=True)


def test_a_voucher_exposes_the_key_that_announced_an_unused_one(estate):
    thief = copy.copy(board := estate.provision())
    backup = estate.backup()
    order(estate)
    board, _ = estate.announce(board)
    estate.restore(backup)
    unused, _ = estate.announce(thief)
    assert names(estate.introduce(board)) == ["revoked"]
    assert not estate.stores(thief)
    assert not estate.stores(unused)
    assert estate.stores(estate.provision())


def test_an_image_with_no_keys_voids_earlier_vouchers(estate):
    backup, stolen = estate.backup(), estate.provision()
    estate.restore(backup)
    estate.provision(device_keys=True)
    assert names(estate.introduce(stolen)) == ["unknown-key"]
    assert not estate.stores(stolen)


def test_a_board_with_its_own_keys_is_enrolled_after_a_revocation(estate):
    estate.provision()
    estate.store.devices.revoke("a", estate.tick(), 1)
    board = estate.provision(device_keys=True)
    estate.store.devices.enrol([enrolment(board, MODES)], estate.tick())
    assert estate.stores(board)


@pytest.mark.parametrize(("days", "event"), [(29, "recovered"), (30, "unknown-key")])
def test_vouchers_are_taken_for_thirty_days(estate, days, event):
    backup, board = estate.backup(), estate.provision()
    estate.restore(backup)
    estate.tick(days * 86_400)
    assert names(estate.introduce(board)) == [event]


def test_a_device_that_the_backup_lacked_repeats_no_boot(estate):
    backup, board = estate.backup(), estate.provision()
    estate.restore(backup)
    estate.introduce(board)
    estate.connect(board)
    assert board.welcome[1:] == (estate.keyring.restored_s,) * 2


@both
def test_a_mode_that_was_removed_stays_so(rig, cli, site, tmp_path):
    device = rig.enrol()
    cli("backup", "--site", site, "--output", backup := tmp_path / "backup.zip")
    rig.store.devices.enrol([enrolment(device, [Mode.SEALED])], 1, replace=True)
    rig.store.close()
    said = cli("restore", backup, "--site", site, "--replace", "--database", "sqlite")
    assert "plain" not in said
    with Site(site).open_store() as store:
        assert store.devices.get("a").enrolment.modes == {Mode.SEALED}
    # The backup alone cannot know.
    said = cli("restore", backup, "--site", tmp_path / "new", "--database", "sqlite")
    assert "anyone can write as a," in said


@both
def test_a_jump_is_not_followed(rig):
    device = rig.enrol()
    rig.shake_hands(device, boot=5)
    events = rig.send(device, "sealed", probe(boot=MOST) + status(MOST) + sample(1, boot=MOST))
    assert names(events) == ["sample"]
    for _ in range(2):
        rig.shake_hands(device)
        assert device.welcome[1:] == (5, 0)
        rig.restart()
    # As a device has them that a restored site has served.
    rig.shake_hands(device, boot=START // SECOND + 5 * 1024)
    rig.send(device, "sealed", status(START // SECOND))
    rig.shake_hands(device)
    assert device.welcome[1:] == (START // SECOND + 5 * 1024, START // SECOND)


@both
def test_a_new_image_mends_a_ruined_name(managed, tmp_path):
    pair = managed()
    pair.queue(commands.application(b"before"))
    pair.submit(1, every=1)
    execute(
        pair.site.folder,
        f"UPDATE devices SET highest_boot = {MOST}, command_counter = {MOST}",
        f"INSERT INTO latest VALUES (1, 16, 0, {MOST}, 0, 0, 1, 0)",
    )
    pair.restart_subscriber()
    pair.reboot()
    pair.run(1)
    image = tmp_path / "new.bin"
    assert pair.cli("provision", "a", "--replace", "--broker", "127.0.0.1", "--output", image) == 0
    pair.device = pair.enter_context(Harness(image.read_bytes(), managed=True))
    pair.start().submit(1, every=1)
    command = pair.queue(commands.application(b"after"))
    pair.until(lambda: pair.state(command) == "done")
    assert [each["boot"] for each in pair.of("sample")] == [1024, 2048]
    assert pair.store.commands.get(command).counter == 2
    assert query(pair.site.folder, "SELECT * FROM latest") == []


def test_an_earlier_releases_orders_and_decisions_are_inferred(tmp_path):
    folder = thaw_sqlite(FROZEN / "2", tmp_path / "thawed")
    with closing(sqlite3.connect(folder / DATABASE)) as old, old:
        # One order made key 2, and the other is still to be used.
        old.execute("UPDATE commands SET operation = 2")
    rows = query(folder, "SELECT decided_us, orders_used FROM devices WHERE name = 'shed'")
    assert (rows, query(folder, "SELECT ordered FROM rotations")) == ([(1, 1)], [(1,)])


def state(cli, site):
    return json.loads(cli("devices", "--site", site, "--json"))["state"]


def test_two_boards_with_one_image_are_named(managed, cli):
    pair = managed()
    boards = [pair.device, pair.enter_context(Harness(pair.device.image, managed=True, seed=9))]
    pair.device = boards[1]
    pair.start()
    for _ in range(40):
        pair.now += SECOND
        for pair.device in boards:
            pair.device.now += SECOND
            pair.run(0)
    assert "two boards" in pair.of("cloned")[0]["message"]
    assert state(cli, pair.site.folder) == "cloned"
    assert "two boards" in cli("devices", "--site", pair.site.folder)
    pair.run(3700)
    assert state(cli, pair.site.folder) == "active"


@both
def test_a_late_probe_is_no_second_board(rig, cli, site):
    device = rig.connected()
    rig.clock.now += 10 * SECOND
    late, later = (device.frame("sealed", probe(seconds * SECOND)) for seconds in (10, 15))
    rig.shake_hands(device, t1=10 * SECOND)
    rig.clock.now += 20 * SECOND
    assert (rig.deliver(device, late), state(cli, site)) == ([], "active")
    assert (names(rig.deliver(device, later)), state(cli, site)) == (["cloned"], "cloned")
    rig.store.devices.enrol([enrolment(rig.device(key_id=2))], 1, replace=True)
    assert state(cli, site) == "active"


@pytest.mark.parametrize(
    ("sessions", "cloned"),
    [
        pytest.param([(1024, 1), (2048, 1), (3072, 2)], True, id="two boards"),
        pytest.param([(1024, 1), (2048, 1), (3072, 1)], False, id="erased twice"),
        pytest.param([(1024, 1), (1024, 2), (1025, 1), (1025, 2)], False, id="renewed"),
        pytest.param([(2048, None), (3072, 6)], False, id="a reply is lost"),
    ],
)
def test_boards_that_shake_hands_at_once_show_by_their_boots(rig, sessions, cloned):
    device, events = rig.enrol(), []
    for boot, made in sessions:
        rig.deliver(device, device.hello())
        events += rig.send(device, "sealed", probe(boot=boot))
        if made:
            events += rig.send(device, "sealed", health({7: made}) + probe(boot=boot))
    assert ("cloned" in names(events)) == cloned


def test_a_clock_past_2106_gives_one_line(managed, cli, tmp_path, monkeypatch):
    pair = managed()
    cli("backup", "--site", pair.site.folder, "--output", backup := tmp_path / "backup.zip")
    monkeypatch.setattr(time, "time_ns", lambda: 2**32 * 10**9)
    monkeypatch.setattr(time, "time", lambda: 2**32)
    assert "2106" in cli.fails("send", "a", "--site", pair.site.folder, "--qos", 0)
    assert "2106" in cli.fails("restore", backup, "--site", tmp_path / "new")
    key_id, key = pair.site.signing_key(pair.store.devices.get("a").enrolment.signature)
    assert frames.parse(commands.signed("a", 1, commands.rotate(), key_id, key, 2**32)).time == 0


def test_a_refusal_has_one_cause(rig):
    def cause(command):
        [queued] = rig.store.commands.queue([("a", command)], 0)
        return remote.explain(rig.store, *rig.store.commands.end(queued, commands.State.REFUSED, 0))

    device = rig.enrol()
    assert cause(commands.application(b"open")) == "the device's application refused it"
    assert "entropy" in cause(commands.rotate())
    last = dataclasses.replace(enrolment(device), keys=enrolment(rig.device(key_id=0xFFFF)).keys)
    rig.store.devices.enrol([last], 0, replace=True)
    assert "last key id" in cause(commands.rotate())
