"""What `pip install` gives, outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.device import Device, sample
from tests.support.subscriber import Subscriber, pqmqtt
from tests.support.wire import Wire
from tools.support.paths import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-index", "--no-build-isolation"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("source")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run("git", *author, *step, cwd=folder)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_command_runs_a_site(source, origin, broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    requirement = f"git+{source.as_uri()}"
    if origin == "wheel":
        run(*PIP, "wheel", *OFFLINE, "--no-deps", source)
        [requirement] = tmp_path.glob("*.whl")

    # The dependencies are borrowed, to need no network. pip still checks their versions.
    venv.create("env", symlinks=True)
    [packages] = Path("env").resolve().glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run("env/bin/python", *PIP[1:], "install", *OFFLINE, requirement)
    origin = run("env/bin/python", "-c", "import pqmqtt; print(pqmqtt.__file__)")
    assert Path(origin.strip()).is_relative_to(packages)
    assert (packages / "pqmqtt" / "py.typed").exists()

    command, device = ["env/bin/pqmqtt"], Device("a")
    Path("a.pub").write_bytes(device.public_key)
    pqmqtt("init", "--site", "site", command=command)
    enroll = "enroll a --site site --public-key a.pub --key-id 1 --modes signed"
    pqmqtt(*enroll.split(), command=command)
    with Subscriber("site", broker, command=command) as subscriber, Wire(broker) as wire:
        wire.send(device, "signed", sample(7))
        assert subscriber.wait("sample")["count"] == 7
