"""The folder of firmware keys: one pair for ECDSA P-256, and one for ML-DSA."""

import hashlib
import os
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from pqmqtt import _files
from pqmqtt._errors import Error
from pqmqtt._protocol import crypto
from pqmqtt._site import keyfiles

_POINT_BYTES = 65
# The start of SHA-256 of the public key of MCUboot's root-ec-p256.pem.
_SAMPLE_KEY = "6775085e97f41b42d29979c15976cfda"
_PEM = serialization.Encoding.PEM


class PublicKeys(NamedTuple):
    ecdsa: ec.EllipticCurvePublicKey
    mldsa: crypto.VerifyingKey

    @classmethod
    def unpack(cls, value: bytes) -> Self:
        """Raises ValueError."""
        point, code, raw = value[:_POINT_BYTES], value[_POINT_BYTES:][:1], value[_POINT_BYTES + 1 :]
        for each in crypto.SIGNATURE_SETS.values():
            if (code, len(raw)) == (bytes([each.code]), each.public_bytes):
                key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
                return cls(key, crypto.VerifyingKey(each, raw))
        raise ValueError

    def pack(self) -> bytes:
        form = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        return self.ecdsa.public_bytes(*form) + bytes([self.mldsa.parameters.code]) + self.mldsa.raw

    @property
    def fingerprint(self) -> bytes:
        return hashlib.sha3_256(self.pack()).digest()


class PrivateKeys(NamedTuple):
    ecdsa: ec.EllipticCurvePrivateKey
    mldsa: crypto.SigningKey

    @property
    def public(self) -> PublicKeys:
        return PublicKeys(self.ecdsa.public_key(), self.mldsa.public)


def generate(folder: Path, parameters: crypto.SignatureSet) -> PublicKeys:
    """Writes all four files, or none."""
    seed = os.urandom(crypto.SIGNING_SEED_BYTES)
    keys = PrivateKeys(ec.generate_private_key(ec.SECP256R1()), crypto.SigningKey(parameters, seed))
    private = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    files = {
        "ecdsa.key": keys.ecdsa.private_bytes(_PEM, *private),
        "ecdsa.pub": keys.public.ecdsa.public_bytes(
            _PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        ),
        "mldsa.key": keyfiles.private_pem(parameters, seed),
        "mldsa.pub": keyfiles.public_pem(keys.mldsa.public),
    }
    if any(os.path.lexists(folder / name) for name in files):
        raise Error(f"{folder} has firmware keys, which boards may rely on: name another folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as undo:
        for name, data in files.items():
            _files.write_new(folder / name, data, 0o600 if name.endswith(".key") else 0o644)
            undo.callback((folder / name).unlink)
        undo.pop_all()
    return keys.public


def read_public(folder: Path) -> PublicKeys:
    data = _files.read(path := folder / "ecdsa.pub", "firmware key")
    try:
        key = serialization.load_pem_public_key((_files.decode(data) or "").encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey) or not isinstance(key.curve, ec.SECP256R1):
        raise Error(f"{path} is no P-256 public key in PEM: restore it from a backup")
    keys = PublicKeys(key, keyfiles.read_verifying_key(folder / "mldsa.pub"))
    if hashlib.sha256(keys.pack()[:_POINT_BYTES]).hexdigest().startswith(_SAMPLE_KEY):
        raise Error(f"{path} is MCUboot's sample key, which anyone has: `pqmqtt firmware keygen`")
    return keys


def has_private(folder: Path) -> bool:
    return (folder / "ecdsa.key").exists() or (folder / "mldsa.key").exists()


def read_private(folder: Path) -> PrivateKeys:
    public = read_public(folder)
    data = _files.read(path := folder / "ecdsa.key", "private firmware key")
    try:
        key = serialization.load_pem_private_key((_files.decode(data) or "").encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise Error(f"{path} is no unencrypted P-256 private key in PEM: decrypt or restore it")
    parameters = public.mldsa.parameters
    seed = keyfiles.read_seed(folder / "mldsa.key", parameters)
    keys = PrivateKeys(key, crypto.SigningKey(parameters, seed))
    if keys.public != public:
        raise Error(f"the private keys in {folder} are not those of its .pub files: restore them")
    return keys
