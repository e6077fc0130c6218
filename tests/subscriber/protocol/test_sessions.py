import copy

import pytest

from pqmqtt._protocol.crypto import ML_KEM_768, DecapsulationKey
from pqmqtt._protocol.model import Mode, Randomness
from pqmqtt._protocol.session_table import Limits
from tests.subscriber.rig import SECOND, START, enrolment, flip, names
from tests.support.device import Device, plain, probe, sample

HOUR = 3600 * SECOND


def pending(rig, device):
    """A copy of the device that has had message 2, and has not confirmed."""
    attempt = copy.copy(device)
    assert rig.deliver(attempt, attempt.hello()) == []
    return attempt


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize(("alg", "kem"), [(0x44, 2), (0x65, 3), (0x87, 4)])
def test_every_parameter_set_carries_samples(rig, alg, kem, hybrid):
    device = rig.enrol("n" * 32, alg=alg, kem=kem, hybrid=hybrid)
    session = rig.shake_hands(device)
    assert session["session"] == device.session.hex()
    assert (session["signature"], session["hybrid"]) == (f"ML-DSA-{alg:x}", hybrid)
    assert device.welcome == (START, 0, 0)
    assert names(rig.send(device, "signed-sealed", sample(5))) == ["sample"]
    assert device.receipts == [(1, 5, 5)]


def test_injected_randomness_decides_message_2(rig):
    device = rig.enrol(hybrid=True)
    hello, replies = device.hello(), []
    for fill in (1, 1, 2):
        randomness = Randomness(bytes, lambda _, fill=fill: (bytes([fill]) * 32, bytes(1088)))
        rig.restart(randomness=randomness)
        rig.service.receive(device.up, hello, 0)
        replies += rig.service.commit().downlinks
    assert replies[0] == replies[1] != replies[2]


def test_a_repeat_gets_the_cached_reply_and_changes_nothing(rig):
    device = rig.enrol()
    hello = device.hello()
    rig.deliver(device, hello)
    first = rig.output.downlinks
    assert rig.deliver(device, *[hello] * 30) == []
    assert rig.output.downlinks == first * 30
    frame = device.frame("sealed", sample(1))
    assert names(rig.deliver(device, frame)) == ["session", "sample"]
    rig.clock.now += HOUR
    rig.deliver(device, hello)
    assert rig.output.downlinks == first
    assert names(rig.deliver(device, frame)) == ["replayed"]


def test_a_flood_of_handshakes_leaves_the_live_session_and_other_devices_alone(rig):
    device, other = rig.connected(), rig.enrol("b")
    forger = copy.copy(device)
    events = rig.deliver(forger, *(forger.hello() for _ in range(40)))
    assert names(events) == ["rate-limited"] * (41 - Limits.handshake_burst_per_device)
    assert names(rig.send(device, "sealed", sample(1))) == ["sample"]
    assert device.receipted == {(1, 1)}
    rig.shake_hands(other)
    rig.clock.now += SECOND
    rig.shake_hands(device)


def test_junk_does_not_use_up_a_devices_handshakes(rig):
    device = rig.enrol()
    junk = flip(device.hello(), -1)
    for _ in range(40):
        assert names(rig.deliver(device, junk)) == ["bad-seal"]
    rig.shake_hands(device)


@pytest.mark.parametrize("limits", [Limits(pending_in_all=2), Limits(handshake_burst=2)])
def test_handshakes_are_bounded_for_the_site(rig, limits):
    rig.restart(limits=limits)
    a, b = rig.enrol("a"), rig.enrol("b")
    assert [names(rig.deliver(each, each.hello())) for each in (a, b, a)] == [
        [],
        [],
        ["rate-limited"],
    ]
    rig.clock.now += limits.pending_us
    rig.shake_hands(a)


def test_a_full_table_crowds_no_device_out(rig):
    rig.restart(limits=Limits(pending_in_all=2))
    greedy = rig.enrol("greedy")
    assert names(rig.deliver(greedy, *(greedy.hello() for _ in range(3)))) == ["rate-limited"]
    rig.connected()


def test_pending_handshakes_are_bounded_and_expire(rig):
    device = rig.enrol()
    attempts = [pending(rig, device) for _ in range(Limits.pending_per_device + 1)]
    assert names(rig.send(attempts[0], "sealed", probe())) == ["unknown-session"]
    rig.clock.now += Limits.pending_us - 1
    assert names(rig.send(attempts[1], "sealed", probe())) == ["session"]
    rig.clock.now += 1
    assert names(rig.send(attempts[2], "sealed", probe())) == ["unknown-session"]


def test_confirming_discards_only_older_handshakes(rig):
    device = rig.enrol()
    older, chosen, newer = (pending(rig, device) for _ in range(3))
    assert names(rig.deliver(newer, flip(newer.frame("sealed", probe()), -1))) == ["bad-seal"]
    assert names(rig.send(chosen, "sealed", probe())) == ["session"]
    assert names(rig.send(older, "sealed", probe())) == ["unknown-session"]
    assert names(rig.send(newer, "sealed", probe())) == ["session"]


def test_a_replaced_session_opens_late_frames_but_answers_use_the_live_one(rig):
    device = rig.connected()
    late = [device.frame("sealed", sample(n) + probe(t1=77)) for n in (1, 2)]
    rig.shake_hands(device)
    device.replies.clear()
    assert names(rig.deliver(device, late[0])) == ["sample"]
    assert (device.receipts, device.replies, len(rig.output.downlinks)) == ([(1, 1, 1)], [], 1)
    rig.clock.now += Limits.replaced_us
    assert names(rig.deliver(device, late[1])) == ["unknown-session"]
    assert rig.output.downlinks == []


def test_a_session_ends_after_25_hours(rig):
    device = rig.connected()
    rig.clock.now += 25 * HOUR - 1
    assert names(rig.send(device, "sealed", sample(1))) == ["sample"]
    rig.clock.now += 1
    assert names(rig.send(device, "sealed", sample(2))) == ["unknown-session"]
    assert names(rig.send(device, "signed", sample(2))) == ["sample"]
    assert rig.output.downlinks == []


def test_a_session_belongs_to_its_device(rig):
    device, other = rig.connected(), rig.connected("b")
    assert names(rig.deliver(other, device.frame("sealed", sample(1)))) == ["unknown-session"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"name": "b"}, "bad-seal"),
        ({"alg": 0x65}, "unknown-key"),
        ({"hybrid": False}, "unknown-key"),
        ({"static": Device("b").static}, "unknown-key"),
        ({"site_key": DecapsulationKey(ML_KEM_768, bytes(64)).public.raw}, "unknown-key"),
    ],
    ids=["name", "alg", "hybrid", "static", "site"],
)
def test_message_1_must_fit_the_enrolment(rig, change, reason):
    device = rig.enrol(hybrid=True)
    vars(device).update(change)
    assert names(rig.deliver(device, device.hello())) == [reason]
    assert rig.output.downlinks == []


def test_message_1_needs_the_enrolled_kem(rig):
    rig.enrol()
    rig.enrol("b", with_kem=False)
    for device in (rig.device(kem=4), rig.device("b")):
        assert names(rig.deliver(device, device.hello())) == ["unknown-key"]


@pytest.mark.parametrize("kem", [2, 3])
def test_bad_ephemeral_keys_are_malformed(rig, kem):
    device = rig.enrol(kem=kem, hybrid=True)
    hellos = [device.hello(ek_e=b"\xff" * len(device.site_key)), device.hello(x_d=bytes(32))]
    assert names(rig.deliver(device, *hellos)) == ["malformed"] * 2


def test_no_changed_message_1_is_answered(rig):
    device = rig.enrol(hybrid=True)
    hello = device.hello()
    places = [*range(16), *range(16, len(hello), 23), len(hello) - 1]
    events = [event for at in places for event in rig.deliver(device, flip(hello, at))]
    assert [event["event"] for event in events] == ["rejected"] * len(places)
    assert rig.output.downlinks == []


def test_highest_boot_counts_probes_and_authenticated_samples_only(rig):
    device = rig.enrol()
    rig.shake_hands(device, boot=5)

    def told():
        rig.restart()
        rig.shake_hands(device)
        return device.welcome[1]

    assert told() == 5
    rig.deliver(device, plain(sample(1, boot=2**32 - 1)), device.signed(sample(1, boot=9)))
    assert told() == 9
    rig.deliver(device, device.signed(sample(1, boot=12)), device.hello())
    assert device.welcome[1] == 12


def test_changes_to_enrolments_reach_a_running_service(rig):
    device = rig.device()
    assert names(rig.send(device, "signed", sample(1))) == ["unknown-device"]
    rig.store.devices.enrol([enrolment(device, [Mode.SIGNED])], 0)
    rig.shake_hands(device)
    assert names(rig.send(device, "sealed", sample(1))) == ["mode-not-allowed"]
    rig.store.devices.enrol([enrolment(device)], 0, replace=True)
    assert names(rig.send(device, "sealed", sample(1))) == ["sample"]

    successor = rig.device(key_id=2)
    rig.store.devices.enrol([enrolment(successor)], 0, replace=True)
    assert names(rig.send(device, "sealed", sample(2))) == ["unknown-session"]
    assert names(rig.send(device, "signed", sample(2))) == ["unknown-key"]
    rig.shake_hands(successor)
    rig.store.devices.revoke("a", 0, key_id=2)
    assert names(rig.send(successor, "signed", sample(2))) == ["revoked"]
    assert names(rig.send(successor, "sealed", sample(2))) == ["unknown-session"]
    rig.store.devices.revoke("a", 0)
    assert names(rig.deliver(successor, successor.hello())) == ["revoked"]
