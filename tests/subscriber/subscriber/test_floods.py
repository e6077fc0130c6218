"""A flood, or a whole fleet's handshakes, leaves the other devices served and the log bounded."""

import tracemalloc
from collections import Counter

import pytest

from pqmqtt._protocol.model import Reason
from pqmqtt._subscriber import floods, handshakes
from pqmqtt._subscriber.floods import SHOWN_BURST, SUMMARY_EVERY_US, RejectionLog
from pqmqtt._subscriber.handshakes import HANDSHAKES_AT_ONCE, HandshakeQueue
from tests.subscriber.rig import flip, names
from tests.support.device import probe, sample


def test_rejections_past_a_burst_are_summed_up_and_all_are_counted(rig):
    noisy, quiet = rig.enrol("noisy"), rig.enrol("quiet")
    events, counted = [], Counter()
    for _ in range(6):
        events += rig.deliver(noisy, *[b"junk"] * 500)
        counted += rig.output.rejections
    assert names(rig.deliver(quiet, b"junk")) == ["malformed"]
    rig.clock.now += SUMMARY_EVERY_US
    events += rig.commit(noisy)
    assert counted == {("noisy", Reason.MALFORMED): 3000}
    assert names(events) == ["malformed"] * SHOWN_BURST + ["suppressed"] * 2
    assert events[-1] == {
        "event": "suppressed",
        "frames": 1500,
        "reasons": {"malformed": 1500},
        "devices": {"noisy": 1500},
    }
    assert events[-2]["frames"] == 500
    assert rig.commit(noisy) == []


def test_many_devices_together_cannot_fill_the_log():
    log = RejectionLog()
    shown = sum(log.shows(f"d{n % 50}", Reason.BAD_SEAL, 0) for n in range(20_000))
    summary = log.summary(0)
    assert shown == floods.SHOWN_BURST_IN_ALL == 20_000 - summary.reasons[Reason.BAD_SEAL]
    assert len(summary.devices) == 10


def test_invented_names_cost_no_memory_and_few_queries(rig, monkeypatch):
    def flood(start):
        for number in range(start, start + 1000):
            rig.service.receive(f"pqmqtt/x{number}/up", b"junk", 0)

    early = rig.enrol("early")
    flood(0)
    assert rig.service.commit().rejections == {(None, Reason.UNKNOWN_DEVICE): 1000}
    late = rig.enrol("late")
    asked, look_up = Counter(), rig.store.devices.get
    monkeypatch.setattr(rig.store.devices, "get", lambda name: asked.update([0]) or look_up(name))
    flood(1000)
    rig.service.receive(early.up, early.signed(sample(1)), 1)
    assert names(rig.send(late, "signed", sample(1))) == ["sample", "sample", "suppressed"]
    assert asked[0] < 20

    tracemalloc.start()
    for start in range(2000, 12_000, 1000):
        flood(start)
        assert rig.service.commit().events == []
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 300_000


def exchange(rig, devices):
    by_topic = {each.down: each for each in devices}
    output = rig.service.commit()
    for topic, frame in output.downlinks:
        by_topic[topic].receive(frame)
    return output


def test_a_fleets_handshakes_wait_behind_live_frames_and_all_are_served(rig):
    live = rig.connected("live")
    fleet = [rig.enrol(f"d{number}") for number in range(5 * HANDSHAKES_AT_ONCE)]
    for device in fleet:
        rig.service.receive(device.up, device.hello(), 0)
    commits = 0
    while rig.service.busy:
        rig.service.receive(live.up, live.frame("sealed", sample(commits)), 1)
        assert not exchange(rig, [live, *fleet]).rejections
        commits += 1
        assert len(live.receipted) == commits
    assert commits == 4
    for device in fleet:
        assert names(rig.send(device, "sealed", probe())) == ["session"]


def test_a_waiting_handshake_is_not_answered_once_its_device_is_given_up(rig):
    fleet = [rig.enrol(f"d{number}") for number in range(HANDSHAKES_AT_ONCE + 2)]
    for device in fleet:
        rig.service.receive(device.up, device.hello(), 0)
    rig.service.keep_only(lambda name: name != fleet[-1].name)
    assert [topic for topic, _ in exchange(rig, fleet).downlinks] == [d.down for d in fleet[:-1]]


@pytest.mark.parametrize("forged", [False, True])
def test_one_devices_first_messages_delay_no_other_handshake(rig, forged, monkeypatch):
    noisy, quiet = rig.connected("noisy"), rig.enrol("quiet")
    [key] = (each for each in rig.site_keys if each.public.raw == noisy.site_key)
    opened, decapsulate = [], key.decapsulate
    monkeypatch.setattr(key, "decapsulate", lambda c: opened.append(c) or decapsulate(c))
    stranger = rig.device("noisy")
    stranger.static = noisy.static
    for _ in range(200):
        rig.service.receive(noisy.up, flip(stranger.hello(), -1, forged), 0)
    rig.service.receive(quiet.up, quiet.hello(), 0)
    exchange(rig, [stranger, quiet])
    assert len(opened) == HANDSHAKES_AT_ONCE + 2
    assert names(rig.send(quiet, "sealed", probe())) == ["session"]
    assert names(rig.send(noisy, "sealed", sample(1))) == ["sample"]


def test_the_handshake_queue_keeps_each_devices_place_and_newest_message(monkeypatch):
    monkeypatch.setattr(handshakes, "WAITING_BYTES", 4)
    queue = HandshakeQueue()
    arrivals = [("a", b"11"), ("b", b"2"), ("a", b"3"), ("c", b"44"), ("d", b"5")]
    assert [queue.push(*each) for each in arrivals] == [True, True, False, True, False]
    assert [queue.pop() for _ in range(3)] == [("a", b"3"), ("b", b"2"), ("c", b"44")]
    assert not queue
    assert queue.push("d", bytes(4))
