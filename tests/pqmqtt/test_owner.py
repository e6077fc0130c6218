"""An outbox is bound to its device's name and site."""

import errno

import pytest

from pqmqtt._cli import main
from tests.pqmqtt.pair import READING
from tests.system.faults.test_format import make_ends, make_flash


def image_of(folder, site, name, *options):
    where = ["--site", str(folder / site)]
    if not (folder / site).exists():
        assert main(["init", *where]) == 0
    output = folder / "new.bin"
    output.unlink(missing_ok=True)
    where += ["--broker", "mqtt://127.0.0.1:1883", "--output", str(output)]
    assert main(["provision", name, *where, *options]) == 0
    return output.read_bytes()


@pytest.fixture
def pair(make_pair):
    """Its outbox holds three samples."""
    pair = make_pair(managed=True).start()
    pair.device.link(False)
    pair.submit(3)
    pair.folder = pair.site.folder.parent
    return pair


@pytest.mark.parametrize("stranger", [("site", "b"), ("other", "a")], ids=["name", "site"])
def test_a_strangers_samples_are_kept_and_an_empty_outbox_changes_hands(pair, stranger):
    device = pair.device
    own, other = device.image, image_of(pair.folder, *stranger)
    flash = device.read_flash()
    device.image = other
    assert device.boot() == -errno.EPERM
    assert device.read_flash() == flash

    device.image = own
    pair.start().device.close()
    assert [event["count"] for event in pair.of("sample")] == [0, 1, 2]

    device.image = other
    assert (device.boot(), device.submit(READING)) == (0, 0)
    device.image = own
    assert device.boot() == -errno.EPERM
    device.image = other
    assert (device.boot(), device.status.backlog) == (0, 1)


@pytest.mark.parametrize("rotated", [False, True])
def test_a_new_image_of_the_same_device_sends_the_backlog(pair, rotated):
    if rotated:
        assert main(["rotate", "--site-keys", "--site", str(pair.site.folder)]) == 0
    pair.device.image = image_of(pair.folder, "site", "a", "--replace")
    pair.restart_subscriber()
    pair.start()
    assert [event["count"] for event in pair.of("sample")] == [0, 1, 2]


def test_an_outbox_with_no_owner_is_adopted_at_once(tmp_path):
    with make_ends(1) as ends:
        ends.device.write_flash(make_flash(1)[0])
        assert (ends.boot(), ends.device.status.backlog) == (0, 2)
        ends.device.image = image_of(tmp_path, "site", "b")
        assert ends.boot() == -errno.EPERM
