"""The counts that several tables share. Each is made when a table first needs it."""

import contextlib
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pqmqtt._lab import comparison
from tools.bench.crypto.__main__ import all_rows, collect
from tools.bench.crypto.measure import Samples
from tools.bench.crypto.results import Key, Results
from tools.emulators.cycles import MLKEM
from tools.studies.compare import __main__ as compare
from tools.studies.reproduce import baselines, figures, handshake, sweeps
from tools.studies.reproduce.counting import OUTPUT, Skipped
from tools.support import paths
from tools.support.paths import ToolError

FAMILIES_CHIP = "cortex-m4"


@dataclass
class Sources:
    jobs: int = 1
    rsa_keys: int = 1
    # Runs of `pqmqtt measure` to use. Without any, the sweeps are run.
    folders: Sequence[Path] = ()

    @cached_property
    def bench(self) -> Results:
        return collect([key for key in all_rows() if key.scheme != "X25519"], self.jobs)

    @cached_property
    def classical(self) -> dict[tuple[str, str], baselines.Count]:
        return baselines.count(self.rsa_keys) if paths.mbedtls() else {}

    @cached_property
    def handshakes(self) -> dict[str, dict[str, handshake.Phase]]:
        return {scheme: handshake.run(scheme) for scheme in MLKEM}

    @cached_property
    def runs(self) -> list[sweeps.Source]:
        return sweeps.read(self.folders or sweeps.run())

    @cached_property
    def compared(self) -> comparison.Comparison:
        """Only Siddharth's four schemes. It shares the kept counts of `make compare`."""
        folder = OUTPUT / "compare"
        shutil.rmtree(folder, ignore_errors=True)
        options = ["--chip", FAMILIES_CHIP, "--backend", "pqclean", "--jobs", str(self.jobs)]
        options += ["--output", str(folder), "--scheme", *figures.SIDDHARTH_NAMES]
        with contextlib.redirect_stdout(sys.stderr):
            compare.main(options)
        if not comparison.is_one(folder):
            raise ToolError("`make compare` stopped: see its error above")
        return comparison.read(folder)

    @property
    def families(self) -> list[comparison.Scheme]:
        """In the paper's order."""
        if paths.pqclean() is None:
            raise Skipped(paths.NO_PQCLEAN)
        if self.compared.skipped:
            raise Skipped(self.compared.skipped[0])
        found = {each.name: each for each in self.compared.schemes}
        return [found[name] for name in figures.SIDDHARTH_NAMES]

    def samples(self, backend: str, scheme: str, operation: str) -> Samples | None:
        return self.bench.samples.get(Key(backend, scheme, operation))

    def mean(self, backend: str, scheme: str, operation: str) -> float | None:
        samples = self.samples(backend, scheme, operation)
        return samples.mean if samples else None
