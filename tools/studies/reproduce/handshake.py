"""Runs modules/pqmqtt's handshake on the interpreter, against the subscriber's own half."""

from dataclasses import dataclass

from pqmqtt._protocol import frames, handshake
from pqmqtt._protocol.crypto import KEM_SETS, ML_DSA_44, DecapsulationKey, SigningKey
from pqmqtt._protocol.model import Enrolment, Mode, Randomness
from tools.bench.crypto import builds
from tools.emulators.cycles import MLKEM, Buffer, Machine, profile
from tools.emulators.cycles.workload import host, seeded
from tools.studies.reproduce.counting import HERE, require, with_mbedtls
from tools.support import paths
from tools.support.paths import ToolError

NAME = "sensor-1"
# The paper's first message has 32 bytes too.
PAYLOAD_BYTES = 32
_CORE = paths.ROOT / "modules" / "pqmqtt"
_SOURCES = ("bytes", "handshake", "handshake_buffered", "session")
_PSA = (
    "chacha20 chachapoly cipher cipher_wrap constant_time platform_util poly1305 psa_crypto"
    " psa_crypto_aead psa_crypto_cipher psa_crypto_client psa_crypto_driver_wrappers_no_static"
    " psa_crypto_hash psa_crypto_mac psa_crypto_slot_management sha256"
)
# The functions that each phase calls, in order, and what they do there.
STEPS = {
    "message 1": {
        "pqc_mlkem_keygen": "make the ephemeral key",
        "pqc_mlkem_encaps": "encapsulate to the site's key",
        "hash_three": "hash the transcript",
        "hkdf": "derive the identity's key",
        "aead_seal": "seal the identity",
    },
    "message 2": {
        "pqc_mlkem_decaps": "decapsulate twice",
        "hash_three": "hash the transcript",
        "hkdf": "derive the session's keys",
        "aead_open": "open the welcome",
    },
    "first frame": {"aead_seal": "seal it"},
}


@dataclass(frozen=True)
class Phase:
    cycles: int
    stack: int
    frame_bytes: int
    steps: dict[str, int]


def load(scheme: str) -> Machine:
    sources = [HERE / "device.c", _CORE / "port" / "psa" / "crypto.c"]
    sources += [_CORE / "src" / f"{name}.c" for name in _SOURCES]
    folders = [_CORE / "include", _CORE / "src", paths.ROOT / "modules" / "pqcrypto" / "include"]
    # The firmware is built for size, apart from its ciphers.
    flags = ["-Os", "-DPQMQTT_NO_HYBRID", *(f"-I{folder}" for folder in folders)]
    symbols = [f"device_{name}" for name in ("init", "start", "finish", "seal")]
    library = builds.build_for("tuned", scheme).library()
    return with_mbedtls("psa_mbedtls.h", flags, _PSA, sources, symbols, [library])


def _phase(machine: Machine, name: str, frame_bytes: int) -> Phase:
    """Reads the trace of the last call, and starts another."""
    ran = {each.name.partition(".")[0]: each.inclusive for each in profile.functions(machine)}
    if missing := [function for function in STEPS.get(name, ()) if not ran.get(function)]:
        raise ToolError(f"{name} made no call to {missing[0]}: update STEPS in {__file__}")
    steps = {step: ran[function] for function, step in STEPS.get(name, {}).items()}
    machine.trace()
    return Phase(machine.cost.cycles, machine.cost.stack - machine.cost.static, frame_bytes, steps)


def _kept(machine: Machine, data: bytes) -> Buffer:
    buffer = machine.allocate(len(data))
    machine.write(buffer.address, data)
    return buffer


def run(scheme: str) -> dict[str, Phase]:
    """One seeded handshake, which ends when the subscriber opens the device's first frame."""
    machine, kem = load(scheme), KEM_SETS[scheme]
    site, device = (DecapsulationKey(kem, seeded(64, scheme, end)) for end in ("site", "device"))
    signing = {1: SigningKey(ML_DSA_44, seeded(32, "signing")).public}
    enrolment = Enrolment(NAME, frozenset([Mode.SEALED]), signing, device.public)
    # The interpreter's count of decapsulation must not change from run to run.
    randomness = Randomness(
        encapsulate=lambda key: host().mlkem_encaps(scheme, key.raw, key.digest)[::-1]
    )
    inputs = (_kept(machine, each) for each in (f"{NAME}\0".encode(), device.seed, site.public.raw))
    machine.trace()
    require(machine.call("device_init", MLKEM[scheme].id, *inputs) == 0, "the handshake's set-up")
    phases = {"start-up": _phase(machine, "start-up", 0)}

    frame = bytearray(4096)
    length = machine.call("device_start", seeded(128, scheme, "random"), frame)
    require(length > 0, "message 1")
    phases["message 1"] = _phase(machine, "message 1", length)

    hello = handshake.read_hello(bytes(frame[:length]), enrolment, [site])
    answer = handshake.answer(hello, handshake.Welcome(0), randomness)
    length = len(answer.message)
    require(machine.call("device_finish", bytearray(answer.message), length) == 0, "message 2")
    phases["message 2"] = _phase(machine, "message 2", length)

    inner = frames.HEADER.pack(frames.PLAIN, PAYLOAD_BYTES) + seeded(PAYLOAD_BYTES, "payload")
    frame = bytearray(bytes(frames.SEALED_HEADER.size) + inner + bytes(frames.TAG_BYTES))
    length = machine.call("device_seal", frame, len(inner))
    phases["first frame"] = _phase(machine, "first frame", length)
    sealed = frames.parse(bytes(frame))
    right = isinstance(sealed, frames.Sealed) and answer.session.open(sealed) == inner
    require(right and length == len(frame), "the first frame")
    return phases
