"""The builds that are measured, and their sizes."""

from collections.abc import Collection
from dataclasses import dataclass

from tools.emulators.cycles import MLDSA, MLKEM, Build
from tools.emulators.cycles.image import Image

# Firmware holds one set of each scheme, so each set is measured in such a pair.
PAIRS = (("ML-DSA-44", "ML-KEM-768"), ("ML-DSA-65", "ML-KEM-512"), ("ML-DSA-87", "ML-KEM-1024"))
DEFAULT = PAIRS[0]
# As modules/pqcrypto/zephyr.cmake builds them.
LEVELS = {"tuned": "-O2", "pqclean": "-O3"}

_KEM = ["keygen", "encaps", "decaps", "check_ek", "check_dk", "cache_init", "decaps_cached"]
# The functions of each operation that is more than the one of its name.
_NEEDS = {
    "decaps-cached": ["cache_init", "decaps_cached"],
    "verify-cached": ["verify_cache_init", "verify_cached"],
    "sign-cached": ["cache_init", "sign_cached"],
    "sign-dual": ["cache_init", "sign_dual", "help"],
    "sign-online": [
        "cache_init",
        "pool_init",
        "pool_add",
        "pool_count",
        "pool_clear",
        "sign_online",
    ],
}
_DSA = [
    "keygen",
    "sign",
    "verify",
    *(name for names in list(_NEEDS.values())[1:] for name in names),
]
# Every function that a firmware can call.
API = [*(f"pqc_mlkem_{name}" for name in _KEM), *(f"pqc_mldsa_{name}" for name in _DSA)]


def build(backend: str, schemes: Collection[str], *switches: str, assembly: bool = True) -> Build:
    absent = [scheme for scheme in [*MLDSA, *MLKEM] if scheme not in schemes]
    defines = [f"PQC_WITH_{name.replace('-', '', 1).replace('-', '_')}=0" for name in absent]
    return Build(
        backend=backend,
        assembly=assembly,
        optimisation=LEVELS[backend],
        defines=(*defines, *switches),
    )


def build_for(backend: str, scheme: str) -> Build:
    return build(backend, next(pair for pair in PAIRS if scheme in pair))


def code_bytes(backend: str, scheme: str, operation: str) -> int:
    """The flash of an image that holds one operation and whatever must run before it."""
    family = "mlkem" if scheme in MLKEM else "mldsa"
    symbols = [f"pqc_{family}_{name}" for name in _NEEDS.get(operation, [operation])]
    return Image(build_for(backend, scheme).link(only=symbols)).flash_bytes


@dataclass(frozen=True)
class Size:
    flash: int
    # Of that flash, what PQC_KERNELS_IN_RAM copies to SRAM.
    kernels: int
    static: int


def size(configuration: Build) -> Size:
    image = Image(configuration.link(only=API))
    return Size(image.flash_bytes, image.section_bytes.get(".kernels", 0), len(image.data))


_IN_RAM = "PQC_KERNELS_IN_RAM=1"
BUDGETED = "ML-DSA-44, ML-KEM-768"
CONFIGURATIONS = {
    BUDGETED: build("tuned", DEFAULT, _IN_RAM),
    "the same, without online signing": build("tuned", DEFAULT, _IN_RAM, "PQC_MLDSA_ONLINE=0"),
    "the same, portable C": build("tuned", DEFAULT, _IN_RAM, assembly=False),
    "ML-DSA-44, verifying only": build("tuned", DEFAULT[:1], _IN_RAM, "PQC_MLDSA_VERIFY_ONLY=1"),
    "ML-KEM-768 alone": build("tuned", DEFAULT[1:], _IN_RAM),
    "ML-DSA-87, ML-KEM-1024": build("tuned", PAIRS[2], _IN_RAM),
    "all six sets": build("tuned", [*MLDSA, *MLKEM], _IN_RAM),
}
