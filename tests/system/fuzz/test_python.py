"""Hypothesis on the subscriber's parsers, and on all that takes their results."""

import hashlib
import io
import json
import struct
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from hypothesis import strategies as st
from rich.console import Console

from pqmqtt._cli import main
from pqmqtt._protocol import body, frames, handshake, rotation
from pqmqtt._protocol.kinds import KINDS
from pqmqtt._protocol.model import PeerError
from pqmqtt._protocol.receiver import Answered, Receiver, Rejected
from pqmqtt._site.folder import Site
from pqmqtt._subscriber.floods import RejectionLog
from pqmqtt._views.live import LiveView
from pqmqtt._views.summary import Summary
from tests.subscriber.rig import Clock, Rig, enrolment, names
from tests.support.device import Device, encapsulate, tlv
from tests.system.fuzz import engine, strategies
from tests.system.fuzz.strategies import explore


def check_frame(data):
    """A frame is refused as the peer's mistake, or its parts add up to it."""
    try:
        frame = frames.parse(data)
    except PeerError:
        return
    match frame:
        case frames.Plain():
            rebuilt = frames.plain(frame.body)
        case frames.Signed():
            rebuilt = frames.signed(*frame[:4], lambda _: frame.signature)
            assert frame.message + frame.signature == data
        case frames.Sealed():
            rebuilt = tlv(0x02, frame.session + frame.counter.to_bytes(8) + frame.ciphertext)
        case _:
            rebuilt = tlv(frame.kind, frame.frame[3:])
    assert rebuilt == data


def _written(reading):
    if isinstance(reading, body.Number):
        return tlv(reading.tag, struct.pack(">Bq", reading.channel, reading.millionths))
    return tlv(*reading)


def check_body(data):
    """Likewise for the samples of a body. Unsealed, it has the same samples and nothing else."""
    try:
        content = body.parse(data, sealed=True)
    except PeerError:
        return
    assert b"".join(tlv(*part) for part in body.split(data)) == data
    for sample in content.samples:
        readings = b"".join(map(_written, sample.readings))
        assert struct.pack(">IIQ", *sample[:3]) + readings == sample.data
    unsealed = body.parse(data, sealed=False)
    assert unsealed.samples == content.samples
    assert not any(unsealed[1:])


def test_frames(record_property):
    record_property("hypothesis, frames", explore(strategies.frames, check_frame, engine.EXAMPLES))


def test_bodies(record_property):
    record_property("hypothesis, bodies", explore(strategies.bodies, check_body, engine.EXAMPLES))


def check_new_keys(content):
    try:
        keys = rotation.parse(content)
    except PeerError:
        return
    signing, kem = keys.key, keys.kem_key
    assert len(signing.raw) == signing.parameters.public_bytes
    assert len(kem.raw) == kem.parameters.public_bytes
    value = struct.pack(">BH", signing.parameters.code, keys.key_id) + signing.raw
    assert content[3:].startswith(value + bytes([kem.parameters.code]) + kem.raw)


def test_new_keys(record_property):
    examples = explore(strategies.new_keys, check_new_keys, engine.EXAMPLES)
    record_property("hypothesis, new keys", examples)


@pytest.fixture
def site(tmp_path):
    return Site.create(tmp_path / "site")


def test_control_tlvs_of_a_hostile_device(site, capsys, monkeypatch, record_property):
    """Whatever an enrolled device seals, it is stored, shown and exported without an exception."""
    # The long form has enough rejections to count as a flood, whose events are summed up.
    monkeypatch.setattr(RejectionLog, "shows", lambda *_: True)
    summary = Summary(emulated=False)
    view = LiveView(KINDS, summary, "test", Console(file=io.StringIO()))
    with site.open_store() as store:
        rig = Rig(store, site.kem_keys())
        device = rig.connected()

        def check(content):
            device.receipts.clear()
            events = rig.send(device, "sealed", content)
            json.dumps(events, allow_nan=False)
            summary.add(rig.output)
            view.show(rig.output.events)
            if names(events) == ["malformed"]:
                assert not rig.output.downlinks
                return
            parsed = body.parse(content, sealed=True)
            samples = {(sample.boot, sample.number) for sample in parsed.samples}
            assert device.receipted == (set() if parsed.sign_later else samples)

        examples = explore(strategies.whole_bodies | strategies.bodies, check, engine.EXAMPLES)
    view.finish()
    json.dumps(summary.record(), allow_nan=False)
    for what in ("samples", "conflicts", "gaps"):
        for form in ("jsonl", "csv"):
            assert main(["export", f"--site={site.folder}", "--what", what, "--format", form]) == 0
    capsys.readouterr()
    record_property("hypothesis, sealed bodies through the store", examples)


def _patched(data, at, patch):
    return data[:at] + patch + data[at + len(patch) :]


def _message_1(device, change):
    """Makes a change before sealing, as anyone can, and says whether the message is still valid."""
    part, at, patch = change
    shared, ciphertext = encapsulate(device.kem, device.site_key)
    site_hash = hashlib.sha3_256(device.site_key).digest()
    honest = {
        "start": bytes([1, device.kem, device.alg, device.hybrid]) + site_hash[:4],
        "key": device.static.public,
        "point": bytes([9]).ljust(32, b"\0") if device.hybrid else b"",
        "ciphertext": ciphertext,
        "identity": b"\x01a" + hashlib.sha3_256(device.static.public).digest(),
    }
    parts = dict(honest)
    if part in parts:
        parts[part] = _patched(parts[part], at % (len(parts[part]) + 1), patch)
    elif part == "name":
        parts["identity"] = bytes([len(patch)]) + patch + honest["identity"][2:]
    elif part == "small order" and device.hybrid:
        parts["point"] = bytes([at % 2]).ljust(32, b"\0")

    head = tlv(0x10, b"".join(parts.values()) + bytes(16))[: -len(parts["identity"]) - 16]
    transcript = hashlib.shake_256(b"pqmqtt/1/handshake" + site_hash + head).digest(32)
    key = HKDF(SHA256(), 32, transcript, b"pqmqtt/1/identity").derive(shared)
    message = head + ChaCha20Poly1305(key).encrypt(bytes(12), parts["identity"], None)

    # FIPS 203, section 7.2: twelve bits a coefficient, each under q, and then 32 free bytes.
    packed = int.from_bytes(parts["key"][:-32], "little")
    valid = (
        all(parts[name] == honest[name] for name in ("start", "ciphertext", "identity"))
        and all(len(parts[name]) == len(honest[name]) for name in parts)
        and all(packed >> 12 * i & 0xFFF < 3329 for i in range(256 * device.kem))
        and (not device.hybrid or int.from_bytes(parts["point"], "little") % 2**255 > 1)
    )
    return message, valid


def explore_message_1(site, examples, **options):
    keys = site.kem_keys()
    devices = [
        Device("a", key.public.raw, kem=key.parameters.code, hybrid=hybrid)
        for key in keys
        for hybrid in (False, True)
    ]
    parts = ["start", "key", "key", "point", "small order", "ciphertext", "identity", "name", None]
    changes = st.tuples(st.sampled_from(parts), st.integers(0, 1600), st.binary(max_size=40))

    def check(example):
        index, change, (cut, flip) = example
        device = devices[index]
        message, valid = _message_1(device, change)
        if change[0] is None:
            at = flip % len(message)
            message, valid = _patched(message, at, bytes([message[at] ^ 1 << flip % 8])), False
        elif cut > 1600:
            message, valid = tlv(0x10, message[3 : cut - 1598]), False
        [result] = Receiver(keys, Clock()).open("a", enrolment(device), message)
        assert isinstance(result, Answered if valid else Rejected)

    afterwards = st.tuples(st.integers(0, 1700), st.integers(0, 3400))
    cases = st.tuples(st.integers(0, len(devices) - 1), changes, afterwards)
    return explore(cases, check, examples, **options)


def test_message_1(site, record_property):
    record_property("hypothesis, message 1", explore_message_1(site, engine.EXAMPLES))


def plant(monkeypatch, module, function, guard):
    """Swaps in one function from a copy of its module's source, in which a guard never fires."""
    text = Path(module.__file__).read_text()
    assert text.count(guard) == 1, f"{module.__name__} has changed: plant the flaw anew"
    copy = {"__name__": module.__name__}
    exec(text.replace(guard, "False"), copy)
    monkeypatch.setattr(getattr(module, function), "__code__", copy[function].__code__)


def test_a_planted_flaw_in_the_body_parser_is_found(monkeypatch):
    plant(monkeypatch, body, "_fields", "len(value) < layout.size")
    with pytest.raises(struct.error):
        explore(strategies.bodies, check_body, 5000, shrink=False)


def test_a_planted_flaw_in_message_1_is_found(site, monkeypatch):
    plant(monkeypatch, handshake, "read_hello", "name != device.name.encode()")
    with pytest.raises(AssertionError, match="Answered"):
        explore_message_1(site, 5000, shrink=False)
