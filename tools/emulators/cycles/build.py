"""Compiles modules/pqcrypto, through its own CMake files, and links it for one processor."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.support import hostbuild, paths
from tools.support.paths import ToolError

HERE = Path(__file__).parent
MODULE = paths.ROOT / "modules" / "pqcrypto"
GUEST_SOURCE = HERE / "qemu_guest.c"
NEWLIB_HEADERS = Path("/usr/include/newlib")
BARE = ["-nostartfiles", "-static", f"-Wl,-T,{HERE / 'link.ld'}"]
GUEST = [*BARE, "-Wl,-e,guest_main"]
RV32 = [
    "--target=riscv32-unknown-elf",
    "-march=rv32imac",
    "-mno-relax",
    f"-isystem{NEWLIB_HEADERS}",
]

# The compiler with its flags, and the flags for linking.
TOOLCHAINS = {
    "host": (["cc", "-fPIC"], ["-shared", "-Wl,-Bsymbolic,--no-undefined"]),
    "cortex-m0plus": (["arm-none-eabi-gcc", "-mcpu=cortex-m0plus", "-mthumb"], [*BARE, "-Wl,-e,0"]),
    "cortex-m4": (
        ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb"],
        [*GUEST, "-Wl,-Ttext=0x400,-u,guest_nothing"],
    ),
    # The AN505 starts in its secure state, whose memories have other addresses.
    "cortex-m33": (
        ["arm-none-eabi-gcc", "-mcpu=cortex-m33", "-mthumb"],
        [*GUEST, "-Wl,--section-start=.vectors=0x10000000,-Ttext=0x10000400,-Tbss=0x38024000"],
    ),
    "rv32": (["clang", *RV32], [*GUEST, "-nostdlib", "-fuse-ld=lld", "-Wl,--no-rosegment"]),
}
KERNELS = {"cortex-m0plus": "armv6m", "cortex-m4": "armv7em", "cortex-m33": "armv7em"}
# These cores are on boards, since QEMU 7.2's user mode aborts on any M-profile core.
MPS2 = ["-nodefaults", "-nic", "none", "-display", "none", "-semihosting"]
# Each instruction moves the board's clocks on by 2^7 ns, and nothing else moves them.
INSTRUCTION_NS = 128
ICOUNT = ["-icount", "shift=7,sleep=off,align=off"]
EMULATORS = {
    "cortex-m4": ["qemu-system-arm", "-M", "mps2-an386", *MPS2, *ICOUNT, "-kernel"],
    "cortex-m33": ["qemu-system-arm", "-M", "mps2-an505", *MPS2, "-kernel"],
    "rv32": ["qemu-riscv32"],
}


@dataclass(frozen=True)
class Build:
    # A key of TOOLCHAINS.
    cpu: str = "cortex-m0plus"
    backend: str = "tuned"
    # False keeps the portable kernels where KERNELS has others.
    assembly: bool = True
    optimisation: str = "-O2"
    # Switches of modules/pqcrypto/src/config.h, such as "PQC_WITH_MLKEM_512=0".
    defines: tuple[str, ...] = ()
    # More C or assembly files to link in, which may include the module's private headers.
    sources: tuple[Path, ...] = ()

    @property
    def kernels(self) -> str:
        wanted = self.assembly and self.backend == "tuned"
        return KERNELS.get(self.cpu, "portable") if wanted else "portable"

    @property
    def name(self) -> str:
        return f"{self.cpu}-{self.backend}-{self.kernels}{self.optimisation}"

    @property
    def folder(self) -> Path:
        suffix = f"-{_digest(self.defines)}" if self.defines else ""
        return paths.BUILD / "cycles" / f"{self.name}{suffix}"

    @property
    def compiler(self) -> list[str]:
        sections = ["-ffunction-sections", "-fdata-sections"]
        return [*TOOLCHAINS[self.cpu][0], self.optimisation, "-g", *sections]

    def obstacle(self) -> str | None:
        """Why this machine cannot build or run it."""
        if self.backend == "pqclean" and paths.pqclean() is None:
            return paths.NO_PQCLEAN
        programs = ["cmake", "ninja", self.compiler[0], *EMULATORS.get(self.cpu, [])[:1]]
        for program in [*programs, "ld.lld"] if self.cpu == "rv32" else programs:
            if shutil.which(program) is None:
                return f"{program} is not installed: run `make setup`"
        if self.cpu == "rv32" and not NEWLIB_HEADERS.is_dir():
            return f"newlib's headers are not in {NEWLIB_HEADERS}: run `make setup`"
        return None

    def library(self) -> Path:
        """Builds the module's static library."""
        target = "pqcrypto" if self.backend == "tuned" else f"pqcrypto_{self.backend}"
        if obstacle := self.obstacle():
            raise ToolError(obstacle)
        compiler, *flags = self.compiler
        settings = {
            "CMAKE_SYSTEM_NAME": "Generic",
            "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
            "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
            "CMAKE_C_COMPILER": compiler,
            "CMAKE_C_COMPILER_LAUNCHER": shutil.which("ccache") or "",
            "CMAKE_C_FLAGS": " ".join([*flags, "-Wall", "-Wextra", "-Werror"]),
            "CMAKE_ASM_FLAGS": " ".join(flags),
            "PQCRYPTO_KERNELS": self.kernels,
            "PQCRYPTO_DEFINITIONS": ";".join(self.defines),
            "PQCLEAN_DIR": paths.pqclean() if self.backend == "pqclean" else "",
        }
        options = [f"-D{name}={value}" for name, value in settings.items()]
        stamp = self.folder / "options"
        with hostbuild.locked(self.folder):
            if not stamp.exists() or stamp.read_text() != repr(options):
                # If the compiler has moved, CMake would start again without these options.
                (self.folder / "CMakeCache.txt").unlink(missing_ok=True)
                hostbuild.run(["cmake", "-S", MODULE, "-B", self.folder, "-GNinja", *options])
                stamp.write_text(repr(options))
            hostbuild.run(["cmake", "--build", self.folder, "--target", target])
        return self.folder / f"lib{target}.a"

    def link(self, only: Sequence[str] = ()) -> Path:
        """Links the whole module, or else `only` some functions and what they need."""
        library = self.library()
        backend = ["-DPQC_BACKEND_PQCLEAN=1"] if self.backend == "pqclean" else []
        kernels = [] if self.kernels == "portable" else [f"-DPQC_KERNELS_{self.kernels.upper()}=1"]
        inputs: list[str | Path] = [
            *(f"-I{MODULE / folder}" for folder in ("include", "src")),
            *(f"-D{define}" for define in self.defines),
            *backend,
            *kernels,
            *self.sources,
            *([GUEST_SOURCE] if self.cpu in EMULATORS else []),
        ]
        if only:
            inputs += [library, *keeping(only)]
        else:
            inputs += [HERE / "sizes.c", "-Wl,--whole-archive", library, "-Wl,--no-whole-archive"]
        return link(self.cpu, self.compiler, inputs, self.folder)


def keeping(symbols: Sequence[str]) -> list[str]:
    """The GNU linker's flags for dropping all that `symbols` do not need."""
    return ["-Wl,--gc-sections", *(f"-Wl,--require-defined={symbol}" for symbol in symbols)]


def compile_each(compiler: Sequence[str], sources: Sequence[Path], folder: Path) -> list[Path]:
    """Compiles `sources`, whose names must differ, into objects in `folder`."""
    ccache = ["ccache"] if shutil.which("ccache") else []
    objects = [folder / f"{source.stem}.o" for source in sources]
    with hostbuild.locked(folder):
        folder.mkdir(exist_ok=True)
        for source, target in zip(sources, objects, strict=True):
            fresh = target.with_suffix(".new")
            hostbuild.run([*ccache, *compiler, "-c", source, "-o", fresh])
            fresh.replace(target)
    return objects


def link(cpu: str, compiler: Sequence[str], inputs: Sequence[str | Path], folder: Path) -> Path:
    """Compiles and links `inputs` into an image in `folder`, under a name of their own."""
    image = folder / f"image-{_digest(inputs)}.elf"
    with hostbuild.locked(folder):
        folder.mkdir(exist_ok=True)
        # Another process may be reading the image, so it is replaced and not rewritten.
        fresh = image.with_suffix(".new")
        hostbuild.run([*compiler, *inputs, *TOOLCHAINS[cpu][1], "-o", fresh])
        fresh.replace(image)
    return image


def _digest(words: Sequence[str | Path]) -> str:
    return hashlib.sha256(repr(words).encode()).hexdigest()[:8]
