"""What the store promises on both databases."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from pqmqtt._errors import Error
from pqmqtt._protocol import body, commands
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.receiver import Accepted, Evidence
from pqmqtt._site.folder import CONFIG, Site
from pqmqtt._store import Outcome
from tests.subscriber.rig import enrolment
from tests.subscriber.stores import execute, query
from tests.support.device import health, sample

pytestmark = pytest.mark.usefixtures("database")


def accepted(name, content):
    parsed = body.parse(content, sealed=True)
    return Accepted(name, Mode.SIGNED, parsed, Evidence(1, content), None, 0, 0, 0, 0, 0)


def together(site, *jobs):
    """Runs each job on a store of its own, all at once, and gives their results."""
    start = Barrier(len(jobs))

    def run(job):
        with Site(site).open_store(patience_s=120) as store:
            start.wait(120)
            return job(store)

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def test_enrolling_many_is_all_or_nothing(rig):
    rig.enrol("b")
    with pytest.raises(Error, match="b is already enrolled"):
        rig.store.devices.enrol([enrolment(rig.device(name)) for name in "abc"], 0)
    assert rig.store.devices.get("a") is None


def test_key_ids_only_rise_and_retired_keys_stay(rig, site):
    first = rig.enrol(key_id=5)
    rig.send(first, "signed", sample(1))
    for key_id in (4, 5):
        with pytest.raises(Error, match="6 or more"):
            rig.store.devices.enrol([enrolment(rig.device(key_id=key_id))], 0, replace=True)
    rig.store.devices.enrol([enrolment(rig.device(key_id=6))], 99, replace=True)
    keys = "SELECT key_id, retired_us, public_key FROM keys WHERE purpose = 'sign' ORDER BY 1"
    retired, current = query(site, keys)
    assert (retired, current[:2]) == ((5, 99, first.public_key), (6, None))
    assert [row.key_id for row in rig.store.samples.read()] == [5]


def test_a_revoked_name_is_not_enrolled_again(rig):
    rig.enrol()
    rig.store.devices.revoke("a", 0)
    with pytest.raises(Error, match="revoked"):
        rig.store.devices.enrol([enrolment(rig.device(key_id=2))], 0, replace=True)


def test_the_largest_numbers_are_stored_exactly(rig):
    most = 2**32 - 1
    rig.send(rig.enrol(), "signed", sample(most, boot=most, time_us=2**64 - 1))
    assert [row.sample[:3] for row in rig.store.samples.read()] == [(most, most, 2**64 - 1)]


def test_a_commit_keeps_the_latest_of_each_thing_that_a_device_said(rig):
    device = rig.connected()
    said = [("signed", sample(0, boot=9)), ("sealed", sample(0) + health({3: 7})), ("plain", b"")]
    rig.deliver(device, *(device.frame(*each) for each in said))
    rig.send(device, "signed", b"")
    [shown] = rig.store.reports.overview()
    assert (shown.last_mode, shown.health) == (Mode.SEALED, ((3, 7),))
    assert rig.store.devices.get("a").highest_boot == 9


def test_writers_with_the_same_devices_store_each_sample_once(rig, site):
    for name in "abcd":
        rig.enrol(name)

    def writer(order):
        batches = ([accepted(name, sample(count)) for name in order] for count in range(20))
        return lambda store: [each.outcomes[0] for b in batches for each in store.ingest.commit(b)]

    def revoker(store):
        for name in "dbca":
            store.devices.revoke(name, 0, key_id=1)
        return []

    outcomes = together(site, writer("abcd"), writer("dcba"), writer("bdac"), revoker)
    assert sum(each.count(Outcome.NEW) for each in outcomes) == 80
    assert query(site, "SELECT count(*), count(DISTINCT evidence) FROM samples") == [(80, 80)]
    assert query(site, "SELECT count(*) FROM evidence") == [(80,)]


def test_a_command_counter_is_given_out_once(rig, site):
    rig.enrol()
    ids = rig.store.commands.queue([("a", commands.rotate())] * 20, 0)

    def sender(store):
        seen = set()
        while command := store.commands.start({"a": None}, 0).get("a"):
            seen.add((command.id, command.counter))
            store.commands.end(command.id, commands.State.DONE, 0)
        return seen

    seen = set().union(*together(site, sender, sender, sender))
    assert sorted(seen) == list(zip(ids, range(1, 21), strict=True))


def test_a_reader_misses_no_change(rig, site):
    groups = [[enrolment(rig.device(f"{group}{n}")) for n in range(15)] for group in "abc"]
    finished = []

    def enroller(devices):
        def run(store):
            try:
                for device in devices:
                    store.devices.enrol([device], 0)
            finally:
                finished.append(devices)

        return run

    def reader(store):
        revision, seen, last_look = 0, [], False
        while not last_look:
            last_look = len(finished) == 4
            revision, changed = store.devices.changes(revision)
            seen += changed
        return seen

    seen, *_ = together(site, reader, *map(enroller, [*groups, groups[0]]))
    assert sorted(seen) == sorted(device.name for group in groups for device in group)


def test_a_change_is_seen_after_the_database_has_gone_back(rig, site):
    rig.enrol("a")
    rig.enrol("b")
    revision, _ = rig.store.devices.changes(None)
    execute(site, "UPDATE devices SET revision = 0")
    rig.store.devices.revoke("a", 0)
    assert rig.store.devices.changes(revision)[1] == ["a"]


def test_another_sites_database_is_refused(cli, site):
    config = site / CONFIG
    config.write_text(config.read_text().replace('client_id = "', 'client_id = "new-'))
    cli("devices", "--site", site)
    config.write_text(config.read_text().replace('site_id = "', 'site_id = "other-'))
    assert "belongs to another site" in cli.fails("devices", "--site", site)


@pytest.mark.parametrize(
    ("damage", "command"),
    [
        ("DROP TABLE samples", ["export"]),
        ("ALTER TABLE devices DROP COLUMN health", ["devices"]),
        ("UPDATE samples SET data = substr(data, 1, 20)", ["export"]),
        ("UPDATE samples SET mode = 77", ["export"]),
        ("UPDATE devices SET health = '[1'", ["devices"]),
        ("UPDATE devices SET status = (SELECT substr(data, 1, 3) FROM samples)", ["devices"]),
        ("UPDATE keys SET algorithm = 'ML-DSA-4'", ["revoke", "a"]),
        ("UPDATE keys SET public_key = substr(public_key, 2)", ["revoke", "a"]),
        ("UPDATE evidence SET frame = substr(frame, 2)", ["prune", "--older-than", "0s"]),
    ],
)
def test_damage_within_is_one_line(cli, rig, site, damage, command):
    rig.send(rig.enrol(), "signed", sample(1))
    execute(site, "UPDATE samples SET received_us = 1", damage)
    assert "is damaged" in cli.fails(*command, "--site", site)
