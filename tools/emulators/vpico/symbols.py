"""Names for the addresses of a firmware image."""

import bisect
from pathlib import Path
from typing import NamedTuple

from tools.support import hostbuild


class Symbol(NamedTuple):
    address: int
    size: int
    name: str


class Symbols:
    def __init__(self, elf: Path) -> None:
        listing = hostbuild.run(["arm-none-eabi-nm", "--print-size", "--defined-only", elf])
        rows = (line.split() for line in listing.splitlines())
        self._all = sorted(Symbol(int(r[0], 16), int(r[1], 16), r[3]) for r in rows if len(r) == 4)

    def __getitem__(self, name: str) -> Symbol:
        return {symbol.name: symbol for symbol in self._all}[name]

    def name_at(self, address: int) -> str:
        """The nearest symbol at or below the address."""
        index = bisect.bisect_right(self._all, address, key=lambda symbol: symbol.address)
        return self._all[index - 1].name if index else "(boot ROM)"
