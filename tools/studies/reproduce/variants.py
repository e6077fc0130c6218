"""The default build with one thing changed: a compiler flag, or an optimisation switched off.

A variant is a few objects that are linked ahead of the default library, and so replace its own.
"""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.bench.crypto import builds
from tools.bench.crypto.measure import Job, Samples, measure
from tools.emulators.cycles import Build
from tools.emulators.cycles import build as linking
from tools.emulators.cycles.image import Image
from tools.studies.reproduce.counting import CCACHE, OUTPUT
from tools.support import hostbuild
from tools.support.paths import ToolError

DSA, KEM = builds.DEFAULT
OPERATIONS = [
    *((KEM, operation) for operation in ("keygen", "encaps", "decaps")),
    *((DSA, operation) for operation in ("keygen", "sign", "sign-cached", "verify")),
]
RUNS = 2
SIGN_RUNS = 10
LEVELS = ("-Os", "-O2", "-O3")
SOURCE = linking.MODULE / "src"

# The assembly files whose functions give way to their C twins, and the twins' files.
KERNELS = {
    "Keccak's assembly": ("sha3/keccak_*_armv6m.S", ["sha3/keccak.c"]),
    "ML-KEM's NTT assembly": ("mlkem/ntt_armv6m.S", ["mlkem/arithmetic.c"]),
    "ML-KEM's product assembly": ("mlkem/multiply_armv6m.S", ["mlkem/arithmetic.c"]),
    "ML-KEM's sampling assembly": (
        "mlkem/sample_armv6m.S",
        ["mlkem/arithmetic.c", "mlkem/coding.c"],
    ),
    "ML-KEM's packing assembly": ("mlkem/pack_armv6m.S", ["mlkem/arithmetic.c", "mlkem/coding.c"]),
    "ML-DSA's NTT assembly": ("mldsa/ntt_armv6m.S", ["mldsa/kernels.c"]),
    "ML-DSA's other assembly": ("mldsa/[!n]*_armv6m.S", ["mldsa/kernels.c"]),
    "the wipes' assembly": ("wipe_armv6m.S", ["wipe.c"]),
}


@dataclass(frozen=True)
class Edit:
    """Changes to a copy of one file, so that the module needs no switch for a slower self."""

    file: str
    # By a regular expression that must match once.
    changes: Mapping[str, str]
    # Operations that cannot work without the optimisation.
    breaks: tuple[str, ...] = ()

    def apply(self) -> str:
        text = (SOURCE / self.file).read_text()
        for pattern, replacement in self.changes.items():
            text, matches = re.subn(pattern, replacement, text)
            if matches != 1:
                raise ToolError(f"{self.file} has changed: update EDITS in {__file__}")
        return text


EDITS = {
    "early rejection": Edit(
        "mldsa/attempt.c",
        {
            r"uint32_t bias = 0;": "uint32_t bias = 0, faults = 0;",
            r"if \(is_rejected\((pqc_mldsa_add_lane\(chunk.*\))\)\) \{[^}]*\}": r"faults |= \1;",
            r"(\t\t\}\n\t\}\n\treturn) true;": r"\1 !is_rejected(faults);",
        },
    ),
    # A cache has room for two tables a vector.
    "packed sparse products": Edit(
        "mldsa/params.c", {r"(\.z_bits = 18,\s+\.lanes =) 4": r"\1 1"}, ("sign-cached",)
    ),
}


@dataclass(frozen=True)
class Counts:
    samples: dict[tuple[str, str], Samples]
    flash: int


def default(backend: str = "tuned", assembly: bool = True) -> Build:
    return builds.build(backend, builds.DEFAULT, assembly=assembly)


def _commands(base: Build) -> dict[Path, list[str]]:
    """How the build compiles each C file of its library, up to `-o` and the object's path."""
    target = f"/{base.library().stem.removeprefix('lib')}.dir/"
    found = {}
    for entry in json.loads((base.folder / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words.index("-o") + 1
        if target in words[output] and entry["file"].endswith(".c"):
            found[Path(entry["file"])] = [*words[:output], str(base.folder / words[output])]
    return found


def _folder(name: str) -> Path:
    folder = OUTPUT / "images" / re.sub(r"\W+", "-", name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _link(base: Build, objects: Sequence[Path], folder: Path) -> Path:
    sizes: list[str | Path] = [f"-I{linking.MODULE / 'include'}", linking.HERE / "sizes.c"]
    kept = linking.keeping([*builds.API, "cycles_cache_bytes"])
    return linking.link(base.cpu, base.compiler, [*sizes, *objects, base.library(), *kept], folder)


def unchanged(base: Build) -> Path:
    return _link(base, [], _folder(base.name))


def at_level(backend: str, level: str) -> Path:
    base = default(backend)
    if level == base.optimisation:
        return unchanged(base)
    folder = _folder(backend + level)
    objects: list[Path] = []
    for file, command in _commands(base).items():
        # PQClean has a folder for each set.
        if file.parent.name != "clean" or file.parts[-3].upper() in builds.DEFAULT:
            objects.append(folder / f"{len(objects)}-{file.stem}.o")
            # The last level on a command line counts. Others may warn where the default does not.
            flags = [level, "-Wno-error", "-c", str(file), "-o", str(objects[-1])]
            hostbuild.run([*CCACHE, *command[:-2], *flags])
    return _link(base, objects, folder)


def without(name: str) -> Path:
    base, folder = default(), _folder(name)
    if name in EDITS:
        edit = EDITS[name]
        copy = folder / Path(edit.file).name
        copy.write_text(edit.apply())
        compiler = _commands(base)[SOURCE / edit.file][:-2]
        hostbuild.run([*CCACHE, *compiler, "-c", copy, "-o", copy.with_suffix(".o")])
        return _link(base, [copy.with_suffix(".o")], folder)
    pattern, twins = KERNELS[name]
    text = "".join(file.read_text() for file in SOURCE.glob(pattern))
    keep = [f"--keep-global-symbol={each}" for each in re.findall(r"FUNCTION\((\w+)\)", text)]
    portable = _commands(default(assembly=False))
    objects = [folder / f"{Path(twin).stem}.o" for twin in twins]
    for twin, target in zip(twins, objects, strict=True):
        hostbuild.run(["arm-none-eabi-objcopy", *keep, portable[SOURCE / twin][-1], target])
    return _link(base, objects, folder)


def count(image: Path, backend: str = "tuned", breaks: Sequence[str] = ()) -> Counts:
    """Every variant gets the same cases, and its results are checked like the benchmark's."""
    samples = {}
    for scheme, operation in OPERATIONS:
        if operation not in breaks and (backend == "tuned" or operation != "sign-cached"):
            runs = SIGN_RUNS if operation.startswith("sign") else RUNS
            samples[scheme, operation] = measure(Job(image, backend, scheme, operation, runs))
    return Counts(samples, Image(image).flash_bytes)
