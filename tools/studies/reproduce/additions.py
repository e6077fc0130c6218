"""What Chhetri's paper does not have: compiler flags, optimisations, and the firmware's check."""

from collections.abc import Iterator

from tools.bench.crypto import builds
from tools.studies.reproduce import pico, variants
from tools.studies.reproduce.cells import SKIPPED, difference, kilo
from tools.studies.reproduce.sources import Sources
from tools.studies.reproduce.variants import OPERATIONS, Counts
from tools.support import paths
from tools.support.markdown import table

_HEADERS = [f"{scheme.split('-')[1]} {operation}" for scheme, operation in OPERATIONS]


def _absolute(counts: Counts) -> Iterator[str | int]:
    for each in OPERATIONS:
        yield kilo(counts.samples[each].mean) if each in counts.samples else ""
    yield counts.flash


def _relative(counts: Counts, base: Counts) -> Iterator[str]:
    for each in OPERATIONS:
        ours = counts.samples.get(each)
        yield difference(ours.mean, base.samples[each].mean) if ours else ""
    yield f"{counts.flash - base.flash:+,}"


def flags(_: Sources) -> str:
    rows: list[list[object]] = []
    for backend, default in builds.LEVELS.items():
        for level in variants.LEVELS:
            names = [f"`{backend}`", f"`{level}`{', the default' if level == default else ''}"]
            if variants.default(backend).obstacle() == paths.NO_PQCLEAN:
                rows.append([*names, *[SKIPPED] * (len(OPERATIONS) + 2)])
                continue
            counts = variants.count(variants.at_level(backend, level), backend)
            stack = max(samples.stack for samples in counts.samples.values())
            rows.append([*names, *_absolute(counts), stack])
    return table(["backend, emulated", "flag", *_HEADERS, "flash", "stack"], rows, 2)


def optimisations(_: Sources) -> str:
    base = variants.count(variants.unchanged(variants.default()))
    rows = []
    for name in [*variants.KERNELS, *variants.EDITS]:
        breaks = variants.EDITS[name].breaks if name in variants.EDITS else ()
        rows.append([name, *_relative(variants.count(variants.without(name), breaks=breaks), base)])
    portable = variants.count(variants.unchanged(variants.default(assembly=False)))
    rows.append(["all the assembly", *_relative(portable, base)])
    return table(["switched off, emulated", *_HEADERS, "flash"], rows, 1)


def firmware(_: Sources) -> str:
    console = pico.capture()
    pico.CAPTURE.write_text(console)
    rows = []
    for row, ours in pico.beside_the_interpreter(console):
        cycles = [int(row["mean"]), round(ours.mean), difference(int(row["mean"]), ours.mean)]
        stacks = [int(row["stack"]), ours.stack]
        rows.append([row["scheme"], row["operation"], int(row["runs"]), *cycles, *stacks])
    headers = ["scheme", "operation", "runs", "firmware, emulated", "interpreter, emulated"]
    return table([*headers, "difference", "stack: firmware", "interpreter"], rows, 2)
