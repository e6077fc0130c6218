"""The two chips, and the emulator that counts on each."""

from dataclasses import dataclass
from pathlib import Path

from tools.emulators.cycles import Machine, Qemu

KB = 1024
# RSA's search for primes has no bound. This is an hour of an RP2040.
CYCLE_LIMIT = 450 * 10**9


@dataclass(frozen=True)
class Chip:
    # A key of tools.emulators.cycles.build.TOOLCHAINS.
    cpu: str
    part: str
    unit: str
    ram: int
    # The most RAM at consecutive addresses, which bounds a stack.
    bank: int

    def fits(self, ram: int, stack: int) -> bool:
        return ram <= self.ram and stack <= self.bank

    def start(self, image: Path) -> Machine | Qemu:
        if self.unit == "instructions":
            return Qemu(image, self.cpu)
        machine = Machine(image)
        machine.cpu.cycle_limit = CYCLE_LIMIT
        return machine


def cost(target: Machine | Qemu) -> tuple[int, int]:
    """The count and the bytes of stack of the last call."""
    if isinstance(target, Qemu):
        return target.instructions, target.stack
    return target.cost.cycles, target.cost.stack - target.cost.static


CHIPS = {
    "cortex-m0plus": Chip("cortex-m0plus", "RP2040", "cycles", 264 * KB, 264 * KB),
    # Siddharth's part. 64 KB of its RAM are core-coupled memory, at another address.
    "cortex-m4": Chip("cortex-m4", "STM32F407", "instructions", 192 * KB, 128 * KB),
}
