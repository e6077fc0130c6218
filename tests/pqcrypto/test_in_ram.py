"""Outside Zephyr, PQC_KERNELS_IN_RAM needs no change to a linker script."""

import re

import pytest

from tools.bench.crypto import builds
from tools.emulators.cycles import Build
from tools.emulators.cycles.build import keeping
from tools.support import hostbuild, paths

FLASH, RAM = 0x1000_0000, 0x2000_0000
IN_RAM = "PQC_KERNELS_IN_RAM=1"
SCRIPT = """
MEMORY { FLASH (rx) : ORIGIN = 0x10000000, LENGTH = 2M  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 256K }
SECTIONS {
    .text : { *(.text .text.* .rodata .rodata.*) } > FLASH
    .data : { __data_start__ = .; *(%s) __data_end__ = .; } > RAM AT> FLASH
}
"""  # noqa: E501


def check(build, script, folder, *inputs):
    """The hot kernels, and no other functions, lie in what the start-up code copies."""
    library = build.library()
    table = hostbuild.run(["arm-none-eabi-objdump", "-t", library])
    sections = {name: at for at, name in re.findall(r" F (\S+)\t\w+ (\w+)$", table, re.M)}
    hot = {name for name, section in sections.items() if not section.startswith(".text")}
    assert any("keccak" in name for name in hot)
    assert {"pqc_mldsa_ntt", "pqc_mlkem_ntt"} <= hot

    image = folder / "image.elf"
    public = [name for name in sections if name.startswith("pqc_")]
    command = [*build.compiler, "-nostartfiles", f"-T{script}", "-Wl,-e,0,-u,__data_end__"]
    hostbuild.run([*command, *inputs, library, *keeping(public), "-o", image])
    listing = hostbuild.run(["arm-none-eabi-nm", image])
    at = {name: int(value, 16) for value, name in re.findall(r"^(\w+) \w (\w+)$", listing, re.M)}
    assert at["__data_start__"] >= RAM
    assert {
        name for name in sections if at["__data_start__"] <= at.get(name, 0) < at["__data_end__"]
    } == hot
    assert FLASH <= at["pqc_mldsa_sign"] < RAM


@pytest.mark.parametrize("assembly", [True, False], ids=["assembly", "portable"])
def test_with_a_script_that_copies_only_data(tmp_path, assembly):
    (tmp_path / "link.ld").write_text(SCRIPT % ".data .data.*")
    check(
        builds.build("tuned", builds.DEFAULT, IN_RAM, assembly=assembly),
        tmp_path / "link.ld",
        tmp_path,
    )


def test_with_a_section_of_the_users_own(tmp_path):
    (tmp_path / "link.ld").write_text(SCRIPT % ".itcm.*")
    check(Build(defines=(IN_RAM, "PQC_RAM_SECTION=.itcm")), tmp_path / "link.ld", tmp_path)


def test_with_the_pico_sdks_script(tmp_path):
    if (sdk := paths.hal_rpi_pico()) is None:
        pytest.skip(paths.NO_WORKSPACE)
    # The script wants the SDK's build to give it these two.
    (tmp_path / "pico_flash_region.ld").write_text(f"FLASH(rx) : ORIGIN = {FLASH}, LENGTH = 2M\n")
    (tmp_path / "boot2.s").write_text('.section .boot2, "a"\n.space 256\n')
    script = sdk / "src/rp2_common/pico_crt0/rp2040/memmap_default.ld"
    build = builds.build("tuned", builds.DEFAULT, IN_RAM)
    check(build, script, tmp_path, f"-L{tmp_path}", tmp_path / "boot2.s")


def test_the_manual_gives_the_stacks_that_were_measured():
    docs = paths.ROOT / "docs"
    measured = re.search(
        r"<!-- bench:tuned -->(.*?)<!--", (docs / "results/cycles.md").read_text(), re.S
    )
    stacks = {}
    for row in re.findall(r"^\| ML-.*", measured[1], re.M):
        cells = [cell.strip() for cell in row.split("|")]
        each_core = int(cells[-3].replace(",", "")) // (2 if cells[2] == "sign-dual" else 1)
        stacks[cells[1]] = max(stacks.get(cells[1], 0), each_core)
    rows = re.findall(
        r"^\| (ML-\S+) \| (\d+) KB \|", (docs / "design/cryptography.md").read_text(), re.M
    )
    assert {name for name, _ in rows} == stacks.keys()
    for name, kilobytes in rows:
        assert 0 <= int(kilobytes) * 1024 - stacks[name] < 1024, name
