"""Seeded ML-KEM cases, byte for byte against kyber-py and PQClean."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from kyber_py import ml_kem

from tools.emulators.cycles import MLDSA, MLKEM, Build, load


class KyberPy:
    """kyber-py, with the methods of tools.emulators.cycles.Crypto."""

    def _set(self, scheme):
        return getattr(ml_kem, scheme.replace("-", "_"))

    def mlkem_keygen(self, scheme, seed):
        return self._set(scheme).key_derive(seed)

    def mlkem_encaps(self, scheme, ek, m):
        return self._set(scheme)._encaps_internal(ek, m)[::-1]

    def mlkem_decaps(self, scheme, dk, ct):
        return self._set(scheme).decaps(dk, ct)


def case(crypto, scheme, number):
    """Keys, an encapsulation and, in every tenth, the secret of a changed ciphertext."""
    rng = random.Random(f"{scheme}/{number}")
    ek, dk = crypto.mlkem_keygen(scheme, rng.randbytes(64))
    ct, secret = crypto.mlkem_encaps(scheme, ek, rng.randbytes(32))
    if number % 10:
        return ek, dk, ct, secret, None
    forged = bytearray(ct)
    forged[rng.randrange(len(ct))] ^= 1 << rng.randrange(8)
    return ek, dk, ct, secret, crypto.mlkem_decaps(scheme, dk, bytes(forged))


def compare(ours, theirs, scheme, numbers):
    for number in numbers:
        ours.target.skew = number % 4
        _, dk, ct, secret, _ = result = case(ours, scheme, number)
        assert result == case(theirs, scheme, number), f"case {number}"
        assert ours.mlkem_decaps(scheme, dk, ct) == secret, f"case {number}"


@pytest.fixture(scope="module")
def host():
    return load(Build(cpu="host"))


@pytest.mark.parametrize("scheme", MLKEM)
def test_against_kyber_py(host, scheme):
    compare(host, KyberPy(), scheme, range(700))


@pytest.mark.parametrize("scheme", MLKEM)
def test_against_pqclean(host, pqclean, scheme):
    compare(host, load(Build(cpu="host", backend="pqclean")), scheme, range(2000))


@pytest.mark.parametrize("scheme", MLKEM)
def test_the_assembly_against_portable_c(host, scheme):
    """About one matrix entry in 120 needs a fourth block, so these cases hold several."""
    compare(load(Build()), host, scheme, range(60))


def test_threads_share_nothing_in_pqclean(pqclean):
    def work(crypto, number):
        seed = bytes([number]) * 32
        for scheme in MLDSA:
            pk, sk = crypto.mldsa_keygen(scheme, seed)
            yield pk, sk, crypto.mldsa_sign(scheme, sk, b"message", b"", seed)
        yield case(crypto, "ML-KEM-768", number)

    # Each has its own buffers, all call one library, and ctypes releases the GIL.
    callers = [load(Build(cpu="host", backend="pqclean")) for _ in range(4)]
    expected = [list(work(callers[0], number)) for number in range(4)]

    def repeat(number):
        return all(list(work(callers[number], number)) == expected[number] for _ in range(25))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(repeat, range(4)))
