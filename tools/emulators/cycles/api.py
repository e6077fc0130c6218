"""The crypto module's public API, the same on every target."""

from dataclasses import dataclass
from typing import NamedTuple

from tools.emulators.cycles.target import Argument, Buffer, Fault, Target


class KemSet(NamedTuple):
    id: int
    ek: int
    dk: int
    ct: int


class DsaSet(NamedTuple):
    id: int
    pk: int
    sk: int
    sig: int


# FIPS 203, table 3, and FIPS 204, table 2.
MLKEM = {
    "ML-KEM-512": KemSet(2, 800, 1632, 768),
    "ML-KEM-768": KemSet(3, 1184, 2400, 1088),
    "ML-KEM-1024": KemSet(4, 1568, 3168, 1568),
}
MLDSA = {
    "ML-DSA-44": DsaSet(0x44, 1312, 2560, 2420),
    "ML-DSA-65": DsaSet(0x65, 1952, 4032, 3309),
    "ML-DSA-87": DsaSet(0x87, 2592, 4896, 4627),
}


class Refused(Exception):
    """A function returned an error; `error` is its name, such as "EINVAL"."""

    def __init__(self, function: str, error: str) -> None:
        super().__init__(function, error)
        self.error = error

    def __str__(self) -> str:
        return f"{self.args[0]} returned -{self.error}"


@dataclass(frozen=True)
class Pool:
    state: Buffer
    storage: Buffer


def _blank(size: int) -> bytearray:
    """An output buffer. It is not zero, so that code which counts on zeroes fails."""
    return bytearray(b"\xcc" * size)


def _message(data: bytes, context: bytes) -> Argument:
    return (data, len(data), context, len(context))


class Crypto:
    """Each method is the C function of its name, after "pqc_". Schemes are spelled "ML-DSA-44"."""

    def __init__(self, target: Target) -> None:
        self.target = target

    def _call(self, function: str, *arguments: Argument, no: str = "") -> bool:
        """True on success, False on the error `no`; any other is raised."""
        result = self.target.call(f"pqc_{function}", *arguments)
        error = self.target.errors.get(-result, str(-result))
        if result != 0 and error != no:
            raise Refused(f"pqc_{function}", error)
        return result == 0

    def mlkem_keygen(self, scheme: str, seed: bytes) -> tuple[bytes, bytes]:
        """Returns ek and dk."""
        ek, dk = _blank(MLKEM[scheme].ek), _blank(MLKEM[scheme].dk)
        self._call("mlkem_keygen", MLKEM[scheme].id, ek, dk, seed)
        return bytes(ek), bytes(dk)

    def mlkem_encaps(self, scheme: str, ek: bytes, m: bytes) -> tuple[bytes, bytes]:
        """Returns the ciphertext and the secret."""
        ct, secret = _blank(MLKEM[scheme].ct), _blank(32)
        self._call("mlkem_encaps", MLKEM[scheme].id, ct, secret, ek, m)
        return bytes(ct), bytes(secret)

    def mlkem_decaps(self, scheme: str, dk: bytes, ct: bytes) -> bytes:
        secret = _blank(32)
        self._call("mlkem_decaps", MLKEM[scheme].id, secret, ct, dk)
        return bytes(secret)

    def mlkem_cache_init(self, scheme: str, dk: bytes, reuse: Buffer | None = None) -> Buffer:
        """Returns the cache: `reuse`, or else a new one, which `target.release` frees."""
        cache = reuse or self.target.allocate(self.cache_bytes(scheme))
        self._call("mlkem_cache_init", MLKEM[scheme].id, cache, dk)
        return cache

    def mlkem_decaps_cached(self, scheme: str, cache: Buffer, ct: bytes) -> bytes:
        secret = _blank(32)
        self._call("mlkem_decaps_cached", MLKEM[scheme].id, secret, ct, cache)
        return bytes(secret)

    def mlkem_check_ek(self, scheme: str, ek: bytes) -> bool:
        return self._call("mlkem_check_ek", MLKEM[scheme].id, ek, len(ek), no="EINVAL")

    def mlkem_check_dk(self, scheme: str, dk: bytes) -> bool:
        return self._call("mlkem_check_dk", MLKEM[scheme].id, dk, len(dk), no="EINVAL")

    def mldsa_keygen(self, scheme: str, seed: bytes) -> tuple[bytes, bytes]:
        """Returns pk and sk."""
        pk, sk = _blank(MLDSA[scheme].pk), _blank(MLDSA[scheme].sk)
        self._call("mldsa_keygen", MLDSA[scheme].id, pk, sk, seed)
        return bytes(pk), bytes(sk)

    def mldsa_sign(
        self, scheme: str, sk: bytes, message: bytes, context: bytes, rnd: bytes
    ) -> bytes:
        sig = _blank(MLDSA[scheme].sig)
        self._call("mldsa_sign", MLDSA[scheme].id, sig, sk, _message(message, context), rnd)
        return bytes(sig)

    def mldsa_verify(
        self, scheme: str, pk: bytes, message: bytes, context: bytes, sig: bytes
    ) -> bool:
        arguments = (pk, _message(message, context), sig, len(sig))
        return self._call("mldsa_verify", MLDSA[scheme].id, *arguments, no="EBADMSG")

    def verify_cache_bytes(self, scheme: str) -> int:
        return self.target.call("cycles_verify_cache_bytes", MLDSA[scheme].id)

    def mldsa_verify_cache_init(
        self, scheme: str, pk: bytes, reuse: Buffer | None = None
    ) -> Buffer:
        cache = reuse or self.target.allocate(self.verify_cache_bytes(scheme))
        self._call("mldsa_verify_cache_init", MLDSA[scheme].id, cache, pk)
        return cache

    def mldsa_verify_cached(
        self, scheme: str, cache: Buffer, message: bytes, context: bytes, sig: bytes
    ) -> bool:
        arguments = (cache, _message(message, context), sig, len(sig))
        return self._call("mldsa_verify_cached", MLDSA[scheme].id, *arguments, no="EBADMSG")

    def cache_bytes(self, scheme: str) -> int:
        """Of a private key's cache."""
        if scheme in MLKEM:
            return self.target.call("cycles_mlkem_cache_bytes", MLKEM[scheme].id)
        return self.target.call("cycles_cache_bytes", MLDSA[scheme].id)

    def commitment_bytes(self, scheme: str) -> int:
        return self.target.call("cycles_commitment_bytes", MLDSA[scheme].id)

    def mldsa_cache_init(self, scheme: str, sk: bytes, reuse: Buffer | None = None) -> Buffer:
        cache = reuse or self.target.allocate(self.cache_bytes(scheme))
        self._call("mldsa_cache_init", MLDSA[scheme].id, cache, sk)
        return cache

    def mldsa_sign_cached(
        self, scheme: str, cache: Buffer, message: bytes, context: bytes, rnd: bytes
    ) -> tuple[bytes, int]:
        """Returns the signature and the number of attempts."""
        return self._sign("mldsa_sign_cached", scheme, cache, _message(message, context), rnd)

    def mldsa_sign_dual(
        self, scheme: str, cache: Buffer, message: bytes, context: bytes, rnd: bytes
    ) -> tuple[bytes, int]:
        """Likewise, on a `Pair`, with dual.c's helper."""
        spare = _blank(MLDSA[scheme].sig)
        arguments = (cache, spare, _message(message, context), rnd)
        result = self._sign("mldsa_sign_on_rp2040", scheme, *arguments)
        if any(spare):
            raise Fault("pqc_mldsa_sign_dual did not wipe its spare buffer")
        return result

    def mldsa_pool_init(self, scheme: str, capacity: int) -> Pool:
        """Returns a new pool, which `target.release(pool.state)` frees."""
        state = self.target.allocate(self.target.call("cycles_pool_bytes"))
        storage = self.target.allocate(capacity * self.commitment_bytes(scheme))
        self._call("mldsa_pool_init", MLDSA[scheme].id, state, storage, storage.size)
        return Pool(state, storage)

    def mldsa_pool_add(self, scheme: str, pool: Pool, cache: Buffer, fresh: bytes) -> None:
        self._call("mldsa_pool_add", MLDSA[scheme].id, pool.state, cache, fresh, len(fresh))

    def mldsa_pool_count(self, pool: Pool) -> int:
        return self.target.call("pqc_mldsa_pool_count", pool.state)

    def mldsa_pool_clear(self, pool: Pool) -> None:
        self.target.call("pqc_mldsa_pool_clear", pool.state)

    def mldsa_sign_online(
        self, scheme: str, cache: Buffer, pool: Pool, message: bytes, context: bytes, rnd: bytes
    ) -> tuple[bytes, int]:
        """Returns the signature and the number of attempts."""
        arguments = (cache, pool.state, _message(message, context), rnd)
        return self._sign("mldsa_sign_online", scheme, *arguments)

    def _sign(self, function: str, scheme: str, *arguments: Argument) -> tuple[bytes, int]:
        sig = _blank(MLDSA[scheme].sig)
        attempts = self.target.allocate(4)
        try:
            self._call(function, MLDSA[scheme].id, sig, *arguments, attempts)
            return bytes(sig), int.from_bytes(self.target.read(attempts), "little")
        finally:
            self.target.release(attempts)
