"""The benchmark's rows, arithmetic and tables. No test here holds the code to a target."""

import csv
from dataclasses import replace

import pytest

from tools.bench.crypto import __main__ as bench
from tools.bench.crypto import builds, classical, measure, tables, targets
from tools.bench.crypto.measure import Job, Samples
from tools.bench.crypto.results import Key, Results
from tools.emulators.cycles import Build, Machine
from tools.emulators.cycles.build import link
from tools.support import markdown, paths
from tools.support.paths import ToolError

CONTRACT = "backend,scheme,operation,runs,mean,min,max,sd,p95,p99,stack,code"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command with two cases of each operation, and returns its rows."""
    monkeypatch.setattr(measure, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(bench, "RUNS", {})
    monkeypatch.setattr(bench, "OTHER_RUNS", 2)
    monkeypatch.setattr(bench, "CLASSICAL_RUNS", 1)

    def run(*arguments):
        path = tmp_path / "cycles.csv"
        assert bench.main([*arguments, "--jobs", "1", "--csv", str(path)]) == 0
        assert path.read_text().startswith(CONTRACT)
        with path.open() as file:
            return {(row["backend"], row["operation"]): row for row in csv.DictReader(file)}

    return run


def test_without_a_workspace_the_tuned_rows_are_written(run, monkeypatch, capsys):
    monkeypatch.setattr(paths, "pqclean", lambda: None)
    rows = run("--scheme", "ml-dsa-44")
    names = ["keygen", "sign", "verify", "verify-cached", "sign-cached", "sign-dual", "sign-online"]
    assert list(rows) == [("tuned", name) for name in names]
    for row in rows.values():
        assert (row["scheme"], row["runs"]) == ("ML-DSA-44", "2")
        assert 0 < int(row["min"]) <= int(row["mean"]) <= int(row["p99"]) == int(row["max"])
        assert min(int(row["stack"]), int(row["code"])) > 0
    plain, cached, dual, online = (rows["tuned", name] for name in names if "sign" in name)
    assert plain["attempts"] == cached["attempts"] == dual["attempts"]
    assert int(plain["cache"]) == 0 < int(cached["cache"])
    assert min(int(online["commitment"]), int(online["idle"])) > 0
    assert f"skipped the 3 pqclean rows: {paths.NO_PQCLEAN}" in capsys.readouterr().out


def test_with_a_workspace_the_baselines_are_written_too(run, pqclean, capsys):
    rows = run("--operation", "sign", "--scheme", "ML-DSA-44", "ECDSA-P256")
    assert list(rows) == [("tuned", "sign"), ("pqclean", "sign"), ("mbedtls", "sign")]
    assert capsys.readouterr().out.endswith(", 0 skipped\n")


def test_every_classical_operation_agrees_with_cryptography(zephyr_base):
    compiled = classical.objects()
    for scheme, operations in classical.OPERATIONS.items():
        for operation in operations:
            machine = Machine(classical.image(compiled, scheme, operation))
            assert classical.run(machine, scheme, operation, 0)


def test_a_wrong_result_fails_even_after_a_right_one_was_saved(monkeypatch, tmp_path):
    monkeypatch.setattr(measure, "CACHE", tmp_path)
    right = Job(Build().link(), "tuned", "ML-KEM-512", "decaps", 1)
    assert measure.measure(right) == measure.measure(right) == measure.measure(right, fresh=True)
    assert len(list(tmp_path.glob("*.json"))) == 1
    source = tmp_path / "wrong.c"
    source.write_text("int pqc_mlkem_decaps(void) { return 0; }\n")
    wrong = link("cortex-m0plus", Build().compiler, [source], tmp_path / "wrong")
    with pytest.raises(ToolError, match="gave a wrong result"):
        measure.measure(replace(right, image=wrong))


def test_statistics():
    samples = Samples(list(range(200, 0, -1)))
    assert (samples.mean, samples.percentile(95), samples.percentile(99)) == (100.5, 190, 198)
    assert samples.sd == pytest.approx(57.879, abs=0.001)
    assert (Samples([5]).sd, Samples([5]).percentile(99)) == (0, 5)


@pytest.mark.parametrize(
    ("excess", "shown", "verdict"), [(0, "6.00", "met"), (1, "5.99", "missed")]
)
def test_a_target_is_met_at_its_limit_and_missed_beyond(excess, shown, verdict):
    ours = Key("tuned", "ML-DSA-65", "sign-cached")
    results = Results(
        samples={
            ours: Samples([1_000_000 + excess], stack=10_000 + excess),
            Key("pqclean", "ML-DSA-65", "sign"): Samples([6_000_000], stack=80_000),
        },
        code={ours: 1},
        cache_bytes={ours: 50_000},
        sizes={builds.BUDGETED: builds.Size(40_960 + excess, 12_288 + excess, 0)},
    )
    assert [target.verdict for target in targets.evaluate(results)] == [verdict] * 4
    first_row = tables.SECTIONS["targets"][1](results).splitlines()[2]
    assert first_row.split("|")[3].strip() == shown
    del results.samples["pqclean", "ML-DSA-65", "sign"]
    assert [target.verdict for target in targets.evaluate(results)][:2] == ["skipped"] * 2


@pytest.mark.parametrize(
    "arguments",
    ["--scheme RSA", "--backend pqclean --operation sign-online", "--docs --quick", "--jobs 0"],
)
def test_wrong_usage_is_refused(arguments):
    with pytest.raises(SystemExit, match="2"):
        bench.main(arguments.split())


def test_generated_sections_leave_the_rest_of_the_page():
    page = "a\n<!-- bench:x -->\nold\n<!-- /bench:x -->\nb\n<!-- other:x -->kept"
    assert markdown.splice(page, {"x": r"new \1"}) == page.replace("old", r"new \1")
    with pytest.raises(ToolError, match="bench:y"):
        markdown.splice(page, {"y": ""})
    markdown.splice(tables.PAGE.read_text(), dict.fromkeys(tables.SECTIONS, ""))
