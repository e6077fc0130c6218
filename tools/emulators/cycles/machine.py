"""The cycle-counting Cortex-M0+: Python's side of the interpreter in core/."""

import ctypes
import functools
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path

from tools.emulators.cycles.image import EXIT, FLASH, FLASH_SIZE, RAM, RAM_SIZE, STACK_TOP, Image
from tools.emulators.cycles.target import GUARD, POISON, Fault, Secret, Target
from tools.support import hostbuild, paths

CORE = Path(__file__).parent / "core"
SP, LR, PC = 13, 14, 15
CALLEE_SAVED = range(4, 12)
# By enum m0_stop.
FAULTS = {
    1: "met an instruction that the interpreter does not run",
    2: "used the address {:#x}, which is unaligned, below SP, read-only or unmapped,",
    3: "jumped to {:#x}, which is not Thumb code in flash,",
    4: "moved SP to {:#x}, outside the stack,",
    5: "reached the cycle limit",
}
_SITE = struct.Struct("5Q")


class Cpu(ctypes.Structure):
    """struct m0_cpu."""

    _fields_ = (
        ("r", c_uint32 * 17),
        ("secret_r", c_uint32 * 17),
        ("secret_flags", c_uint32 * 3),
        ("lowest_sp", c_uint32),
        ("bad_address", c_uint32),
        ("taint", c_uint32),
        ("cycles", c_uint64),
        ("cycle_limit", c_uint64),
        ("flash", c_void_p),
        ("code", c_void_p),
        ("ram", c_void_p),
        ("written", c_void_p),
        ("secret_ram", c_void_p),
        ("sites", c_void_p),
    )


@dataclass(frozen=True)
class Cost:
    cycles: int
    # The stack's depth, plus every static byte written.
    stack: int
    static: int


@dataclass(frozen=True)
class Site:
    """One instruction of a profile: see struct m0_site."""

    address: int
    runs: int
    cycles: int
    calls: int
    inclusive: int
    leaks: int


@functools.cache
def interpreter() -> ctypes.CDLL:
    library = paths.BUILD / "cycles" / "armv6m.so"
    newest = max(file.stat().st_mtime for file in CORE.glob("*.[ch]"))
    with hostbuild.locked(library):
        if not library.exists() or library.stat().st_mtime <= newest:
            fresh = library.with_suffix(".new")
            # Cross-jumping would merge the handlers' jumps again.
            flags = ["-O2", "-shared", "-fPIC", "-fno-semantic-interposition", "-fno-crossjumping"]
            hostbuild.run(["gcc", *flags, *sorted(CORE.glob("*.c")), "-o", fresh])
            fresh.replace(library)
    return ctypes.CDLL(str(library))


def _address(memory: bytearray) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


class Machine(Target):
    """After each call, `cost` says what it took."""

    def __init__(self, elf: Path) -> None:
        self.image = Image(elf)
        self.cost = Cost(0, 0, 0)
        self._static_end = STACK_TOP + len(self.image.data)
        self._flash = self.image.flash.ljust(FLASH_SIZE, b"\0")
        self._code = bytearray(8 * (FLASH_SIZE // 2 + 2))
        self._ram = bytearray([POISON]) * RAM_SIZE
        self._written = bytearray(RAM_SIZE)
        self._secret = bytearray(RAM_SIZE)
        self._sites = bytearray()
        super().__init__(memoryview(self._ram), RAM, self._static_end + -self._static_end % GUARD)
        self.write(STACK_TOP, self.image.data)
        self.cpu = Cpu(
            cycle_limit=2_000_000_000,
            flash=_address(self._flash),
            code=_address(self._code),
            ram=_address(self._ram),
            written=_address(self._written),
            secret_ram=_address(self._secret),
        )
        interpreter().m0_decode(ctypes.byref(self.cpu), len(self.image.flash))

    def has(self, symbol: str) -> bool:
        return symbol in self.image.symbols

    def trace(self, taint: bool = False) -> None:
        """Starts a fresh profile of the calls that follow, which may also follow secrets."""
        self._sites = bytearray(_SITE.size * (FLASH_SIZE // 2 + 2))
        self.cpu.sites = _address(self._sites)
        self.cpu.taint = taint

    @contextmanager
    def untraced(self) -> Iterator[None]:
        """Leaves some calls out of the trace."""
        sites, self.cpu.sites = self.cpu.sites, None
        try:
            yield
        finally:
            self.cpu.sites = sites

    def sites(self) -> Iterator[Site]:
        """Every instruction that ran since `trace`."""
        used = memoryview(self._sites)[: _SITE.size * (len(self.image.flash) // 2)]
        for index, counts in enumerate(_SITE.iter_unpack(used)):
            if counts[0]:
                yield Site(FLASH + 2 * index, *counts)

    def secrecy(self, address: int, size: int) -> bytes:
        """For each bit of a range of RAM, whether it depends on a secret."""
        return bytes(self._secret[address - RAM : address - RAM + size])

    def _marked(self, address: int, data: bytes | bytearray) -> None:
        mask = data.mask if isinstance(data, Secret) else bytes(len(data))
        self._secret[address - RAM : address - RAM + len(data)] = mask

    def _run(self, symbol: str, words: list[int]) -> int:
        cpu = self.cpu
        stacked = words[4:] + [0] * (len(words[4:]) % 2)
        sp = STACK_TOP - 4 * len(stacked)
        self.write(RAM, bytes([POISON]) * (sp - RAM) + struct.pack(f"<{len(stacked)}I", *stacked))
        ctypes.memset(cpu.written, 0, self._static_end - RAM)
        registers = [0xC0DE_0000 + 0x101 * index for index in range(13)]
        registers[: len(words[:4])] = words[:4]
        cpu.r[:] = [*registers, sp, EXIT, self.image.symbols[symbol].address, 0]
        cpu.secret_r[:] = [0] * 17
        cpu.secret_flags[:] = [0] * 3
        self._execute(symbol)
        if cpu.r[SP] != sp or any(cpu.r[index] != registers[index] for index in CALLEE_SAVED):
            raise Fault(f"{symbol} did not restore r4 to r11 and SP")
        static = self._written.count(1, STACK_TOP - RAM, self._static_end - RAM)
        self.cost = Cost(cpu.cycles, sp - cpu.lowest_sp + static, static)
        return int(cpu.r[0])

    def _execute(self, symbol: str) -> None:
        """Runs from the registers and memory as they stand."""
        self._check(symbol, interpreter().m0_run(ctypes.byref(self.cpu)), self.cpu)

    def _check(self, what: str, stop: int, cpu: Cpu) -> None:
        if stop:
            cause = FAULTS[stop].format(cpu.bad_address)
            raise Fault(f"{what} {cause} at {self.image.describe(cpu.r[PC])}")
