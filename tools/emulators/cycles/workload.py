"""The seeded inputs that the benchmark, the profiler and the constant-time check all run.

Secret inputs are marked as such, which changes nothing unless the machine follows taint.
"""

import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from tools.emulators.cycles import load
from tools.emulators.cycles.api import MLDSA, MLKEM, Crypto, Pool
from tools.emulators.cycles.build import Build
from tools.emulators.cycles.target import Buffer, Secret

KEM_OPERATIONS = ("keygen", "encaps", "decaps")
DSA_OPERATIONS = ("keygen", "sign", "verify")
# An "-init" expands a key, and "commit" adds one commitment to a pool.
TUNED_KEM_OPERATIONS = ("cache-init", "decaps-cached")
TUNED_DSA_OPERATIONS = (
    *("verify-cache-init", "verify-cached"),
    *("cache-init", "sign-cached", "sign-dual", "commit", "sign-online"),
)

MESSAGE_BYTES = 64
CONTEXT = b"pqmqtt/1/up/bench"
MESSAGES_PER_KEY = 20
# Fewer than one signature in 30,000 needs more attempts than this.
POOL_CAPACITY = 48


def operations(scheme: str, backend: str = "tuned", cores: int = 1) -> tuple[str, ...]:
    plain, tuned = (
        (KEM_OPERATIONS, TUNED_KEM_OPERATIONS)
        if scheme in MLKEM
        else (DSA_OPERATIONS, TUNED_DSA_OPERATIONS)
    )
    every = plain + tuned if backend == "tuned" else plain
    return tuple(name for name in every if cores == 2 or name != "sign-dual")


def seeded(size: int, *labels: object) -> bytes:
    return hashlib.shake_128("/".join(map(str, labels)).encode()).digest(size)


@functools.cache
def host() -> Crypto:
    """Makes the keys, ciphertexts and signatures that a measured operation takes in."""
    return load(Build(cpu="host"))


def secret_dk(scheme: str, dk: bytes) -> Secret:
    """Between s and z, dk holds ek and its hash."""
    return Secret(dk, public=[slice(384 * MLKEM[scheme].id, -32)])


def secret_sk(sk: bytes) -> Secret:
    """sk starts with rho, K and tr."""
    return Secret(sk, public=[slice(0, 32), slice(64, 128)])


@dataclass(frozen=True)
class Outcome:
    output: bytes
    attempts: int = 0


class Workload:
    """Case `index` of an operation has the same inputs on every backend and target."""

    def __init__(self, crypto: Crypto, scheme: str, pool_capacity: int = POOL_CAPACITY) -> None:
        self.crypto = crypto
        self.scheme = scheme
        self.pool_capacity = pool_capacity
        # For the private key and the public one: the cache, and the key that it holds.
        self._caches: dict[bool, tuple[Buffer, bytes]] = {}
        self._pool: Pool | None = None
        self._commitments = 0

    def prepare(self, operation: str, index: int) -> Callable[[], Outcome]:
        """Does what must come first. The result's last call into the target is the operation."""
        if self.scheme in MLDSA:
            return self._prepare_dsa(operation, index)
        crypto, scheme = self.crypto, self.scheme
        seed, m = Secret(seeded(64, scheme, "seed", index)), Secret(seeded(32, scheme, "m", index))
        ek, dk = host().mlkem_keygen(scheme, seed)
        ct, _ = host().mlkem_encaps(scheme, ek, m)
        dk = secret_dk(scheme, dk)
        if operation == "decaps-cached":
            cache = self._cache_for(dk)
            return lambda: Outcome(crypto.mlkem_decaps_cached(scheme, cache, ct))
        return {
            "cache-init": lambda: self._expand(dk),
            "keygen": lambda: Outcome(b"".join(crypto.mlkem_keygen(scheme, seed))),
            "encaps": lambda: Outcome(b"".join(crypto.mlkem_encaps(scheme, ek, m))),
            "decaps": lambda: Outcome(crypto.mlkem_decaps(scheme, dk, ct)),
        }[operation]

    def signing_inputs(self, index: int) -> tuple[bytes, bytes, bytes, bytes]:
        """Returns pk, sk, the message and rnd."""
        seed = seeded(32, self.scheme, "seed", index // MESSAGES_PER_KEY)
        pk, sk = host().mldsa_keygen(self.scheme, seed)
        message = seeded(MESSAGE_BYTES, self.scheme, "message", index)
        return pk, secret_sk(sk), message, Secret(seeded(32, self.scheme, "rnd", index))

    def _prepare_dsa(self, operation: str, index: int) -> Callable[[], Outcome]:
        crypto, scheme = self.crypto, self.scheme
        if operation == "keygen":
            seed = Secret(seeded(32, scheme, "seed", index))
            return lambda: Outcome(b"".join(crypto.mldsa_keygen(scheme, seed)))
        pk, sk, message, rnd = self.signing_inputs(index)
        if operation == "sign":
            return lambda: Outcome(crypto.mldsa_sign(scheme, sk, message, CONTEXT, rnd))
        if operation in ("verify", "verify-cached"):
            signed = message, CONTEXT, host().mldsa_sign(scheme, sk, message, CONTEXT, rnd)
            if operation == "verify":
                return lambda: Outcome(bytes([crypto.mldsa_verify(scheme, pk, *signed)]))
            cache = self._cache_for(pk)
            return lambda: Outcome(bytes([crypto.mldsa_verify_cached(scheme, cache, *signed)]))
        if operation in ("cache-init", "verify-cache-init"):
            return lambda: self._expand(sk if operation == "cache-init" else pk)
        if operation in ("sign-cached", "sign-dual"):
            cache = self._cache_for(sk)
            sign = crypto.mldsa_sign_dual if operation == "sign-dual" else crypto.mldsa_sign_cached
            return lambda: Outcome(*sign(scheme, cache, message, CONTEXT, rnd))

        # A new key would void the pool, so one key serves every case.
        cache = self._cache_for(self.signing_inputs(0)[1])
        pool = self._pool = self._pool or crypto.mldsa_pool_init(scheme, self.pool_capacity)
        if operation == "commit":
            crypto.mldsa_pool_clear(pool)
            return lambda: self._commit(pool, cache)
        for _ in range(self.pool_capacity - crypto.mldsa_pool_count(pool)):
            self._commit(pool, cache)
        return lambda: Outcome(
            *crypto.mldsa_sign_online(scheme, cache, pool, message, CONTEXT, rnd)
        )

    def _expand(self, key: bytes) -> Outcome:
        crypto, private = self.crypto, isinstance(key, Secret)
        signing = crypto.mldsa_cache_init if private else crypto.mldsa_verify_cache_init
        expand = crypto.mlkem_cache_init if self.scheme in MLKEM else signing
        reuse = self._caches[private][0] if private in self._caches else None
        self._caches[private] = expand(self.scheme, key, reuse), key
        return Outcome(b"")

    def _cache_for(self, key: bytes) -> Buffer:
        private = isinstance(key, Secret)
        if private not in self._caches or self._caches[private][1] != key:
            self._expand(key)
        return self._caches[private][0]

    def _commit(self, pool: Pool, cache: Buffer) -> Outcome:
        self._commitments += 1
        fresh = Secret(seeded(80, self.scheme, "fresh", self._commitments))
        self.crypto.mldsa_pool_add(self.scheme, pool, cache, fresh)
        return Outcome(b"")
