"""Kim and Seo's tables of ML-KEM and of the handshake, beside ours."""

import csv

from tools.bench.avr import bench
from tools.bench.crypto.tables import CLOCK_KHZ
from tools.emulators.cycles import MLKEM
from tools.studies.reproduce import figures
from tools.studies.reproduce.cells import difference, kilo, milliseconds, number, ratio
from tools.studies.reproduce.chhetri import millijoules
from tools.studies.reproduce.counting import Skipped
from tools.studies.reproduce.handshake import STEPS
from tools.studies.reproduce.sources import Sources
from tools.studies.reproduce.xiang_li import floor_ms
from tools.support.markdown import table
from tools.support.paths import ToolError

# The phases that match each half of the paper's table 8.
HALVES = {"request": ["message 1"], "response": ["message 2", "first frame"]}
# The ML-KEM keys and ciphertexts in a message: the paper's, by its figure 4, and ours.
CARRIED = {"message 1": ((2, 1), (1, 1)), "message 2": ((0, 2), (0, 2)), "first frame": None}


def avr(_: Sources) -> str:
    rows = []
    try:
        with bench.CSV.open(newline="", encoding="utf-8-sig") as file:
            ours = {(row["scheme"], row["operation"]): row for row in csv.DictReader(file)}
        for key, (cycles, stack) in bench.PAPER.items():
            if row := ours.get(key):
                deeper = difference(int(row["stack"]), stack) if stack else ""
                rows.append([*key, difference(int(row["mean"]), cycles), deeper])
    except FileNotFoundError:
        raise Skipped("there is no avr.csv: run `make bench-avr` first") from None
    except (KeyError, TypeError, ValueError, csv.Error):
        rows = []
    if not rows:
        raise ToolError(f"{bench.CSV} is damaged: run `make bench-avr` again")
    return table(["ours, emulated, against the paper", "operation", "cycles", "stack"], rows, 2)


def kem(sources: Sources) -> str:
    rows = []
    for (scheme, operation), (cycles, stack) in bench.PAPER.items():
        if ours := sources.samples("tuned", scheme, operation):
            counts = [kilo(cycles), kilo(ours.mean), ratio(cycles, ours.mean, 1)]
            rows.append([scheme, operation, *counts, stack, ours.stack])
    headers = ["scheme", "operation", "paper, AVR", "`tuned`, emulated", "ratio"]
    return table([*headers, "stack: paper", "ours"], rows, 2)


def totals(sources: Sources) -> str:
    phases = sources.handshakes["ML-KEM-512"]
    rows: list[list[object]] = []
    for half, (cycles, seconds, stack) in figures.KIM_SEO_HANDSHAKE.items():
        ours = sum(phases[name].cycles for name in HALVES[half])
        deepest = max(phases[name].stack for name in HALVES[half])
        for quantity, paper, value in (
            ("thousands of cycles", cycles, ours / 1000),
            ("milliseconds", 1000 * seconds, ours / CLOCK_KHZ),
            ("bytes of stack", stack, deepest),
        ):
            rows.append([half, quantity, number(paper), number(value), ratio(paper, value, 1)])
    paper, energy = figures.KIM_SEO_MILLIJOULES, millijoules(sum(phases[n].cycles for n in STEPS))
    rows.append(["both", "mJ, modelled", paper, number(energy, 2), ratio(paper, energy, 1)])
    return table(["half", "quantity", "paper, AVR", "ours, emulated", "ratio"], rows, 2)


def steps(sources: Sources) -> str:
    runs = sources.handshakes.values()
    rows = [
        ["start-up", "expand and check the keys, once", *(kilo(r["start-up"].cycles) for r in runs)]
    ]
    for phase, functions in STEPS.items():
        for step in functions.values():
            rows.append([phase, step, *(kilo(run[phase].steps[step]) for run in runs)])
        rest = [run[phase].cycles - sum(run[phase].steps.values()) for run in runs]
        rows.append([phase, "copy, wipe and the rest", *map(kilo, rest)])
    whole = [sum(run[phase].cycles for phase in STEPS) for run in runs]
    rows.append(["a handshake", "thousands of cycles", *map(kilo, whole)])
    rows.append(["a handshake", "milliseconds", *map(milliseconds, whole)])
    return table(["phase", "step, emulated", *sources.handshakes], rows, 2)


def sizes(sources: Sources) -> str:
    rows = []
    for scheme, phases in sources.handshakes.items():
        for phase, carried in CARRIED.items():
            paper, ours = (
                keys * MLKEM[scheme].ek + ciphertexts * MLKEM[scheme].ct
                for keys, ciphertexts in carried or ((0, 0), (0, 0))
            )
            frame = phases[phase].frame_bytes
            counts = [paper, ours, frame - ours, frame, number(floor_ms(frame), 1)]
            rows.append([scheme, phase, *counts])
    headers = ["scheme", "message", "ML-KEM bytes: paper, derived", "ours", "our other bytes"]
    return table([*headers, "our frame", "ms at 115,200 baud, modelled"], rows, 2)
