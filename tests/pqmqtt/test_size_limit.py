"""Frames shrink until they pass a broker's limit on a message's size."""

import pytest

from pqmqtt._cli import main
from pqmqtt._subscriber.service import Service
from tests.pqmqtt.pair import SECOND

BACKLOG = 900
brokers = pytest.mark.parametrize("closes", [False, True], ids=["drops", "closes"])


def run_behind(pair, limit, closes, seconds):
    """A broker that closes loses what is on its way, in both directions, and is back in 2 s."""
    end, back_at = pair.now + seconds * SECOND, None
    while pair.now < end:
        frames = pair.device.pump()
        pair.up += frames
        answers = []
        for frame in frames:
            if len(frame.payload) <= limit:
                answers += pair.deliver(frame.payload, frame.qos)
            elif closes:
                pair.device.link(False)
                answers, back_at = [], pair.now + 2 * SECOND
                break
        for answer in answers:
            pair.device.receive(answer)
        if not frames:
            step = min(pair.device.deadline - pair.device.now, (back_at or end) - pair.now)
            assert step > 0, "a deadline has passed, and there is nothing to do"
            pair.now += step
            pair.device.now += step
        if pair.now == back_at:
            pair.device.link(True)
            back_at = None


def told(pair, kind):
    return [event for event in pair.device.events if event.type == kind]


@brokers
@pytest.mark.parametrize(("mode", "limit"), [("signed-sealed", 4096), ("sealed", 2500)])
def test_a_backlog_passes_the_limit_and_frames_grow_once_it_is_gone(make_pair, closes, mode, limit):
    pair = make_pair("--modes", mode, uplink_size=16384, outbox_sectors=32).start()
    pair.submit(BACKLOG)
    run_behind(pair, limit, closes, 70)
    assert sorted(event["count"] for event in pair.of("sample")) == list(range(BACKLOG))
    assert told(pair, "frames-shrunk")
    assert not told(pair, "too-large")

    pair.up.clear()
    pair.submit(3000)
    pair.run(0)
    assert pair.device.status.backlog == 0
    assert len(pair.up[0].payload) <= limit < max(len(frame.payload) for frame in pair.up)


@brokers
def test_a_sample_that_cannot_pass_is_reported_at_both_ends_and_kept(make_pair, closes):
    pair = make_pair().start()
    pair.submit(10)
    run_behind(pair, 2450, closes, 200)
    assert [(each.count, each.samples) for each in told(pair, "too-large")] == [(0, 1)]
    refused = [frame for frame in pair.up if frame.samples][-1]
    assert len(refused.payload) in pair.of("health")[-1].values()
    assert pair.device.status.sessions <= 2

    pair.run(120)
    assert [event["count"] for event in pair.of("sample")] == list(range(10))
    assert len(refused.payload) not in pair.of("health")[-1].values()


@brokers
def test_a_command_gets_through_while_no_sample_can(make_pair, closes):
    pair = make_pair(managed=True)
    pair.service = Service(pair.store, pair.site.keyring, clock=pair)
    pair.start().submit(10)
    run_behind(pair, 2450, closes, 60)
    assert main(["send", "a", "--site", str(pair.site.folder), "--text", "hi", "--wait", "0"]) == 0
    run_behind(pair, 2450, closes, 60)
    assert (pair.device.commands, pair.device.status.delivered) == ([b"hi"], 0)


def test_an_outage_shrinks_nothing(make_pair):
    pair = make_pair("--modes", "sealed").start()
    pair.passes = lambda frame: False
    pair.submit(50)
    pair.run(300)
    pair.passes = lambda frame: True
    pair.run(200)
    assert pair.device.status.backlog == 0
    assert not told(pair, "frames-shrunk")
