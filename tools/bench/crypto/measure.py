"""Runs the cases of one operation, checks every result, and remembers the counts."""

import hashlib
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tools.bench.crypto import classical
from tools.emulators.cycles import Crypto, Machine
from tools.emulators.cycles.cache import remembered
from tools.emulators.cycles.pair import Pair
from tools.emulators.cycles.workload import CONTEXT, POOL_CAPACITY, Workload, host
from tools.support import paths
from tools.support.paths import ToolError

CACHE = paths.BUILD / "bench" / "cache"
# Besides the image, a measurement depends on the code that makes its inputs and counts it.
_METHOD = (
    *(
        f"emulators/cycles/{name}.py"
        for name in ("api", "image", "machine", "pair", "target", "workload")
    ),
    *("emulators/cycles/core/*.[ch]", "bench/crypto/measure.py", "bench/crypto/classical.py"),
)


@dataclass(frozen=True)
class Job:
    image: Path
    backend: str
    scheme: str
    operation: str
    runs: int
    pool_capacity: int = POOL_CAPACITY


@dataclass
class Samples:
    cycles: list[int] = field(default_factory=list)
    attempts: list[int] = field(default_factory=list)
    stack: int = 0
    # A hash of every output, which the backends must share.
    outputs: str = ""

    @property
    def mean(self) -> float:
        return statistics.fmean(self.cycles)

    @property
    def sd(self) -> float:
        return statistics.stdev(self.cycles) if len(self.cycles) > 1 else 0.0

    def percentile(self, percent: int) -> int:
        """By nearest rank."""
        return sorted(self.cycles)[math.ceil(len(self.cycles) * percent / 100) - 1]

    def note(self, machine: Machine) -> None:
        self.cycles.append(machine.cost.cycles)
        self.stack = max(self.stack, machine.cost.stack)


def _wrong(job: Job, index: int) -> ToolError:
    case = f"{job.backend} {job.scheme} {job.operation}, case {index},"
    return ToolError(f"{case} gave a wrong result: run `make kat` to find the fault")


def _classical(job: Job, machine: Machine) -> Samples:
    samples = Samples()
    for index in range(job.runs):
        if not classical.run(machine, job.scheme, job.operation, index):
            raise _wrong(job, index)
        samples.note(machine)
    return samples


def _post_quantum(job: Job, machine: Machine) -> Samples:
    samples, outputs = Samples(), hashlib.sha256()
    measured = Workload(Crypto(machine), job.scheme, job.pool_capacity)
    # The host repeats each case. Its cached signing also tells the attempts of plain signing.
    reference = Workload(host(), job.scheme, job.pool_capacity)
    twin = "sign-cached" if job.operation in ("sign", "sign-dual") else job.operation
    start = host().target.allocate(0)
    for index in range(job.runs):
        outcome = measured.prepare(job.operation, index)()
        samples.note(machine)
        expected = reference.prepare(twin, index)()
        right = outcome.output == expected.output
        if job.operation in ("verify", "verify-cached"):
            right = outcome.output == b"\x01"
        elif job.operation == "sign-online":
            pk, message = reference.signing_inputs(0)[0], reference.signing_inputs(index)[2]
            right &= host().mldsa_verify(job.scheme, pk, message, CONTEXT, outcome.output)
        if not right:
            raise _wrong(job, index)
        outputs.update(outcome.output)
        if expected.attempts:
            samples.attempts.append(expected.attempts)
    host().target.release(start)
    samples.outputs = outputs.hexdigest()
    return samples


def measure(job: Job, fresh: bool = False) -> Samples:
    """Counts are exact, so those of an unchanged image are reused unless `fresh`."""
    machine = Pair(job.image)
    count = _classical if job.backend == "mbedtls" else _post_quantum
    inputs = (machine.image.digest, *list(asdict(job).values())[1:])
    return Samples(**remembered(CACHE, inputs, _METHOD, lambda: asdict(count(job, machine)), fresh))
