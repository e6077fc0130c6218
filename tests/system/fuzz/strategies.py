"""Hypothesis strategies for the wire: mostly well formed, and wrong by a little."""

import struct

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st

from tests.support.device import tlv
from tests.system.fuzz import engine
from tests.system.fuzz.recipes import PUBLIC_KEY_BYTES, SIGNATURE_BYTES


def explore(strategy, check, examples, *, shrink=True):
    """Calls `check` on seeded examples, and returns how many there were."""
    calls = 0

    @hypothesis.seed(engine.SEED)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        report_multiple_bugs=False,
    )
    @hypothesis.given(strategy)
    def run(example):
        nonlocal calls
        calls += 1
        check(example)

    run()
    return calls


def _damage(data, how, at, byte):
    at %= len(data) + 1
    return {
        "cut": data[:at],
        "trim": data[:-1],
        "append": data + bytes([byte]),
        "set": data[:at] + bytes([byte]) + data[at + 1 :],
    }.get(how, data)


def damaged(strategy):
    ways = st.sampled_from(["keep"] * 4 + ["cut", "trim", "append", "set"])
    return st.builds(_damage, strategy, ways, st.integers(0, 5000), st.integers(0, 255))


def joined(strategy, most):
    return st.lists(strategy, max_size=most).map(b"".join)


def fields(layout):
    """A packed struct, whose integers favour the edges of their types."""

    def integer(code):
        top = 256 ** struct.calcsize(f">{code}")
        edges = [0, 1, 2, top >> 16, top // 2 - 1, top // 2, top - 1]
        return st.sampled_from(edges) | st.integers(0, top - 1)

    return st.tuples(*map(integer, layout)).map(lambda values: struct.pack(f">{layout}", *values))


def _tlvs(tags, values):
    return st.builds(tlv, st.sampled_from(tags), values)


def _nearly(values):
    return st.builds(_damage, values, st.sampled_from(["trim", "append"]), st.just(0), st.just(0))


def _bodies(vary):
    numbers = _tlvs([0x0F, 0x10, 0x11, 0x40, 0x5F, 0x60], vary(fields("BQ")))
    opaque = _tlvs([0x00, 0x01, 0x7F, 0xFF], st.binary(max_size=12))
    sample = st.builds(bytes.__add__, fields("IIQ"), joined(numbers | opaque, 4))
    values = {
        0x01: sample,
        0x02: st.just(b""),
        0x03: fields("QIIII"),
        0x04: fields("QQQ"),
        0x05: joined(fields("III"), 3),
        0x06: fields("IIIII"),
        0x07: fields("IIHHBBBIIII"),
        0x08: joined(fields("BI"), 4),
        0x0A: fields("IBHIHBBIH"),
        0x0B: st.binary(max_size=4),
        0x0C: fields("H"),
        0x0D: st.binary(max_size=4),
    }
    return joined(st.one_of([_tlvs([tag], vary(value)) for tag, value in values.items()]), 5)


# Every length in these is right, so that extreme values get past the parser.
whole_bodies = _bodies(lambda values: values)
bodies = damaged(whole_bodies | _bodies(lambda values: values | _nearly(values)))


def _signed(body, algorithm, length, error):
    return tlv(0x01, body) + struct.pack(">BHIH", algorithm, 1, 0, length) + bytes(length + error)


_signatures = st.sampled_from([*SIGNATURE_BYTES.items(), (0x44, 3309), (0x45, 2420), (0x25, 1)])
frames = damaged(
    _tlvs([0x00], bodies)
    | st.builds(
        lambda body, signature, error: _signed(body, *signature, error),
        bodies,
        _signatures,
        st.sampled_from([0, 0, 0, 1, -1]),
    )
    | _tlvs([0x02, 0x03, 0x10, 0x11, 0x12], st.binary(min_size=33, max_size=37))
    | st.binary(max_size=8)
)


def _new_keys(algorithm, kem, error):
    value = bytes([algorithm, 0, 2]) + b"s" * PUBLIC_KEY_BYTES.get(algorithm, 0)
    return tlv(0x0B, value + bytes([kem]) + b"k" * (384 * kem + 32 + error))


new_keys = damaged(
    st.builds(
        _new_keys, st.sampled_from([*PUBLIC_KEY_BYTES, 0x25]), st.integers(1, 5), st.integers(-1, 1)
    )
)
