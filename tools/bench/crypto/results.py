"""What one run of the benchmark found, and its CSV form."""

import csv
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tools.bench.crypto.builds import Size
from tools.bench.crypto.measure import Samples
from tools.emulators.cycles.workload import POOL_CAPACITY

COLUMNS = (
    *("backend", "scheme", "operation", "runs", "mean", "min", "max", "sd", "p95", "p99"),
    *("stack", "code", "cache", "pool", "commitment", "attempts", "setup", "idle"),
)
# Measured like operations, and reported as columns of the rows that need them.
PREPARATIONS = {
    "decaps-cached": ("cache-init",),
    "verify-cached": ("verify-cache-init",),
    "sign-cached": ("cache-init",),
    "sign-dual": ("cache-init",),
    "sign-online": ("cache-init", "commit"),
}


class Key(NamedTuple):
    backend: str
    scheme: str
    operation: str


@dataclass
class Results:
    samples: dict[Key, Samples] = field(default_factory=dict)
    # Has the keys of the CSV's rows, in their order.
    code: dict[Key, int] = field(default_factory=dict)
    cache_bytes: dict[Key, int] = field(default_factory=dict)
    commitment_bytes: dict[str, int] = field(default_factory=dict)
    # ML-DSA-44's online signing, by the pool's capacity.
    pools: dict[int, Samples] = field(default_factory=dict)
    sizes: dict[str, Size] = field(default_factory=dict)

    def baseline(self, key: Key) -> Samples | None:
        """The pqclean row that a tuned row is compared with."""
        return self.samples.get(Key("pqclean", key.scheme, key.operation.partition("-")[0]))

    def row(self, key: Key) -> dict[str, float]:
        """The numeric columns that apply to a row."""
        samples = self.samples[key]
        row: dict[str, float] = {
            "runs": len(samples.cycles),
            "mean": round(samples.mean),
            "min": min(samples.cycles),
            "max": max(samples.cycles),
            "sd": round(samples.sd),
            "p95": samples.percentile(95),
            "p99": samples.percentile(99),
            "stack": samples.stack,
            "code": self.code[key],
            "cache": 0,
            "pool": 0,
        }
        if samples.attempts:
            row["attempts"] = round(statistics.fmean(samples.attempts), 3)
        if key.operation in PREPARATIONS:
            row["cache"] = self.cache_bytes[key]
            setup = key._replace(operation=PREPARATIONS[key.operation][0])
            row["setup"] = round(self.samples[setup].mean)
        if key.operation == "sign-online":
            row["commitment"] = self.commitment_bytes[key.scheme]
            row["pool"] = POOL_CAPACITY * row["commitment"]
            commit = self.samples[key._replace(operation="commit")]
            row["idle"] = round(commit.mean * statistics.fmean(samples.attempts))
        return row

    def write_csv(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows({**key._asdict(), **self.row(key)} for key in self.code)
