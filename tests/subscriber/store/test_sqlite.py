import pytest

from pqmqtt._site.folder import DATABASE
from pqmqtt._store import Selection
from tests.support.device import sample


def test_commits_are_synced(rig):
    assert rig.store.db.value("PRAGMA synchronous") == 2


def plans(store, action):
    statements = []
    store.db.sql.set_trace_callback(statements.append)
    action()
    store.db.sql.set_trace_callback(None)
    queries = (each for each in statements if each.startswith(("SELECT", "UPDATE")))
    return [row[-1] for each in queries for row in store.db.rows(f"EXPLAIN QUERY PLAN {each}")]


@pytest.mark.parametrize("stream", ["read", "conflicts", "evidence", "gaps"])
def test_export_needs_no_sort(rig, stream):
    rig.send(rig.enrol(), "signed", sample(0) + sample(0, b""))
    rows = getattr(rig.store.samples, stream)
    steps = plans(rig.store, lambda: list(rows(Selection(frozenset("a"), 5))))
    assert any("(device=? AND (" in step for step in steps)
    assert not any("TEMP B-TREE" in step for step in steps)


def test_a_commit_and_a_start_scan_nothing_and_devices_reads_no_sample(rig):
    device = rig.connected()
    steps = plans(rig.store, lambda: (rig.restart(), rig.send(device, "signed", sample(1))))
    assert {step for step in steps if step.startswith("SCAN")} <= {"SCAN CONSTANT ROW", "SCAN run"}
    assert not any("samples" in step for step in plans(rig.store, rig.store.reports.overview))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not a database, " * 400,
        lambda data: data[:5000],
        lambda data: data[:4096] + b"\xa5" * (len(data) - 4096),
    ],
    ids=["empty", "text", "cut", "pages"],
)
def test_a_damaged_database_is_refused_untouched(cli, site, broker, damage):
    path = site / DATABASE
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert "is damaged" in cli.fails("subscribe", "--site", site, "--broker", broker.url)
    assert "is damaged" in cli.fails("export", "--site", site)
    assert path.read_bytes() == damaged


def test_a_missing_database_is_not_made_again(cli, site):
    (site / DATABASE).unlink()
    assert "restore it" in cli.fails("export", "--site", site)
    assert not (site / DATABASE).exists()
