"""Builds the firmware for the Pico, and rewrites the tables in docs/results/footprint.md."""

import re
import sys

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from tools import firmware
from tools.support import paths
from tools.support.paths import ToolError

PAGE = paths.ROOT / "docs/results/footprint.md"

# Between them they have both backends, every parameter set and every way of signing.
BUILDS: list[tuple[str, ...]] = [
    (),
    ("small",),
    ("fast",),
    ("level3", "online"),
    ("level5", "hybrid"),
    ("pqclean",),
]


def symbols(image: firmware.Image) -> list[tuple[str, int, int]]:
    """The name, value and size of each."""
    with image.elf.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        return [(each.name, each["st_value"], each["st_size"]) for each in table.iter_symbols()]


def flash_and_ram(image: firmware.Image) -> tuple[int, int]:
    values = {name: value for name, value, _ in symbols(image)}
    return values["_flash_used"], values["_image_ram_size"]


def label(variants: tuple[str, ...]) -> str:
    return " + ".join(f"`{variant}`" for variant in variants) or "default"


def _chosen(image: firmware.Image, pattern: str) -> str:
    return "/".join(found[1] for name in image.config if (found := re.fullmatch(pattern, name)))


def _builds_table() -> list[str]:
    rows = ["| build | ML-DSA | ML-KEM | signing | flash | RAM |", "|---|---|---|---|--:|--:|"]
    for variants in BUILDS:
        image = firmware.build("rpi_pico", *variants)
        cells = [
            label(variants),
            _chosen(image, r"CONFIG_PQCRYPTO_MLDSA_(\d+)"),
            _chosen(image, r"CONFIG_PQCRYPTO_MLKEM_(\d+)"),
            _chosen(image, r"CONFIG_PQMQTT_SIGN_(\w+)").lower(),
            *(f"{size / 1024:.1f}" for size in flash_and_ram(image)),
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return rows


def _ram_table() -> list[str]:
    image = firmware.build("rpi_pico")
    table = symbols(image)

    def named(pattern: str) -> int:
        return sum(size for name, _, size in table if re.fullmatch(pattern, name))

    crypto_stack = int(image.config["CONFIG_PQMQTT_CRYPTO_STACK_SIZE"])
    parts = {
        "Two uplink buffers": named("pqmqtt_uplinks"),
        "The core, its ML-KEM keys and the signing cache": named("memory"),
        "The crypto thread's stack": crypto_stack,
        "The other stacks": named(r"\w*stacks?") - crypto_stack,
        "Code that runs from RAM": next(at for name, at, _ in table if name == "__ramfunc_size"),
        "The modem's client and buffers": named(r"esp|from_(uart|broker)\.\d+"),
        "The downlink buffer and the sample queue": named(r"pqmqtt_exchange|\w*pqmqtt_samples"),
    }
    parts["The rest"] = flash_and_ram(image)[1] - sum(parts.values())
    rows = [f"| {part} | {size / 1024:.1f} |" for part, size in parts.items()]
    return ["| part | RAM |", "|---|--:|", *rows]


def main() -> int:
    try:
        tables = iter([_builds_table(), _ram_table()])
    except ToolError as error:
        print(error, file=sys.stderr)
        return 1
    page = re.sub(r"(?m)(^\|.*\n)+", lambda _: "\n".join(next(tables)) + "\n", PAGE.read_text())
    PAGE.write_text(page)
    return 0


if __name__ == "__main__":
    sys.exit(main())
