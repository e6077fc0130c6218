"""Checks that the Cortex-M4's code takes one path, and leaves one stack, whatever its secrets.

The interpreter that follows secrets knows only ARMv6-M, so this compares runs under Unicorn.
"""

import argparse
import sys
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import unicorn
from unicorn import arm_const

from tools.emulators.cycles import MLDSA, MLKEM, Build, Crypto, Machine
from tools.emulators.cycles.build import HERE, MODULE, link
from tools.emulators.cycles.image import EXIT, FLASH, FLASH_SIZE, RAM, RAM_SIZE, STACK_TOP
from tools.emulators.cycles.leaks import LEVELS
from tools.emulators.cycles.workload import host, seeded
from tools.support.paths import ToolError

SECRETS = 2
# Marks a step that is a block of code, and not an access.
_BLOCK = 1 << 32
_REGISTERS = (
    *(getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(13)),
    *(arm_const.UC_ARM_REG_SP, arm_const.UC_ARM_REG_LR),
)
# An ML-DSA private key starts with rho, K and tr.
_BEFORE_S1 = 128


class CortexM4(Machine):
    """While `traced`, a call fills `steps` with the address of each block run and each access."""

    def __init__(self, build: Build) -> None:
        whole = ["-Wl,--whole-archive", str(build.library()), "-Wl,--no-whole-archive"]
        inputs: list[str | Path] = [f"-I{MODULE / folder}" for folder in ("include", "src")]
        inputs += [HERE / "sizes.c", *build.sources, *whole]
        super().__init__(link("cortex-m0plus", build.compiler, inputs, build.folder))
        self.traced = False
        self.until = ""
        self.steps: Sequence[int] = []

    def _start(self) -> unicorn.Uc:
        core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        for start, size in (FLASH, FLASH_SIZE), (EXIT & ~0xFFF, 0x1000):
            core.mem_map(start, size)
        core.mem_map(RAM, RAM_SIZE, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        core.mem_write(FLASH, bytes(self.image.flash))
        core.mem_write(RAM, bytes(self.view(RAM, self._cursor - RAM)))
        for register, value in zip(_REGISTERS, self.cpu.r, strict=False):
            core.reg_write(register, value)
        return core

    def _execute(self, symbol: str) -> None:
        """Unicorn can go astray after a hooked store in an IT block, so tracing is a second run."""
        entry, core, blocks = self.cpu.r[15] | 1, self._start(), array("Q")
        core.hook_add(unicorn.UC_HOOK_BLOCK, lambda _, at, *rest: blocks.append(at | _BLOCK))
        core.emu_start(entry, EXIT & ~1)
        if self.traced:
            self._trace(entry, blocks)
        memory = self.view(RAM, self._cursor - RAM)
        memory[:] = core.mem_read(RAM, len(memory))
        self.cpu.r[:15] = [core.reg_read(register) for register in _REGISTERS]

    def _trace(self, entry: int, blocks: Sequence[int]) -> None:
        if self.until:
            last = self.image.symbols[self.until].address | _BLOCK
            blocks = blocks[: len(blocks) - blocks[::-1].index(last)]
        core, steps, left = self._start(), array("Q"), iter(blocks)

        def on_block(_: object, at: int, *rest: object) -> None:
            if next(left, None) == at | _BLOCK:
                steps.append(at | _BLOCK)
            else:
                core.emu_stop()

        core.hook_add(unicorn.UC_HOOK_BLOCK, on_block)
        accesses = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
        core.hook_add(accesses, lambda _, kind, at, *rest: steps.append(at))
        core.emu_start(entry, EXIT & ~1)
        if sum(step >= _BLOCK for step in steps) != len(blocks):
            raise ToolError(
                "Unicorn took another path while it traced: report the compiler's version"
            )
        self.steps = steps


def compare(
    machine: CortexM4, calls: Iterable[Callable[[], object]], path: bool = True, until: str = ""
) -> str | None:
    """Tells how calls differ. A path is compared up to the last call of the function `until`."""
    runs = []
    for call in calls:
        machine.traced, machine.until, machine.steps = path, until, []
        call()
        machine.traced = False
        runs.append((machine.steps, bytes(machine.view(RAM, STACK_TOP - RAM))))
    (steps, stack), *others = runs
    for other_steps, other_stack in others:
        for at, (one, other) in enumerate(zip(steps, other_steps, strict=False)):
            if one != other:
                block = next(step for step in reversed(steps[:at]) if step >= _BLOCK)
                what = "a branch" if (one | other) >= _BLOCK else "an address"
                return f"{what} depends on a secret after {machine.image.describe(block - _BLOCK)}"
        if stack != other_stack:
            at = next(at for at, byte in enumerate(stack) if byte != other_stack[at])
            return f"a secret stays on the stack, {len(stack) - at} bytes deep"
    return None


def _kem(machine: CortexM4, scheme: str) -> Iterator[tuple[str, str | None]]:
    """The keys share their public half. The first ciphertext is valid, and the rest are not."""
    crypto, s_bytes = Crypto(machine), 384 * MLKEM[scheme].id
    seeds = [seeded(64, "seed", number) for number in range(SECRETS)]
    keys = [host().mlkem_keygen(scheme, seed) for seed in seeds]
    ek, dk = keys[0]
    dks = [other[:s_bytes] + dk[s_bytes:-32] + other[-32:] for _, other in keys]
    ct, _ = host().mlkem_encaps(scheme, ek, bytes(32))
    cache = crypto.mlkem_cache_init(scheme, dk)

    def cached() -> Iterator[Callable[[], object]]:
        for each in dks:
            crypto.mlkem_cache_init(scheme, each, cache)
            yield partial(crypto.mlkem_decaps_cached, scheme, cache, ct)

    keygens = (partial(crypto.mlkem_keygen, scheme, seed) for seed in seeds)
    yield "keygen", compare(machine, keygens, path=False)
    encapsulations = (partial(crypto.mlkem_encaps, scheme, ek, seed[:32]) for seed in seeds)
    yield "encaps", compare(machine, encapsulations)
    yield "decaps", compare(machine, (partial(crypto.mlkem_decaps, scheme, k, ct) for k in dks))
    yield "decaps-cached", compare(machine, cached())


def _passing_at_once(scheme: str, sks: Sequence[bytes]) -> bytes:
    """A message whose first attempt passes under every key."""
    with host().target.scope():
        caches = [host().mldsa_cache_init(scheme, sk) for sk in sks]
        sign = partial(host().mldsa_sign_cached, scheme, context=b"", rnd=bytes(32))
        messages = (number.to_bytes(4) for number in count())
        return next(m for m in messages if all(sign(cache, m)[1] == 1 for cache in caches))


def _dsa(machine: CortexM4, scheme: str) -> Iterator[tuple[str, str | None]]:
    """The keys differ in s1, s2 and t0 alone, so they meet the same challenge."""
    crypto = Crypto(machine)
    seeds = [seeded(32, "seed", number) for number in range(SECRETS)]
    whole = [host().mldsa_keygen(scheme, seed)[1] for seed in seeds]
    sks = [whole[0][:_BEFORE_S1] + sk[_BEFORE_S1:] for sk in whole]
    inputs = _passing_at_once(scheme, sks), b"", bytes(32)
    cache, pool = crypto.mldsa_cache_init(scheme, sks[0]), crypto.mldsa_pool_init(scheme, 1)

    def cached() -> Iterator[Callable[[], object]]:
        for sk in sks:
            crypto.mldsa_cache_init(scheme, sk, cache)
            yield partial(crypto.mldsa_sign_cached, scheme, cache, *inputs)

    def commitments() -> Iterator[Callable[[], object]]:
        crypto.mldsa_pool_add(scheme, pool, cache, bytes(32))
        for seed in seeds:
            crypto.mldsa_pool_clear(pool)
            yield partial(crypto.mldsa_pool_add, scheme, pool, cache, seed)

    keygens = (partial(crypto.mldsa_keygen, scheme, seed) for seed in seeds)
    yield "keygen", compare(machine, keygens, path=False)
    signings = (partial(crypto.mldsa_sign, scheme, sk, *inputs) for sk in sks)
    # What follows that function is the packing of the hints, which are public.
    yield "sign", compare(machine, signings, until="pqc_mldsa_add_lane")
    expansions = (partial(crypto.mldsa_cache_init, scheme, sk, cache) for sk in sks)
    yield "cache-init", compare(machine, expansions)
    yield "sign-cached", compare(machine, cached(), until="pqc_mldsa_add_lane")
    yield "commit", compare(machine, commitments())


def findings(machine: CortexM4, scheme: str) -> list[str]:
    with machine.scope():
        checks = (_kem if scheme in MLKEM else _dsa)(machine, scheme)
        return [f"{scheme} {operation}: {found}" for operation, found in checks if found]


def main() -> int:
    prog = "python -m tools.emulators.cycles.leaks_m4"
    argparse.ArgumentParser(prog=prog, description=__doc__).parse_args()
    total = 0
    for level in LEVELS:
        machine = CortexM4(Build(cpu="cortex-m4", optimisation=level))
        for scheme in [*MLKEM, *MLDSA]:
            found = findings(machine, scheme)
            total += len(found)
            print(f"{level} {scheme}:", "\n    ".join(["", *found]) or "clean", flush=True)
    return 1 if total else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(f"error: {error}")
