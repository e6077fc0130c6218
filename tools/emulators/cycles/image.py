"""A bare ELF file, as link.ld lays it out."""

import bisect
import hashlib
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from tools.support import hostbuild

# These agree with core/armv6m.h and link.ld.
FLASH, FLASH_SIZE = 0x1000_0000, 0x8_0000
RAM, RAM_SIZE = 0x2000_0000, 0x10_0000
STACK_TOP = 0x2002_4000
EXIT = 0x1FFF_FFFF


@dataclass(frozen=True, order=True)
class Symbol:
    address: int
    size: int
    name: str


def read_symbols(path: Path) -> tuple[dict[str, Symbol], list[Symbol]]:
    """Functions, objects and global labels by name; and the functions in order of address."""
    named, functions = {}, []
    with path.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        for entry in table.iter_symbols():
            kind = entry["st_info"]["type"]
            if kind in ("STT_FUNC", "STT_OBJECT") or entry["st_info"]["bind"] == "STB_GLOBAL":
                # A Thumb function's value is its address plus one.
                address = entry["st_value"] & ~int(kind == "STT_FUNC")
                named[entry.name] = Symbol(address, entry["st_size"], entry.name)
                if kind == "STT_FUNC":
                    functions.append(named[entry.name])
    return named, sorted(functions)


class Image:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.symbols, self.functions = read_symbols(path)
        # Code and constants from FLASH; data and zeroed data from STACK_TOP.
        self.flash = bytearray()
        self.data = bytearray()
        self.section_bytes: dict[str, int] = {}
        with path.open("rb") as file:
            for section in ELFFile(file).iter_sections():
                if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_size"]:
                    address = section["sh_addr"]
                    memory, base = (self.flash, FLASH) if address < RAM else (self.data, STACK_TOP)
                    memory += bytes(address - base - len(memory)) + section.data()
                    self.section_bytes[section.name] = section["sh_size"]

    @property
    def flash_bytes(self) -> int:
        """Code, constants and the initial values of data."""
        return len(self.flash) + self.section_bytes.get(".data", 0)

    @property
    def digest(self) -> str:
        """Depends on what runs, and not on paths or debugging information."""
        return hashlib.sha256(self.flash + self.data).hexdigest()

    def function_at(self, address: int) -> Symbol:
        index = bisect.bisect_right(self.functions, address, key=lambda symbol: symbol.address)
        return self.functions[index - 1] if index else Symbol(FLASH, 0, "?")

    def describe(self, address: int) -> str:
        """Names an address by its function and source lines, inlined ones included."""
        function = self.function_at(address)
        lines = hostbuild.run(["arm-none-eabi-addr2line", "-is", "-e", self.path, hex(address)])
        places = " < ".join(line.split()[0] for line in lines.splitlines())
        return f"{function.name}+{address - function.address:#x} ({places})"
