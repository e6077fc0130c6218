"""Finds each scheme's source, and compiles it behind operations.h."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tools.bench.crypto import builds, classical
from tools.emulators.cycles import MLDSA, MLKEM, Build
from tools.emulators.cycles.build import MODULE, compile_each
from tools.studies.compare.chips import CHIPS, Chip
from tools.studies.compare.peers import PEERS, Missing, Peer, multiplication
from tools.studies.compare.schemes import SCHEMES, Scheme
from tools.support import paths

HERE = Path(__file__).parent
OUTPUT = paths.BUILD / "compare"
_MBEDTLS = f"{classical.SOURCES} md oid rsa rsa_alt_helpers"


def pqclean_folder(scheme: Scheme) -> Path:
    """The folder that has the scheme's META.yml."""
    ntru = scheme.family == "NTRU"
    tree = paths.pqclean_round3() if ntru else paths.pqclean()
    if tree is None:
        raise Missing(paths.NO_NTRU if ntru else paths.NO_PQCLEAN)
    folder = tree / ("crypto_kem" if scheme.kind == "kem" else "crypto_sign") / scheme.source
    if not (folder / "META.yml").is_file():
        raise Missing(f"{tree} has no {scheme.source}: run `make workspace`")
    return folder


def mbedtls_tree() -> Path:
    tree = paths.mbedtls()
    if tree is None:
        raise Missing(classical.NO_MBEDTLS)
    return tree


def compiler(chip: Chip, scheme: Scheme) -> list[str]:
    level = builds.LEVELS.get(scheme.backend.removesuffix("-cached"), classical.OPTIMISATION)
    if scheme.backend in PEERS:
        level = _peer(chip, scheme).level
    return Build(cpu=chip.cpu, optimisation=level).compiler


def _folder(chip: Chip, scheme: Scheme) -> Path:
    return OUTPUT / "images" / f"{chip.cpu}-{scheme.backend}-{scheme.name}"


def _peer(chip: Chip, scheme: Scheme) -> Peer:
    return PEERS[scheme.backend](chip, scheme, _folder(chip, scheme))


def _gets_multiplication(chip: Chip, scheme: Scheme) -> bool:
    return scheme.backend in PEERS and chip.cpu == "cortex-m0plus"


def link_flags(chip: Chip, scheme: Scheme) -> list[str]:
    return ["-Wl,--wrap=__aeabi_lmul"] if _gets_multiplication(chip, scheme) else []


def _adapter(chip: Chip, scheme: Scheme) -> tuple[Path, list[str]]:
    if scheme.backend in PEERS:
        peer = _peer(chip, scheme)
        return HERE / peer.adapter, peer.flags
    return HERE / f"{scheme.backend.removesuffix('-cached')}.c", flags(scheme)


def flags(scheme: Scheme) -> list[str]:
    """What the backend's file in this folder needs to compile, on any processor."""
    if scheme.backend == "mbedtls":
        return [*classical.flags(mbedtls_tree(), HERE / "mbedtls_config.h"), f"-D{scheme.source}=1"]
    kem = f"-DKEM={scheme.kind == 'kem':d}"
    if scheme.backend.startswith("tuned"):
        number = (MLKEM[scheme.name] if scheme.kind == "kem" else MLDSA[scheme.name]).id
        return [
            f"-I{MODULE / 'include'}",
            f"-DSET={number}",
            kem,
            f"-DCACHED={bool(scheme.loaded):d}",
        ]
    folder = pqclean_folder(scheme)
    return [
        *(f"-I{folder / 'clean'}", f"-I{folder.parents[1] / 'common'}", kem),
        f"-DPREFIX=PQCLEAN_{scheme.source.replace('-', '').upper()}_CLEAN",
        f"-DCONTEXT={scheme.family == 'ML-DSA':d}",
    ]


def variants() -> Iterator[tuple[Path, list[str]]]:
    """Each way in which this folder's C files are compiled, if its source is here."""
    ways = {(s.backend, s.source if s.backend == "mbedtls" else s.family): s for s in SCHEMES}
    for scheme in ways.values():
        with suppress(Missing):
            file, options = _adapter(CHIPS["cortex-m4"], scheme)
            yield file, [each for each in options if not each.startswith(("-m", "-Wa"))]


def _upstream(chip: Chip, scheme: Scheme, folder: Path) -> list[Path]:
    """The backend's own code. The flags leave out the scheme, so ccache shares what it can."""
    if scheme.backend.startswith("tuned"):
        return [replace(builds.build_for("tuned", scheme.name), cpu=chip.cpu).library()]
    if scheme.backend in PEERS:
        _, options, files, _ = _peer(chip, scheme)
    elif scheme.backend == "mbedtls":
        tree = mbedtls_tree()
        options = classical.flags(tree, HERE / "mbedtls_config.h")
        files = [tree / "library" / f"{name}.c" for name in _MBEDTLS.split()]
    else:
        own = pqclean_folder(scheme)
        common = own.parents[1] / "common"
        options = [f"-I{common}"]
        files = [*sorted(own.glob("clean/*.c")), common / "fips202.c", common / "sha2.c"]
    return compile_each([*compiler(chip, scheme), *options], files, folder / "upstream")


def objects(chip: Chip, scheme: Scheme) -> list[Path]:
    """All that the scheme's images are linked from. The first is in the folder for those."""
    if obstacle := Build(cpu=chip.cpu).obstacle():
        raise Missing(obstacle)
    folder, (file, options) = _folder(chip, scheme), _adapter(chip, scheme)
    command = [*compiler(chip, scheme), *options, "-Wall", "-Wextra", "-Werror"]
    found = [*compile_each(command, [file], folder), *_upstream(chip, scheme, folder)]
    if _gets_multiplication(chip, scheme):
        file, options = multiplication()
        found += compile_each([*compiler(chip, scheme), *options], [file], folder)
    return found
