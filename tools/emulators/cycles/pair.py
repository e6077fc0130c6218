"""Both of the RP2040's cores: Python's side of core/pair.c."""

import ctypes
from ctypes import c_uint32, c_uint64, c_void_p
from dataclasses import replace
from pathlib import Path

from tools.emulators.cycles.build import Build
from tools.emulators.cycles.image import RAM
from tools.emulators.cycles.machine import Cpu, Machine, interpreter
from tools.emulators.cycles.target import Fault
from tools.support import paths

# The function of dual.c. Any other runs on core 0 alone, which is far quicker to emulate.
SIGN_DUAL = "pqc_mldsa_sign_on_rp2040"
# As dual.c has it.
SECOND_STACK_TOP = RAM + 0x4000
SOURCES = (Path(__file__).with_name("dual.c"), paths.ROOT / "modules/pqmqtt/port/rp2040/core1.c")


def with_second_core(build: Build) -> Build:
    return replace(build, sources=(*build.sources, *SOURCES))


class Cores(ctypes.Structure):
    """struct m0_pair."""

    _fields_ = (
        ("cpus", c_void_p * 2),
        ("silent_after", c_uint64),
        ("waits", c_uint64),
        ("together", c_uint64),
        ("delays", c_uint32 * 2),
        ("last", c_uint32),
        ("left_running", c_uint32),
    )


class Pair(Machine):
    """A call's cycles are those that elapse, and its stack is the sum of both cores'."""

    def __init__(self, elf: Path) -> None:
        super().__init__(elf)
        self.cores = Cores(silent_after=2**64 - 1)

    def _execute(self, symbol: str) -> None:
        if symbol != SIGN_DUAL:
            super()._execute(symbol)
            return
        # The copy shares the memory, the profile and the marks of secrecy.
        second = Cpu.from_buffer_copy(self.cpu)
        second.lowest_sp = SECOND_STACK_TOP
        self.cores.cpus[:] = [ctypes.addressof(self.cpu), ctypes.addressof(second)]
        stop = interpreter().m0_run_pair(ctypes.byref(self.cores))
        self._check(
            f"{symbol}, on core {self.cores.last},", stop, [self.cpu, second][self.cores.last]
        )
        if self.cores.left_running:
            raise Fault(f"{symbol} left core 1 running")
        self.cpu.lowest_sp -= SECOND_STACK_TOP - second.lowest_sp
