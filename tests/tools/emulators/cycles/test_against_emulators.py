"""The interpreter's results against Unicorn's, and its counts against rp2040js's."""

import base64
import json
import random
import struct
import subprocess

import pytest
import unicorn
from unicorn import arm_const

from tools.emulators.cycles import Build, Crypto, Machine, Secret
from tools.emulators.cycles.image import EXIT, FLASH, FLASH_SIZE, RAM, RAM_SIZE
from tools.emulators.cycles.workload import Workload, operations
from tools.support import paths

EDGES = [0, 1, 31, 32, 33, 255, 256, 0x7FFF, 0x8000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
CONDITIONS = "eq ne cs cc mi pl vs vc hi ls ge lt gt le"
TWO_REGISTERS = """ands eors lsls lsrs asrs adcs sbcs rors tst negs cmp cmn orrs muls bics mvns movs
    sxth sxtb uxth uxtb rev rev16 revsh"""
ACCESSES = {"ldr": 4, "ldrh": 2, "ldrb": 1, "str": 4, "strh": 2, "strb": 1, "ldrsh": 2, "ldrsb": 1}
WORDS = 40
RP2040_RAM = 264 * 1024


def random_step(rng, branches):
    """A few instructions. r10 points to the buffer; r12 sums results, so that none is lost."""
    a, b, c = (f"r{rng.randrange(8)}" for _ in range(3))
    base, index = (f"r{number}" for number in rng.sample(range(8), 2))
    high = rng.choice(["r8", "r9", "r11"])
    access = rng.choice(list(ACCESSES))
    offset = ACCESSES[access] * rng.randrange(32)
    listed = sorted(rng.sample(range(8), rng.randint(1, 4)))
    registers = ", ".join(f"r{number}" for number in listed)
    back = "" if int(base[1]) in listed else "!"
    steps = [
        *[f"{rng.choice(TWO_REGISTERS.split())} {a}, {b}"] * 8,
        f"lsls {a}, {b}, #{rng.randrange(32)}",
        f"{rng.choice(['lsrs', 'asrs'])} {a}, {b}, #{rng.randint(1, 32)}",
        f"{rng.choice(['adds', 'subs'])} {a}, {b}, {rng.choice([c, f'#{rng.randrange(8)}'])}",
        f"{rng.choice(['adds', 'subs', 'cmp', 'movs'])} {a}, #{rng.randrange(256)}",
        f"{rng.choice(['add', 'mov', 'cmp'])} {', '.join(rng.sample([a, high], 2))}",
        f"{rng.choice(['add', 'mov'])} {a}, {rng.choice(['pc', 'sp'])}",
        *[f"mov {a}, r10; ldr {a}, [{a}, #{4 * rng.randrange(32)}]"] * 3,
        f"mov {base}, r10; movs {index}, #{offset}; {access} {a}, [{base}, {index}]",
        f"mov {base}, r10; {access.replace('ldrs', 'ldr')} {a}, [{base}, #{offset}]",
        f"mov {base}, r10; ldm {base}{back}, {{{registers}}}",
        f"mov {base}, r10; stm {base}!, {{{registers}}}" if back else "nop",
        f"push {{{registers}}}; str {b}, [sp]; ldr {a}, [sp]; pop {{{registers}}}",
        f"sub sp, #8; add {a}, sp, #4; add sp, #8",
        f"adr {a}, 1f; ldr {b}, 1f; b 2f; .align 2; 1: .word {rng.getrandbits(32)}; 2:",
    ]
    step = rng.choice(steps)
    if not branches:
        return step
    return f"{step}; add r12, {a}; b{rng.choice(CONDITIONS.split())} 1f; add r12, r10; 1:"


def random_function(rng, length, branches):
    """Starts from the buffer's first eight words, and leaves r0 to r7 in its last eight."""
    lines = [
        "push {r4-r7, lr}; mov r4, r8; mov r5, r9; mov r6, r10; mov r7, r11; push {r4-r7}",
        "mov r10, r0; cmp r0, r0; ldm r0, {r0-r7}",
        *(random_step(rng, branches) for _ in range(length)),
        f"mov r8, r0; mov r0, r10; adds r0, #{4 * (WORDS - 8)}; stm r0!, {{r1-r7}}",
        "mov r1, r8; str r1, [r0]",
        "pop {r4-r7}; mov r8, r4; mov r9, r5; mov r10, r6; mov r11, r7; pop {r4-r7, pc}",
    ]
    return "\n".join(lines)


def random_words(rng):
    words = [rng.choice([rng.choice(EDGES), rng.getrandbits(32)]) for _ in range(WORDS)]
    return struct.pack(f"<{WORDS}I", *words)


class BesideUnicorn(Machine):
    """Repeats every call on Unicorn's Cortex-M0, and compares the registers and all of RAM."""

    REGISTERS = (
        *(getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(13)),
        arm_const.UC_ARM_REG_SP,
        arm_const.UC_ARM_REG_LR,
    )

    def __init__(self, elf):
        super().__init__(elf)
        self.other = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        self.other.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M0)
        self.other.mem_map(FLASH, FLASH_SIZE)
        self.other.mem_map(EXIT & ~0xFFF, 0x1000)
        self.other.mem_map(RAM, RAM_SIZE, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self.other.mem_write(FLASH, bytes(self.image.flash))

    def _execute(self, symbol):
        used = self._cursor - RAM
        self.other.mem_write(RAM, bytes(self.view(RAM, used)))
        for register, value in zip(self.REGISTERS, self.cpu.r, strict=False):
            self.other.reg_write(register, value)
        self.other.emu_start(self.cpu.r[15] | 1, EXIT & ~1)
        super()._execute(symbol)
        assert [self.other.reg_read(each) for each in self.REGISTERS] == self.cpu.r[:15], symbol
        same_memory = self.other.mem_read(RAM, used) == bytes(self.view(RAM, used))
        assert same_memory, symbol


def test_random_programs_agree_with_unicorn(assemble):
    rng = random.Random(1)
    functions = {f"f{index}": random_function(rng, 150, branches=True) for index in range(150)}
    machine = BesideUnicorn(assemble(**functions))
    for name in functions:
        for _ in range(5):
            machine.call(name, bytearray(random_words(rng)))


@pytest.mark.parametrize("scheme", ["ML-KEM-512", "ML-DSA-44"])
def test_the_crypto_agrees_with_unicorn(scheme):
    workload = Workload(Crypto(BesideUnicorn(Build().link())), scheme, pool_capacity=1)
    for operation in operations(scheme):
        workload.prepare(operation, 0)()


def test_bits_that_taint_calls_public_do_not_depend_on_the_secret(assemble):
    rng = random.Random(2)
    functions = {f"f{index}": random_function(rng, 25, branches=False) for index in range(600)}
    machine = Machine(assemble(**functions))
    machine.trace(taint=True)
    buffer = machine.allocate(4 * WORDS)
    everything = 2 ** (32 * WORDS) - 1
    changed = 0
    for name in functions:
        public = int.from_bytes(random_words(rng))
        secret_bits = int.from_bytes(random_words(rng)) & int.from_bytes(random_words(rng))
        outputs = []
        for secret in (0, everything, *(int.from_bytes(random_words(rng)) for _ in range(4))):
            data = Secret((public & ~secret_bits | secret & secret_bits).to_bytes(buffer.size))
            data.mask = secret_bits.to_bytes(buffer.size)
            machine.write(buffer.address, data)
            machine.call(name, buffer)
            outputs.append(int.from_bytes(machine.read(buffer)))
            tainted = int.from_bytes(machine.secrecy(buffer.address, buffer.size))
            assert (outputs[-1] ^ outputs[0]) & ~tainted == 0, functions[name]
            changed += outputs[-1] != outputs[0]
    assert changed > len(functions)


class BesideRp2040js(Machine):
    """Repeats every call on rp2040js, and compares results and each instruction's cycles."""

    def _execute(self, symbol):
        call = {
            "flash": base64.b64encode(self.image.flash).decode(),
            "ram": base64.b64encode(self.view(RAM, RP2040_RAM)).decode(),
            "registers": self.cpu.r[:16],
            "exit": EXIT,
        }
        script = paths.ROOT / "tools/emulators/cycles/rp2040js.js"
        done = subprocess.run(
            ["node", script], input=json.dumps(call), stdout=subprocess.PIPE, text=True, check=True
        )
        theirs = json.loads(done.stdout)
        self.trace()
        super()._execute(symbol)
        assert theirs["registers"][:15] == self.cpu.r[:15]
        same_memory = base64.b64decode(theirs["ram"]) == bytes(self.view(RAM, RP2040_RAM))
        assert same_memory

        expected = {}
        for site in self.sites():
            # rp2040js leaves LR out of a PUSH's N, and PC out of a POP's.
            uncounted = self.image.flash[site.address - FLASH + 1] in (0xB5, 0xBD)
            expected[site.address] = site.cycles - site.runs * uncounted
        assert dict(theirs["cycles"]) == expected
        assert sum(site.cycles for site in self.sites()) == self.cpu.cycles
        self.gap = self.cpu.cycles / sum(expected.values()) - 1


@pytest.mark.parametrize(
    ("scheme", "operation"),
    [("ML-KEM-768", "decaps"), ("ML-DSA-44", "sign"), ("ML-DSA-44", "verify")],
)
def test_counts_agree_with_rp2040js(scheme, operation):
    if not (paths.ROOT / "tools" / "node_modules" / "rp2040js").is_dir():
        pytest.skip("rp2040js is not installed: run `make setup`")
    machine = BesideRp2040js(Build().link())
    Workload(Crypto(machine), scheme).prepare(operation, 0)()
    assert 0 < machine.gap < 0.01
