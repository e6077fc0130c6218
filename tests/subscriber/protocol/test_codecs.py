import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqmqtt._protocol import body, frames
from pqmqtt._protocol.model import PeerError, Reason
from pqmqtt._protocol.session import Session
from tests.support.device import Device, number, plain, sample, tlv, tlvs

KEY = bytes(32)

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
u32 = st.integers(0, 2**32 - 1)
numbers = st.dictionaries(
    st.tuples(st.integers(0x10, 0x5F), st.integers(0, 255)),
    st.integers(-(2**63), 2**63 - 1),
    max_size=4,
)
others = st.lists(
    st.tuples(st.sampled_from([0x00, 0x01, 0x0F, 0x60, 0x7F, 0xFF]), st.binary(max_size=12)),
    max_size=3,
)


@seeded
@given(u32, u32, st.integers(0, 2**64 - 1), numbers, others)
def test_a_sample_is_read_as_written(boot, count, time_us, values, opaque):
    readings = b"".join(number(tag, value, index) for (tag, index), value in values.items())
    readings += b"".join(tlv(*each) for each in opaque)
    data = sample(count, readings, boot=boot, time_us=time_us)
    [parsed] = body.parse(tlv(0xEE, b"skipped") + data, sealed=False).samples
    expected = [(*key, value) for key, value in values.items()] + opaque
    assert parsed == (boot, count, time_us, tuple(expected), data[3:])


@pytest.mark.parametrize(
    "content",
    [
        b"\x01",
        sample(1)[:-1],
        sample(1) + b"\x7f\x00",
        tlv(0x01, bytes(15)),
        sample(1, b"\x7f\x00\x02x") + tlv(0xEE),
        sample(1, tlv(0x10, bytes(8))),
        sample(1, tlv(0x5F, bytes(10))),
        sample(1, number(0x40, 1) + number(0x40, 2)),
    ],
)
def test_a_broken_body_is_malformed(content):
    with pytest.raises(PeerError, match="malformed"):
        body.parse(content, sealed=False)


@pytest.mark.parametrize(("tag", "size"), [(3, 24), (4, 24), (5, 12), (6, 20), (7, 31), (8, 5)])
def test_control_tlvs_count_only_when_sealed(tag, size):
    empty = body.parse(b"", sealed=True)
    whole, short = tlv(tag, bytes(size)), tlv(tag, bytes(size - 1))
    assert body.parse(whole + short + tlv(0x02), sealed=False) == empty
    assert body.parse(whole, sealed=True) != empty
    with pytest.raises(PeerError, match="malformed"):
        body.parse(short, sealed=True)
    if tag not in (body.RECEIPT, body.HEALTH):
        assert body.parse(tlv(tag, bytes(size + 1)), sealed=True) == body.parse(whole, sealed=True)


@pytest.mark.parametrize(
    "frame",
    [plain(sample(1)), Device("a").signed(sample(1)), tlv(2, bytes(35)), tlv(0x10, bytes(9))],
    ids=["plain", "signed", "sealed", "handshake"],
)
def test_every_cut_and_a_trailing_byte_are_malformed(frame):
    frames.parse(frame)
    for broken in [*(frame[:end] for end in range(len(frame))), frame + b"\0"]:
        with pytest.raises(PeerError, match="malformed"):
            frames.parse(broken)


@seeded
@given(st.lists(st.tuples(st.integers(0, 9), st.binary(max_size=40)), max_size=4), st.binary())
def test_noise_raises_only_the_peers_error(parts, tail):
    content = b"".join(tlv(*each) for each in parts)
    for data in (content, content + tail, tail):
        with contextlib.suppress(PeerError):
            body.parse(data, sealed=True)
        with contextlib.suppress(PeerError):
            frames.parse(data)


@seeded
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(0, 60) | st.just(2**32 - 1))))
def test_receipts_name_exactly_their_samples(pairs):
    found = body.ranges(pairs)
    named = [(boot, n) for boot, first, last in found for n in range(first, last + 1)]
    assert named == sorted(set(pairs))
    assert all((boot, last + 1) not in pairs for boot, _, last in found)


def test_a_receipt_has_at_most_32_entries():
    bodies = body.receipt_bodies([(1, 2 * n) for n in range(70)])
    assert [len(value) // 12 for each in bodies for _, value in tlvs(each)] == [32, 32, 6]


@seeded
@given(st.lists(st.tuples(st.integers(0, 139) | st.integers(60, 68), st.booleans())))
def test_the_window_matches_its_definition(arrivals):
    sender, receiver = (Session(b"12345678", receive_key=KEY, send_key=KEY) for _ in range(2))
    sealed = [frames.parse(sender.seal(plain(b""))) for _ in range(140)]
    seen = set()
    for counter, forged in arrivals:
        frame = sealed[counter]._replace(ciphertext=bytes(19)) if forged else sealed[counter]
        expected = Reason.BAD_SEAL if forged else None
        if not forged and (counter in seen or max(seen, default=0) - counter >= 64):
            expected = Reason.REPLAYED
        try:
            receiver.open(frame)
        except PeerError as error:
            reason = error.reason
        else:
            reason = None
            seen.add(counter)
        assert reason == expected
