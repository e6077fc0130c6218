"""Builds the crypto module for a processor, and calls it from Python.

    crypto = load(Build(optimisation="-O3"))        # or cpu="host", backend="pqclean", ...
    pk, sk = crypto.mldsa_keygen("ML-DSA-44", seed)
    crypto.target.call("any_symbol", 3, b"read", bytearray(b"read and written"))

On the default processor, the Cortex-M0+, `crypto.target` is a `Machine`, which counts cycles.
"""

from tools.emulators.cycles.api import MLDSA, MLKEM, Crypto, Refused
from tools.emulators.cycles.build import EMULATORS, Build
from tools.emulators.cycles.host import Host
from tools.emulators.cycles.machine import Machine
from tools.emulators.cycles.pair import Pair
from tools.emulators.cycles.qemu import Qemu
from tools.emulators.cycles.target import Buffer, Fault, Secret, Target

__all__ = [
    "MLDSA",
    "MLKEM",
    "Buffer",
    "Build",
    "Crypto",
    "Fault",
    "Host",
    "Machine",
    "Qemu",
    "Refused",
    "Secret",
    "Target",
    "load",
]


def load(build: Build) -> Crypto:
    """Brings a build up to date, and starts whatever runs it."""
    image = build.link()
    if build.cpu in EMULATORS:
        return Crypto(Qemu(image, build.cpu))
    return Crypto(Host(image) if build.cpu == "host" else Pair(image))
