"""Runs power_cuts.c."""

import json
import subprocess

from tests.system.faults.scale import require

GEOMETRIES = 6
TEARS = 6


def run(program, *arguments):
    words = list(map(str, arguments))
    done = subprocess.run([program, *words], capture_output=True, text=True)
    require(done.returncode == 0, f"power_cuts {' '.join(words)}: {done.stdout}{done.stderr}")
    return json.loads(done.stdout)
