"""RSA-2048, ECDSA and ECDH as Chhetri builds them, each checked against `cryptography`."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tools.bench.crypto import classical
from tools.bench.crypto.measure import Samples
from tools.emulators.cycles import Machine
from tools.emulators.cycles.workload import seeded
from tools.studies.reproduce.counting import (
    SDK_MULTIPLY_CYCLES,
    multiply_share,
    remembered,
    require,
    with_mbedtls,
)

RUNS = 3
EXPONENT = 65537
TEXT_BYTES = 128
# The search for primes has no bound. This is an hour of an RP2040.
KEYGEN_LIMIT = 450 * 10**9
_SOURCES = (
    "asn1parse asn1write bignum bignum_core constant_time ecdsa ecp ecp_curves platform_util"
    " rsa rsa_alt_helpers"
)
_SYMBOLS = [
    *classical.OPERATIONS["ECDSA-P256"].values(),
    *("ecdh_derive", "rsa_keygen", "rsa_load", "rsa_encrypt", "rsa_decrypt"),
]


def load() -> Machine:
    sources = [classical.HERE / "classical.c"]
    return with_mbedtls("chhetri_mbedtls.h", ["-O3"], _SOURCES, sources, _SYMBOLS)


def _seed(*labels: object) -> int:
    return int.from_bytes(seeded(4, *labels)) | 1


def ecdsa(machine: Machine, operation: str, index: int) -> int:
    require(classical.run(machine, "ECDSA-P256", operation, index), f"ECDSA {operation}")
    return machine.cost.cycles


def ecdh(machine: Machine, index: int) -> int:
    """Both parties' keys and secrets, as the paper counts an agreement."""
    scalars = [seeded(32, "ECDH", party, index) for party in "AB"]
    keys = [ec.derive_private_key(int.from_bytes(each), ec.SECP256R1()) for each in scalars]
    cycles, seed = 0, _seed("ECDH", index)
    for scalar, own, peer in zip(scalars, keys, reversed(keys), strict=True):
        point = peer.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        out = bytearray(len(point))
        status = machine.call("ecdsa_keygen", out, scalar, seed)
        cycles += machine.cost.cycles
        status |= machine.call("ecdh_derive", out, scalar, point, seed)
        cycles += machine.cost.cycles
        require(status == 0 and out[1:33] == own.exchange(ec.ECDH(), peer.public_key()), "ECDH")
    return cycles


def _private_key(p: int, q: int) -> rsa.RSAPrivateKey:
    """Raises ValueError unless p and q are primes that make a key."""
    d = pow(EXPONENT, -1, math.lcm(p - 1, q - 1))
    public = rsa.RSAPublicNumbers(EXPONENT, p * q)
    numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), public)
    return numbers.private_key()


def rsa_keygen(machine: Machine, index: int) -> tuple[int, int, int]:
    """Returns the cycles, p and q."""
    primes = bytearray(128), bytearray(128)
    machine.cpu.cycle_limit = KEYGEN_LIMIT
    require(machine.call("rsa_keygen", *primes, _seed("RSA", index)) == 0, "RSA keygen")
    p, q = map(int.from_bytes, primes)
    require(_private_key(p, q).key_size == 2048, "RSA keygen")
    return machine.cost.cycles, p, q


def rsa_use(machine: Machine, key: rsa.RSAPrivateKey, operation: str, index: int) -> int:
    text, seed = seeded(TEXT_BYTES, "RSA", "text", index), _seed("RSA", "use", index)
    sent, back = bytearray(256), bytearray(TEXT_BYTES)
    with machine.untraced() if operation == "decrypt" else nullcontext():
        status = machine.call("rsa_encrypt", sent, text, len(text), seed)
    require(status == 0 and key.decrypt(bytes(sent), padding.PKCS1v15()) == text, "RSA")
    if operation == "decrypt":
        status = machine.call("rsa_decrypt", back, len(back), bytes(sent), seed)
        require(status == 0 and back == text, "RSA")
    return machine.cost.cycles


@dataclass(frozen=True)
class Count:
    samples: Samples
    # See `multiply_share`.
    multiply: float


def _cases(machine: Machine, name: object, case: Callable[[int], int], warm: bool = False) -> Count:
    """With `warm`, a first case is left out. The last one is traced."""

    def run() -> tuple[list[int], float]:
        cycles = [case(index) for index in range(RUNS - 1 + warm)]
        machine.trace()
        cycles.append(case(len(cycles)))
        return cycles[warm:], multiply_share(machine)

    cycles, share = remembered(machine, [name, RUNS, SDK_MULTIPLY_CYCLES], run)
    return Count(Samples(cycles), share)


def count(rsa_keys: int) -> dict[tuple[str, str], Count]:
    """Each operation gets a new machine, since what the heap held would change malloc's cycles."""
    image = load().image.path
    keys = []
    for index in range(rsa_keys):
        machine = Machine(image)
        keys.append(remembered(machine, ["RSA key", index], partial(rsa_keygen, machine, index)))
    _, p, q = keys[0]
    found = {}
    for operation in ("encrypt", "decrypt"):
        machine = Machine(image)
        require(machine.call("rsa_load", p.to_bytes(128), q.to_bytes(128)) == 0, "an RSA key")
        # A key's first use also sets up its blinding and its Montgomery constants.
        case = partial(rsa_use, machine, _private_key(p, q), operation)
        found["RSA-2048", operation] = _cases(machine, operation, case, warm=True)
    # Too long to trace. Like decryption, it is nearly all exponentiation modulo 1,024 bits.
    keygen = Count(Samples([each[0] for each in keys]), found["RSA-2048", "decrypt"].multiply)
    found = {("RSA-2048", "keygen"): keygen} | found
    for operation in classical.OPERATIONS["ECDSA-P256"]:
        machine = Machine(image)
        case = partial(ecdsa, machine, operation)
        found["ECDSA-P256", operation] = _cases(machine, operation, case)
    machine = Machine(image)
    return found | {("ECDH-P256", "agreement"): _cases(machine, "ECDH", partial(ecdh, machine))}
