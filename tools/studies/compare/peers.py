"""Other projects' code, from the `peers` group of west.yml: its files and its best flags."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tools.studies.compare.chips import Chip
from tools.studies.compare.schemes import Scheme
from tools.support import paths
from tools.support.paths import ToolError

HERE = Path(__file__).parent


class Missing(ToolError):
    """A toolchain or a source is absent. The message says how to get it."""


class Peer(NamedTuple):
    # The file here that puts it behind operations.h.
    adapter: str
    flags: list[str]
    files: list[Path]
    # The fastest of -Os, -O2 and -O3.
    level: str = "-O3"


def _tree(name: str) -> Path:
    tree = paths.peer(name)
    if tree is None:
        raise Missing(f"no {name}: run `make workspace WITH=peers`")
    return tree


def _pqclean_common() -> Path:
    tree = paths.pqclean()
    if tree is None:
        raise Missing(paths.NO_PQCLEAN)
    return tree / "common"


def _native_level(chip: Chip) -> str:
    return "-O3" if chip.cpu == "cortex-m0plus" else "-Os"


def _mlkem_native(chip: Chip, scheme: Scheme, folder: Path) -> Peer:
    tree = _tree("mlkem-native") / "mlkem"
    switches = ["PARAMETER_SET=768", "NAMESPACE_PREFIX=mlk", "NO_RANDOMIZED_API"]
    flags = [f"-isystem{tree}", *(f"-DMLK_CONFIG_{switch}" for switch in switches)]
    return Peer("mlkem_native.c", flags, [tree / "mlkem_native.c"], _native_level(chip))


def _mldsa_native(chip: Chip, scheme: Scheme, folder: Path) -> Peer:
    """liboqs carries it without its SHAKE, and maps that to the names of PQClean's."""
    tree = _tree("liboqs") / "src/sig/ml_dsa/mldsa-native_ml-dsa-44_ref"
    switches = [
        *("PARAMETER_SET=44", "NAMESPACE_PREFIX=mld", "NO_RANDOMIZED_API", "SERIAL_FIPS202_ONLY"),
        *("FILE=<stdint.h>", f'FIPS202_CUSTOM_HEADER="{tree}/integration/liboqs/fips202_glue.h"'),
        "FIPS202X4_CUSTOM_HEADER=<stdint.h>",
    ]
    flags = [f"-isystem{tree / 'mldsa/src'}", f"-isystem{_pqclean_common()}"]
    flags += [f"-DMLD_CONFIG_{switch}" for switch in switches]
    files = [*sorted(tree.glob("mldsa/src/*.c")), _pqclean_common() / "fips202.c"]
    return Peer("mldsa_native.c", flags, files, _native_level(chip))


def _wolfssl(chip: Chip, scheme: Scheme, folder: Path) -> Peer:
    tree = _tree("wolfssl") / "src"
    names = {
        "ML-KEM": "wc_mlkem wc_mlkem_poly sha3",
        "ML-DSA": "dilithium sha3",
        "ECC": "ed25519 fe_operations ge_operations sha512",
    }[scheme.family].split()
    flags = [f"-I{HERE / 'wolfssl'}", f"-isystem{tree}", "-DWOLFSSL_USER_SETTINGS"]
    flags.append(f"-DWITH_{scheme.family.replace('-', '_')}=1")
    files = [tree / "wolfcrypt/src" / f"{name}.c" for name in [*names, "memory"]]
    return Peer("wolfssl.c", flags, files, "-O3" if scheme.family == "ECC" else "-Os")


def _p256(chip: Chip, scheme: Scheme, folder: Path) -> Peer:
    tree = _tree("p256-cortex-ecdh")
    source = tree / "P256-cortex-m4-ecdh-speedopt-gcc.s"
    if chip.cpu == "cortex-m0plus":
        # Its options are lines of the source, and each one that is on trades speed for size.
        text = (tree / "P256-cortex-m0-ecdh-gcc.s").read_bytes()
        source = folder / "p256-fastest.s"
        folder.mkdir(parents=True, exist_ok=True)
        source.write_bytes(re.sub(rb"^(\.set use_\w+), 1", rb"\1, 0", text, flags=re.MULTILINE))
    return Peer("p256.c", [f"-isystem{tree}"], [source])


def _pqm4(chip: Chip, scheme: Scheme, folder: Path) -> Peer:
    tree, shared = _tree("pqm4"), _tree("mupq") / "common"
    kem = scheme.kind == "kem"
    own = tree / ("crypto_kem/ml-kem-768/m4fspeed" if kem else "crypto_sign/ml-dsa-44/m4f")
    flags = ["-mfloat-abi=softfp", "-mfpu=fpv4-sp-d16", f"-Wa,-I{own}", f"-DKEM={kem:d}"]
    flags += ["-DCONTEXT=1", *(f"-isystem{each}" for each in (own, shared, _pqclean_common()))]
    files = [*sorted(own.glob("*.[csS]")), shared / "fips202.c", tree / "common/keccakf1600.S"]
    return Peer("pqclean.c", flags, files)


PEERS: dict[str, Callable[[Chip, Scheme, Path], Peer]] = {
    "mlkem-native": _mlkem_native,
    "mldsa-native": _mldsa_native,
    "wolfssl": _wolfssl,
    "p256-cortex": _p256,
    "pqm4": _pqm4,
}


def multiplication() -> tuple[Path, list[str]]:
    """The Pico SDK's 64-bit product, which is faster than libgcc's, and flags to assemble it."""
    sdk = paths.hal_rpi_pico()
    if sdk is None:
        raise Missing(paths.NO_WORKSPACE)
    folders = ["src/common/pico_base_headers/include", "src/rp2040/pico_platform/include"]
    # pico.h needs files that the SDK's build makes, so its two macros are given here.
    macros = ["_PICO_H", "SECTION_NAME(x)=.text.x", "WRAPPER_FUNC_NAME(x)=__wrap_##x"]
    flags = [*(f"-D{each}" for each in macros), *(f"-I{sdk / each}" for each in folders)]
    return sdk / "src/rp2_common/pico_int64_ops/pico_int64_ops_aeabi.S", flags
