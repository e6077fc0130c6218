"""Builds mbedTLS's ECDSA P-256 and X25519, runs them, and checks them against `cryptography`."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils, x25519
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tools.emulators.cycles import Build, Machine
from tools.emulators.cycles.build import compile_each, keeping, link
from tools.emulators.cycles.workload import MESSAGE_BYTES, seeded
from tools.support import paths
from tools.support.paths import ToolError

HERE = Path(__file__).parent
NO_MBEDTLS = "no mbedTLS, which the Zephyr workspace holds: run `make workspace`"
OPTIMISATION = "-O3"
# The function of classical.c behind each operation.
OPERATIONS = {
    "ECDSA-P256": {"keygen": "ecdsa_keygen", "sign": "ecdsa_sign", "verify": "ecdsa_verify"},
    "X25519": {"keygen": "x25519", "derive": "x25519"},
}
SOURCES = "asn1parse asn1write bignum bignum_core constant_time ecdsa ecp ecp_curves platform_util"


def flags(tree: Path, config: Path = HERE / "mbedtls_config.h") -> list[str]:
    """What classical.c needs to compile, on any processor."""
    return [f"-I{tree / 'include'}", f'-DMBEDTLS_CONFIG_FILE="{config}"']


def objects() -> list[Path]:
    tree = paths.mbedtls()
    if tree is None:
        raise ToolError(NO_MBEDTLS)
    compiler = [*Build(optimisation=OPTIMISATION).compiler, *flags(tree)]
    sources = [HERE / "classical.c", *(tree / "library" / f"{n}.c" for n in SOURCES.split())]
    return compile_each(compiler, sources, paths.BUILD / "cycles" / "mbedtls")


def image(compiled: Sequence[Path], scheme: str, operation: str) -> Path:
    inputs: list[str | Path] = [*compiled, *keeping([OPERATIONS[scheme][operation]])]
    return link("cortex-m0plus", Build().compiler, inputs, compiled[0].parent)


def run(machine: Machine, scheme: str, operation: str, index: int) -> bool:
    """Runs one case, and says whether its result is right."""
    secret = seeded(32, scheme, "key", index)
    seed = int.from_bytes(seeded(4, scheme, "seed", index)) | 1
    if scheme == "X25519":
        return _x25519(machine, operation, secret, seed)
    key = ec.derive_private_key(int.from_bytes(secret), ec.SECP256R1())
    public = key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    message = seeded(MESSAGE_BYTES, scheme, "message", index)
    digest = hashlib.sha256(message).digest()
    algorithm = ec.ECDSA(hashes.SHA256(), deterministic_signing=True)
    if operation == "keygen":
        out = bytearray(len(public))
        return machine.call("ecdsa_keygen", out, secret, seed) == 0 and out == public
    if operation == "verify":
        r, s = utils.decode_dss_signature(key.sign(message, algorithm))
        return machine.call("ecdsa_verify", public, digest, r.to_bytes(32) + s.to_bytes(32)) == 0
    sig = bytearray(64)
    status = machine.call("ecdsa_sign", sig, secret, digest, seed)
    encoded = utils.encode_dss_signature(int.from_bytes(sig[:32]), int.from_bytes(sig[32:]))
    try:
        key.public_key().verify(encoded, message, algorithm)
    except InvalidSignature:
        return False
    return status == 0


def _x25519(machine: Machine, operation: str, secret: bytes, seed: int) -> bool:
    # RFC 7748, section 5.
    clamped = (int.from_bytes(secret, "little") & (2**255 - 8) | 2**254).to_bytes(32, "little")
    point = (9).to_bytes(32, "little")
    if operation == "derive":
        point = (
            x25519.X25519PrivateKey.from_private_bytes(secret[::-1]).public_key().public_bytes_raw()
        )
    key = x25519.X25519PrivateKey.from_private_bytes(clamped)
    expected = key.exchange(x25519.X25519PublicKey.from_public_bytes(point))
    out = bytearray(32)
    return machine.call("x25519", out, clamped, point, seed) == 0 and out == expected
