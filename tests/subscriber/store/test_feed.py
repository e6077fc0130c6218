"""The republishing queue and the newest values, on both databases."""

import random

import pytest

from pqmqtt._site.folder import Site
from pqmqtt._store.feed import BATCH, MOST_READINGS
from tests.support.device import number, sample, tlv

pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def feed(rig, site):
    rig.store.ingest.feeding = True
    with Site(site).open_store() as store:
        yield store.feed


def queued(feed):
    return [(each.sample.number, each.signed) for each in feed.oldest()]


def drain(feed):
    values = feed.advance(batch := feed.oldest())
    feed.forget([each.id for each in batch], [])
    return [latest for latest, _ in values]


def test_nothing_is_queued_unless_asked(rig):
    rig.send(rig.connected(), "signed-sealed", sample(1))
    assert queued(rig.store.feed) == []


def test_each_sample_is_queued_once_it_is_verified(rig, feed):
    device = rig.connected()
    for mode, body in [
        ("signed-sealed", sample(1)),
        ("signed-sealed", sample(1)),
        ("signed-sealed", sample(1, b"")),
        ("sealed", tlv(0x02) + sample(2)),
        ("plain", sample(3)),
        ("plain", sample(4)),
        ("signed", sample(2) + sample(3) + sample(5)),
    ]:
        rig.send(device, mode, body)
    assert queued(feed) == [(1, True), (2, False), (3, True), (5, True)]


def test_an_id_that_commits_late_is_not_lost(rig, feed):
    device = rig.connected()
    rig.send(device, "sealed", sample(1) + sample(2) + sample(3))
    first, _, third = feed.oldest()
    feed.forget([first.id, third.id], [])
    assert queued(feed) == [(2, False)]


def test_a_value_never_goes_back_in_any_order_with_any_crash(rig, feed):
    chance, device = random.Random(7), rig.connected()
    names = [(boot, count) for boot in (1, 2, 3) for count in range(20)]
    chance.shuffle(names)
    shown, newest = {}, {}
    for boot, count in names:
        channel = chance.randrange(3)
        rig.send(device, "sealed", sample(count, number(0x10, count, channel), boot=boot))
        newest[channel] = max(newest.get(channel, (0, 0)), (boot, count))
        values = []
        if chance.random() < 0.3:
            values += (latest for latest, _ in feed.advance(feed.oldest()))
        if chance.random() < 0.4 or (boot, count) == names[-1]:
            values += drain(feed)
        for each in values:
            assert (each.boot, each.number) >= shown.get(each.reading.channel, (0, 0))
            shown[each.reading.channel] = each.boot, each.number
    assert shown == newest
    assert {v.reading.channel: (v.boot, v.number) for v in feed.latest_after("")} == newest


def test_extreme_values_come_back_as_they_were(rig, feed):
    most = 2**32 - 1
    body = sample(most, number(0x5F, -(2**63), 255), boot=most - 4096, time_us=2**64 - 1)
    rig.send(rig.connected(), "sealed", body)
    [latest] = drain(feed)
    assert feed.latest_after("") == [latest]


def test_readings_are_bounded_and_pages_hold_whole_devices(rig, feed):
    readings = b"".join(number(tag, 1, index) for tag in (0x40, 0x41) for index in range(200))
    for name in "abc":
        rig.send(rig.connected(name), "sealed", sample(1, readings))
    assert len(drain(feed)) == 3 * MOST_READINGS > BATCH
    rig.store.devices.revoke("b", 0)
    pages = [feed.latest_after(name) for name in ("", "a", "c")] + [feed.latest_of_revoked()]
    assert ["".join(each.device for each in page) for page in pages] == [
        name * MOST_READINGS for name in ("a", "c", "", "b")
    ]
