"""The site's private keys, of every generation that it still keeps, and of those to come.

Devices hold a generation to come when the site was restored from before a rotation.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from pqmqtt._protocol import voucher
from pqmqtt._protocol.crypto import ML_KEM_768, DecapsulationKey, KemSet, SignatureSet, SigningKey
from pqmqtt._protocol.model import Enrolment, SiteKeys
from pqmqtt._protocol.rotation import NewKeys
from pqmqtt._site.recovery import Recovery

GENERATIONS_AHEAD = 32

_LOCK_VERSION = b"\x01"
_SALT_BYTES = 16
_ZERO_NONCE = bytes(12)


class _Unexpanded(DecapsulationKey):
    """Most sites never need a key to come, so it is expanded at its first use."""

    def __init__(self, parameters: KemSet, seed: bytes) -> None:
        self.parameters = parameters
        self.seed = seed

    def __getattr__(self, name: str) -> Any:
        super().__init__(self.parameters, self.seed)
        return object.__getattribute__(self, name)


@dataclass(frozen=True, eq=False, repr=False)
class Keyring:
    """Each parameter set's keys, by id."""

    kem: Mapping[KemSet, Mapping[int, DecapsulationKey]]
    signing: Mapping[SignatureSet, Mapping[int, SigningKey]] = field(default_factory=dict)
    recovery: Recovery | None = None

    @cached_property
    def _ahead(self) -> dict[int, Recovery]:
        """By the id of the keys that each gives."""
        chain = [self.recovery] if self.recovery else []
        while 0 < len(chain) < GENERATIONS_AHEAD:
            chain.append(chain[-1].advanced())
        return {each.key_id + 1: each for each in chain}

    @cached_property
    def _kem_ahead(self) -> list[DecapsulationKey]:
        return [
            _Unexpanded(parameters, recovery.next_seed(parameters))
            for key_id, recovery in self._ahead.items()
            for parameters, kept in self.kem.items()
            if key_id > max(kept)
        ]

    @property
    def restored_s(self) -> int:
        return self.recovery.restored_s if self.recovery else 0

    def kem_keys(self) -> list[DecapsulationKey]:
        return [key for keys in self.kem.values() for key in keys.values()]

    def handshake_keys(self) -> list[DecapsulationKey]:
        return self.kem_keys() + self._kem_ahead

    def can_sign(self, parameters: SignatureSet, key_id: int) -> bool:
        return key_id in self.signing.get(parameters, {}) or key_id in self._ahead

    def signing_key(self, parameters: SignatureSet, key_id: int) -> SigningKey | None:
        if key := self.signing.get(parameters, {}).get(key_id):
            return key
        recovery = self._ahead.get(key_id)
        return SigningKey(parameters, recovery.next_seed(parameters)) if recovery else None

    def newest_kem(self, parameters: KemSet) -> tuple[int, DecapsulationKey]:
        parameters.require()
        return max(self.kem[parameters].items())

    def newest_signing(self, parameters: SignatureSet) -> tuple[int, SigningKey]:
        return max(self.signing[parameters].items())

    def is_newest_kem(self, site: bytes) -> bool:
        """Whether the key that a status calls `site` is the newest, or one to come."""
        for keys in self.kem.values():
            for key_id, key in keys.items():
                if key.public.site == site:
                    return key_id == max(keys)
        return any(key.public.site == site for key in self._kem_ahead)

    def are_newest(self, held: SiteKeys) -> bool:
        signs_newest = all(held.key_id >= max(keys) for keys in self.signing.values())
        return signs_newest and self.is_newest_kem(held.kem)

    def vouch(self, device: Enrolment, keys: NewKeys, now_us: int) -> bytes:
        if self.recovery is None:
            return b""
        return voucher.issue(self.recovery.voucher_key, device, keys, now_us)

    def lock(self, device: str, data: bytes) -> bytes:
        """Encrypts what waits in the store, so that no copy of the database alone gives it away."""
        salt = os.urandom(_SALT_BYTES)
        cipher = _cipher(self.newest_kem(ML_KEM_768)[1], salt)
        return _LOCK_VERSION + salt + cipher.encrypt(_ZERO_NONCE, data, device.encode())

    def unlock(self, device: str, locked: bytes) -> bytes | None:
        """None if its key has been dropped."""
        salt, text = locked[1 : 1 + _SALT_BYTES], locked[1 + _SALT_BYTES :]
        for key in self.kem.get(ML_KEM_768, {}).values():
            try:
                return _cipher(key, salt).decrypt(_ZERO_NONCE, text, device.encode())
            except InvalidTag:
                continue
        return None


def _cipher(key: DecapsulationKey, salt: bytes) -> ChaCha20Poly1305:
    return ChaCha20Poly1305(HKDF(SHA256(), 32, salt, b"pqmqtt/1/queue").derive(key.seed))
