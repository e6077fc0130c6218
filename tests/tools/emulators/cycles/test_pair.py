"""Signing on the cycle counter's two cores, through the firmware's own launch of core 1."""

import re
from dataclasses import replace

import pytest

from tools.bench.crypto import builds
from tools.emulators.cycles import Crypto, Fault, leaks
from tools.emulators.cycles.image import RAM
from tools.emulators.cycles.pair import SECOND_STACK_TOP, SOURCES, Pair, with_second_core
from tools.emulators.cycles.workload import Workload, host
from tools.support import paths

SCHEME = "ML-DSA-44"
BUILD = builds.build("tuned", builds.DEFAULT)


@pytest.fixture(scope="module")
def image():
    return with_second_core(BUILD).link()


def sign(machine, cases):
    """Checks each signature, and yields its attempts."""
    with host().target.scope():
        ours, reference = Workload(Crypto(machine), SCHEME), Workload(host(), SCHEME)
        for index in cases:
            outcome = ours.prepare("sign-dual", index)()
            assert outcome == reference.prepare("sign-cached", index)()
            yield outcome.attempts


@pytest.mark.parametrize("delays", [(0, 0), (0, 3), (3, 0)], ids=["level", "1-slow", "0-slow"])
def test_the_bytes_are_those_of_one_core_whichever_is_ahead(image, delays):
    machine = Pair(image)
    machine.cores.delays[:] = delays
    assert {attempts % 2 for attempts in sign(machine, range(5))} == {0, 1}


@pytest.mark.parametrize("cycle", [0, 45_300, 300_000], ids=["dead", "in-launch", "in-attempt"])
def test_core_0_signs_alone_and_wipes_up_after_a_silent_core_1(cycle):
    machine = leaks.Watched(leaks.build("-O2").link())
    machine.cores.silent_after = cycle
    assert len(list(sign(machine, [1]))) == 1
    assert machine.findings() == []


def test_the_virtual_picos_contention_is_no_kinder_than_the_banks(image):
    source = (paths.ROOT / "tools/emulators/vpico/src/chip/core1.ts").read_text()
    modelled = float(re.search(r"CONTENTION = ([\d.]+);", source)[1])
    machine, waits, cycles = Pair(image), 0, 0
    for _ in sign(machine, range(4)):
        waits += machine.cores.waits
        cycles += 2 * machine.cores.together
    assert 1.02 < cycles / (cycles - waits) <= modelled


def changed(tmp_path, build, file, right, wrong):
    texts = {source.name: source.read_text() for source in SOURCES}
    assert texts[file].count(right) == 1
    texts[file] = texts[file].replace(right, wrong)
    header = SOURCES[1].with_suffix(".h")
    for name, text in texts.items():
        (tmp_path / name).write_text(re.sub(r'"[./\w]*core1\.h"', f'"{header}"', text))
    return replace(build, sources=tuple(tmp_path / name for name in texts)).link()


@pytest.mark.parametrize(
    ("right", "wrong"), [("{0, 0, 1,", "{0, 0, 2,"), ('__asm__ volatile("sev");', "")]
)
def test_the_boot_rom_launches_only_for_the_datasheets_sequence(tmp_path, right, wrong):
    machine = Pair(changed(tmp_path, BUILD, "core1.c", right, wrong))
    list(sign(machine, [1]))
    assert bytes(machine.view(SECOND_STACK_TOP - 1024, 64)) == bytes(machine.view(RAM, 64))


def test_a_core_that_is_left_running_is_a_fault(tmp_path):
    machine = Pair(changed(tmp_path, BUILD, "dual.c", "pqmqtt_core1_reset();", ""))
    with pytest.raises(Fault, match="left core 1 running"):
        list(sign(machine, [1]))


def test_secrets_left_on_core_1s_stack_are_found(tmp_path):
    machine = leaks.Watched(
        changed(tmp_path, leaks.build("-O2"), "dual.c", "(!answered) {", "(0) {")
    )
    machine.cores.silent_after = 300_000
    list(sign(machine, [1]))
    assert any("leaves secrets on the stack" in line for line in machine.findings())
