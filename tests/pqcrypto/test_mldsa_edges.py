"""ML-DSA exactly at its bounds, which random cases all but never reach."""

import functools
import hashlib
import random
import struct

import pytest
from dilithium_py import ml_dsa

from tools.emulators.cycles import MLDSA, Build, Refused, load

Q = 8380417
MESSAGE = b"edge"


@functools.cache
def tuned(cpu):
    return load(Build(cpu=cpu))


@pytest.fixture(params=["host", "cortex-m0plus"])
def crypto(request):
    crypto = tuned(request.param)
    start = crypto.target.allocate(0)
    yield crypto
    crypto.target.release(start)


@pytest.fixture(params=MLDSA)
def scheme(request):
    return request.param


def reference(scheme):
    return getattr(ml_dsa, scheme.replace("-", "_"))


def pack(values, bits):
    number = sum(value << bits * i for i, value in enumerate(values))
    return number.to_bytes(len(values) * bits // 8, "little")


def pack_z(ref, z):
    """`z` maps places, counted through the whole vector, to the coefficients that are not 0."""
    return pack([ref.gamma_1 - z.get(i, 0) for i in range(256 * ref.l)], ref.gamma_1.bit_length())


def pack_hints(ref, places):
    ends = [sum(place < 256 * (row + 1) for place in places) for row in range(ref.k)]
    return bytes(place % 256 for place in sorted(places)).ljust(ref.omega, b"\0") + bytes(ends)


def null_key(scheme):
    """A public key with t1 = 0, under which every z and hint has a challenge that fits."""
    return bytes(MLDSA[scheme].pk)


@functools.cache
def null_matrix(scheme):
    return reference(scheme)._expand_matrix_from_seed(bytes(32))


def fitting_signature(scheme, z, hints):
    ref = reference(scheme)
    rest = pack_z(ref, z) + pack_hints(ref, hints)
    _, z_vector, h = ref._unpack_sig(bytes(ref.c_tilde_bytes) + rest)
    w1 = h.use_hint((null_matrix(scheme) @ z_vector.to_ntt()).from_ntt(), 2 * ref.gamma_2)
    mu = ref.prehash_external_mu(null_key(scheme), MESSAGE)
    return hashlib.shake_256(mu + w1.bit_pack_w(ref.gamma_2)).digest(ref.c_tilde_bytes) + rest


def verifies(crypto, scheme, sig):
    signed = MESSAGE, b"", bytes(sig)
    valid = crypto.mldsa_verify(scheme, null_key(scheme), *signed)
    with crypto.target.scope():
        cache = crypto.mldsa_verify_cache_init(scheme, null_key(scheme))
        assert crypto.mldsa_verify_cached(scheme, cache, *signed) == valid
    return valid


def test_verify_keeps_z_under_its_bound(crypto, scheme):
    ref = reference(scheme)
    bound, last = ref.gamma_1 - ref.beta, 256 * ref.l - 1
    assert verifies(crypto, scheme, fitting_signature(scheme, {0: bound - 1, last: 1 - bound}, []))
    for z in {0: bound}, {last: -bound}, {300: ref.gamma_1}:
        assert not verifies(crypto, scheme, fitting_signature(scheme, z, []))


@pytest.mark.parametrize("z", [{}, {7: 1000}], ids=["w is 0", "w is random"])
def test_verify_takes_omega_hints_in_any_row(crypto, scheme, z):
    ref = reference(scheme)
    for hints in range(ref.omega), range(256 * ref.k - ref.omega, 256 * ref.k):
        assert verifies(crypto, scheme, fitting_signature(scheme, z, hints))


def test_verify_takes_one_encoding_of_the_hints(crypto, scheme):
    ref = reference(scheme)
    sig = fitting_signature(scheme, {7: 1000}, [3, 9, 512 + 5])
    places, ends = len(sig) - ref.omega - ref.k, len(sig) - ref.k
    assert verifies(crypto, scheme, sig)
    changes = {
        "out of order": {places: 9, places + 1: 3},
        "repeated": {places + 3: 5, **{ends + row: 4 for row in range(2, ref.k)}},
        "first padding": {places + 3: 1},
        "last padding": {ends - 1: 1},
        "an end that falls": {ends + ref.k - 1: 0},
        "an end past omega": {ends + ref.k - 1: ref.omega + 1},
        "every end at 255": {ends + row: 255 for row in range(ref.k)},
    }
    for name, change in changes.items():
        changed = [change.get(at, byte) for at, byte in enumerate(sig)]
        assert not verifies(crypto, scheme, changed), name
    # Used twice, a hint may undo itself, and so pass for no hint.
    for place in range(10, 26):
        doubled = pack_hints(ref, [3, 9, place, place, 512 + 5])
        assert not verifies(crypto, scheme, sig[:places] + doubled)
    for wrong_length in sig[:-1], sig + b"\0", b"":
        assert not verifies(crypto, scheme, wrong_length)


class Attempt:
    """One attempt on a chosen commitment, with s1 = s2 = 0 and a chosen t0.

    The challenge depends on w1 and on nothing else that varies, so the rest can be fitted to it.
    """

    def __init__(self, crypto, scheme, w1=0):
        self.crypto, self.scheme, self.ref, self.w1 = crypto, scheme, reference(scheme), w1
        self.cache = None
        self.pool = crypto.mldsa_pool_init(scheme, 1)
        digest = self.run()[: self.ref.c_tilde_bytes]
        self.c = self.ref.R.sample_in_ball(digest, self.ref.tau).coeffs

    def run(self, y=None, w0=None, t0=None):
        """Returns the signature, or None for a rejection."""
        crypto, ref, places = self.crypto, self.ref, range(256 * self.ref.k)
        secrets = pack([ref.eta] * 256 * (ref.l + ref.k), (2 * ref.eta).bit_length())
        sk = bytes(128) + secrets + pack([4096 - (t0 or {}).get(i, 0) for i in places], 13)
        self.cache = crypto.mldsa_cache_init(self.scheme, sk, self.cache)
        crypto.mldsa_pool_add(self.scheme, self.pool, self.cache, bytes(32))

        # The layout that mldsa/online.c describes.
        scale = 64 if self.scheme == "ML-DSA-44" else 16
        w = [(self.w1 - (w0 or {}).get(i, 0) * scale) % 2**24 for i in places]
        words = [w[i] << 8 | w[i | 3] >> 8 * (i % 4) & 255 for i in places if i % 4 < 3]
        commitment = pack_z(ref, y or {}) + struct.pack(f"<{len(words)}I", *words)
        crypto.target.write(self.pool.storage.address, commitment)
        inputs = (MESSAGE, b"", bytes(32))
        sig, attempts = crypto.mldsa_sign_online(self.scheme, self.cache, self.pool, *inputs)
        return sig if attempts == 1 else None


def test_sign_keeps_z_and_the_low_bits_under_their_bounds(crypto, scheme):
    attempt = Attempt(crypto, scheme, w1=15)
    ref = attempt.ref
    for name, gamma, length in ("y", ref.gamma_1, ref.l), ("w0", ref.gamma_2, ref.k):
        bound, last = gamma - ref.beta, 256 * length - 1
        assert attempt.run(**{name: {0: bound - 1, last: 1 - bound}})
        assert not attempt.run(**{name: {0: -bound}})
        assert not attempt.run(**{name: {last: bound}})


@pytest.mark.parametrize("w1", [0, 1, 15])
def test_a_hint_is_a_change_of_the_high_bits(crypto, scheme, w1):
    attempt = Attempt(crypto, scheme, w1)
    ref = attempt.ref

    def high_bits(r):
        low = ref.gamma_2 - (ref.gamma_2 - r % Q) % (2 * ref.gamma_2)
        return (r % Q - low) % (Q - 1) // (2 * ref.gamma_2)

    # With t0 = 4096, c * t0 is 4096 * c. Each sum lands on an edge, or beside it.
    w0 = {i: c * (ref.gamma_2 - 4096) for i, c in enumerate(attempt.c) if c}
    w0 = {i: value + n % 3 - 1 for n, (i, value) in enumerate(w0.items())}
    base = w1 * 2 * ref.gamma_2
    hints = [i for i in w0 if high_bits(base + w0[i] + 4096 * attempt.c[i]) != w1]
    assert {-ref.gamma_2, ref.gamma_2} <= {w0[i] + 4096 * attempt.c[i] for i in w0}
    assert attempt.run(w0=w0, t0={0: 4096}).endswith(pack_hints(ref, hints))


def test_sign_makes_at_most_omega_hints(crypto, scheme):
    attempt = Attempt(crypto, scheme)
    ref = attempt.ref
    t0 = {256 * row: 4096 for row in range(ref.k)}
    places = [i for i in range(256 * ref.k) if attempt.c[i % 256]]

    def with_hints(count):
        w0 = {i: attempt.c[i % 256] * (ref.gamma_2 - 1000) for i in places[-count:]}
        return attempt.run(w0=w0, t0=t0)

    assert with_hints(ref.omega).endswith(pack_hints(ref, places[-ref.omega :]))
    assert not with_hints(ref.omega + 1)


@pytest.mark.parametrize("sign", [1, -1])
def test_sign_keeps_c_t0_under_gamma2(crypto, sign):
    attempt = Attempt(crypto, "ML-DSA-44")
    terms = [j for j, c in enumerate(attempt.c) if c]

    def with_last_coefficient(total):
        shares = [(total + n) // len(terms) for n in range(len(terms))]
        t0 = {1023 - j: sign * attempt.c[j] * part for j, part in zip(terms, shares, strict=True)}
        return attempt.run(t0=t0)

    assert with_last_coefficient(attempt.ref.gamma_2 - 1)
    assert not with_last_coefficient(attempt.ref.gamma_2)


def test_sign_gives_up_on_a_corrupt_key():
    # A t0 this large asks for about 110 hints, where 80 are allowed.
    t0 = pack(random.Random(1).choices([0, 8191], k=1024), 13)
    with pytest.raises(Refused, match="EINVAL"):
        tuned("host").mldsa_sign("ML-DSA-44", bytes(896) + t0, MESSAGE, b"", bytes(32))
