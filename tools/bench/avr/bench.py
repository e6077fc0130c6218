"""Counts ML-KEM's cycles, stack and code on the AVR, into build/bench/avr.csv."""

import argparse
import csv
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tools.bench.avr import node_bench, reductions
from tools.bench.crypto.measure import Samples
from tools.bench.crypto.results import COLUMNS, Key, Results
from tools.emulators.avr import streamed
from tools.emulators.avr.build import only_for
from tools.emulators.avr.simulator import Simulator, flash_bytes
from tools.emulators.avr.workload import operations
from tools.emulators.cycles import MLKEM, load
from tools.support import paths
from tools.support.markdown import splice, table
from tools.support.mosquitto import find_tool
from tools.support.paths import ToolError

CSV = paths.BUILD / "bench" / "avr.csv"
PAGE = paths.ROOT / "docs/results/avr.md"
RUNS = 20
Row = Mapping[str, Any]


class Paper(NamedTuple):
    cycles: int
    stack: int | None = None


# Kim and Seo's Tables 7 and 8: tables in flash, but for the row with the hash made ahead.
PAPER = {
    ("ML-KEM-512", "keygen"): Paper(5_290_000, 2220),
    ("ML-KEM-512", "encaps"): Paper(7_385_000, 2308),
    ("ML-KEM-512", "decaps"): Paper(6_763_000, 2324),
    ("ML-KEM-512", "stream-encaps"): Paper(6_402_000, 3808),
    ("ML-KEM-512", "handshake"): Paper(31_800_000),
    ("ML-KEM-768", "keygen"): Paper(8_608_000, 2736),
    ("ML-KEM-768", "encaps"): Paper(11_169_000, 2808),
    ("ML-KEM-768", "decaps"): Paper(10_250_000, 2824),
    ("ML-KEM-768", "stream-encaps"): Paper(9_694_000, 4308),
    ("ML-KEM-1024", "keygen"): Paper(13_640_000, 3256),
    ("ML-KEM-1024", "encaps"): Paper(16_946_000, 3328),
    ("ML-KEM-1024", "decaps"): Paper(15_773_000, 3352),
    ("ML-KEM-1024", "stream-encaps"): Paper(14_974_000, 4828),
}
# Their Tables 4 and 5, with tables in flash.
PAPER_REDUCTIONS = {"table32": 27, "montgomery": 32, "table16": 11}
PAPER_KERNELS = {"pqc_mlkem_ntt": 62_204, "pqc_mlkem_inverse_ntt": 72_398}


def measure(scheme: str, runs: int) -> list[Row]:
    build, results = only_for(scheme), Results()
    simulator = Simulator(build.link())
    host = load(streamed.ON_HOST).target
    for index in range(runs):
        expected = operations(host, host, scheme, index)
        for operation, call in operations(simulator, host, scheme, index).items():
            if call() != expected[operation]():
                raise ToolError(f"{scheme} {operation} gave a wrong result: run `make kat`")
            samples = results.samples.setdefault(Key("tuned", scheme, operation), Samples())
            samples.cycles.append(simulator.cost.cycles)
            samples.stack = max(samples.stack, simulator.cost.stack)
    for key in results.samples:
        symbol = f"pqc_mlkem_{key.operation.replace('-', '_')}"
        results.code[key] = flash_bytes(build.link(only=[symbol]))
    return [{**key._asdict(), **results.row(key)} for key in results.code]


def verdicts(rows: Sequence[Row]) -> Iterator[tuple[bool, str]]:
    """The targets are the paper's figures for ML-KEM-512. The slowest run must meet them."""
    for row in rows:
        paper = PAPER.get((row["scheme"], row["operation"]))
        if paper is None or row["scheme"] != "ML-KEM-512":
            continue
        name = f"{row['scheme']} {row['operation']}"
        yield row["max"] < paper.cycles, f"{name}: {row['max']:,} cycles, under {paper.cycles:,}"
        if paper.stack:
            text = f"{name}: {row['stack']:,} bytes of stack, at most {paper.stack:,}"
            yield row["stack"] <= paper.stack, text


def _operations(rows: Sequence[Row]) -> str:
    def cells(row: Row) -> list[object]:
        paper = PAPER.get((row["scheme"], row["operation"]), Paper(0))
        mean, slowest = (round(row[column] / 1000) for column in ("mean", "max"))
        cycles = [mean, slowest, paper.cycles // 1000 or ""]
        sizes = [row["stack"], paper.stack or "", row["code"]]
        return [row["scheme"], f"`{row['operation']}`", *cycles, *sizes]

    headers = ["mean, k cycles", "slowest", "the paper's", "stack, B", "the paper's", "flash, B"]
    return table(["set", "operation", *headers], map(cells, rows), 2)


def _reductions() -> str:
    simulator = reductions.start()
    rows = [
        [
            each.name,
            each.bits,
            reductions.cycles(simulator, each),
            PAPER_REDUCTIONS.get(each.symbol, ""),
            each.table_bytes,
        ]
        for each in reductions.REDUCTIONS
    ]
    return table(["reduction", "input bits", "cycles", "the paper's", "tables, B"], rows, 1)


def _kernels() -> str:
    simulator = Simulator(only_for("ML-KEM-512").link())
    f, zetas = bytes(512), simulator.address("pqc_mlkem_zetas") + 128
    calls = {
        "Keccak-f[1600]": ("pqc_keccak_permute", ()),
        "NTT": ("pqc_mlkem_ntt", ()),
        "inverse NTT": ("pqc_mlkem_inverse_ntt", ()),
        "product of two polynomials, added to a third": ("pqc_mlkem_multiply", (f, f, zetas, 256)),
    }
    rows = []
    for name, (symbol, arguments) in calls.items():
        simulator.call(symbol, bytearray(f), *arguments)
        rows.append([name, simulator.cost.cycles, PAPER_KERNELS.get(symbol, "")])
    return table(["kernel", "cycles", "the paper's"], rows, 1)


def _handshake_obstacle() -> str | None:
    """The handshake alone needs the modem's model and a broker."""
    if shutil.which("node") is None:
        return "node is not installed: run `make setup`, or install Node.js"
    try:
        find_tool("mosquitto")
    except ToolError as error:
        return str(error)
    return None


def run(runs: int, docs: bool) -> bool:
    """Returns whether no target was missed."""
    obstacle = _handshake_obstacle()
    if docs and obstacle:
        raise ToolError(f"--docs needs every row, and {obstacle}")
    rows = [row for scheme in MLKEM for row in measure(scheme, runs)]
    if not obstacle:
        rows += node_bench.rows(min(runs, node_bench.RUNS))
    CSV.parent.mkdir(parents=True, exist_ok=True)
    with CSV.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    sections = {"operations": _operations(rows), "kernels": _kernels(), "reductions": _reductions()}
    print(*sections.values(), "", sep="\n\n", end="")
    if docs:
        PAGE.write_text(splice(PAGE.read_text(), sections, "bench-avr"))
    results = list(verdicts(rows))
    for met, text in results:
        print(f"{'met' if met else 'MISSED':6} {text}")
    if obstacle:
        print(f"skipped the handshake and its target: {obstacle}")
    print(f"Emulated cycles, written to {CSV}")
    return all(met for met, _ in results)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.bench.avr.bench", description=__doc__)
    usage = f"cases of each operation (default: {RUNS})"
    parser.add_argument("--runs", type=int, default=RUNS, metavar="N", help=usage)
    parser.add_argument(
        "--docs", action="store_true", help=f"also rewrite docs/results/{PAGE.name}"
    )
    options = parser.parse_args(arguments)
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if options.docs and options.runs != RUNS:
        parser.error("--docs takes its figures from a full run: drop --runs")
    try:
        return 0 if run(options.runs, options.docs) else 1
    except ToolError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
