"""Runs a Cortex-M4, M33 or RV32 build under QEMU, through qemu_guest.c."""

import struct
import subprocess
import weakref
from pathlib import Path

from tools.emulators.cycles.build import EMULATORS, INSTRUCTION_NS
from tools.emulators.cycles.image import read_symbols
from tools.emulators.cycles.target import Fault, Target

# struct reply.
_REPLY = struct.Struct("<4I")
_FINE_NS, _COARSE_NS = 40, 10_000_000


def instructions_in(fine: int, coarse: int) -> int:
    """Exact, since a fine tick is under half an instruction. The coarse ticks tell its wraps."""
    wraps = round((coarse * _COARSE_NS / _FINE_NS - fine) / 2**32)
    return round((fine + wraps * 2**32) * _FINE_NS / INSTRUCTION_NS)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.communicate()


class Qemu(Target):
    """After each call on the Cortex-M4, `instructions` and `stack` say what it took."""

    def __init__(self, elf: Path, cpu: str) -> None:
        self._symbols, _ = read_symbols(elf)
        arena = self._symbols["guest_arena"]
        super().__init__(memoryview(bytearray(arena.size)), arena.address, arena.address)
        self._thumb = cpu != "rv32"
        self._command: list[str | Path] = [*EMULATORS[cpu], elf]
        self.instructions = self.stack = self._overhead = 0
        self._start()
        if cpu == "cortex-m4":
            self.call("guest_nothing")
            self._overhead = self.instructions - 1

    def _start(self) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, stderr=pipe)
        self._finalize = weakref.finalize(self, _stop, self._process)

    def has(self, symbol: str) -> bool:
        return symbol in self._symbols

    def _run(self, symbol: str, words: list[int]) -> int:
        requests, replies, errors = self._process.stdin, self._process.stdout, self._process.stderr
        assert requests
        assert replies
        assert errors
        used = self._memory[: self._cursor - self._base]
        function = self._symbols[symbol].address | self._thumb
        try:
            requests.write(
                struct.pack("<10I", function, len(used), *words, *[0] * (8 - len(words)))
            )
            requests.write(used)
            requests.flush()
            reply = replies.read(_REPLY.size + len(used))
        except BrokenPipeError:
            reply = b""
        if len(reply) != _REPLY.size + len(used):
            lines = errors.read().decode(errors="replace").splitlines()
            said = [line for line in lines if "warning:" not in line]
            self._finalize()
            self._start()
            raise Fault(": ".join([f"{symbol} crashed under QEMU", *said[:1]]))
        used[:] = reply[_REPLY.size :]
        result, fine, coarse, self.stack = _REPLY.unpack_from(reply)
        self.instructions = instructions_in(fine, coarse) - self._overhead
        return int(result)
