"""The commands of a released manual still start the programs that they did."""

import subprocess
import sys

import pytest

from tools import FORMER_NAMES
from tools.support import paths


@pytest.mark.parametrize("name", FORMER_NAMES)
def test_a_former_name_loads_its_program(name):
    script = f"import runpy; print(runpy.run_module({name!r})['__file__'])"
    done = subprocess.run([sys.executable, "-c", script], cwd=paths.ROOT, capture_output=True)
    assert done.stdout.decode().strip() == str(paths.ROOT / "tools" / FORMER_NAMES[name]), done


def test_a_former_package_runs_as_a_command():
    command = [sys.executable, "-m", "tools.cycles", "--help"]
    assert subprocess.check_output(command, cwd=paths.ROOT).startswith(b"usage:")
