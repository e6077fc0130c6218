"""One scheme on one chip: an image for each operation, and calls into it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.emulators.cycles.build import EMULATORS, GUEST_SOURCE, keeping, link
from tools.emulators.cycles.cache import remembered
from tools.emulators.cycles.image import Image
from tools.studies.compare import sources
from tools.studies.compare.calls import Case, Run, run_cases
from tools.studies.compare.chips import Chip
from tools.studies.compare.schemes import Scheme

# Besides the image and the inputs, a count depends on these.
_METHOD = (
    *(
        f"emulators/cycles/{name}"
        for name in ("core/*.[ch]", "machine.py", "qemu.py", "qemu_guest.c")
    ),
    *("emulators/cycles/target.py", "studies/compare/calls.py"),
)


@dataclass(frozen=True)
class Footprint:
    code: int
    static: int


class Subject:
    def __init__(self, chip: Chip, scheme: Scheme, fresh: bool = False) -> None:
        self.chip = chip
        self.scheme = scheme
        self._fresh = fresh
        self._objects = sources.objects(chip, scheme)
        # The Cortex-M0+'s layout has nothing but the operation, so it gives both chips' sizes.
        self._alone = {
            operation: Image(self._link("cortex-m0plus", self._symbols(operation)))
            for operation in scheme.operations
        }

    def _symbols(self, operation: str) -> list[str]:
        loading = [f"compare_load_{operation}"] if operation in self.scheme.loaded else []
        return [f"compare_{operation}", *loading]

    def _link(self, layout: str, symbols: Sequence[str]) -> Path:
        guest = [GUEST_SOURCE] if layout in EMULATORS else []
        inputs: list[str | Path] = [*guest, *self._objects, *keeping(symbols)]
        inputs += sources.link_flags(self.chip, self.scheme)
        compiler = sources.compiler(self.chip, self.scheme)
        return link(layout, compiler, inputs, self._objects[0].parent)

    def footprint(self, operation: str) -> Footprint:
        image = self._alone[operation]
        heap = image.symbols.get("heap")
        return Footprint(image.flash_bytes, len(image.data) - (heap.size if heap else 0))

    def run(self, operation: str, cases: Sequence[Case]) -> list[Run]:
        """Runs the cases in order, on a chip that has just been reset."""
        image = self._alone[operation]
        sizes = self.scheme.sizes

        def count() -> list[object]:
            probes = ["heap_peak"] if "heap" in image.symbols else []
            target = self.chip.start(
                self._link(self.chip.cpu, [*self._symbols(operation), *probes])
            )
            return [run.to_json() for run in run_cases(target, sizes, operation, cases)]

        inputs = (self.chip.cpu, image.digest, tuple(sizes), operation, [tuple(c) for c in cases])
        found = remembered(sources.OUTPUT / "cache", inputs, _METHOD, count, self._fresh)
        return [Run.from_json(each) for each in found]
