"""What to measure: the cells of a sweep, and the method that they share."""

import itertools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from pqmqtt._errors import UsageError
from pqmqtt._lab.runs import Cell, TimeBase
from pqmqtt._protocol import frames
from pqmqtt._protocol.crypto import SIGNATURE_SETS

ECDSA = "ECDSA-P256"
AXES = tuple(each.name for each in fields(Cell))
MOST_CELLS = 10_000

_UNSIGNED = ("plain", "sealed")
# A sample's two TLV headers and its boot, count and time; and a frame's headers and tag.
_SAMPLE_BYTES, _FRAME_BYTES = 22, 50


class Target(NamedTuple):
    """`patience_s` is of the host's time."""

    time_base: TimeBase
    rate: float
    baud: int
    patience_s: float
    note: str


TARGETS = {
    "host": Target(
        "host",
        100,
        0,
        30,
        "Measured on a host: the Linux publisher, Mosquitto and the subscriber share one machine. "
        "The queue stage includes syncing each sample to disk.",
    ),
    "native_sim": Target(
        "emulated",
        50,
        0,
        30,
        "native_sim computes in no simulated time, so its times show only waiting, in whole "
        "milliseconds. The handshake's time and the sustained rate are only the wait for the "
        "host's answers. Its sizes and counts are exact.",
    ),
    "rpi_pico": Target(
        "emulated",
        2,
        921_600,
        120,
        "Emulated on the virtual Pico, with an estimated flash cache and assumed modem delays. "
        "The handshake's time and the sustained rate include waiting for the host's answers.",
    ),
    "board": Target(
        "board", 2, 0, 120, "Measured on a device that was not started here, through its broker."
    ),
}

DEFAULT_AXES: Mapping[str, Sequence[Any]] = {
    "mode": ("plain", "sealed", "signed-sealed"),
    "signature": tuple(SIGNATURE_SETS),
    "kem": ("ML-KEM-768",),
    "backend": ("tuned",),
    "signing": ("",),
    "qos": (0, 1, 2),
    "payload": (10, 50, 100),
    "batch": (1,),
}


@dataclass(frozen=True)
class Method:
    samples: int = 200
    warm_up: int = 20
    handshakes: int = 5
    resend: bool = True
    sustained: bool = True
    timeout: float = 5.0
    delay: float = 0.0
    loss: float = 0.0
    disconnect: float = 0.0
    proxy: str = "device"
    seed: int = 1

    @property
    def impaired(self) -> bool:
        return bool(self.delay or self.loss or self.disconnect)


class Device(NamedTuple):
    """The settings that no command changes: the enrolment's two, and the build's three."""

    signature: str
    kem: str
    backend: str
    signing: str
    baud: int


def _usual_signing(backend: str) -> str:
    return "packed" if backend == "pqclean" else "cached"


def plan(target: str, chosen: Mapping[str, Sequence[Any]]) -> tuple[Cell, ...]:
    """Every combination, once. Those that differ only in a setting with no effect are one."""
    usual = {"rate": [float(TARGETS[target].rate)], "baud": [TARGETS[target].baud]}
    axes: dict[str, Any] = {**DEFAULT_AXES, **usual, **chosen}
    found: dict[Cell, None] = {}
    for values in itertools.product(*(axes[name] for name in AXES)):
        cell = Cell(*values)
        if cell.mode in _UNSIGNED:
            cell = replace(cell, signature="")
        signing = cell.signing or _usual_signing(cell.backend)
        found[replace(cell, signing=signing if cell.signature in SIGNATURE_SETS else "")] = None
        if len(found) > MOST_CELLS:
            raise UsageError(f"the sweep has over {MOST_CELLS:,} cells: give fewer values")
    return tuple(found)


def obstacle(cell: Cell) -> str | None:
    """Why no device can measure the cell."""
    if cell.backend == "pqclean" and cell.signing not in ("", "packed"):
        return f"the pqclean backend has no {cell.signing} signing"
    if cell.signature == ECDSA and cell.mode == "sign-later":
        return "ECDSA is a baseline for the modes signed and signed-sealed alone"
    signature = SIGNATURE_SETS.get(cell.signature)
    size = _FRAME_BYTES + cell.batch * (_SAMPLE_BYTES + cell.payload)
    if size + (signature.signature_bytes if signature else 64) > frames.MAX_UPLINK:
        return f"{cell.batch} such samples do not fit a frame of {frames.MAX_UPLINK:,} bytes"
    return None


def by_device(planned: Sequence[Cell], seed: int) -> dict[Device, list[int]]:
    """The cells' numbers, in a seeded order, so that a drift of the machine favours no setting.

    A cell with no ML-DSA signature shares the device of the first that has one.
    """
    groups: dict[Device, list[int]] = {}
    hosts: dict[tuple[str, str, int], Cell] = {}
    for cell in planned:
        if cell.signing and not obstacle(cell):
            hosts.setdefault((cell.kem, cell.backend, cell.baud), cell)
    for number in random.Random(seed).sample(range(len(planned)), len(planned)):
        cell = planned[number]
        usual = Cell("", "ML-DSA-44", signing=_usual_signing(cell.backend))
        like = cell if cell.signing else hosts.get((cell.kem, cell.backend, cell.baud), usual)
        device = Device(like.signature, cell.kem, cell.backend, like.signing, cell.baud)
        groups.setdefault(device, []).append(number)
    return groups
