"""Profiles one operation of the crypto module on the emulated Cortex-M0+."""

import argparse
import sys

from tools.emulators.cycles import MLDSA, MLKEM, Build, Crypto, Machine, Refused, profile
from tools.emulators.cycles.workload import Workload, operations
from tools.support.paths import ToolError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.emulators.cycles", description=__doc__)
    parser.add_argument("scheme", type=str.upper, choices=[*MLKEM, *MLDSA])
    parser.add_argument("operation", help="as in `make bench`: keygen, sign-cached, ...")
    parser.add_argument("-n", "--runs", type=int, default=1, help="average over this many cases")
    parser.add_argument("-O", dest="level", default="2", choices=["s", "1", "2", "3"])
    parser.add_argument("-D", dest="defines", action="append", default=[], metavar="SWITCH=VALUE")
    parser.add_argument("--backend", default="tuned", choices=["tuned", "pqclean"])
    parser.add_argument("--portable", action="store_true", help="leave out the assembly")
    parser.add_argument("--rows", type=int, default=20, help="how many functions to show")
    parser.add_argument("--list", metavar="FUNCTION", help="also show its instructions' cycles")
    options = parser.parse_args()
    if options.operation not in (known := operations(options.scheme, options.backend)):
        parser.error(f"no operation {options.operation}: choose from {', '.join(known)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    build = Build(
        backend=options.backend,
        assembly=not options.portable,
        optimisation=f"-O{options.level}",
        defines=tuple(options.defines),
    )
    machine = Machine(build.link())
    workload = Workload(Crypto(machine), options.scheme)
    machine.trace()
    cycles = stack = attempts = 0
    for index in range(options.runs):
        with machine.untraced():
            operation = workload.prepare(options.operation, index)
        attempts += operation().attempts
        cycles += machine.cost.cycles
        stack = max(stack, machine.cost.stack)

    print(profile.table(machine, options.runs, options.rows))
    if options.list:
        print(profile.listing(machine, options.list, options.runs))
    tries = f", {attempts / options.runs:.2f} attempts" if attempts else ""
    print(f"{build.name}: {cycles / options.runs:,.0f} cycles, {stack:,} bytes of stack{tries}")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ToolError, Refused) as error:
        sys.exit(f"error: {error}")
