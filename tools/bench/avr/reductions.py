"""The modular reductions of reductions.S: what each promises, and what it costs."""

from pathlib import Path
from typing import NamedTuple

from tools.emulators.avr.build import AvrBuild
from tools.emulators.avr.simulator import Simulator

Q = 3329
SOURCE = Path(__file__).with_name("reductions.S")


class Reduction(NamedTuple):
    name: str
    symbol: str
    bits: int
    inputs: range
    outputs: range
    # The result is the input divided by this, modulo q.
    divisor: int = 1
    table_bytes: int = 0


_SIGNED = range(1 - (Q << 15), Q << 15)
REDUCTIONS = (
    Reduction("signed table", "table32", 32, _SIGNED, range(1 - Q, 2**13), table_bytes=1024),
    Reduction("Montgomery", "montgomery", 32, _SIGNED, range(-3 * Q // 2, Q // 2 + 1), 2**16),
    Reduction("Montgomery, to [0, q)", "montgomery_fully", 32, range(Q << 16), range(Q), 2**16),
    Reduction(
        "small signed table", "table16", 16, range(-(2**15), 2**15), range(-Q // 2, 2**11), 1, 512
    ),
    Reduction("Barrett, on the high byte", "barrett", 16, range(2**16), range(2 * Q)),
)


def start() -> Simulator:
    symbols = [f"reduce_{name}" for name in ("nothing", *(each.symbol for each in REDUCTIONS))]
    return Simulator(AvrBuild(sources=(SOURCE,)).link(only=symbols))


def apply(simulator: Simulator, reduction: Reduction, value: int) -> int:
    high, low = divmod(value << 32 - reduction.bits, 2**16)
    result = simulator.call(f"reduce_{reduction.symbol}", 0, high, low)
    return (result + 2**15) % 2**16 - 2**15


def cycles(simulator: Simulator, reduction: Reduction) -> int:
    """With the input and the constants in registers, as within a kernel."""
    simulator.call("reduce_nothing")
    frame = simulator.cost.cycles
    apply(simulator, reduction, reduction.inputs[-1])
    return simulator.cost.cycles - frame
