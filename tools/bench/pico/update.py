"""What an update costs on the virtual Pico, by the method in docs/results/latency.md."""

import tempfile
from itertools import pairwise
from pathlib import Path

from tools import firmware
from tools.bench import footprint
from tools.emulators.vpico import updating
from tools.emulators.vpico.stack import Stack
from tools.support import markdown
from tools.support.paths import ToolError

IMAGE_BYTES = 200 * 1024


def _boot_s(stack: Stack) -> float:
    """From the power to the first sample, on a board that has had a session."""
    stack.pico.do("power-cut")
    start_us = stack.pico.until("boot")["time_us"]
    return float(stack.pico.until("conversion")["time_us"] - start_us) / 1e6


def _started(stack: Stack) -> None:
    stack.provision()
    stack.run_until(lambda: len(stack.heard("sample")) > 3)


def table() -> str:
    with (
        tempfile.TemporaryDirectory() as folder,
        Stack(firmware.build("rpi_pico"), Path(folder)) as stack,
    ):
        _started(stack)
        plain_s = _boot_s(stack)
    image = updating.build()
    code = updating.code_of(image, size=IMAGE_BYTES)
    data = updating.signed(image, updating.later(image, 1), code)
    with tempfile.TemporaryDirectory() as folder, Stack(image, Path(folder)) as stack:
        _started(stack)
        updating.order(stack, data)
        start, end = (
            stack.pico.until("console", 600, text=f"firmware .*: {phase}")["time_us"]
            for phase in ("downloading", "ready")
        )
        if updating.outcome(stack)["update"]["state"] != "updated":
            raise ToolError("the update failed: run the tests")
        taken = [each["time_us"] for each in stack.pico.seen("conversion")]
        stack.pico.run(2)
        longer_s = _boot_s(stack) - plain_s
    rows = [
        (f"download and check of {len(data) / 1024:.0f} KB, in s", (end - start) / 1e6, 20),
        (
            "longest time between two samples, in s",
            max(b - a for a, b in pairwise(taken)) / 1e6,
            15,
        ),
        ("an ordinary boot of that image, less a plain one, in s", longer_s, 1),
        ("RAM, in KB", footprint.flash_and_ram(image)[1] / 1024, 136),
    ]
    cells = [
        [what, f"{x:.2f}", f"< {most}", "met" if x < most else "MISSED"] for what, x, most in rows
    ]
    return markdown.table(["what", "emulated", "target", "verdict"], cells, 1)
