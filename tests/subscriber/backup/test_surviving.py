"""`restore --replace` keeps what the old site stored after the backup."""

import pytest

from pqmqtt._site.folder import Site
from tests.subscriber.announcing import rotate
from tests.subscriber.rig import SECOND, Rig, names
from tests.subscriber.stores import execute, query
from tests.support.device import gap, number, sample

pytestmark = pytest.mark.usefixtures("database")
OTHER = number(0x10, 1)


def exports(cli, site):
    kinds = ("samples", "evidence", "keys", "gaps", "conflicts")
    return [cli("export", "--site", site, "--what", what) for what in kinds]


def send(rig, device, mode, *counts, **fields):
    rig.clock.now += SECOND
    rig.send(device, mode, b"".join(sample(count, **fields) for count in counts))


@pytest.fixture
def restore(cli, site, rig, tmp_path, database, request):
    """Takes a backup now, and gives the function that restores it."""

    def back_up():
        cli("backup", "--site", site, "--output", path := tmp_path / "backup.zip")

        def run():
            rig.store.close()
            url = database
            if database != "sqlite":
                url = request.getfixturevalue("postgres").new_schema()
            return cli("restore", path, "--site", site, "--replace", "--database", url)

        return run

    return back_up


def test_every_export_is_as_it_was(cli, site, rig, restore):
    device = rig.connected()
    send(rig, device, "signed", 0, 1, 5)
    send(rig, device, "sign-later", 6)
    send(rig, device, "plain", 7)
    run = restore()
    for count in (8, 9):
        send(rig, device, "sign-later", count)
    send(rig, device, "attest", 6, 8, 9)
    send(rig, device, "signed", 7, readings=OTHER)
    send(rig, device, "signed", 1, readings=OTHER)
    send(rig, rotate(rig, device), "signed-sealed", 2, 20)
    late = rig.connected("b")
    for first in (0, 400):
        send(rig, late, "sealed", *range(first, first + 400))
    rig.send(late, "sealed", gap((1, 900), (1, 909), 10))
    before, frames = exports(cli, site), query(site, "SELECT count(*) FROM evidence")
    assert all(before)
    assert "now kept: 804." in run()
    assert exports(cli, site) == before
    assert query(site, "SELECT count(*) FROM evidence") == frames


def test_what_was_pruned_since_is_no_hole(cli, site, site_keys, rig, restore):
    device = rig.connected()
    send(rig, device, "signed", 0, 1)
    rig.store.pruning.prune(rig.clock.unix_us() + 1)
    send(rig, device, "signed", 2, 3)
    run = restore()
    send(rig, device, "signed", 4, 5)
    rig.store.pruning.prune(rig.clock.unix_us() + 1)
    send(rig, device, "signed", 6)
    run()
    assert query(site, "SELECT count FROM samples ORDER BY 1") == [(2,), (3,), (6,)]
    assert query(site, "SELECT first_count, last_count FROM pruned ORDER BY 1") == [(0, 1), (4, 5)]
    assert cli("export", "--site", site, "--what", "gaps") == ""
    with Site(site).open_store() as store:
        assert names(Rig(store, site_keys).send(device, "signed", sample(5))) == ["duplicate"]


def test_a_damaged_survivor_gives_what_it_can(site, rig, restore):
    devices = [rig.connected(name) for name in "ab"]
    run = restore()
    for device in devices:
        send(rig, device, "sealed", 0)
    execute(site, "UPDATE samples SET data = substr(data, 1, 5) WHERE device = 2")
    said = run()
    assert "only some" in said
    assert "now kept: 1." in said
