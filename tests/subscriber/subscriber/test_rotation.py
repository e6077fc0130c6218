"""No lost message, power cut or restart in a rotation locks the C publisher out."""

import itertools
import json

import pytest

from pqmqtt._protocol import commands
from tests.support.harness import PowerCut


def start_device_rotation(pair):
    key_id = pair.overview.status.key_id + 1
    pair.queue(commands.rotate())
    return lambda: pair.overview.key_ids == (key_id,) and pair.overview.status.key_id == key_id


def start_site_rotation(pair):
    pair.site.add_keys()
    return lambda: pair.site.keyring().are_newest(pair.overview.site_keys)


def check_it_works(pair):
    """With the old keys gone and both ends restarted, it delivers samples and takes commands."""
    pair.fault = lambda _, frame: frame
    pair.until(lambda: not pair.overview.commands)
    assert pair.cli("rotate", "--drop-old-site-keys") == 0
    pair.restart_subscriber()
    pair.reboot()
    command = pair.queue(commands.application(b"hello"))
    pair.submit()
    pair.until(lambda: pair.state(command) == "done" and pair.device.status.backlog == 0)
    assert [row.key_id for row in pair.store.samples.read()][-1:] == list(pair.overview.key_ids)


def lose_a_message(pair, step):
    pair.carried, pair.fault = 0, lambda number, frame: None if number == step else frame
    return lambda: pair.carried > step


def cut_power_in_a_write(pair, step):
    pair.device.cut_power_after(step)
    return lambda: pair.power_cuts > 0


def cut_power_between_messages(pair, step):
    def fault(number, frame):
        if number == step:
            raise PowerCut
        return frame

    pair.carried, pair.fault = 0, fault
    return lambda: pair.power_cuts > 0


def restart_the_subscriber(pair, step):
    def fault(number, frame):
        if number == step:
            pair.restart_subscriber()
        return frame

    pair.carried, pair.fault = 0, fault
    return lambda: pair.carried > step


pytestmark = pytest.mark.usefixtures("database")


@pytest.mark.parametrize("start", [start_device_rotation, start_site_rotation])
@pytest.mark.parametrize(
    "harm",
    [lose_a_message, cut_power_in_a_write, cut_power_between_messages, restart_the_subscriber],
)
def test_a_fault_at_every_step(managed, start, harm):
    pair = managed()
    for step in itertools.count():
        pair.power_cuts = 0
        struck = harm(pair, step)
        pair.until(start(pair))
        if not struck():
            break
        check_it_works(pair)
    assert step >= 8


@pytest.mark.parametrize(
    "options",
    [
        ("--signature", "ML-DSA-65", "--kem", "ML-KEM-512", "--mode", "sign-later"),
        ("--signature", "ML-DSA-87", "--kem", "ML-KEM-1024", "--hybrid", "--mode", "signed"),
    ],
)
def test_rotations_overlap_with_each_other_and_with_samples(managed, options):
    pair = managed(*options)
    pair.submit(3)
    for _ in range(2):
        pair.queue(commands.rotate())
        pair.site.add_keys()
        pair.submit(2, every=10)
    pair.until(lambda: pair.site.keyring().are_newest(pair.overview.site_keys))
    assert [event["key_id"] for event in pair.of("rotated")] == [2, 3]
    check_it_works(pair)
    assert len(list(pair.store.samples.read())) == 8
    assert [key.retired_us is None for key in pair.store.devices.signing_keys()] == [
        False,
        False,
        True,
    ]


def test_old_site_keys_stay_until_every_device_has_the_new(managed, cli, tmp_path):
    pair = managed()
    site = ["--site", pair.site.folder]
    for name in ("asleep", "stolen"):
        cli("provision", name, *site, "--broker", "127.0.0.1", "--output", tmp_path / f"{name}.bin")
    cli("rotate", *site, "--site-keys")
    cli("provision", "new", *site, "--broker", "127.0.0.1", "--output", tmp_path / "new.bin")
    assert ": a, asleep, stolen may" in cli.fails("rotate", *site, "--drop-old-site-keys")
    pair.run(0)
    cli("revoke", "stolen", *site)
    assert ": asleep may" in cli.fails("rotate", *site, "--drop-old-site-keys")
    fleet = [json.loads(line) for line in cli("devices", *site, "--json").splitlines()]
    assert [each["site_keys"] for each in fleet] == ["newest", "old", "newest", "old"]
    assert len(list(pair.site.folder.glob("keys/*.key"))) == 12
    assert "Provision asleep again" in cli("rotate", *site, "--drop-old-site-keys", "--force")
    assert {path.name[-6:] for path in pair.site.folder.glob("keys/*.key")} == {".2.key"}


def test_a_command_that_needs_a_dropped_key_says_so(managed):
    pair = managed()
    pair.site.add_keys()
    assert pair.cli("rotate", "--drop-old-site-keys", "--force") == 0
    command = pair.queue(commands.rotate())
    pair.run(0)
    assert pair.state(command) == "unsendable"


def test_a_damaged_site_key_does_not_stop_a_running_subscriber(managed):
    pair = managed()
    (damaged := pair.site.folder / "keys" / "ML-DSA-44.2.key").write_text("oops")
    pair.submit(1, every=1)
    damaged.unlink()
    pair.run(0)
    assert [event["ok"] for event in pair.of("keys")] == [False, True]
    assert len(pair.of("sample")) == 1


def test_revoke_ends_a_live_session_and_its_commands(managed):
    pair = managed()
    command = pair.queue(commands.application(b"secret"))
    assert pair.cli("revoke", "a") == 0
    pair.down.clear()
    pair.submit(1, every=60)
    assert (pair.state(command), pair.down, pair.of("sample")) == ("cancelled", [], [])
    assert {event["reason"] for event in pair.of("rejected")} == {"revoked"}
