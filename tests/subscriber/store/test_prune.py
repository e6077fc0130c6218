import json
import random

import pytest

from pqmqtt._cli import main
from pqmqtt._protocol.model import SystemClock
from pqmqtt._site.folder import Site
from pqmqtt._store import pruning
from tests.subscriber.rig import SECOND, START, names
from tests.subscriber.stores import execute, query
from tests.support.device import gap, number, sample

pytestmark = pytest.mark.usefixtures("database")

DAY = 86_400 * SECOND


@pytest.fixture
def prune(cli, rig, site, monkeypatch):
    monkeypatch.setattr(SystemClock, "unix_us", lambda _: rig.clock.unix_us())
    return lambda *options: cli("prune", "--site", site, *options)


def samples(*counts):
    return b"".join(map(sample, counts))


def stored(rig):
    return [row.sample.number for row in rig.store.samples.read()]


def test_a_replay_is_a_duplicate_and_a_late_sample_is_stored(rig, site, prune):
    device = rig.connected()
    old = device.signed(samples(0, 1, 3))
    rig.deliver(device, old)
    rig.clock.now += 10 * DAY
    rig.send(device, "signed", sample(4))
    said = "3 samples and 1 signed frame, received before 2027-01-18T08:00:00Z.\n"
    assert prune("--older-than", "7d", "--dry-run") == f"Would delete {said}"
    assert stored(rig) == [0, 1, 3, 4]
    assert prune("--older-than", "7 days") == f"Deleted {said}"
    assert stored(rig) == [4]

    rig.shake_hands(device)
    device.receipts.clear()
    assert names(rig.deliver(device, old)) == ["duplicate"] * 3
    assert device.receipts == [(1, 0, 1), (1, 3, 3)]
    assert query(site, "SELECT count(*) FROM evidence") == [(1,)]
    late = samples(1, 2) + sample(0, boot=2)
    assert names(rig.send(device, "signed", late)) == ["duplicate", "sample", "sample"]


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_arrivals_and_prunes(rig, site, monkeypatch, seed):
    monkeypatch.setattr(pruning, "CHUNK", 3)
    chance = random.Random(seed)
    devices = [rig.connected(name) for name in "ab"]
    arrived, gone = {}, set()
    for _ in range(60):
        rig.clock.now += 1
        if chance.random() < 0.2:
            before = rig.clock.unix_us() - chance.randrange(8)
            old = {key for key, when in arrived.items() if when < before} - gone
            [(frames,)] = query(site, "SELECT count(*) FROM evidence")
            foretold = rig.store.pruning.prunable(before)
            assert rig.store.pruning.prune(before) == foretold
            [(left,)] = query(site, "SELECT count(*) FROM evidence")
            assert foretold == (len(old), frames - left)
            gone |= old
            continue
        device, boot, first = chance.choice(devices), chance.choice([1, 2]), chance.randrange(20)
        keys = [(device.name, boot, first + n) for n in range(chance.randint(1, 4))]
        body = b"".join(sample(count, boot=boot) for _, _, count in keys)
        events = names(rig.send(device, chance.choice(["signed", "sealed"]), body))
        assert [event == "sample" for event in events] == [key not in arrived for key in keys]
        arrived = dict.fromkeys(keys, rig.clock.unix_us()) | arrived

    assert {
        (row.device, *row.sample[:2]) for row in rig.store.samples.read()
    } == arrived.keys() - gone
    needed = query(site, "SELECT DISTINCT evidence FROM samples WHERE evidence IS NOT NULL")
    assert sorted(needed) == query(site, "SELECT id FROM evidence ORDER BY id")
    ends = [key for key in gone if (*key[:2], key[2] + 1) not in gone]
    assert query(site, "SELECT count(*) FROM pruned") == [(len(ends),)]


def test_conflicts_gaps_and_the_fleet_stay(rig, cli, site, prune):
    device = rig.connected()
    rig.send(device, "signed", samples(1, 2, 3, 7) + sample(0, boot=2) + sample(5, boot=2))
    rig.send(device, "signed", sample(7, number(0x10, 1)))
    rig.send(device, "sealed", gap((1, 2), (2, 1), 9) + gap((1, 1), (1, 2), 2))
    rig.clock.now += DAY

    def reports():
        lists = (cli("export", "--site", site, "--what", what) for what in ("gaps", "conflicts"))
        return [*lists, cli("devices", "--site", site, "--json")]

    before = reports()
    assert [each.stored for each in rig.store.samples.gaps()] == [2, 4, 0]
    assert "5 samples and 0 signed frames" in prune("--older-than", "1h")
    assert (stored(rig), reports()) == ([7], before)


def test_evidence_verifies_when_part_of_a_frame_is_pruned(rig, cli, site, prune, tmp_path):
    device = rig.connected()
    rig.send(device, "signed", samples(0, 1, 2))
    rig.clock.now += DAY
    rig.send(device, "signed", samples(1, 2, 3))
    rig.send(device, "signed", samples(2, 3, 4))
    assert "3 samples and 1 signed frame" in prune("--before", "2027-01-16")
    (path := tmp_path / "evidence").write_text(cli("export", "--site", site, "--what", "evidence"))
    lines = map(json.loads, path.read_text().splitlines())
    assert [line["count"] for line in lines if line["record"] == "sample"] == [1, 2, 3, 4]
    assert main(["verify", str(path)]) == 0


def test_what_is_not_yet_republished_is_dropped_only_when_asked(rig, site, prune):
    rig.enrol()
    row = (
        "INSERT INTO feed (device, received_us, signed, data) SELECT 1, {}, 1, public_key FROM keys"
    )
    execute(site, row.format(START - 2 * DAY), row.format(START))
    assert "Spared 2 samples" in prune("--older-than", "1d")
    assert "Would drop 2" in prune("--older-than", "1d", "--drop-unrepublished", "--dry-run")
    assert "Dropped 2 samples" in prune("--older-than", "1d", "--drop-unrepublished")
    assert query(site, "SELECT received_us FROM feed") == [(START,)] * 2


def test_a_subscriber_writes_between_the_steps(rig, site, monkeypatch):
    device = rig.connected()
    rig.send(device, "signed", samples(*range(6)))
    rig.clock.now += DAY
    late = iter([sample(3, number(0x10, 1)), samples(0, 5, 6), sample(7)])
    events = []
    monkeypatch.setattr(pruning, "CHUNK", 2)
    monkeypatch.setattr(
        pruning.time, "sleep", lambda _: events.extend(rig.send(device, "signed", next(late)))
    )
    with Site(site).open_store() as other:
        assert other.pruning.prune(START + 1) == (5, 0)
    assert names(events) == ["conflict", "duplicate", "duplicate", "sample", "sample"]
    assert stored(rig) == [3, 6, 7]
