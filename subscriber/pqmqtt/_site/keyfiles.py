"""Key files: standard PEM out, and whatever people saved in.

`cryptography` reads only tidy PEM, and none of ML-KEM-512, so the armour is taken off here.
"""

import base64
import re
import textwrap
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from pqmqtt import _files
from pqmqtt._errors import Error
from pqmqtt._protocol.crypto import (
    KEM_SEED_BYTES,
    KEM_SETS,
    SIGNATURE_SETS,
    SIGNING_SEED_BYTES,
    EncapsulationKey,
    KemSet,
    VerifyingKey,
)
from pqmqtt._site import key_der
from pqmqtt._site.key_der import Parameters

_Key = tuple[Parameters, bytes]

SETS: list[Parameters] = [*SIGNATURE_SETS.values(), *KEM_SETS.values()]
_BY_LENGTH = {each.public_bytes: each for each in SETS}
_PRIVATE_LENGTHS = {SIGNING_SEED_BYTES, KEM_SEED_BYTES, *(each.private_bytes for each in SETS)}

# Word processors turn runs of hyphens into dashes.
_DASHES = "[-\u2010-\u2015]+"
_BEGIN = re.compile(rf"{_DASHES} ?BEGIN\s([A-Z0-9\s]+?) ?{_DASHES}", re.IGNORECASE)
_END = re.compile(rf"{_DASHES} ?END\s", re.IGNORECASE)
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_HEX_NOISE = re.compile(r"0[xX]|\\x|[\s:,;{}\[\]\"'\u200b-]")
_HEX = re.compile(r"[0-9a-fA-F]+")
_LABELLED = re.compile(r"[:=]\s*[\"']?(?:0[xX])?([0-9a-fA-F]{1600,})")

_PRIVATE = "holds a private key: give the public one (openssl pkey -in FILE -pubout)"
_CUT = "holds a key that is cut or damaged: copy the whole key again"


class _Unreadable(Exception):
    """What a file holds and what to do, to follow the file's name."""


def _refuse_parameter(der: bytes) -> None:
    """Some libraries put a NULL after every algorithm's identifier, as RSA's has."""
    if (found := key_der.algorithm(der)) and found.extra:
        raise _Unreadable(
            f"holds an {found.parameters.name} key whose algorithm has {found.extra}, "
            "and must have none: export the key again without it"
        )


def _pem(label: str, der: bytes) -> bytes:
    lines = textwrap.wrap(base64.b64encode(der).decode(), 64)
    return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----\n"]).encode()


def seed_bytes(parameters: Parameters) -> int:
    return KEM_SEED_BYTES if isinstance(parameters, KemSet) else SIGNING_SEED_BYTES


def public_pem(key: VerifyingKey | EncapsulationKey) -> bytes:
    return _pem("PUBLIC KEY", key_der.public(key.parameters, key.raw))


def private_pem(parameters: Parameters, seed: bytes) -> bytes:
    return _pem("PRIVATE KEY", key_der.private(parameters, seed))


def read_seed(path: Path, parameters: Parameters) -> bytes:
    """The seed in a PKCS#8 file that holds a key of this set in seed form."""
    data = _files.read(path, "private key")
    try:
        blocks = _pem_blocks(_files.decode(data) or "") or [("", data)]
        _refuse_parameter(blocks[0][1])
    except _Unreadable as problem:
        raise Error(f"{path} {problem}") from None
    for _, der in blocks:
        seed = der[-seed_bytes(parameters) :]
        if der == key_der.private(parameters, seed) and len(seed) == seed_bytes(parameters):
            return seed
    label, der = blocks[0]
    if "ENCRYPTED" in label:
        raise Error(f"{path} is encrypted: decrypt it (openssl pkey -in FILE)")
    if key_der.starts_as_private(der) and key_der.algorithm(der) == (parameters, None):
        raise Error(
            f"{path} is not in seed form, the only one that can be read: convert it (openssl pkey "
            f"-in FILE -provparam {parameters.name[:6].lower()}.output_formats=seed-only)"
        )
    raise Error(f"{path} holds no {parameters.name} private key: restore it from a backup")


def read_verifying_key(path: Path) -> VerifyingKey:
    parameters, raw = _read_public(path, "ML-DSA")
    return VerifyingKey(SIGNATURE_SETS[parameters.name], raw)


def read_encapsulation_key(path: Path) -> EncapsulationKey:
    parameters, raw = _read_public(path, "ML-KEM")
    key = EncapsulationKey(KEM_SETS[parameters.name], raw)
    if not key.is_valid():
        raise Error(f"{path} fails FIPS 203's check of a public key: copy the key again")
    return key


def _read_public(path: Path, family: str) -> _Key:
    try:
        keys = list(dict.fromkeys(_public_keys(_files.read(path, "key file"))))
    except _Unreadable as problem:
        raise Error(f"{path} {problem}") from None
    wanted = [key for key in keys if key[0].name.startswith(family)]
    if not wanted:
        raise Error(
            f"{path} holds an {keys[0][0].name} key, and an {family} key is needed: "
            "--public-key takes ML-DSA, and --kem-key takes ML-KEM"
        )
    if len(wanted) > 1:
        raise Error(f"{path} holds {len(wanted)} different {family} keys: leave one in it")
    return wanted[0]


def _public_keys(data: bytes) -> list[_Key]:
    text = _files.decode(data)
    # Random bytes can pass for Windows-1252 or UTF-16, but not for mostly printable ASCII.
    if text is None or sum(" " <= c <= "~" or c.isspace() for c in text) < 0.75 * len(text):
        return [_from_bytes(data)]
    text = _ESCAPE.sub("", text)
    if not text.strip():
        raise _Unreadable("is empty: save the public key in it")
    if blocks := _pem_blocks(text):
        if any("PRIVATE" in label for label, _ in blocks):
            raise _Unreadable(_PRIVATE)
        if all("PUBLIC KEY" not in label for label, _ in blocks):
            raise _Unreadable(f"holds a PEM {blocks[0][0]}: give a PUBLIC KEY")
        return [_from_der(der) for label, der in blocks if "PUBLIC KEY" in label]
    if _END.search(text):
        raise _Unreadable(_CUT)
    if len(labelled := _LABELLED.findall(text)) > 1:
        return [_from_bytes(_unarmour(digits)) for digits in labelled]
    return [_from_bytes(_unarmour(text))]


def _pem_blocks(text: str) -> list[tuple[str, bytes]]:
    blocks = []
    for begin in _BEGIN.finditer(text):
        label = " ".join(begin[1].upper().split())
        if (end := _END.search(text, begin.end())) is None:
            raise _Unreadable(_CUT)
        # Quoting by mail, by comments and by JSON strings.
        content = re.sub(r"\\[rn]|[\s>#\"',\u200b]", "", text[begin.end() : end.start()])
        try:
            blocks.append((label, base64.b64decode(content, validate=True)))
        except ValueError:
            if "PRIVATE" not in label:
                raise _Unreadable(_CUT) from None
            blocks.append((label, b""))
    return blocks


def _unarmour(text: str) -> bytes:
    """Hex or bare base64. Lines of other text may stand before or after hex, but not within."""
    lines = [line for line in (_HEX_NOISE.sub("", each) for each in text.split("\n")) if line]
    is_hex = [at for at, line in enumerate(lines) if _HEX.fullmatch(line)]
    digits = "".join(lines[is_hex[0] : is_hex[-1] + 1]) if is_hex else ""
    if len(labelled := _LABELLED.findall(text)) == 1:
        digits = labelled[0]
    if _HEX.fullmatch(digits) and len(digits) >= 2 * SIGNING_SEED_BYTES:
        if len(digits) % 2:
            raise _Unreadable(_CUT)
        return bytes.fromhex(digits)
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise _Unreadable("holds no key that can be read: give PEM, DER, raw or hex") from None


def _from_bytes(data: bytes) -> _Key:
    if key_der.starts_as_ours(data):
        return _from_der(data)
    if parameters := _BY_LENGTH.get(len(data)):
        return parameters, data
    if len(data) in _PRIVATE_LENGTHS:
        raise _Unreadable(f"has {len(data)} bytes, as a private key does: give the public one")
    _refuse_foreign(data)
    sizes = ", ".join(f"{each.name} {each.public_bytes}" for each in SETS)
    raise _Unreadable(
        f"holds {len(data)} bytes, so it is cut or is no public key ({sizes}): copy the key again"
    )


def _from_der(der: bytes) -> _Key:
    if found := key_der.algorithm(der):
        parameters = found.parameters
        # DER has one encoding for each key.
        raw = der[-parameters.public_bytes :]
        if der == key_der.public(parameters, raw):
            return parameters, raw
    _refuse_foreign(der)
    raise _Unreadable(_CUT)


def _refuse_foreign(der: bytes) -> None:
    if key_der.starts_as_private(der):
        raise _Unreadable(_PRIVATE)
    _refuse_parameter(der)
    try:
        kind = type(serialization.load_der_public_key(der)).__name__.removesuffix("PublicKey")
    except UnsupportedAlgorithm:
        kind = "unknown"
    except ValueError:
        return
    raise _Unreadable(f"holds a key of the wrong algorithm ({kind}): give an ML-DSA or ML-KEM key")
