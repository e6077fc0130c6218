"""Builds the host's C targets (the top-level CMakeLists.txt), safely from several processes."""

import fcntl
import functools
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tools.support import paths
from tools.support.paths import ToolError

VARIANTS = {
    "release": ["-DCMAKE_BUILD_TYPE=RelWithDebInfo"],
    "sanitized": ["-DCMAKE_BUILD_TYPE=Debug", "-DPQMQTT_SANITIZE=ON", "-DPQMQTT_TESTS=ON"],
}


def run(command: Sequence[str | Path], env: dict[str, str] | None = None) -> str:
    """Runs a build step quietly. Its output is returned, or raised if it fails."""
    words = [str(word) for word in command]
    if shutil.which(words[0]) is None:
        raise ToolError(f"{words[0]} is not installed: run `make setup`")
    done = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env, check=False
    )
    if done.returncode != 0:
        raise ToolError(f"`{' '.join(words)}` failed:\n{done.stdout}")
    return done.stdout


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes out of a build folder."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(folder.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@functools.cache
def configure(variant: str) -> Path:
    """Configures a variant, once in a process, and returns its build folder."""
    folder = paths.BUILD / variant
    options = [*VARIANTS[variant], f"-DPQCLEAN_DIR={paths.pqclean() or ''}"]
    with locked(folder):
        run(["cmake", "-S", paths.ROOT, "-B", folder, "-GNinja", *options])
    return folder


def build(target: str, variant: str = "sanitized") -> Path:
    """Builds one executable, and returns its path."""
    folder = configure(variant)
    with locked(folder):
        run(["cmake", "--build", folder, "--target", target])
    return folder / "bin" / target
