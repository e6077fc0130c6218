"""Keys in DER: SubjectPublicKeyInfo (RFC 5280), and PKCS#8 (RFC 5958) with the seed alone.

`cryptography` cannot load or save an ML-KEM-512 key, so every set goes through its ASN.1 codec.
"""

import re
from typing import Annotated, NamedTuple

from cryptography.hazmat import asn1
from cryptography.x509 import ObjectIdentifier

from pqmqtt._protocol import crypto

Parameters = crypto.SignatureSet | crypto.KemSet

_NIST = "2.16.840.1.101.3.4"
_OIDS: dict[Parameters, ObjectIdentifier] = {
    crypto.ML_DSA_44: ObjectIdentifier(f"{_NIST}.3.17"),
    crypto.ML_DSA_65: ObjectIdentifier(f"{_NIST}.3.18"),
    crypto.ML_DSA_87: ObjectIdentifier(f"{_NIST}.3.19"),
    crypto.ML_KEM_512: ObjectIdentifier(f"{_NIST}.4.1"),
    crypto.ML_KEM_768: ObjectIdentifier(f"{_NIST}.4.2"),
    crypto.ML_KEM_1024: ObjectIdentifier(f"{_NIST}.4.3"),
}
# A sequence that starts with the version 0 or 1, as every form of private key does.
_PRIVATE = re.compile(rb"\x30(?:[\x00-\x7f]|\x81.|\x82..)\x02\x01[\x00\x01][\x30\x02\x04]", re.S)


@asn1.sequence
class _Public:
    """`algorithm` is an identifier, which for other keys than ours may have a parameter."""

    algorithm: list[asn1.TLV]
    key: asn1.BitString


@asn1.sequence
class _Private:
    version: int
    algorithm: list[asn1.TLV]
    key: bytes


@asn1.sequence
class _Seed:
    seed: Annotated[bytes, asn1.Implicit(0)]


class Algorithm(NamedTuple):
    """`extra` describes a parameter after the identifier, which none of our sets may have."""

    parameters: Parameters
    extra: str | None


def _identifier(parameters: Parameters) -> list[asn1.TLV]:
    return [asn1.decode_der(asn1.TLV, asn1.encode_der(_OIDS[parameters]))]


def public(parameters: Parameters, raw: bytes) -> bytes:
    return asn1.encode_der(_Public(algorithm=_identifier(parameters), key=asn1.BitString(raw, 0)))


def private(parameters: Parameters, seed: bytes) -> bytes:
    # The codec writes a tagged value only as a field, so the sequence round it is taken off.
    tagged = asn1.decode_der(asn1.TLV, asn1.encode_der(_Seed(seed=seed))).data
    return asn1.encode_der(
        _Private(version=0, algorithm=_identifier(parameters), key=bytes(tagged))
    )


def starts_as_ours(data: bytes) -> bool:
    """True even if it is cut, when its length could pass for that of a raw key."""
    return any(asn1.encode_der(oid) in data[:24] for oid in _OIDS.values())


def starts_as_private(data: bytes) -> bool:
    """Of any algorithm, and even if it is cut: its owner must hear what it is."""
    return bool(_PRIVATE.match(data))


def algorithm(der: bytes) -> Algorithm | None:
    """Of a public or a private key. None if it is foreign, or the DER is not whole."""
    try:
        field = asn1.decode_der(list[asn1.TLV], der)[1 if starts_as_private(der) else 0]
        identifier, *rest = asn1.decode_der(list[asn1.TLV], asn1.encode_der(field))
        oid = identifier.parse(ObjectIdentifier)
        [parameters] = (each for each in _OIDS if _OIDS[each] == oid)
    except (ValueError, IndexError):
        return None
    if not rest:
        return Algorithm(parameters, None)
    is_null = rest[0].tag_bytes == b"\x05"
    return Algorithm(parameters, "a NULL parameter" if is_null else "a parameter")
