"""The ML-DSA and ML-KEM parameter sets, and keys that hide which library serves each."""

import hashlib
import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import mldsa, mlkem

from pqmqtt._errors import Error, install

SIGNING_SEED_BYTES = 32
KEM_SEED_BYTES = 64


@dataclass(frozen=True)
class SignatureSet:
    """Sizes are from FIPS 204, table 2. `code` names the set on the wire."""

    name: str
    code: int
    public_bytes: int
    private_bytes: int
    signature_bytes: int


@dataclass(frozen=True)
class KemSet:
    """Sizes are from FIPS 203, table 3. `code` names the set on the wire."""

    name: str
    code: int
    public_bytes: int
    private_bytes: int
    ciphertext_bytes: int

    @property
    def available(self) -> bool:
        return self != ML_KEM_512 or all(map(importlib.util.find_spec, ("pqcrypto", "kyber_py")))

    def require(self) -> None:
        if not self.available:
            raise Error(f"{self.name} needs an optional extra: {install('mlkem512')}")


ML_DSA_44 = SignatureSet("ML-DSA-44", 0x44, 1312, 2560, 2420)
ML_DSA_65 = SignatureSet("ML-DSA-65", 0x65, 1952, 4032, 3309)
ML_DSA_87 = SignatureSet("ML-DSA-87", 0x87, 2592, 4896, 4627)
ML_KEM_512 = KemSet("ML-KEM-512", 2, 800, 1632, 768)
ML_KEM_768 = KemSet("ML-KEM-768", 3, 1184, 2400, 1088)
ML_KEM_1024 = KemSet("ML-KEM-1024", 4, 1568, 3168, 1568)

SIGNATURE_SETS = {each.name: each for each in (ML_DSA_44, ML_DSA_65, ML_DSA_87)}
KEM_SETS = {each.name: each for each in (ML_KEM_512, ML_KEM_768, ML_KEM_1024)}

_CLASSES: dict[SignatureSet | KemSet, tuple[Any, Any]] = {
    ML_DSA_44: (mldsa.MLDSA44PublicKey, mldsa.MLDSA44PrivateKey),
    ML_DSA_65: (mldsa.MLDSA65PublicKey, mldsa.MLDSA65PrivateKey),
    ML_DSA_87: (mldsa.MLDSA87PublicKey, mldsa.MLDSA87PrivateKey),
    ML_KEM_768: (mlkem.MLKEM768PublicKey, mlkem.MLKEM768PrivateKey),
    ML_KEM_1024: (mlkem.MLKEM1024PublicKey, mlkem.MLKEM1024PrivateKey),
}


def _extra(module: str) -> Any:
    ML_KEM_512.require()
    return importlib.import_module(module)


@dataclass(frozen=True)
class VerifyingKey:
    parameters: SignatureSet
    raw: bytes = field(repr=False)

    @cached_property
    def _key(self) -> Any:
        return _CLASSES[self.parameters][0].from_public_bytes(self.raw)

    def verifies(self, signature: bytes, message: bytes, context: bytes) -> bool:
        try:
            self._key.verify(signature, message, context)
        except InvalidSignature:
            return False
        return True


class SigningKey:
    def __init__(self, parameters: SignatureSet, seed: bytes) -> None:
        self.parameters = parameters
        self.seed = seed
        self._key = _CLASSES[parameters][1].from_seed_bytes(seed)
        self.public = VerifyingKey(parameters, self._key.public_key().public_bytes_raw())

    def sign(self, message: bytes, context: bytes) -> bytes:
        return bytes(self._key.sign(message, context))


@dataclass(frozen=True)
class EncapsulationKey:
    parameters: KemSet
    raw: bytes = field(repr=False)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha3_256(self.raw).digest()

    @property
    def site(self) -> bytes:
        """How message 1 and a status name a site's key."""
        return self.digest[:4]

    def is_valid(self) -> bool:
        """Makes the checks of FIPS 203, section 7.2."""
        try:
            if self.parameters == ML_KEM_512:
                self.encapsulate()
            else:
                _CLASSES[self.parameters][0].from_public_bytes(self.raw)
        except ValueError:
            return False
        return True

    def encapsulate(self) -> tuple[bytes, bytes]:
        """Returns the shared secret and the ciphertext."""
        if self.parameters == ML_KEM_512:
            ciphertext, secret = _extra("pqcrypto.kem").ml_kem_512.encaps(self.raw)
        else:
            key = _CLASSES[self.parameters][0].from_public_bytes(self.raw)
            secret, ciphertext = key.encapsulate()
        return secret, ciphertext


class DecapsulationKey:
    decapsulate: Callable[[bytes], bytes]

    def __init__(self, parameters: KemSet, seed: bytes) -> None:
        self.parameters = parameters
        self.seed = seed
        if parameters == ML_KEM_512:
            # pqcrypto takes no seed. kyber-py is not constant-time, so it only expands the key,
            # and never meets a ciphertext that a peer chose.
            raw, expanded = _extra("kyber_py.ml_kem").ML_KEM_512.key_derive(seed)
            self.decapsulate = _extra("pqcrypto.kem").ml_kem_512.SecretKey(expanded).decaps
        else:
            key = _CLASSES[parameters][1].from_seed_bytes(seed)
            raw = key.public_key().public_bytes_raw()
            self.decapsulate = key.decapsulate
        self.public = EncapsulationKey(parameters, raw)
