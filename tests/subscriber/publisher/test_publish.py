"""The Python device, and the public API that receives from it."""

import random
import re
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from decimal import Decimal

import pytest

import pqmqtt
from pqmqtt._cli import main
from pqmqtt._errors import Error
from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import body, frames, image
from pqmqtt._protocol.initiator import Attempt
from pqmqtt._protocol.model import Mode, SystemClock
from pqmqtt._protocol.session import Session
from pqmqtt._publisher import lines
from pqmqtt._publisher.device import Device
from pqmqtt._publisher.loop import Connection
from pqmqtt._publisher.outbox import Outbox
from pqmqtt._subscriber.events import HealthReported
from tests.subscriber.monitoring.watching import eventually
from tests.subscriber.rig import SECOND, START, flip
from tests.support.device import number, sample, tlv
from tests.support.subscriber import COMMAND, PATIENCE_S, Site, Subscriber
from tools.support.mosquitto import free_port
from tools.support.paths import ROOT


class Link:
    """The device against the rig. A frame is lost, doubled, damaged or late with chance `noise`."""

    def __init__(self, rig, folder, seed=0):
        self.rig, self.folder, self.random = rig, folder, random.Random(seed)
        self.noise, self.sent, self._late, self.outbox = 0, [], ([], []), None
        self.limit, self.said, self.health = 16_384, [], {}
        self.restart()

    def restart(self):
        if self.outbox:
            self.outbox.close()
        provision = image.decode((self.folder / "a.bin").read_bytes())
        self.outbox = Outbox(self.folder / "outbox", provision)
        self.device = Device(provision, self.outbox, self.rig.clock, self.said.append)

    def add(self, *values):
        self.outbox.add([number(0x40, each) for each in values], self.rig.clock.unix_us())

    def _carry(self, frames, late):
        arriving, late[:] = late[:], []
        for frame in frames:
            fate = self.random.randrange(4) if self.random.random() < self.noise else None
            arriving += {None: [frame], 0: [frame] * 2, 1: [flip(frame, 1)]}.get(fate, [])
            late += [frame] * (fate == 2)
        return arriving

    def run(self, seconds):
        for _ in range(seconds):
            self.rig.clock.now += SECOND
            self.sent += (frames := [each.payload for each in self.device.poll()])
            frames = [each for each in frames if len(each) <= self.limit]
            for frame in self._carry(frames, self._late[0]):
                self.rig.service.receive("pqmqtt/a/up", frame, 1)
            output = self.rig.service.commit()
            for event in output.events:
                if isinstance(event, HealthReported):
                    self.health = dict(event.fields)
            answers = [each.payload for each in output.downlinks]
            for frame in self._carry(answers, self._late[1]):
                self.device.receive(frame)

    def stored(self):
        return sorted(row.sample.readings[0].millionths for row in self.rig.store.samples.read())


@pytest.mark.parametrize("mode", Mode, ids=lambda mode: mode.label)
def test_nothing_accepted_is_lost_or_stored_twice(rig, provision, tmp_path, mode):
    sets = {Mode.SIGNED: ["--hybrid", "--signature", "ML-DSA-87", "--kem", "ML-KEM-1024"]}
    provision("a", "--mode", mode.label, "--session-age", 40, "--batch-max", 3, *sets.get(mode, []))
    link = Link(rig, tmp_path, seed=mode)
    link.noise = 0.3
    for value in range(60):
        link.add(value)
        link.run(link.random.randrange(8))
        if value % 9 == 4:
            link.random.choice([link.restart, rig.restart])()
    assert link.stored()
    link.noise = 0
    link.run(300)
    assert (link.stored(), link.outbox.backlog) == (list(range(60)), 0)
    assert list(rig.store.samples.conflicts()) == []
    signed = {row.key_id is not None for row in rig.store.samples.read()}
    assert signed == {mode not in (Mode.SEALED, Mode.PLAIN)}


def test_each_boot_signs_how_far_the_last_one_got(rig, provision, tmp_path):
    provision("a")
    link = Link(rig, tmp_path)
    for values in ([1, 2, 3], [], [4], [5, 6]):
        link.add(*values)
        link.run(15)
        link.restart()
    bodies = {frames.parse(frame).body for _, frame in rig.store.samples.evidence()}
    said = sorted(each for content in bodies for each in body.statements(content))
    assert said == [(1024, 0, 0), (1026, 1024, 2), (1027, 1026, 0)]


def test_a_lost_outbox_uses_no_number_twice(rig, provision, tmp_path):
    provision("a")
    for value in range(3):
        link = Link(rig, tmp_path)
        link.add(value)
        link.run(5)
        link.outbox.close()
        if value:
            (tmp_path / "outbox").unlink()
    assert [row.sample.boot for row in rig.store.samples.read()] == [1024, 1025, 2049]


def test_batches_wait_and_a_backlog_fills_whole_frames(rig, provision, tmp_path):
    provision("a", "--batch", 3, "--batch-age", 20)
    link = Link(rig, tmp_path)
    link.add(0, 1)
    link.run(19)
    assert link.stored() == []
    link.run(1)
    assert link.stored() == [0, 1]
    link.add(*range(2, 2000))
    link.run(3)
    assert link.stored() == list(range(2000))
    assert 16_384 - 40 < max(map(len, link.sent)) <= 16_384


@pytest.mark.parametrize("mode", ["signed-sealed", "sign-later"])
def test_frames_shrink_under_a_size_limit_and_grow_back(rig, provision, tmp_path, mode):
    provision("a", "--mode", mode)
    link = Link(rig, tmp_path)
    link.limit = 4096
    link.add(*range(1000))
    link.run(60)
    assert (link.stored(), link.outbox.backlog) == (list(range(1000)), 0)
    assert ["smaller ones" in line for line in link.said] == [True]
    link.limit, link.sent = 16_384, []
    for _ in range(7):
        link.run(60)
        link.add(*range(500))
    link.run(5)
    assert max(map(len, link.sent)) > 16_000


def test_a_sample_too_large_for_the_broker_is_kept_and_both_ends_hear(rig, provision, tmp_path):
    provision("a")
    link = Link(rig, tmp_path)
    link.limit = 2400
    link.add(7)
    link.run(40)
    assert ["single sample" in line for line in link.said] == [True]
    assert (link.health[0x0B], link.outbox.backlog) == (max(map(len, link.sent)), 1)
    link.limit = 4096
    link.run(15)
    assert (link.stored(), link.health) == ([7], {0x03: 0})


def test_a_highest_boot_that_leaves_too_few_is_not_followed(rig, provision, tmp_path, monkeypatch):
    provision("a")
    link = Link(rig, tmp_path)
    link.add(1)
    finish = Attempt.finish

    def exaggerate(attempt, message):
        session, welcome = finish(attempt, message)
        return session, replace(welcome, highest_boot=2**32 - 1025)

    with monkeypatch.context() as patch:
        patch.setattr(Attempt, "finish", exaggerate)
        link.run(30)
    assert ["used up" in line for line in link.said] == [True]
    link.restart()
    link.run(5)
    assert [row.sample.boot for row in rig.store.samples.read()] == [1024]


def test_a_session_counts_only_once_its_own_probe_is_answered(
    rig, provision, tmp_path, monkeypatch
):
    provision("a")
    link = Link(rig, tmp_path)
    link.run(5)
    link.add(1)
    link.restart()
    link.run(1)
    # The frames of a recording would open like this, had the keys repeated.
    recorded = (
        body.reply_body(body.Reply(12345, START, START)) + body.receipt_bodies([(1024, 0)])[0]
    )
    monkeypatch.setattr(Session, "open", lambda *_: frames.plain(recorded))
    [probe] = link.device.poll()
    link.device.receive(probe.payload)
    assert (link.device.sessions, link.outbox.backlog) == (0, 1)


def test_an_outbox_is_bound_to_its_site_and_a_released_one_is_adopted(provision, tmp_path):
    provision("a")
    ours, path = image.decode((tmp_path / "a.bin").read_bytes()), tmp_path / "outbox"
    other = Site(tmp_path / "other" / "site").provision("a", "127.0.0.1")
    theirs = image.decode(other.read_bytes())
    Outbox(path, theirs).close()
    with closing(Outbox(path, ours)) as outbox:
        outbox.add([number(0x40, 1)], START)
    for released in False, True:
        if released:
            with closing(sqlite3.connect(path)) as database:
                drop = "ALTER TABLE state DROP COLUMN site_key"
                database.executescript(
                    f"{drop}; {drop}_name; DROP TABLE ends; PRAGMA user_version = 1"
                )
            Outbox(path, ours).close()
        with pytest.raises(Error, match="another site, and its 1 samples are kept"):
            Outbox(path, theirs)
    with closing(Outbox(path, replace(theirs, site_key_id=ours.site_key_id + 1))) as rotated:
        assert rotated.backlog == 1


@pytest.mark.parametrize(
    ("line", "readings"),
    [
        (
            "\ufeffTemperature=-18.25\tvoltage.1=5 # x",
            number(0x10, -18_250_000) + number(0x13, 5 * 10**6, 1),
        ),
        ("0x40=.0000005 opaque=00FF", number(0x40, 1) + tlv(0x7F, b"\0\xff")),
        ("  # nothing", b""),
    ],
)
def test_lines(line, readings):
    assert lines.parse(line.encode(), pytest.fail) == readings


@pytest.mark.parametrize(
    "line",
    [
        "21.5",
        "wind=1",
        "0x10=1",
        "voltage=1,5",
        "voltage=1e",
        "voltage=1 voltage.0=2",
        "opaque=0",
        "voltage.256=1",
        "opaque=" + "00" * 948,
        "#" * 4096,
    ],
    ids=lambda line: line[:20],
)
def test_bad_lines(line):
    with pytest.raises(Error):
        lines.parse(line.encode(), pytest.fail)


def test_what_cannot_be_delivered_waits_for_the_next_run(
    cli, site, provision, broker, tmp_path, monkeypatch, capsys
):
    provision("a", "--broker", broker.url, "--timeout", 0.2)
    command = ["publish", "--image", str(tmp_path / "a.bin")]
    (tmp_path / "input").write_bytes(b"humidity=1\r\nnonsense\r\nhumidity=2")
    with (tmp_path / "input").open() as text:
        monkeypatch.setattr(sys, "stdin", text)
        assert main([*command, "--wait", "0"]) == 1
    assert re.search("line 2: .*2 samples have no receipt", capsys.readouterr().err, re.DOTALL)
    with Subscriber(site, broker):
        cli(*command, "--count", 0)
    assert [each.readings[0].value for each in pqmqtt.samples(site)] == [1, 2]


def test_bad_images_and_storage_are_one_line(cli, provision, tmp_path):
    provision("a", "--broker", f"127.0.0.1:{free_port()}")
    good, path = (tmp_path / "a.bin").read_bytes(), tmp_path / "image"
    command = ["publish", "--image", path, "--count", 0]
    for data, message in (b"", "no provisioning"), (good[:-1], "cut"), (flip(good, 99), "damaged"):
        path.write_bytes(data)
        assert message in cli.fails(*command)
    path.write_bytes(image.uf2(good))
    assert "damaged" in cli.fails(*command, "--storage", tmp_path / "a.bin")
    assert "of this kind" in cli.fails(*command, "--storage", tmp_path / "site" / "pqmqtt.db")
    with closing(Outbox(tmp_path / "image.outbox", replace(image.decode(good), name="b"))):
        assert "locked" in cli.fails(*command)
    assert "belongs to pqmqtt/b" in cli.fails(*command)


def test_a_copy_of_the_device_is_named_once(provision, broker, tmp_path):
    provision("a", "--broker", broker.url)
    provisioned, said = image.decode((tmp_path / "a.bin").read_bytes()), ([], [])
    with ExitStack() as stack:
        copies = []
        for n, lines_said in enumerate(said):
            outbox = stack.enter_context(closing(Outbox(tmp_path / f"{n}.outbox", provisioned)))
            device = Device(provisioned, outbox, SystemClock(), pytest.fail)
            copy = Connection(Broker.parse(broker.url), provisioned, device, lines_said.append)
            copies.append(stack.enter_context(closing(copy)))

        def connections_reach(count):
            for copy in copies:
                copy.step(None)
            return broker.log.count("New client connected") >= count

        eventually(lambda: connections_reach(11))
    for lines_said in said:
        assert "same client id" in lines_said[-1]
        assert sum("same client id" in line for line in lines_said) == 1


def test_the_documented_example_runs(site, provision, broker, tmp_path):
    provision("shed", "--broker", broker.url, "--timeout", 0.2, "--interval", 0.05)
    [example] = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.DOTALL
    )
    example = example.replace("mqtt://broker.lan", broker.url)
    device = [*COMMAND, "publish", "--image", tmp_path / "shed.bin", "--simulate"]
    with subprocess.Popen(device) as publisher:
        try:
            run = [sys.executable, "-c", example]
            out = subprocess.check_output(run, cwd=tmp_path, text=True, timeout=PATIENCE_S)
        finally:
            publisher.terminate()
    assert publisher.returncode == 0
    assert re.fullmatch(r"(shed \d\d:\d\d:\d\d temperature 2[\d.]+ °C\n){3}", out)


def test_the_api_yields_only_what_is_proved(rig, site):
    device = rig.connected()
    rig.send(device, "plain", sample(0))
    rig.send(device, "sealed", sample(1, number(0x41, -1, 2) + tlv(0x7F, b"hi")))
    rig.send(device, "signed", sample(2, time_us=1_800_000_000_000_001))
    sealed, signed = pqmqtt.samples(site)
    assert (sealed.count, sealed.signed, sealed.time) == (1, False, None)
    reading = pqmqtt.Reading(tag=0x41, kind=None, index=2, value=Decimal("-0.000001"), unit="")
    assert (sealed.readings, sealed.opaque) == ((reading,), ((0x7F, b"hi"),))
    assert (signed.signed, signed.time.isoformat()) == (True, "2027-01-15T08:00:00.000001+00:00")
    with pytest.raises(pqmqtt.Error, match="cannot reach"):
        next(pqmqtt.subscribe(site, f"127.0.0.1:{free_port()}"))
