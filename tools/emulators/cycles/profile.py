"""Reads a machine's trace as a profile."""

import re
from collections import defaultdict
from dataclasses import dataclass

from tools.emulators.cycles.image import Symbol
from tools.emulators.cycles.machine import Machine, Site
from tools.support import hostbuild


@dataclass(frozen=True)
class Function:
    name: str
    size: int
    calls: int
    own: int
    # With callees. Zero for a function that is only ever jumped to.
    inclusive: int


def functions(machine: Machine) -> list[Function]:
    """Every function that ran since `machine.trace()`, the costliest first."""
    grouped: dict[Symbol, list[Site]] = defaultdict(list)
    for site in machine.sites():
        grouped[machine.image.function_at(site.address)].append(site)
    found = [
        Function(
            symbol.name,
            symbol.size,
            sites[0].calls or sites[0].runs,
            sum(site.cycles for site in sites),
            sites[0].inclusive,
        )
        for symbol, sites in grouped.items()
    ]
    return sorted(found, key=lambda function: -function.own)


def table(machine: Machine, runs: int = 1, rows: int = 30) -> str:
    """The costliest functions, with counts divided by `runs`."""
    found = functions(machine)
    total = sum(function.own for function in found)
    lines = [f"{'own':>11} {'%':>5} {'inclusive':>11} {'calls':>8} {'own/call':>9} {'bytes':>6}"]
    lines += [
        f"{each.own / runs:11,.0f} {100 * each.own / total:5.1f} {each.inclusive / runs:11,.0f}"
        f" {each.calls / runs:8.1f} {each.own / each.calls:9,.0f} {each.size:6} {each.name}"
        for each in found[:rows]
    ]
    return "\n".join(lines)


def listing(machine: Machine, function: str, runs: int = 1) -> str:
    """A function's disassembly, each instruction after its runs and cycles."""
    sites = {site.address: site for site in machine.sites()}
    options = [f"--disassemble={function}", "--no-show-raw-insn"]
    lines = []
    for line in hostbuild.run(["arm-none-eabi-objdump", *options, machine.image.path]).split("\n"):
        if match := re.match(r"\s*([0-9a-f]+):\t", line):
            site = sites.get(int(match[1], 16))
            counts = f"{site.runs / runs:9.0f} {site.cycles / runs:9.0f}" if site else ""
            lines.append(f"{counts:19} {line}")
    return "\n".join(lines)
