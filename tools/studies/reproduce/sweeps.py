"""The runs of `pqmqtt measure` behind Xiang and Li's tables, and how to find a cell in them."""

import hashlib
import subprocess
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pqmqtt._lab import runs
from pqmqtt._lab.runs import Figure, Manifest, Result
from tools.studies.reproduce.counting import OUTPUT
from tools.support import paths
from tools.support.paths import ToolError

RUNS = OUTPUT / "runs"
_SIGNATURES = "--signature ECDSA-P256,ML-DSA-44,ML-DSA-65,ML-DSA-87"
_OTHERS = "--signature ECDSA-P256,ML-DSA-65,ML-DSA-87"
_USUAL = "--mode signed --signature ML-DSA-44"
# A low rate, so that a busy host builds up no queue.
_HOST = "--rate 10 --samples 50 --warm-up 5 --handshakes 0"
# The paper's link. The virtual Pico is slow, so it gets fewer cells, and fewer samples.
_PICO = "--baud 115200 --rate 1 --warm-up 1 --handshakes 0"
SWEEPS = {
    "host": [
        f"{_HOST} --mode plain,signed {_SIGNATURES} --qos 1 --payload 10,50,100",
        f"{_HOST} --mode signed {_SIGNATURES} --qos 0,2 --payload 50",
        f"{_HOST} {_USUAL} --qos 1 --payload 50 --batch 5,10",
    ],
    "rpi_pico": [
        f"{_PICO} --samples 10 --mode signed {_SIGNATURES} --qos 1 --payload 50",
        f"{_PICO} --samples 10 {_USUAL} --qos 1 --payload 10,100",
        f"{_PICO} --samples 10 --mode signed {_OTHERS} --qos 1 --payload 10,100",
        f"{_PICO} --samples 10 {_USUAL} --qos 0,2 --payload 50",
        f"{_PICO} --samples 30 {_USUAL} --qos 1 --payload 50 --batch 10",
    ],
}


def _unmeasured(folder: Path, statuses: Collection[str]) -> bool:
    """Whether a cell of the run lacks a result with one of these statuses."""
    if not (folder / runs.MANIFEST).exists():
        return True
    found = runs.read(folder)
    return sum(each.status in statuses for each in found.results) < len(found.manifest.cells)


def run(targets: Sequence[str] = tuple(SWEEPS)) -> list[Path]:
    """A finished run is kept, and any other is resumed."""
    folders = []
    for target in targets:
        if target != "host" and paths.zephyr_base() is None:
            continue
        for sweep in SWEEPS[target]:
            folder = RUNS / f"{target}-{hashlib.sha256(sweep.encode()).hexdigest()[:8]}"
            folders.append(folder)
            command = ["measure", "--target", target, "--output", str(folder), *sweep.split()]
            if _unmeasured(folder, ["done"]):
                # Its exit status is 1 for a failed cell too, which the tables show with its reason.
                subprocess.run([sys.executable, "-m", "pqmqtt", *command], check=False)
            if _unmeasured(folder, ["done", "impossible", "failed"]):
                raise ToolError(f"`pqmqtt {' '.join(command)}` stopped: see its error above")
    return folders


class Setting(NamedTuple):
    """What the paper varies. No signature means the mode `plain`, and any other `signed`."""

    signature: str
    payload: int = 50
    qos: int = 1
    batch: int = 1


@dataclass
class Source:
    """The cells of one target, link and backend. Figures of two sources never meet in a number."""

    label: str
    baud: int
    manifest: Manifest
    results: dict[Setting, Result] = field(default_factory=dict)

    def figure(self, setting: Setting, name: str) -> Figure | None:
        return self.results[setting].figures.get(name) if setting in self.results else None


def read(folders: Sequence[Path]) -> list[Source]:
    """Of two runs of one cell, the later counts, unless only the earlier is done."""
    sources: dict[str, Source] = {}
    for each in map(runs.read, folders):
        for result in each.results:
            cell = result.cell
            if cell.mode not in ("plain", "signed"):
                continue
            parts = [each.manifest.target, each.manifest.time_base]
            parts += [f"{cell.baud:,} baud"] if cell.baud else []
            parts += [cell.backend] if cell.backend != "tuned" else []
            parts += [cell.signing] if cell.signing == "online" else []
            label = ", ".join(dict.fromkeys(parts))
            found = sources.setdefault(label, Source(label, cell.baud, each.manifest)).results
            setting = Setting(cell.signature, cell.payload, cell.qos, cell.batch)
            if result.status == "done" or setting not in found:
                found[setting] = result
    return list(sources.values())
