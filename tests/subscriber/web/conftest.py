import subprocess
import sys
from contextlib import ExitStack

import pytest

from tools.support.server import free_port


@pytest.fixture
def serve(site):
    """Starts `pqmqtt web`, and gives its address. It must end quietly."""

    def stop(process):
        process.terminate()
        assert (process.communicate()[1], process.returncode) == ("", 0)

    def start(*options):
        words = ["web", "--site", site, "--listen", f"127.0.0.1:{free_port()}", *options]
        process = subprocess.Popen(
            [sys.executable, "-m", "pqmqtt", *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        stack.callback(stop, process)
        start.process = process
        return process.stdout.readline().split()[1].rstrip("/")

    with ExitStack() as stack:
        yield start
