"""SHA-3 and SHAKE against hashlib, and the Keccak assembly against its C twins."""

import hashlib
import random
from pathlib import Path

import pytest

from tools.emulators.avr.build import AvrBuild
from tools.emulators.cycles import Build, Secret, leaks
from tools.generate import keccak, keccak_armv7em, keccak_avr

HOST, ASSEMBLY = Build(cpu="host"), (Build(), Build(cpu="cortex-m4"), AvrBuild())
SHAKE_BYTES = 204
SHAKES = {128: (hashlib.shake_128, 168), 256: (hashlib.shake_256, 136)}
DEEPER = Path(__file__).with_name("deeper.S")


@pytest.fixture(scope="module", params=[HOST, *ASSEMBLY], ids=lambda build: build.cpu)
def target(request, start):
    return start(request.param).target


@pytest.fixture(scope="module", params=ASSEMBLY, ids=lambda build: build.cpu)
def twins(request, start):
    return [start(build).target for build in (HOST, request.param)]


def squeeze(target, shake, count):
    out = bytearray(count)
    target.call("pqc_shake_squeeze", shake, out, count)
    return out


@pytest.mark.parametrize("bits", [256, 512])
def test_sha3_of_every_length(target, bits):
    rng = random.Random(bits)
    for length in range(300):
        target.skew = rng.randrange(4)
        message, digest = rng.randbytes(length), bytearray(bits // 8)
        target.call(f"pqc_sha3_{bits}", digest, message, length)
        assert digest == hashlib.new(f"sha3_{bits}", message).digest()


@pytest.mark.parametrize("bits", SHAKES)
def test_shake_in_any_pieces(target, bits):
    reference, rate = SHAKES[bits]
    rng = random.Random(bits)
    sizes = [0, 1, 3, 7, 8, 9, 32, rate - 1, rate, rate + 1, 2 * rate + 8]
    shake = target.allocate(SHAKE_BYTES)
    for _ in range(200):
        pieces = [rng.randbytes(size) for size in rng.choices(sizes, k=rng.randrange(5))]
        target.call(f"pqc_shake{bits}_init", shake)
        for piece in pieces:
            target.skew = rng.randrange(4)
            target.call("pqc_shake_absorb", shake, piece, len(piece))
        out = b""
        for size in rng.choices(sizes, k=4):
            target.skew = rng.randrange(4)
            out += squeeze(target, shake, size)
        assert out == reference(b"".join(pieces)).digest(len(out))


@pytest.mark.parametrize("bits", SHAKES)
def test_the_samplers_way_in_and_out(target, bits):
    reference, rate = SHAKES[bits]
    rng = random.Random(bits)
    shake = target.allocate(SHAKE_BYTES)
    for seed_bytes in range(0, rate, 8):
        for nonce_bytes in (1, 2):
            seed, nonce = rng.randbytes(seed_bytes), rng.randbytes(nonce_bytes)
            number = int.from_bytes(nonce, "little")
            target.skew = rng.randrange(4)
            target.call("pqc_shake_seed", shake, rate, seed, seed_bytes, number, nonce_bytes)
            target.skew = 0
            out = b""
            for _ in range(3):
                words = bytearray(8 * rng.randrange(30))
                target.call("pqc_shake_squeeze_words", shake, words, len(words) // 4)
                out += words
            out += squeeze(target, shake, 5)
            assert out == reference(seed + nonce).digest(len(out))


def test_the_permutation_equals_its_twin(twins):
    rng = random.Random(1600)
    single_bits = [(1 << bit).to_bytes(200, "little") for bit in range(0, 1600, 7)]
    for lanes in [bytes(200), b"\xff" * 200, *single_bits, *map(rng.randbytes, [200] * 200)]:
        results = []
        for target in twins:
            state, out = bytearray(b"\xcc" * 200), bytearray(200)
            target.call("pqc_keccak_clear", state)
            target.call("pqc_keccak_add", state, 0, lanes, 25)
            target.call("pqc_keccak_permute", state)
            target.call("pqc_keccak_read", state, 0, out, 25)
            results.append(out)
        assert results[0] == results[1]


def test_every_range_of_lanes_goes_in_and_out(twins):
    rng = random.Random(25)
    for target in twins:
        state, model = bytearray(200), bytearray(200)
        for first in range(25):
            for count in range(1, 26 - first):
                lanes, out = rng.randbytes(8 * count), bytearray(200)
                target.call("pqc_keccak_add", state, first, lanes, count)
                for index, byte in enumerate(lanes):
                    model[8 * first + index] ^= byte
                target.call("pqc_keccak_read", state, 0, out, 25)
                assert out == model
                out = bytearray(8 * count)
                target.call("pqc_keccak_read", state, first, out, count)
                assert out == model[8 * first :][: 8 * count]


@pytest.mark.parametrize("level", leaks.LEVELS)
def test_hashing_leaves_no_secret_on_the_stack(level):
    """The permutation aligns its frame, so its depth varies with the caller's."""
    build = Build(optimisation=level, defines=leaks.build(level).defines, sources=(DEEPER,))
    machine = leaks.Watched(build.link())
    shake = machine.allocate(SHAKE_BYTES)

    def call(depth, name, *arguments):
        function = machine.image.symbols[name].address | 1
        machine.call("call_deeper", *arguments, *[0] * (5 - len(arguments)), function, depth)

    for depth in range(0, 32, 8):
        for machine.skew, size in (0, 5), (1, 64), (0, 300), (1, 300):
            secret = Secret(bytes(size))
            call(depth, "pqc_sha3_512", bytearray(64), secret, size)
            call(depth, "pqc_shake256_init", shake)
            call(depth, "pqc_shake_absorb", shake, secret, size)
            call(depth, "pqc_shake_squeeze", shake, bytearray(size), size)
    assert machine.findings() == []


@pytest.mark.parametrize("generator", [keccak, keccak_armv7em, keccak_avr])
def test_the_committed_assembly_is_the_generators(generator):
    assert generator.OUTPUT.read_text() == generator.generate()
