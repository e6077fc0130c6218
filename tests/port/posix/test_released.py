"""The released commit, built from git's history, beside today's code."""

import io
import json
import subprocess
import sys
import tarfile

import pytest

from tests.port.posix.conftest import Gateway
from tests.support.subscriber import COMMAND, Subscriber, export, pqmqtt
from tools.support import hostbuild, paths

RELEASE = "68524ce"
TREE = paths.BUILD / f"released-{RELEASE}"
THEIRS = ("env", f"PYTHONPATH={TREE / 'subscriber'}", *COMMAND)


@pytest.fixture(scope="module")
def released():
    """Its Linux publisher."""
    archive = subprocess.run(["git", "-C", paths.ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks the commit {RELEASE}: run `git fetch --unshallow`")
    with hostbuild.locked(TREE):
        if not (TREE / "build" / "build.ninja").exists():
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(TREE, filter="data")
            hostbuild.run(["cmake", "-S", TREE, "-B", TREE / "build", "-GNinja"])
        hostbuild.run(["cmake", "--build", TREE / "build", "--target", "pqmqtt-publisher"])
    where = hostbuild.run([*THEIRS[:2], sys.executable, "-c", "import pqmqtt; print(pqmqtt)"])
    assert str(TREE) in where
    return Gateway(TREE / "build" / "bin" / "pqmqtt-publisher")


def provision(command, site, broker, *options):
    image = site.with_name("shed.bin")
    pqmqtt("init", "--site", site, command=command)
    where = ("--site", site, "--broker", broker.url, "--output", image)
    pqmqtt("provision", "shed", *where, *options, command=command)
    return image


def lines(values):
    return "".join(f"temperature={value}\n" for value in values).encode()


def stored(rows):
    return [(row["readings"][0]["value"], row["signed"]) for row in rows]


@pytest.mark.parametrize("ours", ["publisher", "subscriber"])
def test_samples_commands_and_a_rotation_pass_between_them(
    released, gateway, broker, tmp_path, ours
):
    publisher, command = (gateway, THEIRS) if ours == "publisher" else (released, COMMAND)
    image = provision(command, site := tmp_path / "site", broker)
    with Subscriber(site, broker, command=command) as subscriber:
        with publisher.start(image) as running:
            for count, order in enumerate([("send", "--qos", 2), ("rotate",), ()], 1):
                print(f"temperature={count}", file=running.stdin, flush=True)
                subscriber.wait_for(count, "sample")
                if order:
                    done = pqmqtt(*order, "shed", "--site", site, "--json", command=command)
                    assert json.loads(done.stdout)["state"] == "done"
            running.communicate()
        assert running.returncode == 0
        assert [each["qos"] for each in subscriber.of("sample")] == [1, 2, 2]
        assert not subscriber.of("rejected", "conflict")
    rows = export(site)
    assert stored(rows) == [(1, True), (2, True), (3, True)]
    assert [row["key_id"] for row in rows] == [1, 1, 2]


def test_its_site_image_and_storage_file_go_on_under_todays_code(
    released, gateway, broker, tmp_path
):
    image = provision(THEIRS, site := tmp_path / "site", broker)
    with Subscriber(site, broker, command=THEIRS):
        assert released.run(image, text=lines([1])).returncode == 0
    assert released.run(image, "--wait", 1, text=lines([2, 3])).returncode == 1

    with Subscriber(site, broker) as subscriber:
        assert gateway.run(image, text=lines([4])).returncode == 0
        assert not subscriber.of("rejected", "conflict")
    assert stored(export(site)) == [(value, True) for value in (1, 2, 3, 4)]
    assert export(site, "gaps") == []
