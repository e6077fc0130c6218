"""Each failure of the Linux publisher is one line, with a cause and a remedy."""

import pytest

from tools.support.mosquitto import Mosquitto


@pytest.fixture(scope="module")
def image(site, broker):
    return site.provision("a", broker).read_bytes()


def fails(done, status, words):
    (line,) = done.errors
    return done.returncode == status and words in line and line.count(": ") >= 2


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (None, "No such file"),
        (lambda image: b"", "no provisioning image"),
        (lambda image: image[:-1], "damaged"),
        (lambda image: b"UF2\n" + image, "for a Pico"),
    ],
    ids=["missing", "empty", "cut", "uf2"],
)
def test_a_bad_image(gateway, image, tmp_path, change, words):
    path = tmp_path / "a.bin"
    if change:
        path.write_bytes(change(image))
    assert fails(gateway.run(path), 1, words)
    assert not (tmp_path / "a.bin.storage").exists()


def test_another_file_is_never_taken_for_storage(gateway, image, tmp_path):
    path, storage = tmp_path / "a.bin", tmp_path / "a.bin.storage"
    path.write_bytes(image)
    storage.write_bytes(bytes(1 << 16))
    assert fails(gateway.run(path), 1, "not a storage file")
    assert storage.read_bytes() == bytes(1 << 16)
    assert fails(gateway.run(path, "--storage", tmp_path / "no" / "folder"), 1, "cannot open")


@pytest.mark.parametrize("options", [["--count", "x"], ["--outbox", 4], ["--what"], ["--wait"]])
def test_wrong_usage(gateway, options):
    done = gateway.run("absent", *options)
    assert (done.returncode, len(done.errors)) == (2, 1)
    assert options[0] in done.errors[0]


def test_broker_trouble_is_said_once_and_storage_is_private_and_locked(gateway, site):
    with Mosquitto(users={"b": "right"}) as broker:
        image = site.provision("b", broker)
        broker.stop()
        with gateway.start(image) as process:
            try:
                assert "cannot be reached: check" in process.stderr.readline()
                assert fails(gateway.run(image), 1, "another publisher")
                broker.start()
                assert "refused the login: check" in process.stderr.readline()
            finally:
                process.terminate()
            assert process.stderr.read() == ""
    assert image.with_name("b.bin.storage").stat().st_mode & 0o777 == 0o600
