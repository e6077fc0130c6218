"""Runs a host build inside this process."""

import ctypes
import errno
import mmap
from pathlib import Path

from tools.emulators.cycles.target import Target


class Host(Target):
    word_bytes = ctypes.sizeof(ctypes.c_size_t)
    errors = {getattr(errno, name): name for name in Target.errors.values()}  # noqa: RUF012

    def __init__(self, library: Path) -> None:
        memory = mmap.mmap(-1, 4 << 20, flags=mmap.MAP_PRIVATE)
        base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        super().__init__(memoryview(memory), base, base)
        self._library = ctypes.CDLL(str(library))

    def has(self, symbol: str) -> bool:
        return hasattr(self._library, symbol)

    def _run(self, symbol: str, words: list[int]) -> int:
        return int(self._library[symbol](*map(ctypes.c_size_t, words)))
