"""Which devices get an image when, on both databases. Their statuses are written by the test."""

import json
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pqmqtt._cli import main
from pqmqtt._firmware import images
from pqmqtt._protocol import body
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.receiver import Accepted
from pqmqtt._protocol.update import Fault, Phase, Version
from pqmqtt._site.folder import Site
from tests.support import images as samples

SECOND = 10**6
OLD, NEW = Version(1, 0, 0), Version(1, 1, 0)
NAMES = [f"d{number}" for number in range(8)]


class Fleet:
    def __init__(self, folder, store):
        self.site, self.store, self.keys = Site(folder), store, samples.new_keys()
        self.image = samples.signed(self.keys, str(NEW), body=samples.code(3000))
        self.file = folder / "image.bin"
        self.file.write_bytes(self.image)
        self.ahead_us = 0

    @property
    def now_us(self):
        return time.time_ns() // 1000 + self.ahead_us

    def hear(self, name, content):
        parsed, now_us = body.parse(content, sealed=True), self.now_us
        frame = Accepted(
            name, Mode.SEALED, parsed, None, b"s", 0, now_us, now_us, 0, 0, parsed.status
        )
        return self.store.ingest.commit([frame])[0]

    def says(self, name, phase=Phase.NONE, fault=0, *, version=OLD, board="harness", keys=None):
        """It has taken its first command, if it has any phase."""
        if counter := int(phase != Phase.NONE):
            self.store.commands.start({name: None}, self.now_us)
        fingerprint = keys or self.keys.public.fingerprint
        report = struct.pack(
            ">I4sIIIBB", version.number, fingerprint, 10_000, counter, 0, phase, fault
        )
        more = bytes(4) + body.tlv(2, report + board.encode()) if board else b""
        status = body.Status(counter, 0, 1, b"site", 1, 0, 1, 1000, 1, more)
        self.hear(name, body.tlv(body.STATUS, status.pack()))

    def pull(self, name, offset, length=2048, counter=1):
        return self.hear(
            name, body.tlv(body.PULL, struct.pack(">IIH", counter, offset, length))
        ).piece

    def start(self, names=NAMES):
        self.store.rollouts.start(self.image, images.check(self.image), names, self.now_us)

    def advance(self, store=None):
        (store or self.store).rollouts.advance(self.site.keyring().lock, self.now_us)

    def at(self, stage):
        self.advance()
        return sorted(
            name for name, row in self.store.updates.latest().items() if row.stage == stage
        )


@pytest.fixture
def fleet(site, provision):
    for name in NAMES:
        provision(name)
    with Site(site).open_store() as store:
        yield Fleet(site, store)


def present(fleet, names=NAMES):
    for name in names:
        fleet.says(name)


def test_one_goes_first_then_four_and_a_revert_stops_the_rest(database, fleet):
    present(fleet)
    fleet.start()
    assert fleet.at("ordered") == ["d0"]
    fleet.says("d0", Phase.TRIAL, version=NEW)
    assert (fleet.at("trial"), fleet.at("ordered")) == (["d0"], [])
    fleet.says("d0", Phase.DONE, version=NEW)
    assert fleet.at("ordered") == NAMES[1:5]
    for name in ("d1", "d2"):
        fleet.says(name, Phase.DOWNLOADING)
    assert fleet.pull("d1", 2048) == fleet.image[2048:4096]
    fleet.says("d3", Phase.READY)
    fleet.says("d4", Phase.REVERTED, Fault.CRASHED)
    assert fleet.at("stopped") == ["d1", "d2", "d5", "d6", "d7"]
    assert fleet.pull("d1", 4096) == b""
    # This one had its last piece already, so the record follows it.
    fleet.says("d2", Phase.TRIAL, version=NEW)
    fleet.says("d1", Phase.REFUSED, Fault.WITHDRAWN)
    assert (fleet.at("trial"), fleet.at("restarting")) == (["d2"], ["d3"])
    assert "d1" in fleet.at("stopped")


def test_an_absent_device_holds_nobody_up_and_updates_when_it_returns(database, fleet):
    fleet.start(NAMES[:3])
    assert fleet.at("ordered") == []
    present(fleet, ["d1"])
    assert fleet.at("ordered") == ["d1"]
    fleet.ahead_us += 601 * SECOND
    present(fleet, ["d2"])
    assert fleet.at("ordered") == ["d1", "d2"]
    fleet.says("d2", Phase.DONE, version=NEW)
    fleet.ahead_us += 30 * 86_400 * SECOND
    present(fleet, ["d0"])
    assert fleet.at("ordered") == ["d0", "d1"]


def test_silence_after_the_restart_holds_everybody_up(database, fleet):
    present(fleet)
    fleet.start()
    fleet.advance()
    fleet.says("d0", Phase.READY)
    fleet.ahead_us += 86_400 * SECOND
    present(fleet, NAMES[1:])
    assert fleet.at("ordered") == []
    fleet.store.rollouts.cancel(["d0"], fleet.now_us)
    assert fleet.at("ordered") == ["d1"]


def test_several_subscribers_order_one_first_device(database, fleet):
    present(fleet)
    fleet.start()

    def advance(_):
        with fleet.site.open_store() as store:
            fleet.advance(store)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(advance, range(8)))
    assert [each.commands for each in fleet.store.reports.overview()] == [1] + [0] * 7


def test_a_device_gets_only_the_image_that_it_was_ordered(database, fleet):
    present(fleet)
    fleet.start()
    fleet.advance()
    fleet.says("d0", Phase.DOWNLOADING)
    assert (
        fleet.pull("d1", 0) == fleet.pull("d0", 0, counter=2) == fleet.pull("d0", 2**32 - 1) == b""
    )
    assert fleet.pull("d0", 0, 65_535) == fleet.image[:4096]


def test_a_forgotten_order_and_a_revoked_device_end(database, fleet, cli):
    present(fleet)
    fleet.start(NAMES[:2])
    fleet.advance()
    fleet.says("d0", Phase.DOWNLOADING)
    fleet.says("d0")
    cli("revoke", "d1", "--site", fleet.site.folder)
    assert (fleet.at("failed"), fleet.at("cancelled")) == (["d0"], ["d1"])
    fleet.advance()
    assert fleet.store.rollouts._active() == []


def test_a_restored_site_goes_on_with_no_update(database, fleet):
    present(fleet)
    fleet.start(NAMES[:2])
    fleet.advance()
    fleet.says("d0", Phase.DOWNLOADING)
    fleet.store.resuming.resume([], fleet.now_us // SECOND, fleet.now_us)
    assert (fleet.at("cancelled"), fleet.pull("d0", 0)) == (NAMES[:2], b"")


def test_a_terminal_shows_the_progress(fleet, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(type(fleet.store), "is_claimed", lambda _: True)
    present(fleet)

    def download(_):
        fleet.advance()
        fleet.says("d0", Phase.DOWNLOADING)
        fleet.pull("d0", 0, len(fleet.image) // 4 + 1)

    monkeypatch.setattr("pqmqtt._cli.update.time.sleep", download)
    where = ["--site", str(fleet.site.folder), "--image", str(fleet.file)]
    assert main(["update", "d0", "--wait", "1", *where]) == 1
    err = capsys.readouterr().err
    assert "0 of 1 done; d0: downloading" in err
    assert "25%" in err


def test_the_command_names_at_once_those_that_cannot_take_it(fleet, cli, capsys):
    fleet.says("d0", board="")
    fleet.says("d1", board="other")
    fleet.says("d2", keys=b"else")
    fleet.says("d3", version=Version(2, 0, 0))
    fleet.hear("d4", body.health_body({1: 0}))
    fleet.says("d5", version=NEW)
    fleet.says("d6")
    where = ["--site", str(fleet.site.folder), "--image", str(fleet.file)]
    assert "another board" in cli.fails("update", "d6", "d1", *where)
    assert fleet.store.updates.latest() == {}
    assert main(["update", "--all", "--wait", "0", *where]) == 0
    out, err = capsys.readouterr()
    reasons = ["not built for updates", "another board", "other keys", "older", "takes no commands"]
    for name, reason, line in zip(NAMES[:5], reasons, err.splitlines(), strict=True):
        assert f"{name} is left out" in line
        assert reason in line
    assert out.splitlines() == [f"{name}: update to 1.1.0: waiting" for name in NAMES[5:]]
    assert (fleet.at("updated"), fleet.at("ordered")) == (["d5"], ["d6"])
    fleet.says("d6", Phase.DOWNLOADING)
    fleet.pull("d6", 0, len(fleet.image) // 4 + 1)
    assert "update to 1.1.0: downloading (25%)" in cli("devices", *where[:2])
    shown = json.loads(cli("devices", "d6", "--json", *where[:2]))
    assert (shown["version"], shown["update"]["state"]) == ("1.0.0", "downloading")
    assert cli("update", "--all", "--cancel", *where[:2]).count("cancelled") == 2

    for command in (["send", "--qos", "2"], ["rotate"]):
        assert main([*command, "--all", "--wait", "0", *where[:2]]) == 0
        out, err = capsys.readouterr()
        assert ("d4" in err, "d4" in out, len(out.splitlines())) == (True, False, 7)
