"""What every processor offers: a call to a C function by name, with buffers as arguments."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, TypeAlias

from tools.support.paths import ToolError

# Around each buffer, to catch overruns. A multiple of every alignment.
GUARD = 32
# Fills memory that a function has no reason to read.
POISON = 0xA5


class Fault(ToolError):
    """The called code did something that it must not."""


class Secret(bytes):
    """An input that taint tracking follows, apart from its `public` slices."""

    mask: bytes

    def __new__(cls, data: bytes, public: Iterable[slice] = ()) -> Self:
        self = super().__new__(cls, data)
        mask = bytearray(b"\xff" * len(data))
        for part in public:
            mask[part] = bytes(len(mask[part]))
        self.mask = bytes(mask)
        return self


@dataclass(frozen=True)
class Buffer:
    """Aligned memory that keeps its address, content and secrecy from call to call."""

    address: int
    size: int


# int: itself. None: NULL. bytes: a const pointer. bytearray: a pointer, copied in and out.
# tuple: a pointer to a const struct whose members are all pointers or size_t.
Argument: TypeAlias = "int | bytes | bytearray | Buffer | tuple[Argument, ...] | None"


class Target(ABC):
    """A block of memory in which to lay out arguments, and a way to run code on it."""

    word_bytes = 4
    # newlib's values, which Zephyr shares.
    errors: dict[int, str] = {  # noqa: RUF012
        22: "EINVAL",
        11: "EAGAIN",
        28: "ENOSPC",
        77: "EBADMSG",
        134: "ENOTSUP",
    }

    def __init__(self, memory: memoryview, base: int, free: int) -> None:
        # Added to the address of every bytes and bytearray argument, to test unaligned buffers.
        self.skew = 0
        self._memory = memory
        self._base = base
        self._free = free
        self._cursor = free
        self._placed: list[tuple[int, bytes | bytearray]] = []

    @abstractmethod
    def has(self, symbol: str) -> bool:
        """Whether the build defines a function."""

    @abstractmethod
    def _run(self, symbol: str, words: list[int]) -> int:
        """Runs a function on the memory up to `_cursor`, and returns its result."""

    def _marked(self, address: int, data: bytes | bytearray) -> None:  # noqa: B027
        """Told of every write from Python."""

    def view(self, address: int, size: int) -> memoryview:
        return self._memory[address - self._base : address - self._base + size]

    def read(self, buffer: Buffer) -> bytes:
        return bytes(self.view(buffer.address, buffer.size))

    def write(self, address: int, data: bytes | bytearray) -> None:
        self.view(address, len(data))[:] = data
        self._marked(address, data)

    def allocate(self, size: int) -> Buffer:
        """A zeroed buffer, which lasts until `release`."""
        self._cursor = self._free
        address = self._place(bytes(size), 0)
        self._free = self._cursor
        return Buffer(address, size)

    def release(self, buffer: Buffer) -> None:
        """Frees a buffer, and all that were allocated after it."""
        self._free = min(self._free, buffer.address - GUARD)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Frees whatever is allocated within it."""
        free = self._free
        try:
            yield
        finally:
            self._free = free

    def call(self, symbol: str, *arguments: Argument) -> int:
        """Calls a function, and returns its result as a signed 32-bit integer."""
        if not self.has(symbol):
            raise ToolError(f"the build has no function {symbol}")
        self._cursor = self._free
        self._placed = []
        result = self._run(symbol, [self._word(argument) for argument in arguments])
        for address, data in self._placed:
            if isinstance(data, bytearray):
                data[:] = self.view(address, len(data))
            elif self.view(address, len(data)) != data:
                raise Fault(f"{symbol} changed a const input of {len(data)} bytes")
        kept = [(each.address, each.size) for each in arguments if isinstance(each, Buffer)]
        for address, size in [*kept, *((at, len(data)) for at, data in self._placed)]:
            for guard in (address - GUARD, address + size):
                if self.view(guard, GUARD) != bytes([POISON]) * GUARD:
                    raise Fault(f"{symbol} wrote outside a buffer of {size} bytes")
        return (result + 2**31) % 2**32 - 2**31

    def _word(self, argument: Argument) -> int:
        if argument is None or isinstance(argument, int):
            return (argument or 0) % (1 << 8 * self.word_bytes)
        if isinstance(argument, Buffer):
            return argument.address
        skew = self.skew
        if isinstance(argument, tuple):
            members = [self._word(member) for member in argument]
            argument = b"".join(word.to_bytes(self.word_bytes, "little") for word in members)
            skew = 0
        address = self._place(argument, skew)
        self._placed.append((address, argument))
        return address

    def _place(self, data: bytes | bytearray, skew: int) -> int:
        address = self._cursor + GUARD + skew
        end = address + len(data) + GUARD
        end += -end % GUARD
        if end > self._base + len(self._memory):
            raise ToolError(f"a buffer of {len(data)} bytes does not fit the target's memory")
        self.write(self._cursor, bytes([POISON]) * (end - self._cursor))
        self.write(address, data)
        self._cursor = end
        return address
