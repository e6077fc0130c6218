"""`make load` at a tiny size: every row runs and accounts for its samples. No speed is asserted."""

import json

import pytest

from tools.bench.load import __main__ as load
from tools.bench.load import devices, figures, model, stack, units
from tools.support.paths import ToolError


def test_every_row_runs_and_leaves_only_its_results(tmp_path, capsys):
    load.main(["--scale", "0.002", "--runs", "1", "--output", str(tmp_path)])
    printed = capsys.readouterr().out
    assert sorted(each.name for each in tmp_path.iterdir()) == ["load.json", "load.md"]
    assert (tmp_path / "load.md").read_text() == printed
    found = {
        each["target"]: each for each in json.loads((tmp_path / "load.json").read_text())["figures"]
    }
    assert all(each["baseline"] for each in found.values())
    assert found["every one served"]["met"]
    assert found["none lost"]["met"]
    assert "PostgreSQL" in printed
    assert " met " not in printed


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda device, _: device.content(1), "1 were not receipted"),
        (lambda _, site: site.log.write_text(""), "3 were not announced"),
        (lambda _, site: delete_samples(site.site), "3 were not stored"),
    ],
)
def test_a_sample_that_is_missing_fails_the_run(tmp_path, fault, error):
    members = devices.make(1)
    with stack.running(stack.new_site(tmp_path, members)) as site:
        site.fleet(members).blast(devices.prepare(members, 3))
    fault(members[0], site)
    with pytest.raises(ToolError, match=error):
        site.check(0)


def delete_samples(site):
    with site.open_store() as store:
        store.db.run("DELETE FROM samples")


@pytest.mark.parametrize(
    ("ours", "bound", "shown", "met"),
    [
        (5999, {"least": 0.6}, "0.59", False),
        (6000, {"least": 0.6}, "0.60", True),
        (12_001, {"most": 1.2}, "1.21", False),
        (12_000, {"most": 1.2}, "1.20", True),
    ],
)
def test_a_near_miss_reads_as_one(ours, bound, shown, met):
    figure = figures.compared("x", [1, ours, 10**6], ("y", [10_000]), **bound)
    assert (figure.ratio, figure.met) == (shown, met)
    assert ("MISSED" in figures.as_table([figure], judged=True)) != met


def test_the_model_adds_frames_probes_and_handshakes():
    cost = units.Cost(1e-3, 1e-3, 1e-4, 1e-5, 1000, 125)
    costs = dict.fromkeys([units.SINGLE, units.PROBE, units.HANDSHAKE], cost)
    measured = units.Units({"PostgreSQL": costs}, {}, 20_000, 4000)
    needs = model.needs(measured, model.Habit("", units.SINGLE, 100, 200))
    assert list(needs.values()) == [10_000, 5278, 20, 200, 40, 500, 4, 864, 15, 25]


@pytest.mark.parametrize("words", [["speed"], ["--scale", "2"], ["flood", "--docs"]])
def test_wrong_usage_runs_nothing(words):
    with pytest.raises(SystemExit, match="2"):
        load.main(words)
