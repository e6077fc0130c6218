"""What the publisher sends, and when."""

import errno

import pytest

from tests.pqmqtt.pair import EPOCH_US, READING
from tests.support.device import number, tlv


def test_a_batch_goes_by_count_by_age_or_by_flush(make_pair):
    pair = make_pair("--batch", 5, "--batch-age", 7).start()
    pair.submit(7, every=1)
    assert pair.batches() == [(0, 5)]
    pair.run(4.999)
    assert pair.batches() == [(0, 5)]
    pair.run(0.001)
    assert pair.batches() == [(0, 5), (5, 2)]
    pair.submit(1)
    pair.device.flush()
    pair.run(0)
    assert pair.batches()[2:] == [(7, 1)]
    assert pair.device.status.backlog == 0


def test_a_backlog_goes_in_full_frames_and_few_at_a_time(make_pair):
    pair = make_pair(uplink_size=4096).start()
    pair.submit(500)
    frames = pair.device.pump()
    # A frame keeps 38 bytes for its statements.
    assert [4096 - 38 - 31 < len(frame.payload) <= 4096 for frame in frames] == [True] * 4
    pair.run(30)
    assert sorted(event["count"] for event in pair.of("sample")) == list(range(500))
    assert pair.device.status.drained


def test_sign_later_sends_at_once_and_frees_only_after_the_signature(make_pair):
    pair = make_pair("--modes", "sign-later", "--sign-later", 4, "--sign-later-age", 20).start()
    pair.submit(3, every=1)
    assert [(e["mode"], e["signed"]) for e in pair.of("sample")] == [("sign-later", False)] * 3
    assert (pair.device.status.backlog, pair.of("attested")) == (3, [])
    pair.submit(2, every=1)
    assert [event["count"] for event in pair.of("attested")] == [0, 1, 2, 3]
    assert pair.device.status.backlog == 1
    pair.run(19)
    assert len(pair.of("attested")) == len(pair.of("sample")) == 5
    assert (pair.device.status.backlog, pair.of("duplicate")) == (0, [])


def test_sign_later_sends_a_backlog_only_signed(make_pair):
    pair = make_pair("--modes", "sign-later", "--sign-later", 4).start()
    pair.submit(30)
    pair.run(0)
    assert [event["signed"] for event in pair.of("sample")] == [True] * 30
    assert pair.batches() == [(0, 30)]


def test_a_resend_has_the_same_samples_under_a_new_counter(make_pair):
    pair = make_pair().start()
    pair.passes = lambda frame: not frame.samples
    pair.submit(1, every=5)
    first, second = (frame.payload for frame in pair.up if frame.samples)
    assert first[11:19] < second[11:19]
    for payload in (second, first, first):
        pair.deliver(payload)
    assert [event["event"] for event in pair.events[-3:]] == ["sample", "duplicate", "rejected"]


def test_a_sample_is_stamped_when_due_and_keeps_its_stamp(make_pair):
    pair = make_pair().start()
    pair.run(3)
    assert pair.device.submit(READING, due_us=pair.device.now - 250_000) == 0
    pair.run(10)
    (sample,), (timing,) = pair.of("sample"), pair.of("timing")
    assert sample["time_us"] == EPOCH_US + 2_750_000
    assert sample["latency_ms"] == timing["queue_ms"] == 250
    assert 0 < sample["latency_error_ms"] < 1
    assert (timing["bytes"], timing["samples"]) == (sample["bytes"], 1)
    assert timing["attempts"] >= 1

    assert pair.device.boot() == 0
    assert pair.device.submit(READING, due_us=77) == 0
    pair.device.link(True)
    pair.run(0)
    assert (pair.of("sample")[1]["time_us"], pair.of("sample")[1]["latency_ms"]) == (77, None)


@pytest.mark.parametrize(
    ("readings", "error"),
    [
        (READING * 2, errno.EBADMSG),
        (READING[:-1], errno.EBADMSG),
        (tlv(0x7F, bytes(948)), errno.EMSGSIZE),
    ],
    ids=["repeated", "cut", "large"],
)
def test_bad_readings_are_refused_and_spend_no_number(make_pair, readings, error):
    pair = make_pair("--modes", "sign-later", uplink_size=2420 + 1024).start()
    assert pair.device.submit(readings) == -error
    assert pair.device.submit(tlv(0x7F, bytes(935)) + number(0x40, 1)) == 0
    pair.run(60)
    assert [event["count"] for event in pair.of("attested")] == [0]
    assert pair.of("health")[-1]["readings_refused"] == 1


def test_a_full_outbox_reports_its_gap_until_it_is_echoed(make_pair):
    pair = make_pair(sector_size=512, outbox_sectors=3).start()
    pair.device.link(False)
    pair.submit(100)
    dropped = pair.device.status.overflowed
    pair.start().run(30)
    (gap,) = pair.of("gap")
    assert (gap["first_count"], gap["last_count"], gap["dropped"]) == (0, dropped - 1, dropped)
    assert [event["count"] for event in pair.of("sample")] == list(range(dropped, 100))
    assert pair.device.status.drained


def test_a_hosts_clock_stamps_samples_until_the_subscribers_is_known(make_pair):
    pair = make_pair().start()
    assert pair.device.boot() == 0
    for unix_us in (5_000_000, EPOCH_US - 9_000_000):
        pair.device.set_time(unix_us)
        pair.submit(1)
    pair.device.link(True)
    pair.run(0)
    pair.device.set_time(EPOCH_US - 9_000_000)
    pair.submit(1, every=0)
    assert [e["time_us"] for e in pair.of("sample")] == [0, EPOCH_US - 9_000_000, EPOCH_US]
