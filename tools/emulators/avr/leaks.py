"""Checks that ML-KEM on the AVR takes one path, and leaves one stack, whatever its secrets."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tools.emulators.avr.build import AvrBuild, only_for
from tools.emulators.avr.simulator import Simulator
from tools.emulators.avr.workload import operations
from tools.emulators.cycles import MLKEM
from tools.support.paths import ToolError

# The last is how the 8-bit node compiles the module.
LEVELS = ("-Os", "-O2", "-Os -mcall-prologues -mstrict-X -mrelax -fshort-enums")
# Of the longest operation, with room to spare.
STEPS = 10**7


def watched(build: AvrBuild) -> Simulator:
    sources = (*build.sources, Path(__file__).with_name("fixed_matrix.c"))
    flags = (*build.link_flags, "-Wl,--wrap=pqc_shake_seed")
    return Simulator(replace(build, sources=sources, link_flags=flags).link())


def compare(simulator: Simulator, calls: Iterable[Callable[[], object]]) -> str | None:
    """Makes calls that differ only in their secrets, and tells the first difference."""
    first = None
    for call in calls:
        simulator.trace_room = STEPS
        call()
        simulator.trace_room = 0
        first = first or (simulator.trace, simulator.stack())
        trace, stack = first
        if trace != simulator.trace:
            pairs = enumerate(zip(trace, simulator.trace, strict=False))
            step = next(step for step, (one, other) in pairs if one != other)
            if trace[step] >> 16 == simulator.trace[step] >> 16:
                return f"an address depends on a secret: {simulator.describe(trace[step] >> 16)}"
            return f"a branch depends on a secret: {simulator.describe(trace[step - 1] >> 16)}"
        if stack != simulator.stack():
            at = next(at for at, byte in enumerate(simulator.stack()) if byte != stack[at])
            return f"a secret stays on the stack, {len(stack) - at} bytes deep"
    return None


def findings(simulator: Simulator, scheme: str, count: int) -> Iterator[str]:
    """Every other case decapsulates a forged ciphertext."""
    cases = [operations(simulator, simulator, scheme, n, forged=n % 2 == 1) for n in range(count)]
    for name in cases[0]:
        if finding := compare(simulator, (case[name] for case in cases)):
            yield f"{scheme} {name}: {finding}"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.emulators.avr.leaks", description=__doc__
    )
    parser.add_argument("-n", type=int, default=4, help="secrets for each operation (default: 4)")
    count = parser.parse_args(arguments).n
    if count < 2:
        parser.error("-n must be at least 2, for there to be something to compare")
    found = False
    try:
        for scheme in MLKEM:
            for level in LEVELS:
                simulator = watched(replace(only_for(scheme), optimisation=level))
                lines = list(findings(simulator, scheme, count))
                print(*lines, f"{scheme} {level}: {len(lines)} found", sep="\n", flush=True)
                found |= bool(lines)
    except ToolError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return int(found)


if __name__ == "__main__":
    sys.exit(main())
