"""Each ML-KEM kernel, in C and in assembly, against FIPS 203 and within the bounds of kernels.h."""

import random
import struct
from functools import partial

import pytest

from tools.emulators.avr.build import AvrBuild, only_for
from tools.emulators.cycles import MLKEM, Build

Q = 3329
R = -(2**32) % Q
ZETAS = [pow(17, int(f"{index:07b}"[::-1], 2), Q) for index in range(128)]
GAMMAS = [pow(17, 2 * int(f"{index:07b}"[::-1], 2) + 1, Q) for index in range(128)]
WIDTHS = (1, 4, 5, 10, 11)


@pytest.fixture(scope="module", params=["armv6m", "armv7em", "avr"])
def run(request, start):
    """Calls every twin, requires equal results, and returns the first argument as they left it."""
    others = {
        "armv6m": [Build()],
        "armv7em": [Build(cpu="cortex-m4")],
        "avr": [AvrBuild(), only_for(*MLKEM, assembly=False)],
    }
    builds = [Build(cpu="host"), *others[request.param]]
    twins = [start(build).target for build in builds]

    def call(kernel, first, *others, constants=lambda build, target: ()):
        outputs = [bytearray(first) for _ in twins]
        for build, target, output in zip(builds, twins, outputs, strict=True):
            target.call(f"pqc_mlkem_{kernel}", output, *others, *constants(build, target))
        if call.is_exact or kernel != "ntt":
            assert outputs == [outputs[0]] * len(twins)
        return outputs[-1]

    call.twins, call.is_exact = twins, request.param != "armv7em"
    return call


def raw(values):
    return struct.pack(f"<{len(values)}H", *values)


def values(data):
    return list(struct.unpack(f"<{len(data) // 2}H", data))


def pack(numbers, bits):
    whole = sum(number << bits * index for index, number in enumerate(numbers))
    return whole.to_bytes(len(numbers) * bits // 8, "little")


def factor(z):
    return ((z << 32) + 2**16 + Q - 1) // Q


def factor_words(z, build, target):
    """The AVR's assembly takes Montgomery's form, and its C takes 32 bits as two words."""
    if build.kernels == "avr":
        return [(z << 16) % Q]
    return divmod(factor(z), 2**16) if build.cpu == "avr" else [factor(z)]


def zetas_and_count(first, end, build, target):
    if build.kernels == "avr":
        return target.address("pqc_mlkem_zetas") + 128 + first // 2, end - first
    return struct.pack("<64I", *map(factor, ZETAS[64:]))[first:], end - first


def cases(bound, count=40):
    """Polynomials below a bound: constant, square waves that a layer adds up, and random."""
    rng = random.Random(bound)
    top = bound - 1
    yield from ([value] * 256 for value in (0, 1, top))
    for bit in range(8):
        for phase in (0, 1):
            yield [top * (index >> bit & 1 ^ phase) for index in range(256)]
    for _ in range(count):
        yield rng.choices([0, top], k=256)
        yield rng.choices(range(bound), k=256)


def every_value(bound):
    return ([min(first + i, bound - 1) for i in range(256)] for first in range(0, bound, 256))


def ntt(f):
    """Algorithm 9."""
    f, zetas = list(f), iter(ZETAS[1:])
    for length in (128, 64, 32, 16, 8, 4, 2):
        for start in range(0, 256, 2 * length):
            zeta = next(zetas)
            for j in range(start, start + length):
                t = zeta * f[j + length]
                f[j], f[j + length] = (f[j] + t) % Q, (f[j] - t) % Q
    return f


def rising():
    """An input whose first coefficient starts highest, and gains q - 1 in all seven layers."""
    f = [2 * Q - 1] + [0] * 255
    for layer in range(7):
        f[128 >> layer] = -pow(ZETAS[1 << layer], -1, Q) % Q
    return f


def test_plantards_bounds_hold_for_every_constant_and_input():
    """The inequalities of plantard.h, at the ends of each range."""
    for z in range(Q):
        b = factor(z) * Q - (z << 32)
        assert Q * b >= Q << 16
        assert 18 * Q * b < 2**32
        assert 17 * Q * b < 2**32 - (Q << 16)


def test_ntt(run):
    for f in [rising(), *cases(2 * Q)]:
        out = values(run("ntt", raw(f)))
        assert [value % Q for value in out] == ntt(f)
        assert max(out) <= max(f) + 14 * Q - 7
    assert not run.is_exact or values(run("ntt", raw(rising())))[0] == 16 * Q - 8


def test_inverse_ntt(run):
    for f in cases(4 * Q):
        out = values(run("inverse_ntt", raw(f)))
        assert max(out) < Q
        assert ntt(out) == [value * R % Q for value in f]


def test_multiply(run):
    rng = random.Random(12)
    pairs = list(zip(cases(2**12), cases(16 * Q), strict=True))
    for a, b in pairs + [(rng.choice(pairs)[0], rng.choice(pairs)[1]) for _ in range(100)]:
        first = 4 * rng.randrange(64) * rng.randrange(2)
        end = rng.choice([256, first + 4, rng.randrange(first + 4, 257, 4)])
        before = rng.choices([0, 2**16 - Q], k=end - first)
        zetas = partial(zetas_and_count, first, end)
        after = run("multiply", raw(before), raw(a[first:]), raw(b[first:]), constants=zetas)
        products = []
        for i in range(first, end, 2):
            products.append(a[i] * b[i] + a[i + 1] * b[i + 1] * GAMMAS[i // 2])
            products.append(a[i] * b[i + 1] + a[i + 1] * b[i])
        added = [new - old for new, old in zip(values(after), before, strict=True)]
        assert added == [product * pow(R, -1, Q) % Q for product in products]


@pytest.mark.parametrize("z", [R, Q - 1])
def test_scale_of_every_value(run, z):
    for f in every_value(17 * Q):
        scaled = run("scale", raw(f), constants=partial(factor_words, z))
        assert values(scaled) == [value * z % Q for value in f]


def test_accept_also_in_place(run):
    rng = random.Random(7)
    pools = [[0], [Q - 1], [Q], [4095], [0, Q - 1, Q, 4095], range(4096)]
    for pool in pools * 20:
        candidates = rng.choices(pool, k=112)
        kept = [candidate for candidate in candidates if candidate < Q]
        for target in run.twins:
            space = target.allocate(224)
            target.write(space.address + 56, pack(candidates, 12))
            assert target.call("pqc_mlkem_accept", space, space.address + 56) == len(kept)
            assert values(target.read(space))[: len(kept)] == kept
            target.release(space)


@pytest.mark.parametrize("eta", [2, 3])
def test_noise(run, eta):
    rng = random.Random(eta)
    ones = 2**eta - 1
    pools = [[0], [ones], [ones << eta], [4**eta - 1], [ones, ones << eta], range(4**eta)]
    for pool in pools * 20:
        fields = rng.choices(pool, k=256)
        before = rng.choices([0, 2**16 - 1 - Q - eta], k=256)
        noise = [(field & ones).bit_count() - (field >> eta).bit_count() for field in fields]
        after = values(run(f"add_noise{eta}", raw(before), pack(fields, 2 * eta)))
        assert after == [old + Q + e for old, e in zip(before, noise, strict=True)]


def test_encode_of_every_value(run):
    for f in every_value(2**16):
        assert run("encode", bytes(384), raw(f)) == pack([value % Q for value in f], 12)


@pytest.mark.parametrize("d", [*WIDTHS, 12])
def test_packing_in_place(run, d):
    f = raw(random.Random(d).choices(range(2**16), k=256))
    kernel = "encode" if d == 12 else "compress"
    for target in run.twins:
        space = target.allocate(len(f))
        target.write(space.address, f)
        target.call(f"pqc_mlkem_{kernel}", space, space, d)
        assert target.read(space)[: 32 * d] == run(kernel, bytes(32 * d), f, d)
        target.release(space)


@pytest.mark.parametrize("d", WIDTHS)
def test_compress_of_every_value(run, d):
    for f in [*every_value(2**16), *cases(2**16, count=5)]:
        rounded = [((value << d + 1) + Q) // (2 * Q) % 2**d for value in f]
        assert run("compress", bytes(32 * d), raw(f), d) == pack(rounded, d)


@pytest.mark.parametrize("d", WIDTHS)
def test_decompress_of_every_value(run, d):
    rng = random.Random(d)
    for numbers in [*every_value(2**d), *cases(2**d, count=5)]:
        before = rng.choices([0, 2**16 - Q], k=256)
        after = values(run("add_decompressed", raw(before), pack(numbers, d), d))
        added = [new - old for new, old in zip(after, before, strict=True)]
        assert added == [(2 * Q * number + 2**d) >> d + 1 for number in numbers]
