"""Checks the compiled ARMv6-M code for timing leaks, and for secrets left on the stack.

docs/design/cryptography.md describes the method.
"""

import argparse
import re
import sys
from pathlib import Path

from tools.emulators.cycles import MLDSA, MLKEM, Build, Crypto, Machine, Refused, Secret
from tools.emulators.cycles.image import RAM, STACK_TOP
from tools.emulators.cycles.pair import SIGN_DUAL, Pair, with_second_core
from tools.emulators.cycles.workload import CONTEXT, Workload, host, operations, secret_dk, seeded
from tools.support.paths import ToolError

LEVELS = ("-Os", "-O2", "-O3")
# By enum m0_leak.
LEAKS = {1: "a branch", 2: "an address"}
# libgcc's __aeabi_uidivmod, __udivsi3, __udivmoddi4 and their kin.
DIVISION = re.compile(r"__\w*(div|mod)\w*")


class Watched(Pair):
    """A machine that follows secrets through every call, on both cores."""

    def __init__(self, elf: Path) -> None:
        super().__init__(elf)
        self.trace(taint=True)
        self._left: dict[str, str] = {}

    def _run(self, symbol: str, words: list[int]) -> int:
        result = super()._run(symbol, words)
        stack = self.secrecy(RAM, STACK_TOP - RAM)
        if count := len(stack) - stack.count(0):
            first, last = len(stack) - len(stack.rstrip(b"\0")), len(stack.lstrip(b"\0"))
            self._left[f"{symbol} leaves secrets on the stack"] = (
                f": {count} bytes, {first} to {last} deep, of {self.cost.stack} used"
            )
        if any(self.secrecy(STACK_TOP, len(self.image.data))):
            self._left[f"{symbol} leaves secrets in static memory"] = ""
        # Callers branch on a result. After a void function, r0 holds whatever it last held.
        if self.cpu.secret_r[0] and re.match(r"pqc_ml(kem|dsa)_(?!pool_clear)", symbol):
            self._left[f"{symbol} returns a result that depends on a secret"] = ""
        return result

    def findings(self) -> list[str]:
        """One line for each thing that went wrong in the calls so far."""
        found = [what + detail for what, detail in self._left.items()]
        for site in self.sites():
            found += [
                f"{what} depends on a secret at {self.image.describe(site.address)}"
                for bit, what in LEAKS.items()
                if site.leaks & bit
            ]
        return found + [
            f"the division routine {name} is reached"
            for name in sorted(self.reached())
            if DIVISION.fullmatch(name)
        ]

    def reached(self) -> set[str]:
        return {self.image.function_at(site.address).name for site in self.sites()}


def build(optimisation: str, assembly: bool = True) -> Build:
    marked = Build(optimisation=optimisation, assembly=assembly, defines=("PQCRYPTO_TAINT=1",))
    return with_second_core(marked)


def exercise(machine: Watched, scheme: str, cases: int = 2) -> None:
    """Runs every operation of a scheme. Every other case has unaligned buffers."""
    crypto = Crypto(machine)
    start = machine.allocate(0)
    # A pool this small often runs dry, so that the fall-back is checked too.
    workload = Workload(crypto, scheme, pool_capacity=3)
    for index in range(cases):
        machine.skew = index % 2
        for operation in operations(scheme, cores=2 if machine.has(SIGN_DUAL) else 1):
            workload.prepare(operation, index)()
        if scheme in MLKEM:
            ek, dk = host().mlkem_keygen(scheme, seeded(64, "check", index))
            crypto.mlkem_check_ek(scheme, ek)
            crypto.mlkem_check_dk(scheme, secret_dk(scheme, dk))
    if scheme in MLDSA:
        _, sk, message, rnd = workload.signing_inputs(0)
        cache, empty = crypto.mldsa_cache_init(scheme, sk), crypto.mldsa_pool_init(scheme, 1)
        crypto.mldsa_sign_online(scheme, cache, empty, message, CONTEXT, rnd)
    machine.release(start)


def exercise_helpers(machine: Machine) -> None:
    """Runs the hashes on pieces that end inside lanes and blocks, and the comparison."""
    shake = machine.allocate(256)
    for machine.skew in (0, 1):
        machine.call("pqc_equal", Secret(bytes(33)), Secret(bytes(33)), 33)
        machine.call("pqc_sha3_256", bytearray(32), Secret(bytes(141)), 141)
        machine.call("pqc_sha3_512", bytearray(64), Secret(bytes(141)), 141)
        for start in ("pqc_shake128_init", "pqc_shake256_init"):
            machine.call(start, shake)
            for size in (3, 200, 5):
                machine.call("pqc_shake_absorb", shake, Secret(bytes(size)), size)
            for size in (3, 200, 5):
                machine.call("pqc_shake_squeeze", shake, bytearray(size), size)
    machine.release(shake)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.emulators.cycles.leaks", description=__doc__
    )
    parser.add_argument("schemes", nargs="*", metavar="SCHEME", help="the default is all six")
    parser.add_argument("-O", dest="levels", action="append", choices=["s", "2", "3"])
    parser.add_argument("-n", "--cases", type=int, default=2, help="cases of each operation")
    parser.add_argument("--portable", action="store_true", help="leave out the assembly")
    options = parser.parse_args()
    schemes = [scheme.upper() for scheme in options.schemes] or [*MLKEM, *MLDSA]
    if unknown := set(schemes) - {*MLKEM, *MLDSA}:
        parser.error(f"no scheme {unknown.pop()}: choose from {', '.join([*MLKEM, *MLDSA])}")
    if options.cases < 1:
        parser.error("--cases must be at least 1")

    total = 0
    for level in [f"-O{level}" for level in options.levels or []] or LEVELS:
        elf = build(level, assembly=not options.portable).link()
        for scheme in [*schemes, "SHA-3"]:
            machine = Watched(elf)
            if scheme == "SHA-3":
                exercise_helpers(machine)
            else:
                exercise(machine, scheme, options.cases)
            found = machine.findings()
            total += len(found)
            print(f"{level} {scheme}:", "\n    ".join(["", *found]) or "clean", flush=True)
    return 1 if total else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ToolError, Refused) as error:
        sys.exit(f"error: {error}")
