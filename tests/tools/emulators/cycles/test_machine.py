"""The interpreter's timings, its accounting of memory, and its faults."""

import pytest

from tools.emulators.cycles import Fault, Machine, profile
from tools.support.paths import ToolError

# From table 3-1 of the Cortex-M0+ Technical Reference Manual. r0 points to a buffer.
TIMINGS = {
    "adds r1, r2": 1,
    "muls r1, r2": 1,
    "rors r1, r2": 1,
    "mov r12, r1": 1,
    "rev r1, r2": 1,
    "nop": 1,
    "ldr r1, [r0]": 2,
    "ldr r1, =0x12345678": 2,
    "ldrh r1, [r0]": 2,
    "strb r1, [r0]": 2,
    "movs r2, #0; ldrsh r1, [r0, r2]": 1 + 2,
    "ldm r0!, {r1, r2, r3}": 4,
    "stm r0!, {r1, r2}": 3,
    "push {r1, lr}; pop {r1, r2}": 3 + 3,
    "b 1f; 1:": 2,
    "cmp r0, r0; beq 1f; 1:": 1 + 2,
    "cmp r0, r0; bne 1f; 1:": 1 + 1,
    "cmp r0, r0; bhs 1f; 1:": 1 + 2,
    "cmp r0, r0; blt 1f; 1:": 1 + 1,
    "ldr r1, =1f; mov pc, r1; 1:": 2 + 2,
    "movs r1, #0; add pc, r1; udf #0": 1 + 2,
    "mov r3, lr; bl 1f; 1: mov lr, r3": 1 + 3 + 1,
    "mov r3, lr; ldr r1, =1f + 1; blx r1; 1: mov lr, r3": 1 + 2 + 2 + 1,
    "ldr r2, =1f + 1; push {r1, r2}; pop {r1, pc}; 1:": 2 + 3 + 5,
}
RETURN = 2

FAULTS = {
    "adds r0, #2; ldr r1, [r0]": "unaligned",
    "adds r0, #1; strh r1, [r0]": "unaligned",
    "mov r1, sp; subs r1, #4; str r0, [r1]": "below SP",
    "movs r0, #0; ldr r1, [r0]": "unmapped",
    "ldr r0, =0x10000000; str r0, [r0]": "read-only",
    "adds r0, #1; bx r0": "not Thumb code in flash",
    "1: push {r0}; b 1b": "outside the stack",
    "1: b 1b": "cycle limit",
    ".inst.w 0xfbb1f1f2 @ udiv": "does not run",
    "movs r4, #0": "did not restore",
    "str r0, [r0, #16]": "outside a buffer of 16 bytes",
    "subs r0, #1; strb r0, [r0]": "outside a buffer of 16 bytes",
    "str r1, [r1]": "changed a const input",
}


def machine_of(assemble, snippets):
    return Machine(assemble(**{f"f{i}": f"{code}\nbx lr" for i, code in enumerate(snippets)}))


def test_timings_are_the_manuals(assemble):
    machine = machine_of(assemble, TIMINGS)
    counted = {}
    for index, code in enumerate(TIMINGS):
        machine.call(f"f{index}", bytearray(16))
        counted[code] = machine.cost.cycles - RETURN
    assert counted == TIMINGS


def test_bad_code_faults_and_leaves_the_machine_usable(assemble):
    machine = machine_of(assemble, [*FAULTS, "movs r0, #7; negs r0, r0"])
    machine.cpu.cycle_limit = 1_000_000
    for index, message in enumerate(FAULTS.values()):
        with pytest.raises(Fault, match=message):
            machine.call(f"f{index}", bytearray(16), bytes(4))
    assert machine.call(f"f{len(FAULTS)}") == -7
    with pytest.raises(ToolError, match="no function absent"):
        machine.call("absent")


def test_stack_counts_depth_and_static_bytes_but_not_arguments(assemble):
    body = """
        push {r4, lr}; sub sp, #100; ldr r1, =scratch
        str r0, [r1]; str r0, [r1]; strb r0, [r1, #9]; ldr r2, [r1, #12]; str r0, [r0]
        add sp, #100; pop {r4, pc}
    """
    machine = Machine(assemble(data="scratch: .space 64", work=body, idle="bx lr"))
    machine.call("work", bytearray(4), 1, 2, 3, 4, 5)
    assert (machine.cost.stack, machine.cost.static) == (8 + 100 + 5, 5)
    machine.call("idle")
    assert machine.cost.stack == 0


def test_arguments_follow_the_calling_convention(assemble):
    machine = Machine(
        assemble(
            sixth="ldr r0, [sp, #4]; bx lr",
            member="ldr r0, [r0, #4]; ldrb r0, [r0, #1]; bx lr",
            alignment="movs r1, #3; ands r0, r1; bx lr",
        )
    )
    assert machine.call("sixth", 1, 2, 3, 4, 5, -6, 7) == -6
    assert machine.call("member", (None, b"ab")) == ord("b")
    machine.skew = 3
    assert machine.call("alignment", b"a") == 3
    assert machine.call("alignment", machine.allocate(1)) == 0


def test_profile_splits_own_and_inclusive_cycles(assemble):
    outer = "push {lr}; bl inner; bl inner; pop {pc}"
    machine = Machine(assemble(outer=outer, inner="nop; bx lr"))
    machine.trace()
    machine.call("outer")
    with machine.untraced():
        machine.call("outer")
    assert profile.functions(machine) == [
        profile.Function("outer", size=12, calls=1, own=12, inclusive=18),
        profile.Function("inner", size=4, calls=2, own=6, inclusive=6),
    ]
    assert machine.cost.cycles == 18
    assert profile.listing(machine, "inner").splitlines()[1].split()[:2] == ["2", "4"]
