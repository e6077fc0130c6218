"""What an enrolled device can and cannot do with new keys and statuses."""

import copy
import struct

import pytest

from tests.subscriber.announcing import announce, new_keys, order, rotate
from tests.subscriber.rig import names
from tests.support.device import probe, sample, tlv


def like(device, **changes):
    vars(other := copy.copy(device)).update(changes)
    return other


def bad_pairs(rig, old):
    """Each is the body, its signers, and the rejections that they earn."""
    new, stranger = rig.device(key_id=2), rig.device(key_id=2)
    good = new_keys(new)

    def own(device):
        return new_keys(device), (old, device), {"unknown-key"}

    return {
        "only the old key signs": (good, (old, old), set()),
        "only the new key signs": (good, (new, new), set()),
        "a key that it does not hold": (good, (old, stranger), {"bad-signature"}),
        "a forged old key": (good, (like(stranger, key_id=1), new), {"bad-signature"}),
        "signed for another device": (good, (old, like(new, name="b")), {"bad-signature"}),
        "a third key signs": (good, (old, like(new, key_id=3)), {"unknown-key"}),
        "the same id": own(like(new, key_id=1)),
        "the last id": own(like(new, key_id=0xFFFF)),
        "another signature set": own(rig.device(key_id=2, alg=0x65)),
        "a weaker KEM": own(rig.device(key_id=2, kem=2)),
        "the same ML-KEM key": own(like(new, static=old.static)),
        "the same signing key": own(like(new, signer=old.signer)),
        "an invalid ML-KEM key": (good[:-40] + b"\xff" * 40, (old, new), {"malformed"}),
        "a sample rides along": (good + sample(5), (old, new), {"malformed"}),
        "cut": (tlv(0x0B, good[3:-1]), (old, new), {"malformed"}),
        "empty": (tlv(0x0B), (old, new), {"malformed"}),
    }


pytestmark = pytest.mark.usefixtures("database")


def test_bad_announcements_do_nothing(rig):
    old = rig.connected()
    order(rig)
    before = rig.store.devices.get("a").enrolment
    for case, (body, signers, reasons) in bad_pairs(rig, old).items():
        rig.restart()
        rig.shake_hands(old)
        assert set(names(announce(rig, old, *signers, body=body))) == reasons, case
        assert (rig.output.downlinks, rig.store.devices.get("a").enrolment) == ([], before), case
    body = new_keys(rig.device(key_id=2))
    assert names(rig.send(old, "sealed", body) + rig.send(old, "signed", body)) == ["malformed"] * 2
    assert list(rig.store.samples.read()) == []


def test_halves_of_different_keys_are_no_pair(rig):
    old, first, second = rig.connected(), rig.device(key_id=2), rig.device(key_id=2)
    order(rig)
    announce(rig, old, old, body=new_keys(first))
    announce(rig, old, second, body=new_keys(second))
    assert list(rig.store.devices.get("a").enrolment.keys) == [1]


def test_one_rotation_at_a_time_and_no_way_back(rig):
    first = rig.connected()
    second, third = rotate(rig, first), rig.device(key_id=3)
    order(rig)
    back = like(first, key_id=3)
    assert names(announce(rig, second, second, back, body=new_keys(back))) == ["unknown-key"]
    assert announce(rig, second, third, second, body=new_keys(third)) == []
    for signer, other in (second, rig.device(key_id=3)), (third, rig.device(key_id=4)):
        events = announce(rig, second, signer, other, body=new_keys(other))
        assert names(events) == ["unknown-key"] * 2
    assert list(rig.store.devices.get("a").enrolment.keys) == [2, 3]


def test_a_copy_of_the_old_keys_is_worth_nothing_afterwards(rig):
    old, new = rig.connected(), rig.device(key_id=2)
    order(rig)
    announce(rig, old, old, new, body=new_keys(new))
    rig.deliver(new, new.hello())
    rig.deliver(thief := copy.copy(old), thief.hello())
    rig.send(new, "sealed", probe())
    for holder in (old, thief):
        assert names(rig.send(holder, "sealed", sample(1))) == ["unknown-session"]
    assert names(rig.deliver(old, old.hello(), old.signed(sample(1)))) == ["unknown-key"] * 2
    assert names(rig.send(new, "signed-sealed", sample(1))) == ["sample"]


@pytest.mark.parametrize("revoked", [0, 1])
def test_revoking_a_key_in_mid_rotation_takes_its_twin(rig, revoked):
    pair = rig.connected(), rig.device(key_id=2)
    order(rig)
    announce(rig, pair[0], *pair, body=new_keys(pair[1]))
    rig.store.devices.revoke("a", 0, revoked + 1)
    assert names(rig.deliver(pair[revoked], pair[revoked].hello())) == ["unknown-key"]
    rig.shake_hands(pair[not revoked])


def test_a_status_that_was_overtaken_is_ignored(rig):
    def status(counter, qos):
        return tlv(0x0A, struct.pack(">IBH4sHBBIH", counter, 0, 1, b"site", 1, 0, qos, 1000, 1))

    device = rig.connected()
    older, newer = (device.frame("sealed", status(n, n) + probe()) for n in (1, 2))
    rig.deliver(device, newer, older)
    assert rig.store.reports.overview("a")[0].status.qos == 2
    rig.shake_hands(device)
    assert device.welcome[2] == 2
    assert names(rig.send(device, "sealed", tlv(0x0A, bytes(20)))) == ["malformed"]
