"""Builds images that `make bench` does not, and remembers what was counted on them."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tools.bench.crypto.classical import NO_MBEDTLS
from tools.emulators.cycles import Build, Machine, cache, profile
from tools.emulators.cycles.build import keeping, link
from tools.support import hostbuild, paths
from tools.support.paths import ToolError

HERE = Path(__file__).parent
OUTPUT = paths.BUILD / "reproduce"
CCACHE = ["ccache"] if shutil.which("ccache") else []
# By its instruction count.
SDK_MULTIPLY_CYCLES = 28
# As in modules/pqmqtt/port/zephyr/CMakeLists.txt.
_OWN_FLAGS = dict.fromkeys(["chacha20", "poly1305"], ("-O3", "-DMBEDTLS_NO_64BIT_MULTIPLICATION"))
_METHOD = (
    "emulators/cycles/core/*.[ch]",
    "emulators/cycles/machine.py",
    "emulators/cycles/workload.py",
)


class Skipped(Exception):
    """A table cannot be made on this machine. The message says why."""


def remembered(machine: Machine, inputs: Sequence[object], count: Callable[[], Any]) -> Any:
    """Counts are exact, so they last until the image, the interpreter or `inputs` change."""
    return cache.remembered(OUTPUT / "cache", (machine.image.digest, *inputs), _METHOD, count)


def require(right: bool, what: str) -> None:
    if not right:
        raise ToolError(f"{what} gave a wrong result: run `make test` to find the fault")


def multiply_share(machine: Machine) -> float:
    """The share of the traced cycles that the Pico SDK's 64-bit multiplication would save."""
    ran = profile.functions(machine)
    multiplies = [each for each in ran if each.name in ("__aeabi_lmul", "__muldi3")]
    saved = sum(each.own - SDK_MULTIPLY_CYCLES * each.calls for each in multiplies)
    return saved / sum(each.own for each in ran)


def with_mbedtls(
    config: str,
    flags: Sequence[str],
    names: str,
    sources: Sequence[Path],
    symbols: Sequence[str],
    libraries: Sequence[Path] = (),
) -> Machine:
    """Links `sources` with the files of mbedTLS in `names`, under a configuration from here."""
    tree = paths.mbedtls()
    if tree is None:
        raise Skipped(NO_MBEDTLS)
    folder = OUTPUT / "images" / Path(config).stem
    options = [*flags, f"-I{tree / 'include'}", f'-DMBEDTLS_CONFIG_FILE="{HERE / config}"']
    files = [*sources, *(tree / "library" / f"{name}.c" for name in names.split())]
    objects = [folder / f"{file.stem}.o" for file in files]
    with hostbuild.locked(folder):
        folder.mkdir(exist_ok=True)
        for file, target in zip(files, objects, strict=True):
            own = [*options, *_OWN_FLAGS.get(file.stem, ())]
            hostbuild.run([*CCACHE, *Build().compiler, *own, "-c", file, "-o", target])
    inputs: list[str | Path] = [*objects, *libraries, *keeping(symbols)]
    return Machine(link("cortex-m0plus", Build().compiler, inputs, folder))
