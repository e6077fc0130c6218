"""Compile databases that let clang-tidy read the files which only Zephyr builds."""

import json
import shlex
from pathlib import Path

from tools import firmware
from tools.support import hostbuild, paths

_AS_MODULE = {"EXTRA_ZEPHYR_MODULES": str(paths.ROOT)}
_WITH_EMULATORS = {
    "EXTRA_ZEPHYR_MODULES": f"{paths.ROOT}/tests/system/board/emulators",
    "CONFIG_EMUL": "y",
}

# Between them they compile every such file: board, folder, variants and options.
_BUILDS: list[tuple[str, str, list[str], dict[str, str]]] = [
    ("rpi_pico", "app", ["fast"], {}),
    ("rpi_pico", "app", ["serial"], {}),
    ("rpi_pico", "app", ["sockets"], {}),
    ("rpi_pico", "tools/bench/firmware", [], {}),
    ("native_sim", "app", ["bme280", "measure"], _WITH_EMULATORS),
    ("native_sim", "samples/pqcrypto", [], _AS_MODULE),
    ("native_sim", "tests/zephyr/client", [], {}),
    ("native_sim", "tests/zephyr/unit", [], {}),
    ("mps2/an385", "samples/publisher", [], _AS_MODULE),
]

# Only what changes the meaning of the source is kept, since clang lacks many of GCC's options.
_KEPT = ("-D", "-U", "-std=", "-nostdinc", "-ffreestanding", "-m32", "-mcpu=", "-mthumb")
_KEPT_WITH_VALUE = ("-imacros", "-include", "-isystem")


def _for_clang(command: str, board: str) -> list[str]:
    kept = ["clang", "-w", *(["--target=arm-none-eabi"] if board != "native_sim" else [])]
    words = iter(shlex.split(command))
    for word in words:
        if word in _KEPT_WITH_VALUE:
            value = next(words)
            # GCC's own headers use built-ins that clang lacks.
            kept += [] if "/lib/gcc/" in value else [word, value]
        elif word.startswith("-I"):
            # Findings inside Zephyr's macros are not ours.
            folder = Path(word[2:])
            ours = folder.is_relative_to(paths.ROOT) and not folder.is_relative_to(paths.BUILD)
            kept += ["-I" if ours else "-isystem", str(folder)]
        elif word.startswith(_KEPT):
            kept.append("-nostdlibinc" if word == "-nostdinc" else word)
    return kept


def _database(board: str, source: str, variants: list[str], options: dict[str, str]) -> Path:
    folder = firmware.build(
        board,
        *variants,
        options=options,
        source=paths.ROOT / source,
        target="zephyr_generated_headers",
    ).folder
    return _for_tidy(folder, board)


def _for_tidy(folder: Path, board: str) -> Path:
    entries = [
        {
            "directory": entry["directory"],
            "file": entry["file"],
            "arguments": [*_for_clang(entry["command"], board), "-c", entry["file"]],
        }
        for entry in json.loads((folder / "compile_commands.json").read_text())
    ]
    database = folder / "tidy"
    with hostbuild.locked(folder):
        database.mkdir(exist_ok=True)
        (database / "compile_commands.json").write_text(json.dumps(entries))
    return database


def databases() -> list[Path]:
    """The folders that hold them; none without a workspace."""
    found = [_database(*build) for build in _BUILDS] if paths.zephyr_base() else []
    if paths.mcuboot():
        application = firmware.build("rpi_pico", keys=firmware.emulator_keys()).folder
        found += (
            _for_tidy(each, "rpi_pico") for each in (application, application.parent / "mcuboot")
        )
    return found
