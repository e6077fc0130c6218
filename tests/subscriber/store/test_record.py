"""What the store says is there, is there: the right bytes, their time, and what is missing."""

import csv
import io
import json
import random
import re
import shutil

import pytest

from pqmqtt._errors import Error, StoreUnavailable
from pqmqtt._republishing.messages import Messages
from pqmqtt._site.folder import CONFIG, DATABASE, Site
from pqmqtt._store import holes
from tests.subscriber import freeze
from tests.subscriber.rig import SECOND, START, names
from tests.support import small_disk
from tests.support.device import gap, number, probe, sample

on_both = pytest.mark.usefixtures("database")


def lines(cli, site, *words):
    return [json.loads(line) for line in cli(*words, "--site", site).splitlines()]


def values(rows):
    return [(row["readings"][0]["value"], row["signed"]) for row in rows]


def reading(value):
    return sample(0, number(0x10, value * 10**6))


@on_both
@pytest.mark.parametrize("together", [False, True])
def test_the_better_proved_bytes_are_the_sample(cli, site, rig, together):
    device, rig.store.ingest.feeding = rig.connected(), True
    sent = [("plain", 1), ("sealed", 2), ("plain", 3), ("sealed", 4), ("signed", 4), ("signed", 2)]
    frames = [device.frame(mode, reading(value)) for mode, value in sent]
    batches = [frames] if together else [[frame] for frame in frames]
    events = [event for batch in batches for event in rig.deliver(device, *batch)]
    assert names(events) == ["sample"] + 5 * ["conflict"]
    assert values(lines(cli, site, "export")) == [(4, True)]
    conflicts = values(lines(cli, site, "export", "--what", "conflicts"))
    assert sorted(conflicts) == [(1, False), (2, True), (3, False)]
    evidence = lines(cli, site, "export", "--what", "evidence")
    assert values(row for row in evidence if row["record"] == "sample") == [(4, True)]
    queued = rig.store.feed.oldest()
    assert [each.sample.readings[0].millionths // 10**6 for each in queued] == [2, 4]


@on_both
def test_uptime_gets_a_derived_time_once_its_boot_has_probed(cli, site, rig):
    device, rig.store.ingest.feeding = rig.enrol(), True
    rig.send(device, "signed", sample(0, time_us=5 * SECOND) + sample(0, boot=2, time_us=SECOND))
    assert [row["derived_time_us"] for row in lines(cli, site, "export")] == [None, None]

    # The first probe was held up for 30 s. One from a device that has its clock changes nothing.
    rig.clock.now = 3630 * SECOND
    rig.shake_hands(device, t1=3600 * SECOND)
    rig.send(device, "sealed", probe(3630 * SECOND))
    rig.send(device, "sealed", probe(3700 * SECOND, error=5))
    rig.send(device, "signed", sample(1, time_us=START + 3629 * SECOND))
    read_us = START + 5 * SECOND
    rows = lines(cli, site, "export")
    assert [row["derived_time_us"] for row in rows] == [read_us, None, None]
    assert rows[0]["time_us"] == 5 * SECOND
    table = list(csv.DictReader(io.StringIO(cli("export", "--site", site, "--format", "csv"))))
    assert [(row["time"], row["time_derived"]) for row in table] == [
        ("2027-01-15T08:00:05.000000Z", "true"),
        ("2027-01-15T09:00:29.000000Z", "false"),
        ("", "false"),
    ]
    between = ("--since", "2027-01-15T08:00:04", "--until", "2027-01-15T08:00:06")
    assert lines(cli, site, "export", *between) == rows[:1]

    feed, messages = rig.store.feed, Messages("out", None, {})
    first = feed.oldest()[0]
    [(latest, _)] = feed.advance([first])
    for message in messages.sample(first), *messages.state(latest, with_config=False):
        assert json.loads(message.payload)["derived_time_us"] == read_us
    assert feed.latest_after("") == [latest]


def ranges(cli, site):
    fields = ("first_boot", "first_count", "last_count", "dropped", "inferred")
    return [tuple(map(row.get, fields)) for row in lines(cli, site, "export", "--what", "gaps")]


@on_both
def test_a_hole_shows_until_it_is_filled_or_declared(cli, site, rig):
    device = rig.connected()
    rig.send(device, "signed", b"".join(map(sample, [*range(10), 51])) + sample(1, boot=2))
    assert ranges(cli, site) == [(1, 10, 50, 41, True)]
    [shown] = lines(cli, site, "devices", "--json")
    assert (shown["holes"], shown["missing"], shown["gaps"]) == (1, 41, 0)
    assert "samples missing: 41 (inferred)" in cli("devices", "--site", site)

    rig.send(device, "sealed", sample(20) + gap((0, 7), (1, 12), 3) + gap((1, 40), (2, 0), 11))
    assert ranges(cli, site) == [
        (0, 7, 12, 3, False),
        (1, 13, 19, 7, True),
        (1, 21, 39, 19, True),
        (1, 40, 0, 11, False),
    ]
    rig.send(device, "signed", b"".join(map(sample, range(13, 40))))
    assert [each for each in ranges(cli, site) if each[-1]] == []
    assert "missing" not in cli("devices", "--site", site)


@on_both
@pytest.mark.parametrize("seed", range(3))
def test_holes_are_exactly_the_missing_counts(rig, seed):
    chance, device, sent = random.Random(seed), rig.connected(), set()

    def found():
        rows = [(row.gap.first_boot, row.gap[1], row.gap[3]) for row in rig.store.samples.gaps()]
        return [(boot, n) for boot, first, last in rows for n in range(first, last + 1)]

    for step in range(25):
        frames = []
        for _ in range(chance.randint(1, 3)):
            boot, first = chance.randint(1, 2), chance.randrange(3 * step + 5)
            counts = [first + n for n in range(4) if chance.random() < 0.7] or [first]
            chance.shuffle(counts if step % 4 == 0 else [])
            frames.append(device.frame("sealed", b"".join(sample(n, boot=boot) for n in counts)))
            sent |= {(boot, n) for n in counts}
        rig.deliver(device, *frames)
        rig.clock.now += SECOND
        if step % 7 == 6:
            rig.store.pruning.prune(rig.clock.unix_us() - 2 * SECOND)
        missing = {(boot, n) for boot, count in sent for n in range(count)} - sent
        assert found() == sorted(each for each in missing if each[1] or (each[0], 1) in missing)
    before = found()
    with rig.store.db.writing():
        rig.store.db.run("DELETE FROM holes")
        rig.store.db.run(holes.FIND)
    assert found() == before != []


@pytest.mark.parametrize("gone", ["site", DATABASE, f"{DATABASE}-wal"])
def test_no_receipt_follows_a_commit_to_a_deleted_file(site, rig, gone, tmp_path):
    device = rig.connected()
    if gone == "site":
        shutil.copytree(site.rename(tmp_path / "old"), site)
    else:
        (site / gone).unlink()
    with pytest.raises(Error, match="deleted or replaced while in use") as raised:
        rig.send(device, "signed", sample(0))
    assert not isinstance(raised.value, StoreUnavailable)
    assert not device.receipted


@on_both
def test_no_receipt_follows_once_the_site_names_another_database(site, rig):
    device, config = rig.connected(), site / CONFIG
    text = config.read_text()
    config.write_text(text + "half an edit")
    assert names(rig.send(device, "signed", sample(0))) == ["sample"]
    config.unlink()
    with pytest.raises(StoreUnavailable, match="is gone"):
        rig.send(device, "signed", sample(1))
    config.write_text(re.sub(r"(?m)^database = .*", 'database = "postgresql:///other"', text))
    with pytest.raises(Error, match="now names another site or database"):
        rig.commit(device)
    assert device.receipted == {(1, 0)}


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_new_connection_must_find_the_same_site(site, rig, database):
    device = rig.connected()
    rig.store.db.run("UPDATE site SET id = 'another'")
    with pytest.raises(StoreUnavailable):
        rig.store.db.run("SELECT pg_terminate_backend(pg_backend_pid())")
    with pytest.raises(Error, match="no longer this site's"):
        rig.send(device, "signed", sample(0))


def fill(rig, device, counts):
    rig.deliver(device, *(device.frame("signed", sample(count)) for count in counts))


def test_a_stalled_reader_lets_the_log_be_emptied(site, rig):
    device = rig.connected()
    fill(rig, device, [*range(299), 300])
    with Site(site).open_store() as reader:
        streams = [reader.samples.read(), reader.samples.evidence()]
        for stream in streams:
            next(stream)
        fill(rig, device, [299, 301])
        assert rig.store.db.rows("PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)]
        # The evidence has listed its keys by now, so it takes no later frame.
        assert [len(list(stream)) for stream in streams] == [300, 299]


def test_prune_works_on_a_full_disk(site, rig, tmp_path):
    device = rig.connected()
    rig.store.claim()
    rig.clock.now = -400 * 86_400 * SECOND
    for first in range(0, 2800, 700):
        fill(rig, device, range(first, first + 700))
    rig.store.close()
    script = "cat /dev/zero > $SITE/../junk || true; pq prune --site $SITE --older-than 0s"
    said = small_disk.run_script(site, tmp_path, f"{script}; wc -c < $SITE/pqmqtt.reserve")
    assert re.fullmatch(r"Deleted 2,800 samples .*\n6\d{6}\n", said)


@pytest.mark.parametrize("state", ["closed", "with its log", "older"])
def test_a_site_on_a_read_only_file_system_is_read(site, rig, tmp_path, state):
    fill(rig, rig.connected("shed"), range(3))
    if state == "older":
        rig.store.close()
        site = freeze.thaw_sqlite(freeze.FROZEN / "2", tmp_path / "thawed")
    elif state == "closed":
        rig.store.close()
    script = """mount -o remount,ro $SITE/..; pq export --site $SITE | wc -l
        pq devices --site $SITE > /dev/null; ! pq revoke shed --site $SITE 2>&1"""
    count, refusal = small_disk.run_script(site, tmp_path, script).splitlines()
    assert count == "3"
    assert re.search("(?i)read-only", refusal)
