"""Calls the functions of an AVR image under simavr, and counts their cycles and stack."""

import ctypes
import functools
import weakref
from array import array
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from tools.emulators.avr import toolchain
from tools.emulators.cycles.build import link
from tools.emulators.cycles.image import read_symbols
from tools.emulators.cycles.target import POISON, Fault, Target
from tools.support import hostbuild, paths
from tools.support.paths import ToolError

# The part has 16 KB, too little for ML-DSA. This is nearly all that 16 bits can address.
RAM_START, RAM_END = 0x100, 0xFEFF
# Where the linker puts data addresses.
DATA = 0x80_0000
EXIT = 0x1_FFF0
MAX_CYCLES = 10**10
SP = slice(0x5D, 0x5F)
CALL_SAVED = (*range(2, 18), 28, 29)


class Cost(NamedTuple):
    """From the first instruction to the return, with its address on the stack."""

    cycles: int
    stack: int


class _Run(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("entry", "exit")),
        ("max_cycles", ctypes.c_uint64),
        ("trace", ctypes.c_void_p),
        *((name, ctypes.c_uint64) for name in ("trace_room", "cycles", "steps")),
        *((name, ctypes.c_uint32) for name in ("lowest_sp", "pc")),
    )


@functools.cache
def _core() -> ctypes.CDLL:
    if obstacle := toolchain.obstacle():
        raise ToolError(obstacle)
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", f"-isystem{toolchain.simavr_headers()}"]
    source = Path(__file__).with_name("core.c")
    library = link("host", ["cc", "-fPIC", *flags], [source, "-lsimavr"], paths.BUILD / "avr-core")
    core = ctypes.CDLL(str(library))
    core.core_open.restype = core.core_data.restype = ctypes.c_void_p
    core.core_run.restype = ctypes.c_bool
    return core


def _contents(image: Path) -> tuple[bytes, bytes]:
    """The flash, without the initial values of data; and RAM from RAM_START."""
    with image.open("rb") as file:
        sections = {section.name: section.data() for section in ELFFile(file).iter_sections()}
    return sections[".text"], sections.get(".data", b"") + sections.get(".bss", b"")


def flash_bytes(image: Path) -> int:
    """Code, constants and the initial values of data."""
    return sum(map(len, _contents(image)))


class Simulator(Target):
    """Every argument is passed as 16 bits, and a function that breaks the ABI is a `Fault`."""

    word_bytes = 2

    def __init__(self, image: Path) -> None:
        self.image = image
        self.cost = Cost(0, 0)
        # If `trace_room` is not 0, a call leaves program counter << 16 | address for each step.
        self.trace_room = 0
        self.trace = array("Q")
        self._symbols, _ = read_symbols(image)
        flash, data = _contents(image)
        core = _core()
        self._avr = ctypes.c_void_p(
            core.core_open(toolchain.MCU.encode(), RAM_END, flash, len(flash))
        )
        if not self._avr:
            raise ToolError(f"simavr cannot load {image} as an {toolchain.MCU}")
        weakref.finalize(self, core.core_close, self._avr)
        memory = (ctypes.c_uint8 * (RAM_END + 1)).from_address(core.core_data(self._avr))
        super().__init__(memoryview(memory).cast("B"), 0, RAM_START + len(data))
        self.write(RAM_START, data)

    def has(self, symbol: str) -> bool:
        return symbol in self._symbols

    def address(self, symbol: str) -> int:
        return self._symbols[symbol].address % DATA

    def stack(self) -> bytes:
        """What the last call left on its stack."""
        return bytes(self._memory[RAM_END + 1 - self.cost.stack :])

    def describe(self, pc: int) -> str:
        lines = hostbuild.run(["avr-addr2line", "-fips", "-e", self.image, hex(pc)])
        return " ".join(lines.split())

    def _run(self, symbol: str, words: list[int]) -> int:
        memory = self._memory
        memory[self._cursor :] = bytes([POISON]) * (RAM_END + 1 - self._cursor)
        memory[:32] = bytes(0 if number == 1 else 0xC0 + number for number in range(32))
        for index, word in enumerate(words):
            memory[24 - 2 * index : 26 - 2 * index] = word.to_bytes(2, "little")
        memory[RAM_END - 1 :] = (EXIT // 2).to_bytes(2, "big")
        memory[SP] = (RAM_END - 2).to_bytes(2, "little")
        saved = [0, *(memory[number] for number in CALL_SAVED), *RAM_END.to_bytes(2, "little")]

        self.trace = array("Q", [0]) * self.trace_room
        run = _Run(self.address(symbol), EXIT, MAX_CYCLES, *self.trace.buffer_info())
        returned = _core().core_run(self._avr, ctypes.byref(run))
        del self.trace[run.steps :]
        self.cost = Cost(run.cycles, RAM_END - run.lowest_sp)
        if run.lowest_sp < self._cursor:
            raise Fault(f"the stack of {symbol} and its buffers do not fit 64 KB of RAM")
        if not returned:
            raise Fault(f"{symbol} crashed or hung under simavr, in {self.describe(run.pc)}")
        if saved != [memory[1], *(memory[number] for number in CALL_SAVED), *memory[SP]]:
            raise Fault(f"{symbol} changed a register that it must keep")
        if 0 < self.trace_room < run.steps:
            raise ToolError(f"{symbol} took {run.steps} steps: raise the trace's room")
        # Errors are small, and sizes may pass 2^15.
        result = int.from_bytes(memory[24:26], "little")
        return result - 0x10000 if result > RAM_END else result
