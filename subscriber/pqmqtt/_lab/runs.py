"""Reads and writes a run: the folder that docs/guide/measuring.md describes.

A cell's rows go to samples.csv first, and its line in cells.jsonl then commits them. So a reader
sees only finished cells, and a writer that resumes cuts off the rest.
"""

import csv
import fcntl
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import IO, Any, Literal, Self, TypeVar

from pqmqtt import _files
from pqmqtt._errors import Error

FORMAT = "pqmqtt-run"
VERSION = 1

MANIFEST, CELLS, SAMPLES = "manifest.json", "cells.jsonl", "samples.csv"

TimeBase = Literal["host", "emulated", "board"]
Status = Literal["done", "impossible", "failed"]

DEVICE_STAGES = ("queue", "sign", "seal", "send")
HOST_STAGES = ("open", "verify", "commit")
STAGES = (*DEVICE_STAGES, "network", *HOST_STAGES)

_T = TypeVar("_T")


@dataclass(frozen=True)
class Cell:
    """One combination of settings. A setting that has no effect in the cell is empty, or 0."""

    mode: str
    signature: str = ""
    kem: str = "ML-KEM-768"
    backend: str = "tuned"
    signing: str = ""
    qos: int = 1
    payload: int = 10
    batch: int = 1
    rate: float = 1.0
    baud: int = 0

    @property
    def label(self) -> str:
        parts = [self.mode, self.signature, self.kem, self.backend, self.signing]
        parts += [f"QoS {self.qos}", f"{self.payload} B", f"batch {self.batch}", f"{self.rate:g}/s"]
        return ", ".join(filter(None, [*parts, f"{self.baud} baud" if self.baud else ""]))


@dataclass(frozen=True)
class Figure:
    """`low` and `high` are its 95% confidence interval. None is an end that is not known."""

    value: float
    unit: str
    time_base: TimeBase | None = None
    low: float | None = None
    high: float | None = None
    n: int | None = None


@dataclass(frozen=True)
class Result:
    """`number` is the cell's place in the manifest. `reason` says why it is not done."""

    number: int
    cell: Cell
    status: Status
    reason: str = ""
    figures: Mapping[str, Figure] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Row:
    """A delivered sample, by its first copy. None is a value that is not known."""

    index: int
    due_ms: float
    bytes: int
    frame_samples: int
    frame_place: int
    latency_ms: float | None = None
    clock_error_ms: float | None = None
    queue_ms: float | None = None
    sign_ms: float | None = None
    seal_ms: float | None = None
    send_ms: float | None = None
    network_ms: float | None = None
    open_ms: float | None = None
    verify_ms: float | None = None
    commit_ms: float | None = None
    attempts: int | None = None


@dataclass(frozen=True)
class Manifest:
    target: str
    time_base: TimeBase
    seed: int
    created: str
    cells: tuple[Cell, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    machine: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


_CELL_COLUMNS = tuple(each.name for each in fields(Cell))
_ROW_COLUMNS = tuple(each.name for each in fields(Row))
_WHOLE = {"index", "bytes", "frame_samples", "frame_place", "attempts"}
COLUMNS = ("cell", "time_base", *_CELL_COLUMNS, *_ROW_COLUMNS)


def _make(kind: type[_T], known: Mapping[str, Any], **parsed: Any) -> _T:
    """A later release may add fields without raising the version."""
    names = vars(kind)["__dataclass_fields__"]
    return kind(**{name: known[name] for name in names if name in known} | parsed)


def _damaged(path: Path) -> Error:
    return Error(f"{path} is damaged: restore it, or measure again into a new folder")


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise Error(f"{folder} is not a run: name a folder that `pqmqtt measure` wrote")
    try:
        known = json.loads(_files.decode(path.read_bytes()) or "")
        if known["format"] != FORMAT:
            raise _damaged(path)
        if known["version"] > VERSION:
            raise Error(f"{folder} is a run of version {known['version']}: upgrade pqmqtt")
        cells = tuple(_make(Cell, cell) for cell in known["cells"])
        return _make(Manifest, known, cells=cells, notes=tuple(known.get("notes", ())))
    except (ValueError, KeyError, TypeError):
        raise _damaged(path) from None


def _read_results(folder: Path) -> tuple[dict[int, Result], int, int]:
    """The last result of each cell, and how many bytes of the two files are committed."""
    results: dict[int, Result] = {}
    cells_end = samples_end = 0
    path = folder / CELLS
    for line in path.read_bytes().splitlines(keepends=True) if path.exists() else ():
        if not line.endswith(b"\n"):
            break
        try:
            known = json.loads(line)
            result = _make(
                Result,
                known,
                cell=_make(Cell, known["cell"]),
                figures={name: _make(Figure, each) for name, each in known["figures"].items()},
                warnings=tuple(known["warnings"]),
            )
            samples_end = int(known["samples_end"])
        except (ValueError, KeyError, TypeError, AttributeError):
            raise _damaged(path) from None
        results[result.number] = result
        cells_end += len(line)
    return results, cells_end, samples_end


@dataclass(frozen=True)
class Run:
    """`results` are in the manifest's order, and lack the cells that were never reached."""

    folder: Path
    manifest: Manifest
    results: tuple[Result, ...]

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Streams the rows of finished cells, each with its cell's number."""
        done = {result.number for result in self.results if result.status == "done"}
        path = self.folder / SAMPLES
        with path.open(encoding="utf-8-sig", newline="") as file:
            try:
                # A line with no end was being written when the sweep stopped.
                for known in csv.DictReader(line for line in file if line.endswith("\n")):
                    if (number := int(known["cell"])) in done:
                        values = {
                            name: (int if name in _WHOLE else float)(known[name])
                            for name in _ROW_COLUMNS
                            if known.get(name)
                        }
                        yield number, _make(Row, values)
            except (ValueError, KeyError, TypeError, csv.Error):
                raise _damaged(path) from None


def read(folder: Path) -> Run:
    manifest = _read_manifest(folder)
    results, _, _ = _read_results(folder)
    return Run(folder, manifest, tuple(results[number] for number in sorted(results)))


def _lock(file: IO[bytes], folder: Path) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Error(f"another sweep is writing to {folder}: wait for it to end") from None


def discard(folder: Path) -> None:
    """Removes a run's own files, and nothing that belongs to no run."""
    if (folder / MANIFEST).exists():
        _read_manifest(folder)
        with (folder / CELLS).open("ab") as cells:
            _lock(cells, folder)
            for name in CELLS, SAMPLES, MANIFEST:
                (folder / name).unlink(missing_ok=True)


def _text(value: object) -> object:
    """Three decimals of a millisecond are the microseconds that the clocks give."""
    return f"{value:.3f}" if isinstance(value, float) else value


class Writer:
    """Starts a run in `folder`, or goes on with the one that is there and keeps its manifest."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        if not (folder / MANIFEST).exists():
            for name in (CELLS, SAMPLES):
                if (folder / name).exists():
                    raise Error(f"{folder / name} belongs to no run: choose another folder")
            known = {"format": FORMAT, "version": VERSION} | asdict(manifest)
            _files.write_new(folder / MANIFEST, json.dumps(known, indent=1).encode() + b"\n", 0o644)
        self.manifest = _read_manifest(folder)
        self._cells = (folder / CELLS).open("ab")
        self._samples = (folder / SAMPLES).open("ab")
        try:
            self._resume()
        except BaseException:
            self.close()
            raise

    def _resume(self) -> None:
        _lock(self._cells, self.folder)
        self.results, cells_end, self._samples_end = _read_results(self.folder)
        if self._samples.tell() < self._samples_end:
            raise _damaged(self.folder / SAMPLES)
        self._cells.truncate(cells_end)
        self._samples.truncate(self._samples_end)
        if self._samples_end == 0:
            self._samples_end = self._samples.write(",".join(COLUMNS).encode() + b"\n")
            self._samples.flush()

    def add(self, result: Result, rows: Iterable[Row] = ()) -> None:
        """When it returns, the cell is on disk. One that is not done may be added again."""
        self._samples.truncate(self._samples_end)
        lead = [result.number, self.manifest.time_base, *asdict(result.cell).values()]
        for row in rows:
            line = io.StringIO()
            values = [_text(getattr(row, name)) for name in _ROW_COLUMNS]
            csv.writer(line, lineterminator="\n").writerow(lead + values)
            self._samples.write(line.getvalue().encode())
        self._samples.flush()
        os.fsync(self._samples.fileno())
        end = os.fstat(self._samples.fileno()).st_size
        known = asdict(result) | {"samples_end": end}
        self._cells.write(json.dumps(known, allow_nan=False).encode() + b"\n")
        self._cells.flush()
        os.fsync(self._cells.fileno())
        self._samples_end, self.results[result.number] = end, result

    def close(self) -> None:
        self._cells.close()
        self._samples.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
