"""Builds samples/avr-node, and runs it under simavr with the modem model (docs/guide/avr.md)."""

import functools
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from tools.emulators.avr import toolchain
from tools.emulators.vpico import launch
from tools.emulators.vpico.remote import Remote
from tools.emulators.vpico.stack import BoardStack
from tools.support import hostbuild, paths
from tools.support.paths import ToolError

SAMPLE = paths.ROOT / "samples" / "avr-node"
RAM_START = 0x100


@dataclass(frozen=True)
class Program:
    elf: Path

    @property
    def hex(self) -> Path:
        return self.elf.with_suffix(".hex")

    def _address(self, symbol: str) -> int:
        with self.elf.open("rb") as file:
            table = ELFFile(file).get_section_by_name(".symtab")
            assert isinstance(table, SymbolTableSection)
            [found] = table.get_symbol_by_name(symbol) or []
        # The linker puts RAM at 0x800000.
        return int(found["st_value"]) % 0x800000

    @property
    def stack_limits(self) -> tuple[int, int]:
        """The lowest and the highest address that the stack may use."""
        return self._address("__heap_start"), self._address("__stack")

    @property
    def static_bytes(self) -> int:
        return self.stack_limits[0] - RAM_START

    @property
    def flash_bytes(self) -> int:
        with self.elf.open("rb") as file:
            return sum(int(segment["p_filesz"]) for segment in ELFFile(file).iter_segments())


def _require_toolchain() -> None:
    if obstacle := toolchain.obstacle():
        raise ToolError(obstacle)


@functools.cache
def build(source: Path = SAMPLE, target: str = "node") -> Program:
    """Builds one program of a CMake project that has the port's toolchain file."""
    _require_toolchain()
    folder = paths.BUILD / "avr" / source.name
    launcher = f"-DCMAKE_C_COMPILER_LAUNCHER={shutil.which('ccache') or ''}"
    with hostbuild.locked(folder):
        if not (folder / "build.ninja").exists():
            hostbuild.run(["cmake", "-S", source, "-B", folder, "-GNinja", launcher])
        hostbuild.run(["cmake", "--build", folder, "--target", target])
    return Program(folder / f"{target}.elf")


@functools.cache
def simulator() -> Path:
    _require_toolchain()
    return hostbuild.build("avr-board", "release")


def command(*arguments: str | Path, program: Program | None = None) -> list[str]:
    """The command line that runs the sample, or `program`, with these further arguments."""
    program = program or build()
    words = [launch.build() / "src" / "avr" / "main.js", simulator(), *program.stack_limits]
    return ["node", *map(str, [*words, program.hex, *arguments])]


class VirtualNode(Remote):
    def __init__(self, *arguments: str | Path, program: Program | None = None) -> None:
        super().__init__(command(*arguments, program=program))


class NodeStack(BoardStack):
    device = "node"
    image_format = "hex"

    def emulate(self, *arguments: str | Path) -> Remote:
        return VirtualNode(*arguments)


def main() -> None:
    try:
        words = command(*sys.argv[1:])
        os.execvp(words[0], words)
    except ToolError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
