"""Measures the whole AVR node through its handshakes, for docs/results/avr.md."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from tools.bench.crypto.measure import Samples
from tools.bench.crypto.results import Key, Results
from tools.emulators.avr import node
from tools.support import paths
from tools.support.markdown import splice, table
from tools.support.paths import ToolError

PAGE = paths.ROOT / "docs/results/avr.md"
RUNS = 5
FLASH_BYTES, RAM_BYTES = 48 * 1024, 6 * 1024
# As in modules/pqmqtt/port/avr/layout.h.
STORAGE = {"outbox": 2048, "state": 512, "provisioning image": 1536}


def handshakes(runs: int) -> Samples:
    """Every cycle awake, from the broker's SUBACK to the last byte of the first sealed frame."""
    samples = Samples()
    with tempfile.TemporaryDirectory() as folder, node.NodeStack(Path(folder)) as stack:
        board = stack.provision(["--interval", "3600", "--timeout", "60"])
        for _ in range(runs):
            board.until("console", text="^connected")
            before = board.ask("status")["cycles"]
            board.until("publish", topic="/up$", payload="^02")
            samples.cycles.append(board.ask("status")["cycles"] - before)
            board.until("console", text="^session")
            board.do("reset")
        samples.stack = board.ask("status")["stack_bytes"]
    return samples


def rows(runs: int) -> list[dict[str, Any]]:
    """The handshake's row of `make bench-avr`. Its stack and code are the whole program's."""
    key = Key("tuned", "ML-KEM-512", "handshake")
    results = Results({key: handshakes(runs)}, {key: node.build().flash_bytes})
    return [{**key._asdict(), **results.row(key)}]


def sizes(stack: int) -> str:
    program = node.build()
    flash = program.flash_bytes + sum(STORAGE.values())
    ram = program.static_bytes + stack
    parts: list[list[object]] = [
        ["program and variables", program.flash_bytes, program.static_bytes],
        ["stack, at its deepest", "", stack],
        *([name, size, ""] for name, size in STORAGE.items()),
        ["**left over**", FLASH_BYTES - flash, RAM_BYTES - ram],
        ["**an ATmega4808**", FLASH_BYTES, RAM_BYTES],
    ]
    return table(["bytes", "flash", "RAM"], parts, 1)


def main() -> None:
    try:
        text = sizes(handshakes(RUNS).stack)
        PAGE.write_text(splice(PAGE.read_text(), {"sizes": text}, "node"))
    except ToolError as error:
        sys.exit(f"error: {error}")
    print(text)


if __name__ == "__main__":
    main()
