import json
import subprocess

import pytest

from tests.support.subscriber import PATIENCE_S, Site, Subscriber
from tools.support import hostbuild
from tools.support.mosquitto import Mosquitto


class Gateway:
    """Runs a Linux publisher."""

    def __init__(self, program):
        self.program = program

    def command(self, image, *options):
        files = ["--image", image, "--storage", f"{image}.storage"]
        return [self.program, *map(str, [*files, "--json", *options])]

    def run(self, image, *options, text=b""):
        """Adds `events` and `errors`, the lines of its two outputs, to the result."""
        command = self.command(image, *options)
        done = subprocess.run(command, input=text, capture_output=True, timeout=PATIENCE_S)
        done.events = [json.loads(line) for line in done.stdout.splitlines()]
        done.errors = done.stderr.decode().splitlines()
        return done

    def start(self, image, *options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(self.command(image, *options), text=True, **pipes)


@pytest.fixture(scope="session")
def gateway():
    return Gateway(hostbuild.build("pqmqtt-publisher"))


@pytest.fixture(scope="module")
def broker():
    with Mosquitto() as running:
        yield running


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("gateway") / "site")


@pytest.fixture(scope="module")
def subscriber(site, broker):
    with Subscriber(site, broker) as running:
        yield running
