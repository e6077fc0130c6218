"""Finds each scheme's source, and compiles it behind operations.h."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tools.bench.crypto import builds, classical
from tools.emulators.cycles import MLDSA, MLKEM, Build
from tools.emulators.cycles.build import MODULE, compile_each
from tools.studies.compare.chips import Chip
from tools.studies.compare.schemes import SCHEMES, Scheme
from tools.support import paths
from tools.support.paths import ToolError

HERE = Path(__file__).parent
OUTPUT = paths.BUILD / "compare"
_MBEDTLS = f"{classical.SOURCES} md oid rsa rsa_alt_helpers"


class Missing(ToolError):
    """A toolchain or a source is absent. The message says how to get it."""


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
    level = builds.LEVELS.get(scheme.backend, classical.OPTIMISATION)
    return Build(cpu=chip.cpu, optimisation=level).compiler


def flags(scheme: Scheme) -> list[str]:
    """What the backend's file in this folder needs to compile, on any processor."""
    if scheme.backend == "mbedtls":
        return [*classical.flags(mbedtls_tree(), HERE / "mbedtls_config.h"), f"-D{scheme.source}=1"]
    kem = f"-DKEM={scheme.kind == 'kem':d}"
    if scheme.backend == "tuned":
        number = (MLKEM[scheme.name] if scheme.kind == "kem" else MLDSA[scheme.name]).id
        return [f"-I{MODULE / 'include'}", f"-DSET={number}", kem]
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
            yield HERE / f"{scheme.backend}.c", flags(scheme)


def _upstream(chip: Chip, scheme: Scheme, folder: Path) -> list[Path]:
    """The backend's own code. The flags leave out the scheme, so ccache shares what it can."""
    if scheme.backend == "tuned":
        return [replace(builds.build_for("tuned", scheme.name), cpu=chip.cpu).library()]
    if scheme.backend == "mbedtls":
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
    folder = OUTPUT / "images" / f"{chip.cpu}-{scheme.backend}-{scheme.name}"
    command = [*compiler(chip, scheme), *flags(scheme), "-Wall", "-Wextra", "-Werror"]
    adapter = compile_each(command, [HERE / f"{scheme.backend}.c"], folder)
    return [*adapter, *_upstream(chip, scheme, folder)]
