"""Streamed ML-KEM against the buffered functions, which the oracles vouch for."""

import hashlib
import random
from dataclasses import replace

import pytest

from tools.bench.crypto import builds
from tools.emulators.avr.streamed import ON_HOST, Streamed
from tools.emulators.cycles import MLKEM, Refused, Secret, leaks, load

SEED, M = bytes(range(64)), bytes(range(32))


@pytest.fixture(scope="module")
def host():
    return load(ON_HOST)


@pytest.fixture(scope="module")
def streamed(host):
    return Streamed(host.target)


def agree(streamed, host, scheme, count):
    rng = random.Random(scheme)
    for streamed.target.skew in rng.choices(range(4), k=count):
        seed, m = rng.randbytes(64), rng.randbytes(32)
        ek, dk = host.mlkem_keygen(scheme, seed)
        ct, secret = host.mlkem_encaps(scheme, ek, m)
        ek_hash = hashlib.sha3_256(ek).digest()
        assert streamed.keygen(scheme, seed) == (ek, ek_hash)
        assert streamed.check_ek(scheme, ek) == ek_hash
        assert streamed.encaps(scheme, ek, ek_hash, m) == (ct, secret)
        assert streamed.decaps(scheme, seed, ek_hash, ct) == secret
        forged = rng.randbytes(len(ct))
        assert streamed.decaps(scheme, seed, ek_hash, forged) == host.mlkem_decaps(
            scheme, dk, forged
        )


@pytest.mark.parametrize("scheme", MLKEM)
def test_it_gives_the_buffered_bytes(streamed, host, scheme):
    agree(streamed, host, scheme, 200)


def test_a_build_for_512_alone_decapsulates_in_one_polynomial_fewer(host):
    alone = replace(ON_HOST, defines=builds.build("tuned", ["ML-KEM-512"]).defines)
    streamed = Streamed(load(alone).target)
    agree(streamed, host, "ML-KEM-512", 200)
    with pytest.raises(Refused, match="ENOTSUP"):
        streamed.keygen("ML-KEM-768", SEED)


@pytest.mark.parametrize("scheme", MLKEM)
def test_a_change_to_any_byte_of_a_ciphertext_is_rejected(streamed, scheme):
    ek, ek_hash = streamed.keygen(scheme, SEED)
    ct, _ = streamed.encaps(scheme, ek, ek_hash, M)
    for at in range(len(ct)):
        forged = ct[:at] + bytes([ct[at] ^ 1 << at % 8]) + ct[at + 1 :]
        rejection = hashlib.shake_256(SEED[32:] + forged).digest(32)
        assert streamed.decaps(scheme, SEED, ek_hash, forged) == rejection


@pytest.mark.parametrize("scheme", MLKEM)
def test_every_coefficient_of_a_key_is_checked(streamed, scheme):
    size = MLKEM[scheme].ek
    for index in range(256 * MLKEM[scheme].id):
        with pytest.raises(Refused, match="EINVAL"):
            streamed.check_ek(scheme, (3329 << 12 * index).to_bytes(size, "little"))
    largest = sum(3328 << 12 * index for index in range(256 * MLKEM[scheme].id))
    streamed.check_ek(scheme, largest.to_bytes(size - 32, "little") + b"\xff" * 32)


@pytest.mark.parametrize("scheme", MLKEM)
def test_a_callbacks_error_is_the_result(streamed, scheme):
    ek, ek_hash = streamed.keygen(scheme, SEED)
    ct, _ = streamed.encaps(scheme, ek, ek_hash, M)
    for size, call in [
        (len(ek), lambda room: streamed.keygen(scheme, SEED, room)),
        (len(ek), lambda room: streamed.check_ek(scheme, ek[:room])),
        (len(ek), lambda room: streamed.encaps(scheme, ek[:room], ek_hash, M)),
        (len(ct), lambda room: streamed.encaps(scheme, ek, ek_hash, M, room)),
        (len(ct), lambda room: streamed.decaps(scheme, SEED, ek_hash, ct[:room])),
    ]:
        for room in (*range(0, size, 96), size - 1):
            with pytest.raises(Refused, match="ENOSPC"):
                call(room)


def test_an_unknown_set_and_pqclean_are_refused(host, pqclean):
    reference = load(replace(ON_HOST, backend="pqclean")).target
    for function in ("keygen", "check_ek", "encaps", "decaps"):
        for target, number in (host.target, 5), (reference, 3):
            result = target.call(f"pqc_mlkem_stream_{function}", number, *[None] * 5)
            assert target.errors[-result] == "ENOTSUP"


def test_on_armv6m_no_secret_leaks_or_stays_even_after_an_error(host):
    machine = leaks.Watched(replace(leaks.build("-O2"), sources=ON_HOST.sources).link())
    streamed, scheme = Streamed(machine), "ML-KEM-1024"
    ek, ek_hash = streamed.keygen(scheme, Secret(SEED))
    ct, secret = streamed.encaps(scheme, ek, ek_hash, Secret(M))
    assert streamed.decaps(scheme, Secret(SEED), ek_hash, ct) == secret
    assert (ct, secret) == host.mlkem_encaps(scheme, ek, M)
    with pytest.raises(Refused):
        streamed.decaps(scheme, Secret(SEED), ek_hash, ct[:-1])
    assert machine.findings() == []
