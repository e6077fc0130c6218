"""Compiles modules/pqcrypto for the AVR, through its own CMake files."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.bench.crypto import builds
from tools.emulators.avr import streamed, toolchain
from tools.emulators.cycles import Build
from tools.emulators.cycles.build import HERE as CYCLES
from tools.emulators.cycles.build import MODULE, keeping
from tools.support import hostbuild


@dataclass(frozen=True)
class AvrBuild(Build):
    cpu: str = "avr"
    # One flag, or several with spaces between them.
    optimisation: str = "-Os"
    link_flags: tuple[str, ...] = ()

    @property
    def kernels(self) -> str:
        return "avr" if self.assembly else "portable"

    @property
    def name(self) -> str:
        return super().name.replace(" ", "")

    @property
    def compiler(self) -> list[str]:
        return [*toolchain.COMPILER, *self.optimisation.split(), "-g"]

    def obstacle(self) -> str | None:
        return toolchain.obstacle() or super().obstacle()

    def link(self, only: Sequence[str] = ()) -> Path:
        """As `Build.link`. The image has no start-up code: the simulator loads its data."""
        library = self.library()
        inputs: list[str | Path] = [
            *(f"-I{MODULE / folder}" for folder in ("compat/avr", "include", "src")),
            *(f"-D{define}" for define in (*self.defines, f"PQC_KERNELS_AVR={self.assembly:d}")),
            *self.sources,
            *self.link_flags,
        ]
        if only:
            inputs += [library, *keeping(only)]
        else:
            inputs += [CYCLES / "sizes.c", streamed.SOURCE]
            inputs += ["-Wl,--whole-archive", library, "-Wl,--no-whole-archive"]
        image = self.folder / f"image-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:8]}.elf"
        with hostbuild.locked(self.folder):
            hostbuild.run([*self.compiler, "-nostartfiles", *inputs, "-o", image.with_suffix("")])
            image.with_suffix("").replace(image)
        return image


def only_for(*schemes: str, assembly: bool = True) -> AvrBuild:
    """The build that has these parameter sets and no others, as a firmware's does."""
    return AvrBuild(assembly=assembly, defines=builds.build("tuned", schemes).defines)
