"""Checks protocol.pml with Spin, and shows that breaking any of its rules is noticed."""

import os
import re
import subprocess
from pathlib import Path

import pytest

MODEL = Path(__file__).with_name("protocol.pml")
SOAK = os.environ.get("SOAK") == "1"

SMALL = {"HELLOS": 2, "SESSIONS": 2, "SAMPLES": 2, "RESTARTS": 2, "SEALED": 1}
LARGE = SMALL | {"HELLOS": 3, "SESSIONS": 3, "RESTARTS": 3}

DEADLOCK = "invalid end state"

# Each flaw, and the check that must catch it.
FLAWS = {
    "MESSAGE_1_CONFIRMS": "device_agrees",
    "SAMPLES_BEFORE_REPLY": "subscriber_agrees",
    "OLDER_HANDSHAKES_STAY": "session_is_newest",
    "BLANK_DEVICE_REPEATS_MESSAGE_1": "session_is_fresh",
    "RECEIPT_BEFORE_COMMIT": "freed_is_committed",
    "RECEIPT_IGNORES_BOOT": "freed_is_committed",
    "REPLY_BEFORE_COMMIT": "number_is_unique",
    "BOOT_IGNORES_OUTBOX": "number_is_unique",
    "PROBES_FOR_EVER": DEADLOCK,
    "NO_SECOND_MESSAGE_1": DEADLOCK,
}


def search(folder, definitions, *, large=False):
    """Builds Spin's verifier for one configuration, and returns its report."""
    steps = [
        ["spin", *(f"-D{name}={value}" for name, value in definitions.items()), "-a", MODEL],
        # Partial order reduction is not sound with `provided`.
        ["cc", "-w", "-O2" if large else "-O0", "-DSAFETY", "-DNOREDUCE", "-DMEMLIM=8000", "pan.c"],
        ["./a.out", "-n", "-w26" if large else "-w20"],
    ]
    for step in steps:
        done = subprocess.run(step, cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("mode", ["sealed", "signed"])
def test_the_protocol_holds(mode, tmp_path, record_property):
    bounds = (LARGE if SOAK else SMALL) | {"SEALED": int(mode == "sealed")}
    report = search(tmp_path, bounds, large=SOAK)
    assert "errors: 0" in report, report
    assert not re.search("not completed|too small|MEMLIM|out of memory", report), report
    record_property(f"states, {mode}", int(float(re.search(r"(\S+) states, stored", report)[1])))


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_planted_flaw_is_caught(flaw, tmp_path):
    report = search(tmp_path, SMALL | {f"FLAW_{flaw}": 1})
    assert re.search(f"pan:1: (assertion violated )?{FLAWS[flaw]}", report), report
