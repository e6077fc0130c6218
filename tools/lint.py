"""Runs every linter and type checker over the files that git tracks."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.studies.compare import sources as compared
from tools.support import hostbuild, paths, zephyr_tidy

# The emulator runs these with the workspace's mbedTLS, whose interface is not the host's.
_ON_MBEDTLS_3 = [
    paths.ROOT / "tools/bench/crypto/classical.c",
    paths.ROOT / "tools/studies/reproduce/device.c",
]


def _files(*patterns: str) -> list[str]:
    listing = ["ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns]
    names = hostbuild.run(["git", "-C", paths.ROOT, *listing]).splitlines()
    return [name for name in names if (paths.ROOT / name).exists()]


def _passes(command: Sequence[str | Path]) -> bool:
    done = subprocess.run(command, cwd=paths.ROOT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def _avr_variants() -> list[tuple[Path, list[str]]]:
    """The files that only an AVR can compile."""
    folders = "modules/pqcrypto/compat/avr modules/*/include modules/pqmqtt/src tests"
    folders += " modules/pqmqtt/port/avr modules/pqmqtt/port/avr/include tests/port/avr/device"
    flags = [f"-I{found}" for name in folders.split() for found in paths.ROOT.glob(name)]
    flags += ["--target=avr", "-mmcu=atmega1284p", "-isystem/usr/lib/avr/include"]
    flags += ["-DPQMQTT_TINY=1", "-DOUTBOX_SECTORS=4U"]
    # Clang rejects the assembly in avr-libc's wdt.h.
    flags += ["-D_AVR_WDT_H_", "-Dwdt_enable(period)=", "-Dwdt_reset()="]
    names = _files("modules/pqmqtt/port/avr/atmega*.c", "tests/port/avr/device/*.c")
    return [(paths.ROOT / name, flags) for name in names]


def _tidy_commands() -> list[list[str | Path]]:
    """One clang-tidy command for each of our C files that a compile database knows."""
    remaining = {paths.ROOT / name for name in _files("*.c")}
    commands: list[list[str | Path]] = []
    for folder in [hostbuild.configure("sanitized"), *zephyr_tidy.databases()]:
        entries = json.loads((folder / "compile_commands.json").read_text())
        known = remaining & {Path(entry["file"]).resolve() for entry in entries}
        commands += [["clang-tidy", "--quiet", "-p", folder, file] for file in sorted(known)]
        remaining -= known
    if (mbedtls := paths.mbedtls()) is not None:
        folders = [mbedtls / "include", *paths.ROOT.glob("modules/*/include")]
        flags = [f"-I{folder}" for folder in (*folders, paths.ROOT / "modules/pqmqtt/src")]
        flags.append("-DMBEDTLS_PSA_CRYPTO_EXTERNAL_RNG")
        commands += [["clang-tidy", "--quiet", file, "--", *flags] for file in _ON_MBEDTLS_3]
        remaining -= set(_ON_MBEDTLS_3)
    for file, options in [*compared.variants(), *_avr_variants()]:
        commands.append(["clang-tidy", "--quiet", file, "--", *options])
        remaining.discard(file)
    why = (
        "no build in tools/support/zephyr_tidy.py has it"
        if paths.zephyr_base()
        else paths.NO_WORKSPACE
    )
    for file in sorted(remaining):
        print(f"clang-tidy skips {file.relative_to(paths.ROOT)}: {why}")
    return commands


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", action="store_true", help="rewrite files instead of checking")
    parser.add_argument("--no-tidy", action="store_true", help="leave out clang-tidy, the slowest")
    arguments = parser.parse_args()
    c_files = _files("*.c", "*.h")

    if arguments.format:
        fixers = [
            ["ruff", "check", "--fix-only"],
            ["ruff", "format"],
            ["clang-format", "-i", *c_files],
        ]
        return 0 if all(map(_passes, fixers)) else 1

    commands: list[list[str | Path]] = [
        ["mypy"],
        ["lint-imports", "--no-cache"],
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["clang-format", "--dry-run", "--Werror", *c_files],
    ]
    if (paths.ROOT / "tools" / "package.json").exists():
        commands.append(["npm", "--prefix", "tools", "run", "lint"])
        eslint = ["tools/node_modules/.bin/eslint", "--config", "tools/eslint.config.js"]
        commands.append([*eslint, *_files("subscriber/*.js")])
    if not arguments.no_tidy:
        commands += _tidy_commands()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failed = list(pool.map(_passes, commands)).count(False)
    print(f"lint: {failed} of {len(commands)} checks found something")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
