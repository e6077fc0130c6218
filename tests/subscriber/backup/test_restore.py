"""An older backup reuses no counter and locks no device out: the C publisher, on modelled flash."""

import itertools
import shutil
import time

import pytest

from pqmqtt._protocol import commands, frames
from pqmqtt._site.folder import Site
from pqmqtt._site.keyring import GENERATIONS_AHEAD
from tests.pqmqtt import pair as pairs
from tests.support.harness import Harness

both = pytest.mark.usefixtures("database")


class Story:
    """A site and its device, whose every command sees the simulated clock."""

    def __init__(self, managed, cli, folder, empty_database, monkeypatch):
        self.cli, self._folder, self._empty_database = cli, folder, empty_database
        self._numbers = itertools.count()
        self.pair, self.signed = None, {}
        epoch_us = time.time_ns() // 1000 - 86_400 * pairs.SECOND
        monkeypatch.setattr(pairs, "EPOCH_US", epoch_us)
        monkeypatch.setattr(time, "time_ns", lambda: 1000 * (epoch_us + self._elapsed_us()))
        monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
        sign = commands.signed

        def watched(device, counter, command, *rest):
            assert self.signed.setdefault(counter, command) == command, "a counter was reused"
            return sign(device, counter, command, *rest)

        monkeypatch.setattr(commands, "signed", watched)
        self.pair = managed()

    def _elapsed_us(self):
        return self.pair.now if self.pair else 0

    def run(self, *arguments):
        self.pair.run(0.001)
        return self.cli(*arguments, "--site", self.pair.site.folder)

    def backup(self):
        self.run("backup", "--output", path := self._folder / f"{next(self._numbers)}.zip")
        return path

    def restore(self, backup, *, site_survives=False):
        pair, folder = self.pair, self.pair.site.folder
        pair.store.close()
        pair.now += 1000
        if not site_survives:
            shutil.rmtree(folder)
        where = ["--site", folder, "--database", self._empty_database()]
        said = self.cli("restore", backup, *where, *["--replace"] * site_survives)
        pair.site = Site(folder)
        pair.store = pair.enter_context(pair.site.open_store())
        pair.restart_subscriber()
        pair.events.clear()
        pair.now += 1000
        return said

    def command(self):
        text = f"command {next(self._numbers)}".encode()
        self.pair.queue(commands.application(text))
        return text

    def rotate(self):
        key_id = self.pair.overview.key_ids[0] + 1
        self.pair.run(1)
        self.pair.queue(commands.rotate())
        self.pair.until(lambda: self.pair.overview.key_ids == (key_id,))

    def rotate_site(self, *options):
        self.run("rotate", "--site-keys", *options)
        self.pair.until(lambda: self.pair.site.keyring().are_newest(self.pair.overview.site_keys))
        self.pair.until(lambda: not self.pair.overview.commands)
        self.run("rotate", "--drop-old-site-keys")

    def new_board(self, *options):
        """Puts a newly provisioned board on the link, and returns the old one."""
        image = self._folder / f"{next(self._numbers)}.bin"
        self.run("provision", "a", "--broker", "127.0.0.1", "--output", image, *options)
        return self.plug(self.pair.enter_context(Harness(image.read_bytes(), managed=True)))

    def plug(self, board):
        old, self.pair.device = self.pair.device, board
        self.pair.reboot()
        return old

    def check_it_works(self):
        pair, before = self.pair, len(self.pair.of("sample"))
        pair.until(lambda: pair.device.submit(pairs.READING) == 0)
        pair.until(lambda: len(pair.of("sample")) > before)
        text = self.command()
        pair.until(lambda: not pair.overview.commands)
        assert pair.device.commands.count(text) == 1
        assert not pair.of("conflict")

    def check_it_is_shut_out(self, reason):
        self.pair.events.clear()
        self.pair.reboot()
        self.pair.run(300)
        assert not self.pair.of("session")
        assert reason in {event["reason"] for event in self.pair.of("rejected")}

    def introduction(self):
        """As a hostile broker would record it, by making an outage."""
        self.pair.fault = lambda *_: None
        self.pair.up.clear()
        self.pair.run(300)
        self.pair.fault = lambda _, frame: frame
        return next(each.payload for each in self.pair.up if each.payload[0] == frames.INTRODUCTION)


@pytest.fixture
def story(managed, cli, tmp_path, request, monkeypatch):
    def empty_database():
        if "database" in request.fixturenames and request.getfixturevalue("database") != "sqlite":
            return request.getfixturevalue("postgres").new_schema()
        return "sqlite"

    return Story(managed, cli, tmp_path, empty_database, monkeypatch)


@both
def test_a_command_is_neither_repeated_nor_its_counter_reused(story):
    pair = story.pair
    story.check_it_works()
    pair.fault = lambda *_: None
    waiting = story.command()
    backup = story.backup()
    pair.fault = lambda _, frame: frame
    story.check_it_works()
    for _ in range(3):
        # The broker keeps this one back, so the device never reports its counter.
        pair.fault = lambda _, frame: frame if len(frame) < 2400 else None
        withheld, signed = story.command(), len(story.signed)
        pair.until(lambda: len(story.signed) > signed)  # noqa: B023
        assert "unconfirmed: 1." in story.restore(backup)
        assert pair.store.commands.latest("a", 1)[0].state == "unconfirmed"
        pair.fault = lambda _, frame: frame
        pair.reboot()
        # More commands than seconds.
        for _ in range(10):
            story.command()
        pair.until(lambda: not pair.overview.commands)
        assert withheld not in pair.device.commands
    story.check_it_works()
    assert pair.device.commands.count(waiting) == 1


def test_a_board_that_is_erased_twice_repeats_no_boot(story):
    backup, boots = story.backup(), set()
    for _ in range(3):
        story.pair.device.erase()
        story.pair.reboot()
        story.check_it_works()
        boots.add(story.pair.of("sample")[-1]["boot"])
        story.restore(backup)
    assert len(boots) == 3


@pytest.mark.parametrize(("device", "site"), [(1, 0), (2, 0), (0, 1), (2, 3)])
def test_the_backup_alone_catches_up_with_rotations_twice(story, device, site):
    pair, backup = story.pair, story.backup()
    for round_ in (1, 2):
        for _ in range(device):
            story.rotate()
        for _ in range(site):
            story.rotate_site()
        held = pair.overview.site_keys
        story.restore(backup)
        story.check_it_works()
        key_id = 1 + round_ * device
        assert [event["key_id"] for event in pair.of("recovered")] == [key_id] * bool(device)
        assert (pair.overview.key_ids, pair.overview.site_keys) == ((key_id,), held)
        assert held.key_id == 1 + round_ * site


def test_a_backup_from_any_step_of_both_rotations_will_do(story):
    pair, backups = story.pair, []

    def back_up(_, frame):
        story.cli("backup", "--site", pair.site.folder, "--output", path := next(names))
        backups.append(path)
        return frame

    names = (pair.site.folder.parent / f"step-{number}.zip" for number in itertools.count())
    pair.fault = lambda number, frame: back_up(number, frame) if len(frame) > 1000 else frame
    story.rotate()
    story.rotate_site()
    pair.fault = lambda _, frame: frame
    story.rotate()
    assert len(backups) >= 8
    for backup in backups:
        story.restore(backup)
        story.check_it_works()


def test_site_keys_are_found_as_far_ahead_as_the_manual_says(story):
    backup = story.backup()
    story.pair.site.add_keys(GENERATIONS_AHEAD)
    story.pair.until(lambda: story.pair.site.keyring().are_newest(story.pair.overview.site_keys))
    story.restore(backup)
    story.check_it_works()
    assert story.pair.overview.site_keys.key_id == 1 + 32


def test_fresh_site_keys_cut_earlier_backups_off(story):
    before = story.backup()
    story.rotate_site("--fresh")
    after = story.backup()
    story.rotate()
    assert "--fresh" in story.restore(before)
    story.check_it_is_shut_out("unknown-key")
    story.restore(after)
    story.check_it_works()


@both
def test_a_board_that_was_provisioned_later_comes_back_and_retires_the_old(story):
    backup = story.backup()
    stolen = story.new_board("--replace", "--modes", "sealed,signed", "--kem", "ML-KEM-1024")
    story.check_it_works()
    enrolment = story.pair.store.devices.get("a").enrolment
    story.restore(backup)
    story.check_it_works()
    assert story.pair.store.devices.get("a").enrolment == enrolment
    story.plug(stolen)
    story.check_it_is_shut_out("unknown-key")


def forgetful_backup(story):
    """One from before the device was provisioned."""
    with story.pair.store.db.writing():
        for table in ("keys", "devices"):
            story.pair.store.db.run(f"DELETE FROM {table}")
    backup = story.backup()
    story.pair.restart_subscriber()
    story.new_board()
    story.check_it_works()
    return backup


def test_a_device_that_the_backup_never_knew_comes_back_unless_it_is_revoked_again(story):
    backup = forgetful_backup(story)
    story.restore(backup)
    story.check_it_works()
    assert max(story.signed) > 10**9
    assert "--unenrolled" in story.restore(backup)
    story.run("revoke", "a", "--unenrolled")
    story.check_it_is_shut_out("revoked")


def test_old_and_altered_introductions_roll_nothing_back(story):
    pair, backup, recorded = story.pair, story.backup(), []
    for _ in range(3):
        recorded.append(story.introduction())
        story.rotate()
    newest = story.introduction()
    story.restore(backup)
    for at in [*range(10), 2000, *range(len(newest) - 32, len(newest))]:
        pair.deliver(newest[:at] + bytes([newest[at] ^ 1]) + newest[at + 1 :])
    for frame in (newest[:1], newest[:-1], newest + b"\0"):
        pair.deliver(frame)
    pair.service.receive("pqmqtt/b/up", newest, 0)
    assert [each.key_ids for each in pair.store.reports.overview()] == [(1,)]
    pair.deliver(recorded[1])
    story.check_it_works()
    story.rotate()
    for frame in [*recorded, newest]:
        pair.deliver(frame)
    assert [event["key_id"] for event in pair.of("recovered")] == [2, 4]
    assert pair.overview.key_ids == (5,)
    story.check_it_works()


def test_a_site_that_was_never_restored_takes_no_introduction(story):
    introduction = story.introduction()
    story.pair.deliver(introduction)
    assert not story.pair.of("rejected")
    with story.pair.store.db.writing():
        story.pair.store.db.run("DELETE FROM keys")
    story.pair.restart_subscriber()
    story.pair.deliver(introduction)
    assert "restored" in story.pair.of("rejected")[0]["detail"]


@pytest.mark.parametrize("remedy", ["revoke", "replace"])
def test_what_is_done_after_the_restore_outranks_a_stolen_boards_voucher(story, remedy):
    backup = story.backup()
    story.rotate()
    story.rotate()
    story.restore(backup)
    story.pair.fault = lambda *_: None
    if remedy == "revoke":
        story.run("revoke", "a", "--key-id", 1)
    else:
        story.plug(story.new_board("--replace"))
    story.pair.fault = lambda _, frame: frame
    story.check_it_is_shut_out("unknown-key")
    assert not story.pair.of("recovered")


def test_a_thief_who_rotates_a_retired_key_is_found_out(story):
    pair, backup = story.pair, story.backup()
    story.rotate()
    story.restore(backup)
    thief = pair.enter_context(Harness(pair.device.image, managed=True, seed=99))
    honest = story.plug(thief)
    story.rotate()
    story.rotate()
    story.plug(honest)
    story.check_it_is_shut_out("revoked")
    story.plug(thief)
    story.check_it_is_shut_out("unknown-key")
    story.new_board("--replace")
    story.check_it_works()


@both
def test_a_surviving_site_gives_its_keys_logins_and_revocations(story, tmp_path):
    pair = story.pair
    image = ["--broker", "127.0.0.1", "--output"]
    for name in ("stolen", "leaked"):
        story.run("provision", name, *image, tmp_path / f"{name}.bin")
    backup = story.backup()
    story.run("revoke", "stolen")
    story.run("revoke", "leaked", "--key-id", 1)
    story.run("provision", "late", *image, tmp_path / "late.bin", "--hybrid")
    story.rotate()
    story.run("rotate", "--site-keys", "--fresh")
    story.check_it_works()
    pair.until(lambda: pair.site.keyring().are_newest(pair.overview.site_keys))

    def known():
        enrolments = [
            pair.store.devices.get(each.name).enrolment for each in pair.store.reports.overview()
        ]
        logins = (pair.site.folder / "mosquitto" / "passwords").read_text()
        return enrolments, list(pair.store.devices.signing_keys()), logins

    before = known()
    assert "undone" not in story.restore(backup, site_survives=True)
    assert known() == before
    story.check_it_works()
    assert not pair.of("recovered")
    [aside] = pair.site.folder.glob("before-restore-*")
    assert story.cli("export", "--site", aside).count("\n") == 1


def test_a_survivor_that_is_older_than_the_backup_rolls_nothing_back(story):
    older = story.backup()
    story.rotate()
    story.rotate_site("--fresh")
    newer = story.backup()
    story.restore(older)
    story.restore(newer, site_survives=True)
    assert story.pair.overview.key_ids == (2,)
    story.check_it_works()
