"""A device whose flash is rolled back while its noise is stuck hears its own past again."""

import pytest

from tests.pqmqtt.test_online_signing import POOL, masks, refills


@pytest.fixture
def recorded(make_pair):
    """A run in which no time passes, and then the device as it was before that run."""
    pair = make_pair("--modes", "signed", signing="online").start()
    pair.device.set_noise("stuck")
    flash = pair.device.read_flash()
    pair.up.clear()
    pair.down.clear()
    pair.start().submit(1, every=0)
    pair.device.write_flash(flash)
    pair.device.sealed_under.clear()
    assert pair.device.boot() == 0
    return pair


def test_a_link_that_comes_up_at_another_time_gives_another_handshake(recorded):
    recorded.device.now += 1
    recorded.device.link(True)
    (hello,) = recorded.device.pump()
    assert hello.payload[:11] == recorded.up[0].payload[:11]
    assert hello.payload != recorded.up[0].payload


@pytest.mark.parametrize(("late_us", "fooled"), [(0, True), (1, False)])
def test_recorded_answers_count_only_if_the_probe_repeats_to_the_microsecond(
    recorded, late_us, fooled
):
    device = recorded.device
    device.link(True)
    assert device.pump()[0].payload == recorded.up[0].payload
    recorded.submit(1)
    device.now += late_us
    for answer in recorded.down:
        device.receive(answer)
        device.pump()
    assert (device.status.session, device.status.delivered) == (fooled, fooled)


def test_with_repeated_noise_commitments_wait_for_a_reply_and_follow_its_arrival(make_pair):
    """Each twin has the same image, flash and noise, and hears what the first one heard."""
    first = make_pair("--modes", "signed", signing="online").start()
    welcome, reply = first.down[:2]
    found = []
    for late_us in (1, 1, 2):
        twin = make_pair(signing="online")
        device = twin.device
        device.image = first.device.image
        assert device.boot() == 0
        device.link(True)
        device.next()
        assert device.receive(welcome) == 0
        device.next()
        assert refills(device) == 0
        assert device.receive(reply, arrived_us=late_us) == 0
        assert refills(device) == POOL
        while not any(frame.attempts and frame.attempts <= POOL for frame in twin.up[-1:]):
            twin.submit(1)
            twin.up += device.pump()[-1:]
        found.append(masks(twin)[-1])
    assert found[0] == found[1] != found[2]
