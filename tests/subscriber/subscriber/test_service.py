import gc
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pqmqtt._errors import StoreUnavailable
from pqmqtt._protocol.model import Mode
from pqmqtt._site.folder import Site
from pqmqtt._subscriber.inbox import MAX_HELD_MESSAGES
from tests.subscriber.rig import SECOND, START, Rig, flip, names
from tests.subscriber.stores import execute, locked, query
from tests.support.device import gap, health, number, plain, probe, sample, timing, tlv

pytestmark = pytest.mark.usefixtures("database")


def test_the_sample_event(rig, monkeypatch):
    device = rig.enrol()
    readings = number(0x10, -21_500_000, 2) + tlv(0x7F, b"\0\xff") + number(0x41, 2**63 - 1)
    frame = device.signed(sample(7, readings, time_us=START - 3100))
    commit = rig.store.ingest.commit

    def slow_commit(frames):
        rig.clock.now += 500
        return commit(frames)

    monkeypatch.setattr(rig.store.ingest, "commit", slow_commit)
    [event] = rig.deliver(device, frame, qos=2)
    assert event == {
        "event": "sample",
        "device": "a",
        "boot": 1,
        "count": 7,
        "time_us": START - 3100,
        "mode": "signed",
        "signed": True,
        "qos": 2,
        "bytes": len(frame),
        "batch": 1,
        "latency_ms": 3.1,
        "latency_error_ms": None,
        "open_ms": 0,
        "verify_ms": 0,
        "commit_ms": 0.5,
        "readings": [
            {"kind": "temperature", "index": 2, "value": -21.5},
            {"tag": 127, "hex": "00ff"},
            {
                "tag": 0x41,
                "hex": "007fffffffffffffff",
                "index": 0,
                "value": (2**63 - 1) / 10**6,
                "millionths": 2**63 - 1,
            },
        ],
    }


@pytest.mark.parametrize("allowed", Mode)
def test_only_the_enrolled_mode_carries_samples(rig, allowed):
    device = rig.connected(modes=[allowed])
    for count, mode in enumerate([*(each.label for each in Mode), "attest"]):
        [event] = rig.send(device, mode, sample(count))
        if mode.replace("attest", "sign-later") == allowed.label:
            assert event["mode"] == allowed.label
            assert event["signed"] == (mode in ("signed", "signed-sealed", "attest"))
        else:
            assert event["reason"] == "mode-not-allowed"
    assert len(device.receipted) == 1


def test_no_changed_frame_is_stored(rig):
    device = rig.connected()
    for frame in (device.signed(sample(1)), device.frame("signed-sealed", sample(1))):
        places = [*range(80), *range(80, len(frame), 41), len(frame) - 1]
        events = rig.deliver(device, *(flip(frame, at) for at in places))
        assert [event["event"] for event in events] == ["rejected"] * len(places)
    assert list(rig.store.samples.read()) == device.receipts == []
    assert names(rig.deliver(device, frame)) == ["sample"]


def test_frames_that_hold_the_wrong_thing(rig):
    device = rig.connected()
    wrong = [
        device.sealed(device.frame("sealed", sample(1))),
        device.sealed(tlv(0x10, b"x")),
        device.sealed(plain(sample(1)) + b"\0"),
        device.signed(probe()),
        tlv(0x11, bytes(99)),
        plain(sample(1) + sample(2, tlv(0x10))),
    ]
    assert names(rig.deliver(device, *wrong)) == ["malformed"] * len(wrong)
    forged_probe = device.sealed(device.signed(probe(), context="pqmqtt/1/down/a"))
    ecdsa = tlv(0x01, sample(1)) + bytes.fromhex("25 0001 00000000 0040") + bytes(64)
    assert names(rig.deliver(device, forged_probe, ecdsa)) == ["bad-signature", "unknown-key"]
    assert list(rig.store.samples.read()) == rig.output.downlinks == []


def test_the_largest_frame_is_stored(rig):
    device = rig.enrol()
    frames = [plain(sample(1, tlv(0x7F, bytes(size - 25)))) for size in (16_385, 16_384)]
    assert [len(each) for each in frames] == [16_385, 16_384]
    assert names(rig.deliver(device, *frames)) == ["too-large", "sample"]


@pytest.mark.parametrize("topic", ["a", "pqmqtt/a", "a/up", "other/a/up", "pqmqtt/A/up"])
def test_a_device_is_named_only_by_its_own_topic(rig, topic):
    device = rig.enrol()
    rig.service.receive(topic, plain(sample(1)), 0)
    assert names(rig.commit(device)) == ["unknown-device"]


def test_sign_later_is_receipted_only_once_signed(rig, site):
    device = rig.connected()
    assert names(rig.send(device, "sign-later", sample(1) + sample(2))) == ["sample"] * 2
    assert device.receipts == []
    batch = sample(1) + sample(2) + sample(3)
    assert names(rig.send(device, "attest", batch)) == ["attested", "attested", "sample"]
    assert device.receipts == [(1, 1, 3)]
    assert names(rig.send(device, "sign-later", sample(1))) == ["duplicate"]
    assert names(rig.send(device, "attest", batch)) == ["duplicate"] * 3
    assert device.receipts == [(1, 1, 3)] * 2
    assert [row.key_id for row in rig.store.samples.read()] == [1, 1, 1]
    [(evidence,)] = query(site, "SELECT frame FROM evidence")
    device.signer.public_key().verify(evidence[-2420:], evidence[:-2420], b"pqmqtt/1/up/a")
    assert batch in evidence


arrivals = st.tuples(
    st.sampled_from(["signed", "sealed", "sign-later", "attest"]),
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1)), min_size=1, max_size=3),
)


FILLED = ("boots", "holes", "samples", "conflicts", "evidence", "keys", "devices")


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.lists(arrivals, min_size=1, max_size=4), min_size=1, max_size=4))
def test_any_order_of_arrival_stores_each_sample_once(site, site_keys, commits):
    execute(site, *(f"DELETE FROM {table}" for table in FILLED))
    with Site(site).open_store() as store:
        rig = Rig(store, site_keys)
        device = rig.connected()
        kept, signed, conflicts, receipted = {}, set(), set(), set()
        proofs = {}
        for batch in commits:
            frames, expected = [], []
            for mode, versions in batch:
                content = b"".join(sample(n, number(0x10, value)) for n, value in versions)
                frames.append(device.frame(mode, content))
                proof = {"plain": 0, "signed": 2, "attest": 2}.get(mode, 1)
                for version in versions:
                    count, value = version
                    signs = mode in ("signed", "attest") and version not in signed
                    if count not in kept:
                        expected.append("sample")
                        kept[count], proofs[count] = value, proof
                    elif kept[count] != value:
                        expected.append("conflict")
                        if proof > proofs[count] and (count, kept[count]) not in signed:
                            conflicts.add((count, kept[count]))
                            conflicts.discard(version)
                            kept[count], proofs[count] = value, proof
                        else:
                            conflicts.add(version)
                    else:
                        expected.append("attested" if signs else "duplicate")
                    signed |= {version} if signs else set()
                    receipted |= {(1, count)} if mode != "sign-later" else set()
            assert names(rig.deliver(device, *frames)) == expected
            assert device.receipted == receipted
        for rows, versions in (
            (store.samples.read(), kept.items()),
            (store.samples.conflicts(), conflicts),
        ):
            found = [(r.sample.number, r.sample.readings[0].millionths, r.key_id) for r in rows]
            assert sorted(found) == [(*v, 1 if v in signed else None) for v in sorted(versions)]


def test_a_gap_is_echoed_always_and_reported_when_it_grows(rig):
    device = rig.connected()
    rig.send(device, "sealed", b"".join(map(sample, (4, 5, 90))) + sample(4, boot=2))
    small, grown = gap((1, 5), (1, 9), 5), gap((1, 5), (2, 3), 100)
    reports = [rig.send(device, "sealed", each) for each in (small, small, grown, small)]
    assert [len(each) for each in reports] == [1, 0, 1, 0]
    assert list(reports[2][0].values()) == ["gap", "a", 1, 5, 2, 3, 100]
    assert [echo[-1] for echo in device.echoes] == [5, 5, 100, 5]
    declared = [(row.gap, row.stored) for row in rig.store.samples.gaps() if not row.inferred]
    assert declared == [((1, 5, 2, 3, 100), 2)]


def test_a_gap_that_ends_before_it_starts_names_nothing(rig):
    assert rig.send(rig.connected(), "sealed", gap((2, 0), (1, 9), 5)) == []
    assert list(rig.store.samples.gaps()) == []


def test_timing_and_health(rig):
    fields = {0x01: 0b10001, 0x02: -67, 0x03: 12, 0x21: 900, 0x77: 5}
    content = timing(9, 0xFFFFFFFF, 80_000, 1500, 250) + health(fields)
    stages, state = rig.send(rig.connected(), "sealed", content)
    spent = [stages[f"{name}_ms"] for name in ("queue", "sign", "seal", "send")]
    assert (stages["count"], stages["attempts"], spent) == (9, 3, [None, 80, 1.5, 0.25])
    assert state == {
        "event": "health",
        "device": "a",
        "reset_cause": ["pin", "watchdog"],
        "rssi_dbm": -67,
        "backlog": 12,
        "stack_network": 900,
        "field_0x77": 5,
    }


def test_a_reply_gives_both_instants_and_follows_the_receipts(rig):
    device = rig.connected()
    rig.service.receive(device.up, device.frame("sealed", probe(t1=42) + sample(1)), 0)
    rig.clock.now += 700
    device.receive((downlinks := rig.service.commit().downlinks)[0].payload)
    assert device.receipts == [(1, 1, 1)]
    device.receive(downlinks[1].payload)
    assert device.replies[-1] == (42, START, START + 700)


def test_the_latency_bound_grows_from_the_last_probe(rig):
    device = rig.connected()

    def latency(count, **fields):
        [event] = rig.send(device, "sealed", sample(count, **fields))
        return event["latency_ms"], event["latency_error_ms"]

    assert latency(1, time_us=START + 2000) == (-2, None)
    rig.send(device, "sealed", probe(error=400, growth=50_000))
    rig.clock.now += 10 * SECOND + 3000
    assert latency(2, time_us=START + 10 * SECOND) == (3, 0.9)
    assert latency(2, time_us=START + 10 * SECOND, boot=0) == (3, None)
    assert latency(3, time_us=2**48 - 1) == (None, None)
    rig.restart(emulated=True)
    rig.shake_hands(device, error=400)
    assert latency(4, time_us=START) == (None, None)


def test_nothing_leaves_and_nothing_is_lost_while_the_store_is_locked(rig, site):
    device = rig.connected()
    with locked(site):
        for count in range(MAX_HELD_MESSAGES):
            rig.service.receive(device.up, device.frame("sealed", sample(count)), 1)
        with pytest.raises(StoreUnavailable, match="locked"):
            rig.service.commit()
        left_out = device.frame("sealed", sample(MAX_HELD_MESSAGES))
        with pytest.raises(StoreUnavailable, match="too much"):
            rig.service.receive(device.up, left_out, 1)
    assert names(rig.commit(device)) == ["sample"] * MAX_HELD_MESSAGES
    assert device.receipts == [(1, 0, MAX_HELD_MESSAGES - 1)]
    assert names(rig.deliver(device, left_out)) == ["sample"]


def test_memory_does_not_grow_with_samples_strangers_or_sessions(rig):
    device = rig.connected()

    def run(rounds):
        for boot in rounds:
            rig.shake_hands(device)
            rig.clock.now += SECOND
            for count in range(100):
                rig.service.receive(f"pqmqtt/stranger{boot}-{count}/up", b"junk", 0)
                rig.service.receive(device.up, plain(sample(count, boot=boot)), 0)
            rig.service.commit()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = run(range(4))
        assert run(range(4, 24)) - before < 32_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cores", [1, 4])
def test_signatures_checked_together_each_keep_their_own_verdict(rig, cores, monkeypatch):
    monkeypatch.setattr("pqmqtt._subscriber.verifier._CORES", cores)
    device = rig.connected()
    forged = {n for n in range(100) if n % 7 == 3}
    signed = (flip(device.signed(sample(n)), -50, n in forged) for n in range(100))
    events = rig.deliver(device, *map(device.sealed, signed))
    assert names(events) == ["bad-signature" if n in forged else "sample" for n in range(100)]
    assert device.receipted == {(1, n) for n in range(100) if n not in forged}


def test_a_forged_frame_does_not_raise_the_boot_in_the_next_message_2(rig):
    device = rig.enrol()
    forged = flip(device.signed(sample(1, boot=99)), -50)
    rig.deliver(device, device.signed(sample(1, boot=3)), forged, device.hello())
    assert device.welcome[1] == 3
