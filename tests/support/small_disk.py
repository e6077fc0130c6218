"""A copy of a site on a file system of its own, which a test can fill or make read-only."""

import subprocess
import sys

import pytest


def on_a_small_disk(site, disk, megabytes):
    """The words to put before a command, for which the new folder `disk` then holds `site/`."""
    disk.mkdir()
    mount = f'mount -t tmpfs -o size={megabytes}m none "$0"'
    script = f'{mount} && cp -r "$1" "$0/site" && shift && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, disk, site]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("this user may not mount a private tmpfs")
    return wrapper


def run_script(site, tmp_path, script):
    """Runs a shell script in which $SITE is such a copy, and `pq` is the command."""
    wrapper = on_a_small_disk(site, disk := tmp_path / "disk", 16)
    start = f"SITE={disk}/site; pq() {{ {sys.executable} -m pqmqtt $@; }}"
    command = [*wrapper, "sh", "-ec", f"{start}; {script}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
