"""No secret picks a branch or an address, meets a division, or stays on the stack."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from tools.bench.crypto import builds
from tools.emulators.cycles import MLDSA, MLKEM, Secret, leaks
from tools.emulators.cycles.build import MODULE
from tools.emulators.cycles.pair import with_second_core
from tools.support import paths

PLANTED = Path(__file__).with_name("planted.c")
SECRET = Secret(bytes(32))


@pytest.fixture(scope="module", params=leaks.LEVELS)
def image(request):
    build = leaks.build(request.param)
    return replace(build, sources=(*build.sources, PLANTED)).link()


@pytest.mark.parametrize("scheme", [*MLKEM, *MLDSA])
def test_every_operation_is_clean(image, scheme):
    machine = leaks.Watched(image)
    leaks.exercise(machine, scheme)
    assert machine.findings() == []


def test_the_hashes_are_clean(image):
    machine = leaks.Watched(image)
    leaks.exercise_helpers(machine)
    assert machine.findings() == []


def test_the_firmwares_build_is_clean_and_all_of_it_is_run():
    """With one set of each scheme, the compiler folds the parameters into other code."""
    build = builds.build("tuned", builds.DEFAULT, "PQC_KERNELS_IN_RAM=1", "PQCRYPTO_TAINT=1")
    machine = leaks.Watched(with_second_core(build).link())
    for scheme in builds.DEFAULT:
        leaks.exercise(machine, scheme)
    leaks.exercise_helpers(machine)
    assert machine.findings() == []
    linked = leaks.Watched(build.link(only=builds.API)).image
    addresses = {machine.image.symbols[name].address for name in machine.reached()}
    unreached = {
        function.name
        for function in linked.functions
        if function.name not in machine.reached()
        and machine.image.symbols[function.name].address not in addresses
    }
    assert unreached == set()


@pytest.mark.parametrize(
    ("call", "finding"),
    [
        (["planted_branch"], r"a branch depends on a secret at planted_branch.*planted\.c:\d+"),
        (["planted_lookup"], r"an address depends on a secret at planted_lookup"),
        (["planted_division", 3329], r"the division routine __\w+ is reached"),
        (["pqc_mlkem_planted"], r"pqc_mlkem_planted returns a result that depends on a secret"),
        (["planted_leftover"], r"planted_leftover leaves secrets on the stack: 1 bytes"),
        (["planted_static"], r"planted_static leaves secrets in static memory"),
        (["planted_declassified", 31], r"a branch depends on a secret"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_planted_fault_is_found(image, call, finding):
    machine = leaks.Watched(image)
    machine.call(call[0], SECRET, *call[1:])
    assert any(re.match(finding, line) for line in machine.findings())


def test_a_declassified_value_may_be_used(image):
    machine = leaks.Watched(image)
    assert machine.call("planted_declassified", SECRET, 32) == 32
    assert machine.call("planted_declassified_value", SECRET) == 3
    assert machine.findings() == []


def test_without_its_marks_the_module_fails():
    """So the inputs do count as secret, and their taint does travel through the real code."""
    for scheme in builds.DEFAULT:
        machine = leaks.Watched(replace(leaks.build("-O2"), defines=(), sources=()).link())
        leaks.exercise(machine, scheme, cases=1)
        assert any(site.leaks for site in machine.sites())


def test_every_public_value_is_listed_with_its_reason():
    sources = [path for path in MODULE.rglob("*.[chS]") if path.name != "declassify.h"]
    marks = {
        name
        for path in sources
        for name in re.findall(r"PQC_DECLASSIFY(?:_VALUE)?\(\s*(\w+)", path.read_text())
    }
    page = (paths.ROOT / "docs/design/cryptography.md").read_text()
    assert set(re.findall(r"^\| `(ml\w+)` \| .+ \| .+ \|$", page, re.MULTILINE)) == marks
