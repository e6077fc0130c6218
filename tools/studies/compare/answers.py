"""The known-answer checks. They run on the emulated chip, in the code that is then measured."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import yaml
from cryptography.hazmat.primitives.asymmetric import ed25519
from dilithium_py import ml_dsa  # type: ignore[import-untyped]
from kyber_py import ml_kem  # type: ignore[import-untyped]

from tools import kat
from tools.studies.compare import nistkat, sources
from tools.studies.compare.calls import Case, Run
from tools.studies.compare.peers import Missing
from tools.studies.compare.schemes import SECRET_BYTES, Scheme
from tools.studies.compare.subject import Subject
from tools.support import paths
from tools.support.paths import ToolError


class Wrong(ToolError):
    """A scheme gave a wrong result."""


class Answer(NamedTuple):
    operation: str
    case: Case
    # None for a signature that must be refused.
    outputs: tuple[bytes, ...] | None


def outputs_of(operation: str, runs: Sequence[Run]) -> list[tuple[bytes, ...]]:
    """For runs that must all have succeeded."""
    found = [run.outputs for run in runs if run.outputs is not None]
    if len(found) != len(runs):
        raise Wrong(f"{operation} returned an error")
    return found


def _once(subject: Subject, operation: str, case: Case) -> tuple[bytes, ...]:
    return outputs_of(operation, subject.run(operation, [case]))[0]


def _require(subject: Subject, answers: Sequence[Answer], origin: str) -> None:
    for operation in dict.fromkeys(answer.operation for answer in answers):
        chosen = [answer for answer in answers if answer.operation == operation]
        runs = subject.run(operation, [answer.case for answer in chosen])
        if [run.outputs for run in runs] != [answer.outputs for answer in chosen]:
            raise Wrong(f"{operation} differs from {origin}")


def _verdicts(public_key: bytes, message: bytes, signature: bytes) -> Iterator[Answer]:
    case = Case(public_key, received=signature, message=message)
    yield Answer("verify", case, ())
    yield Answer("verify", case._replace(message=bytes([message[0] ^ 1]) + message[1:]), None)


def independent_digest(scheme: Scheme) -> str:
    """NIST's first case for ML-KEM or ML-DSA, from Python code that shares none with ours."""
    coins, name = nistkat.coins(scheme), scheme.name.replace("-", "_")
    if scheme.kind == "kem":
        kem = getattr(ml_kem, name)
        keys = kem.key_derive(coins.keygen)
        return nistkat.digest(scheme, keys, kem._encaps_internal(keys[0], coins.use)[::-1])
    dsa = getattr(ml_dsa, name)
    keys = dsa.key_derive(coins.keygen)
    # FIPS 204, algorithm 2: the pure form, with an empty context.
    signature = dsa._sign_internal(keys[1], bytes(2) + nistkat.MESSAGE, coins.use)
    return nistkat.digest(scheme, keys, [signature])


def _first_case(subject: Subject) -> str:
    scheme = subject.scheme
    if scheme.backend != "pqclean":
        origin = "kyber-py" if scheme.kind == "kem" else "dilithium-py"
        expected = independent_digest(scheme)
    else:
        origin = "PQClean's META.yml"
        meta = sources.pqclean_folder(scheme) / "META.yml"
        expected = yaml.safe_load(meta.read_bytes())["nistkat-sha256"]
    coins = nistkat.coins(scheme)
    keys = _once(subject, "keygen", Case(coins=coins.keygen))
    if scheme.kind == "kem":
        outputs = _once(subject, "encaps", Case(keys[0], coins.use))
        closing = [Answer("decaps", Case(keys[1], received=outputs[0]), outputs[1:])]
    else:
        outputs = _once(subject, "sign", Case(keys[1], coins.use, message=nistkat.MESSAGE))
        closing = list(_verdicts(keys[0], nistkat.MESSAGE, outputs[0]))
    if nistkat.digest(scheme, keys, outputs) != expected:
        raise Wrong(f"keygen or {scheme.operations[1]} differs from {origin}")
    _require(subject, closing, origin)
    return origin


def _nist(vector: kat.Case) -> Iterator[Answer]:
    f = vector.fields
    match vector.file:
        case "ml-kem-keygen":
            yield Answer("keygen", Case(coins=f["d"] + f["z"]), (f["ek"], f["dk"]))
        case "ml-kem-encaps":
            yield Answer("encaps", Case(f["ek"], f["m"]), (f["c"], f["k"]))
        case "ml-kem-decaps":
            yield Answer("decaps", Case(f["dk"], received=f["c"]), (f["k"],))
        case "ml-dsa-keygen":
            yield Answer("keygen", Case(coins=f["seed"]), (f["pk"], f["sk"]))
        case "ml-dsa-sign":
            case = Case(f["sk"], f["rnd"], b"", f["message"], f["context"])
            yield Answer("sign", case, (f["signature"],))
        case "ml-dsa-verify":
            case = Case(f["pk"], b"", f["signature"], f["message"], f["context"])
            yield Answer("verify", case, () if f["valid"] else None)


def _suite(name: str, title: str) -> list[int]:
    """The quoted numbers of a case in one of mbedTLS's test suites."""
    path = sources.mbedtls_tree() / "tests" / "suites" / f"test_suite_{name}.data"
    for block in path.read_text().split("\n\n") if path.is_file() else []:
        if block.startswith(f"{title}\n"):
            return [int(field, 16) for field in block.splitlines()[-1].split('"')[1::2]]
    raise Missing(f"{path} has no case {title!r}: run `make workspace`")


def _point(x: int, y: int) -> bytes:
    return b"\x04" + x.to_bytes(32) + y.to_bytes(32)


def _agreement(a: bytes, pk_a: bytes, b: bytes, pk_b: bytes, secret: bytes) -> Iterator[Answer]:
    yield Answer("keygen", Case(coins=a), (pk_a, a))
    yield Answer("encaps", Case(pk_a, b), (pk_b, secret))
    yield Answer("decaps", Case(a, received=pk_b), (secret,))


def _rsa_keys(p: int, q: int, n: int, e: int) -> tuple[bytes, bytes]:
    d = pow(e, -1, math.lcm(p - 1, q - 1))
    secret_key = p.to_bytes(128) + q.to_bytes(128) + d.to_bytes(256) + e.to_bytes(3)
    return n.to_bytes(256) + e.to_bytes(3), secret_key


def _classical(name: str) -> Iterator[Answer]:
    """A random operation has no vector. Measuring feeds its output to one that is checked here."""
    match name:
        case "X25519":
            numbers = _suite("ecp", "ECP test vectors Curve25519")
            yield from _agreement(*(number.to_bytes(32, "little") for number in numbers))
        case "ECDH-P256":
            a, xa, ya, b, xb, yb, z = _suite("ecdh", "ECDH primitive rfc 5903 p256")
            keys = a.to_bytes(32), _point(xa, ya), b.to_bytes(32), _point(xb, yb)
            yield from _agreement(*keys, z.to_bytes(32))
        case "ECDSA-P256":
            d, x, y, _, digest, r, s = _suite("ecdsa", "ECDSA primitive rfc 4754 p256")
            yield Answer("keygen", Case(coins=d.to_bytes(32)), (_point(x, y), d.to_bytes(32)))
            yield from _verdicts(_point(x, y), digest.to_bytes(32), r.to_bytes(32) + s.to_bytes(32))
        case "Ed25519":
            seed = nistkat.SEED[:32]
            key = ed25519.Ed25519PrivateKey.from_private_bytes(seed)
            public_key, signature = key.public_key().public_bytes_raw(), key.sign(nistkat.MESSAGE)
            yield Answer("keygen", Case(coins=seed), (public_key, seed + public_key))
            yield Answer("sign", Case(seed + public_key, message=nistkat.MESSAGE), (signature,))
            yield from _verdicts(public_key, nistkat.MESSAGE, signature)
        case "RSA-2048-KEM":
            ciphertext, p, q, n, e, text = _suite("rsa", "RSA PKCS1 Decrypt #1 (Verify)")
            case = Case(_rsa_keys(p, q, n, e)[1], received=ciphertext.to_bytes(256))
            yield Answer("decaps", case, (text.to_bytes(16).ljust(SECRET_BYTES, b"\0"),))
        case "RSA-2048-SIG":
            digest, p, q, n, e, s = _suite("rsa", "RSA PKCS1 Sign #2 (SHA256, 2048 bits RSA)")
            public_key, secret_key = _rsa_keys(p, q, n, e)
            case = Case(secret_key, bytes(32), message=digest.to_bytes(32))
            yield Answer("sign", case, (s.to_bytes(256),))
            yield from _verdicts(public_key, case.message, s.to_bytes(256))
        case _:
            raise Wrong("it has no known answer")


def check(subject: Subject) -> list[str]:
    """Raises Wrong, or returns where the answers came from."""
    scheme = subject.scheme
    if scheme.level == 0:
        origin = "cryptography" if scheme.name == "Ed25519" else "mbedTLS's test vectors"
        _require(subject, list(_classical(scheme.name)), origin)
        return [origin]
    origins = [_first_case(subject)]
    folder = paths.vectors() if scheme.family in ("ML-KEM", "ML-DSA") else None
    vectors = [each for each in kat.read(folder) if each.scheme == scheme.name] if folder else []
    if answers := [answer for vector in vectors for answer in _nist(vector)]:
        origins.append("NIST's vectors")
        _require(subject, answers, origins[-1])
    return origins
