"""ML-DSA's assembly against its C twins, and both against their definitions and stated bounds."""

import random
import struct
from itertools import product

import pytest

from tools.emulators.cycles import Build, load
from tools.generate import mldsa_twiddles

Q = 8380417
END = 2**32 - 1
# Coefficient i of a transform is the polynomial's value at POINTS[i] (FIPS 204, section 7.5).
POINTS = [pow(1753, 2 * int(f"{i:08b}"[::-1], 2) + 1, Q) for i in range(256)]
REDUCED = (int(-0.26 * Q), int(1.26 * Q))


def words(values):
    return bytearray(struct.pack(f"<{len(values)}I", *(value % 2**32 for value in values)))


def signed(data):
    return list(struct.unpack(f"<{len(data) // 4}i", data))


def is_reduced(values):
    return REDUCED[0] <= min(values) and max(values) <= REDUCED[1]


class Twins:
    def __init__(self, cpu):
        self.machines = [load(Build(cpu=cpu)).target, load(Build(assembly=False)).target]
        self.wide = cpu == "cortex-m4"

    def run(self, kernel, first, *rest):
        """Returns what the assembly leaves in its first argument, and both results."""
        outputs, results = [], []
        for machine in self.machines:
            data = words(first)
            arguments = [each(machine) if callable(each) else each for each in rest]
            results.append(machine.call(f"pqc_mldsa_{kernel}", data, *arguments))
            outputs.append(signed(data))
        if self.wide and ("ntt" in kernel or "multiply" in kernel):
            assert all((ours - twin) % Q == 0 for ours, twin in zip(*outputs, strict=True))
        else:
            assert outputs[0] == outputs[1]
        return outputs[0], results


@pytest.fixture(scope="module", params=["cortex-m0plus", "cortex-m4"])
def twins(request):
    return Twins(request.param)


@pytest.fixture
def rng():
    return random.Random(204)


def polynomials(rng, lowest, highest, count=40):
    """The two extremes in every period that a layer pairs up, then mixed, then anything."""
    for period in (1 << bits for bits in range(9)):
        for pair in ((lowest, highest), (highest, lowest)):
            yield [pair[i // period % 2] for i in range(256)]
    for _ in range(count):
        yield [rng.choice((lowest, highest)) for _ in range(256)]
        yield [rng.randint(lowest, highest) for _ in range(256)]


def evaluate(polynomial, point):
    value = 0
    for coefficient in reversed(polynomial):
        value = (value * point + coefficient) % Q
    return value


def test_the_committed_twiddles_are_the_generators():
    assert mldsa_twiddles.OUTPUT.read_text() == mldsa_twiddles.generate()


def test_ntt(twins, rng):
    for a in polynomials(rng, -(2**19), 2**19):
        out, _ = twins.run("ntt", a)
        assert max(map(abs, out)) <= 2**22
        for i in rng.sample(range(256), 16):
            assert out[i] % Q == evaluate(a, POINTS[i])


def test_inverse_ntt(twins, rng):
    for a in polynomials(rng, *REDUCED):
        out, _ = twins.run("inverse_ntt", a)
        assert max(map(abs, out)) <= 80 * Q
        for i in rng.sample(range(256), 16):
            assert evaluate(out, POINTS[i]) == 256 * a[i] % Q


@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 5, 55, 256])
def test_multiply_add(twins, rng, count):
    def near_ends(lowest, highest):
        # The estimate is worst where the seven bits that it drops are all set.
        ends = [lowest, lowest | 127, highest, (highest - 128) | 127, 0, -1]
        return [rng.choice([*ends, rng.randint(lowest, highest)]) for _ in range(256)]

    for _ in range(40):
        total = near_ends(*REDUCED)
        a, b = near_ends(-(2**22), Q - 1), near_ends(-(2**22), 2**22)
        out, _ = twins.run("multiply_add", total, bytes(words(a)), bytes(words(b)), count)
        assert is_reduced(out)
        assert all((total[i] + a[i] * b[i] - out[i]) % Q == 0 for i in range(count))
        assert out[count:] == total[count:]


def test_multiply_square(twins, rng):
    # The estimate is worst for the largest sizes, with 63 dropped from a and 64 from v.
    entries = [Q // 2, Q // 2 - 1, -(Q // 2), 63 - Q // 2]
    factors = [2**22, 2**22 - 64, 2**22 - 65, -(2**22), 63 - 2**22, 64 - 2**22]
    for turn in range(30):
        matrix, columns = [], []
        for _ in range(256):
            alike = turn < 10
            for pool, size, out, count in (
                (entries, Q // 2, matrix, 16),
                (factors, 2**22, columns, 4),
            ):
                choices = [*pool, rng.randint(-size, size)] if turn < 20 else range(-size, size + 1)
                out += [rng.choice(choices)] * count if alike else rng.choices(choices, k=count)
        v = [value for column in range(4) for value in columns[column::4]]
        out, _ = twins.run("multiply_square", v, bytes(words(matrix)))
        assert is_reduced(out)
        for row, i in product(range(4), range(256)):
            terms = (matrix[16 * i + 4 * column + row] * v[256 * column + i] for column in range(4))
            assert (sum(terms) - out[256 * row + i]) % Q == 0


@pytest.mark.parametrize("groups", [1, 2, 14])
def test_accept_uniform(twins, rng, groups):
    for _ in range(100):
        candidates = [
            rng.choice([0, Q - 1, Q, 2**23 - 1, rng.randrange(2**23)]) for _ in range(4 * groups)
        ]
        stream = b"".join((c | rng.getrandbits(1) << 23).to_bytes(3, "little") for c in candidates)
        kept = [candidate for candidate in candidates if candidate < Q]
        out, counts = twins.run("accept_uniform", [-1] * 4 * groups, stream, groups)
        assert counts == [len(kept)] * 2
        assert out == kept + [-1] * (4 * groups - len(kept))


@pytest.mark.parametrize(("set_id", "values", "bits"), [(0x44, 44, 6), (0x87, 16, 4)])
def test_decompose(twins, rng, set_id, values, bits):
    gamma2 = (Q - 1) // (2 * values)
    edges = [n * gamma2 + step for n in range(2 * values + 1) for step in (-1, 0, 1)]
    near_edges = (
        [256 * rng.choice(edges) % Q + rng.randrange(-80, 80) * Q for _ in range(256)]
        for _ in range(40)
    )
    for w in [*polynomials(rng, -80 * Q, 80 * Q), *near_edges]:
        out, _ = twins.run("decompose", w, lambda m: m.call("pqc_mldsa_params", set_id))
        for scaled, split in zip(w, out, strict=True):
            w1, w0 = split % 2**bits, -(split >> bits)
            assert w1 < values
            assert -gamma2 + (w1 > 0) <= w0 <= gamma2
            assert (256 * (w1 * 2 * gamma2 + w0) - scaled) % Q == 0


@pytest.mark.parametrize(
    ("minus", "plus"), [(0, 0), (0, 1), (1, 0), (2, 3), (0, 60), (60, 0), (19, 20), (25, 24)]
)
def test_sparse_product(twins, rng, minus, plus):
    tables = {machine: machine.allocate(2048) for machine in twins.machines}
    for start in range(0, 256, 32):
        a = [rng.choice([0, END, 2**31, rng.getrandbits(32)]) for _ in range(256)]
        for machine, table in tables.items():
            machine.write(table.address, words([-value for value in a] + a))
        powers = [0, 255, *rng.sample(range(1, 255), 58)][: minus + plus]
        rng.shuffle(powers)
        terms = [*(4 * j for j in powers[:minus]), END, *(4 * j for j in powers[minus:]), END]
        bias = rng.getrandbits(32)
        expected = [bias] * 32
        for n, j in enumerate(powers):
            for i in range(32):
                sign = (-1 if n < minus else 1) * (-1 if start + i < j else 1)
                expected[i] += sign * a[start + i - j]

        def at_start(machine, start=start):
            return tables[machine].address + 4 * (256 + start)

        out, _ = twins.run("sparse_product", [0] * 32, at_start, bytes(words(terms)), bias)
        assert words(out) == words(expected)


@pytest.mark.parametrize("rotation", range(32))
def test_add_lane(twins, rng, rotation):
    for _ in range(10):
        mask = (2 ** rng.randint(1, 20) - 1) << rng.randint(0, 6)
        bias = rng.randrange(2**26)
        lowest, highest = sorted(rng.randint(-(2**26), 2**26) for _ in range(2))
        sums = [rng.choice([0, END, rng.getrandbits(32)]) for _ in range(32)]
        ends = [lowest - 1, lowest, highest, highest + 1]
        expected = [rng.choice([*ends, rng.randint(-(2**27), 2**27)]) for _ in range(32)]
        lanes = [(word << 32 | word) >> rotation & mask for word in sums]
        a = [result - lane + bias for result, lane in zip(expected, lanes, strict=True)]
        lane = bytes(words([rotation, mask, bias, lowest, highest]))
        out, results = twins.run("add_lane", a, bytes(words(sums)), lane)
        outside = "".join("0" if lowest <= result <= highest else "1" for result in expected)
        assert out == expected
        assert [result % 2**32 for result in results] == [int(outside, 2)] * 2
