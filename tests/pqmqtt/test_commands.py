"""The device's side of docs/reference/protocol.md. The tests play the site, in a real session."""

import errno
import struct
from itertools import count
from typing import NamedTuple

import pytest
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PrivateKey

from pqmqtt._protocol import crypto, frames
from tests.support.device import read_image, tlv, tlvs
from tests.support.harness import PowerCut
from tests.system.golden import make

SET, ROTATE, APPLICATION = 1, 2, 3
DONE, UNKNOWN, INVALID, MODE_NOT_ALLOWED, ROLLED_BACK, TRYING, REFUSED, INTERRUPTED = range(8)
QOS_2 = tlv(0x10, b"\2")
NEW_BROKER = tlv(0x05, b"elsewhere")


class Status(NamedTuple):
    counter: int
    outcome: int
    site_key_id: int
    site: bytes
    key_id: int
    mode: int
    qos: int
    interval: int
    batch: int


class Site:
    """Seals and opens with a copy of the subscriber's live session."""

    def __init__(self, pair, signature="ML-DSA-44"):
        self.pair, self.device = pair, pair.device
        self.set = crypto.SIGNATURE_SETS[signature]
        self.key_id, self.key = pair.site.signing_key(self.set)

    @property
    def session(self):
        return self.pair.service._receiver._sessions.live("a", self.pair.now)

    def signed(self, counter, operation, argument=b"", *, context=b"pqmqtt/1/down/a"):
        trailer = struct.pack(">BHIH", self.set.code, self.key_id, 0, self.set.signature_bytes)
        message = tlv(1, tlv(0x09, struct.pack(">IB", counter, operation) + argument)) + trailer
        return message + self.key.sign(message, context)

    def send(self, frame):
        return self.device.receive(self.session.seal(frame))

    def opened(self, frame):
        sealed = frames.parse(frame.payload)
        nonce = sealed.counter.to_bytes(12)
        return self.session._opener.decrypt(nonce, sealed.ciphertext, sealed.header)

    def status(self):
        """That of the last probe, once all that is due has been exchanged."""
        self.pair.run(0)
        for frame in reversed(self.pair.up):
            if value := dict(tlvs(frames.parse(self.opened(frame)).body)).get(0x0A):
                return Status(*struct.unpack_from(">IBH4sHBBIH", value))
        raise AssertionError("no probe had a status")

    def command(self, counter, operation, argument=b""):
        assert self.send(self.signed(counter, operation, argument)) == 0
        return self.status()

    def reconnect(self):
        self.device.link(True)
        return self.status()


@pytest.fixture
def site(make_pair):
    return Site(make_pair("--modes", "signed-sealed,sign-later", managed=True).start())


def test_settings_take_effect_and_outlast_a_reset(site):
    before = site.status()
    assert (before.counter, before.qos, before.interval) == (0, 1, 1000)
    changes = QOS_2 + tlv(0x12, (250).to_bytes(4)) + tlv(0x13, (2).to_bytes(2))
    after = site.command(5, SET, changes)
    assert after == before._replace(counter=5, qos=2, interval=250, batch=2)
    site.pair.submit(2, every=0)
    assert [(e["qos"], e["batch"]) for e in site.pair.of("sample")] == [(2, 2)] * 2
    site.pair.start()
    assert site.status() == after
    assert site.command(6, SET, tlv(0x12)).interval == 1000


@pytest.mark.parametrize(
    ("operation", "argument", "outcome"),
    [
        (9, b"", UNKNOWN),
        (ROTATE, b"x", INVALID),
        (SET, QOS_2 + tlv(0x0F, b"\4"), MODE_NOT_ALLOWED),
        (SET, QOS_2 + tlv(0x12, bytes(4)), INVALID),
        (SET, QOS_2 + QOS_2, INVALID),
        (SET, QOS_2 + b"\x12", INVALID),
        (SET, tlv(0x05), INVALID),
        (SET, tlv(0x03, b"x\r\nAT+RST"), INVALID),
        (SET, tlv(0x0C, b"\xff" * 1184), INVALID),
        (SET, tlv(0x0D, b"\x44\0\1" + bytes(1312)), INVALID),
        (SET, tlv(0x0D), INVALID),
        *((SET, tlv(tag, b"\1"), INVALID) for tag in (0x01, 0x02, 0x0E, 0x11, 0x1D)),
        (SET, tlv(0x09, bytes(32)), INVALID),
        (SET, tlv(0xF0, bytes(96)), INVALID),
    ],
    ids=lambda value: value[:4].hex() if isinstance(value, bytes) else None,
)
def test_a_refused_command_spends_its_counter_and_nothing_else(site, operation, argument, outcome):
    before = site.status()
    assert site.command(1, operation, argument) == before._replace(counter=1, outcome=outcome)


def test_a_replayed_forged_or_misaddressed_command_does_nothing(site):
    site.command(7, APPLICATION, b"open")
    flash, good = site.device.read_flash(), site.signed(8, APPLICATION, b"open")
    message = good[:-2420]
    for frame in (
        site.signed(7, APPLICATION, b"open"),
        site.signed(6, APPLICATION, b"open"),
        site.signed(8, APPLICATION, b"open", context=b"pqmqtt/1/down/b"),
        site.signed(8, APPLICATION, b"open", context=b"pqmqtt/1/up/a"),
        good.replace(b"open", b"shut"),
        message + MLDSA44PrivateKey.generate().sign(message, b"pqmqtt/1/down/a"),
    ):
        assert site.send(frame) < 0
    site.send(b"\0" + message[1:-9])
    assert site.device.receive(good) < 0
    assert (site.device.commands, site.device.read_flash()) == ([b"open"], flash)


def test_the_application_gets_a_command_at_most_once(site):
    assert site.command(1, APPLICATION, b"").outcome == REFUSED
    assert site.command(2, APPLICATION, b"dose").outcome == DONE
    site.pair.start()
    assert site.send(site.signed(2, APPLICATION, b"dose")) == -errno.EALREADY
    assert (site.status().outcome, site.device.commands) == (INTERRUPTED, [b"", b"dose"])


def test_leaving_sign_later_sends_no_more_unsigned_frames(site):
    site.command(1, SET, tlv(0x0F, b"\3") + tlv(0x13, (5).to_bytes(2)))
    site.pair.submit(2, every=0)
    site.command(2, SET, tlv(0x0F, b"\0"))
    site.pair.run(100)
    assert [(e["mode"], e["signed"]) for e in site.pair.of("sample")] == [
        ("signed-sealed", True)
    ] * 2
    assert site.pair.of("rejected") == []


def test_counter_and_settings_change_together_wherever_the_power_fails(site):
    flash, seen = site.device.read_flash(), set()
    for operations in count():
        site.device.write_flash(flash)
        site.pair.start().run(60)
        site.device.cut_power_after(operations)
        try:
            site.send(site.signed(1, SET, QOS_2))
            break
        except PowerCut:
            site.pair.start()
            seen.add((site.status().counter, site.status().qos))
    assert operations >= 4
    assert (0, 1) in seen <= {(0, 1), (1, 2)}


def test_a_write_that_is_lost_leaves_the_command_to_be_sent_again(site):
    site.device.lose_writes(1)
    assert site.send(site.signed(1, SET, QOS_2)) == -errno.EIO
    assert (site.status().counter, site.device.status.flash_errors) == (0, 1)
    assert site.command(1, SET, QOS_2).qos == 2


def test_new_network_settings_stay_once_they_have_worked(site):
    site.command(1, SET, NEW_BROKER + QOS_2)
    assert site.device.events[-1].type == "network"
    assert site.device.pump() == []
    assert site.reconnect()[:2] == (1, DONE)
    site.pair.run(200)
    site.pair.start()
    assert (site.status().outcome, site.status().qos) == (DONE, 2)
    assert [event.type for event in site.device.events].count("network") == 1


@pytest.mark.parametrize("end", ["time", "reset"])
def test_bad_network_settings_roll_back(site, end):
    site.pair.passes = lambda frame: False
    site.pair.run(1)
    old_probe = site.pair.up[-1]
    site.pair.run(0.1)
    site.send(site.signed(1, SET, NEW_BROKER + QOS_2))
    assert site.reconnect()[:2] == (1, TRYING)
    for reply in site.pair.deliver(old_probe.payload):
        assert site.device.receive(reply) == 0
    assert site.send(site.signed(2, SET, QOS_2)) == -errno.EBUSY

    site.device.link(False)
    site.pair.passes = lambda frame: True
    if end == "time":
        site.pair.run(120)
        assert [event.type for event in site.device.events].count("network") == 2
    else:
        assert site.device.boot() == 0
    status = site.reconnect()
    assert (status.counter, status.outcome, status.qos) == (1, ROLLED_BACK, 1)


@pytest.mark.parametrize(
    ("signature", "kem"),
    [("ML-DSA-44", "ML-KEM-512"), ("ML-DSA-44", "ML-KEM-1024"), ("ML-DSA-87", "ML-KEM-1024")],
)
def test_new_keys_are_signed_by_both_and_used_only_after_the_receipt(make_pair, signature, kem):
    pair = make_pair("--signature", signature, "--kem", kem, managed=True).start()
    site = Site(pair, signature)

    def announced():
        pair.passes = lambda frame: len(frame.payload) < 3400 or frame.samples
        pair.run(0)
        return [frames.parse(site.opened(f)) for f in pair.up if not pair.passes(f)][-2:]

    site.send(site.signed(1, ROTATE))
    by_old, by_new = announced()
    old_key = make.MLDSA[site.set.code].key_derive(read_image(pair.device.image)[0x0A][3:])[0]
    new_key = by_old.body[6 : 6 + site.set.public_bytes]
    assert (by_old.key_id, by_new.key_id, by_old.body) == (1, 2, by_new.body)
    for frame, key in ((by_old, old_key), (by_new, new_key)):
        verifier = crypto.VerifyingKey(site.set, key)
        assert verifier.verifies(frame.signature, frame.message, b"pqmqtt/1/up/a")

    pair.up.clear()
    pair.start().submit(1, every=0)
    site.send(site.signed(2, ROTATE))
    site.send(frames.plain(tlv(0x0C, b"\0\3")))
    assert announced()[0].body == by_old.body
    assert (len(pair.of("sample")), site.status().key_id) == (1, 1)

    site.send(frames.plain(tlv(0x0C, b"\0\2")))
    pair.submit(1)
    hello, *_, last = pair.device.pump()
    signed = frames.parse(site.opened(last))
    assert (hello.payload[0], signed.key_id) == (0x10, 2)
    assert verifier.verifies(signed.signature, signed.message, b"pqmqtt/1/up/a")


def test_no_keys_are_made_from_bad_noise(site):
    site.device.set_noise("stuck")
    assert site.command(1, ROTATE).outcome == REFUSED


def test_another_provisioning_image_starts_afresh(site, make_pair):
    site.command(1, SET, QOS_2)
    other = make_pair(managed=True)
    other.device.write_flash(site.device.read_flash())
    status = Site(other.start()).status()
    assert (status.counter, status.qos) == (0, 1)
