"""The tuned ML-DSA against three independent implementations, on seeded cases."""

import functools
import hashlib
import random

import pytest
from cryptography.hazmat.primitives.asymmetric import mldsa
from dilithium_py import ml_dsa

from tools.emulators.cycles import MLDSA, Build, Refused, load

pytestmark = pytest.mark.parametrize("scheme", MLDSA)

CASES = 700
# dilithium-py 1.5.1 takes minutes over these cases. `python -m tests.pqcrypto.test_mldsa_oracles`
# has it print the digests again.
DILITHIUM_PY_DIGESTS = {
    "ML-DSA-44": "19ffa073204d643615e4be4611648e642a0254f01118979454bd3b9927194c62",
    "ML-DSA-65": "d9c0a99693931f1dd42b89fab78a77eea50d0d1aab386be6ae8eab1d7584e1ae",
    "ML-DSA-87": "d5e58fa917d4862bc87e3a1a3728de3ebf1b875813d318bf6648cae5d2891c39",
}


@functools.cache
def tuned(cpu):
    return load(Build(cpu=cpu))


def cases(scheme, count):
    """Yields a seed, a message, a context and rnd. The lengths cross SHAKE's block boundaries."""
    rng = random.Random(scheme)
    for index in range(count):
        context = rng.randbytes(rng.choice([0, 255, rng.randrange(256)]))
        rnd = rng.choice([bytes(32), rng.randbytes(32)])
        yield rng.randbytes(32), rng.randbytes(index % 300), context, rnd


def sign_both_ways(crypto, scheme, sk, *inputs):
    sig = crypto.mldsa_sign(scheme, sk, *inputs)
    cache = crypto.mldsa_cache_init(scheme, sk)
    assert crypto.mldsa_sign_cached(scheme, cache, *inputs)[0] == sig
    crypto.target.release(cache)
    return sig


def python_keygen(scheme, seed):
    return getattr(ml_dsa, scheme.replace("-", "_")).key_derive(seed)


def python_sign(scheme, sk, message, context, rnd):
    formatted = bytes([0, len(context)]) + context + message
    return getattr(ml_dsa, scheme.replace("-", "_"))._sign_internal(sk, formatted, rnd)


def digest(parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()


def fingerprints(scheme, count, keygen, sign):
    """A hash of the keys and the signature of each case."""
    found = []
    for seed, *inputs in cases(scheme, count):
        pk, sk = keygen(scheme, seed)
        found.append(hashlib.sha256(pk + sk + sign(scheme, sk, *inputs)).digest())
    return found


@functools.cache
def our_fingerprints(scheme, cpu, count):
    ours = tuned(cpu)
    return fingerprints(scheme, count, ours.mldsa_keygen, functools.partial(sign_both_ways, ours))


@pytest.mark.parametrize(("cpu", "count"), [("host", CASES), ("cortex-m0plus", 4)])
def test_agrees_with_pqclean(pqclean, scheme, cpu, count):
    theirs = load(Build(cpu="host", backend="pqclean"))
    expected = fingerprints(scheme, count, theirs.mldsa_keygen, theirs.mldsa_sign)
    assert our_fingerprints(scheme, cpu, count) == expected


def test_agrees_with_what_dilithium_py_gave(scheme):
    assert digest(our_fingerprints(scheme, "host", CASES)) == DILITHIUM_PY_DIGESTS[scheme]


def test_agrees_with_dilithium_py(scheme):
    for index, (seed, message, context, rnd) in enumerate(cases(scheme, 4)):
        pk, sk = python_keygen(scheme, seed)
        sig = python_sign(scheme, sk, message, context, rnd)
        for ours in tuned("host"), tuned("cortex-m0plus"):
            ours.target.skew = index
            assert ours.mldsa_keygen(scheme, seed) == (pk, sk)
            assert sign_both_ways(ours, scheme, sk, message, context, rnd) == sig
            assert ours.mldsa_verify(scheme, pk, message, context, sig)


@pytest.mark.parametrize(("cpu", "count"), [("host", 150), ("cortex-m0plus", 4)])
def test_exchanges_signatures_with_cryptography(scheme, cpu, count):
    ours = tuned(cpu)
    private_key = getattr(mldsa, scheme.replace("-", "") + "PrivateKey")
    pool = ours.mldsa_pool_init(scheme, 4)
    cache = None
    for index, (seed, message, context, rnd) in enumerate(cases(scheme, count)):
        ours.target.skew = index % 4
        theirs = private_key.from_seed_bytes(seed)
        pk, sk = ours.mldsa_keygen(scheme, seed)
        assert pk == theirs.public_key().public_bytes_raw()

        cache = ours.mldsa_cache_init(scheme, sk, cache)
        for _ in range(4):
            ours.mldsa_pool_add(scheme, pool, cache, seed)
        online, _ = ours.mldsa_sign_online(scheme, cache, pool, message, context, rnd)
        for sig in online, ours.mldsa_sign(scheme, sk, message, context, rnd):
            theirs.public_key().verify(sig, message, context)

        sig = bytearray(theirs.sign(message, context))
        assert ours.mldsa_verify(scheme, pk, message, context, bytes(sig))
        sig[int.from_bytes(seed) % len(sig)] ^= 1 << index % 8
        assert not ours.mldsa_verify(scheme, pk, message, context, bytes(sig))
    ours.target.release(pool.state)


def test_a_build_of_one_set_gives_the_same_bytes_and_refuses_the_others(scheme):
    others = [name for name in MLDSA if name != scheme]
    alone = load(Build(cpu="host", defines=tuple(f"PQC_WITH_MLDSA_{n[-2:]}=0" for n in others)))
    found = fingerprints(scheme, 4, alone.mldsa_keygen, functools.partial(sign_both_ways, alone))
    assert found == our_fingerprints(scheme, "host", 4)
    for other in others:
        with pytest.raises(Refused, match="ENOTSUP"):
            alone.mldsa_keygen(other, bytes(32))


def test_a_verify_only_build_verifies_and_refuses_the_rest(scheme):
    verifier = load(Build(cpu="host", defines=("PQC_MLDSA_VERIFY_ONLY=1",)))
    seed, message, context, rnd = next(cases(scheme, 1))
    pk, sk = tuned("host").mldsa_keygen(scheme, seed)
    sig = tuned("host").mldsa_sign(scheme, sk, message, context, rnd)
    assert verifier.mldsa_verify(scheme, pk, message, context, sig)
    for refused in (
        lambda: verifier.mldsa_keygen(scheme, seed),
        lambda: verifier.mldsa_sign(scheme, sk, message, context, rnd),
        lambda: verifier.mldsa_cache_init(scheme, sk),
        lambda: verifier.mldsa_pool_init(scheme, 1),
    ):
        with pytest.raises(Refused, match="ENOTSUP"):
            refused()


if __name__ == "__main__":
    for name in MLDSA:
        print(f'    "{name}": "{digest(fingerprints(name, CASES, python_keygen, python_sign))}",')
