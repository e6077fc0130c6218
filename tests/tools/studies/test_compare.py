import csv
import shutil

import pytest
import yaml

from tools.studies.compare import __main__ as compare
from tools.studies.compare import answers, peers, results, sources, tables
from tools.studies.compare.chips import CHIPS, KB
from tools.studies.compare.measure import measure
from tools.studies.compare.schemes import ONCE, SCHEMES, Runs
from tools.studies.compare.subject import Subject
from tools.support import paths

pytestmark = pytest.mark.timeout(1800)

M0, M4 = CHIPS.values()


def scheme(name, backend="pqclean"):
    [found] = [each for each in SCHEMES if (each.name, each.backend) == (name, backend)]
    return found


@pytest.fixture
def run(tmp_path):
    """Returns the exit status, and the rows of the three files."""

    def run(*arguments):
        status = compare.main(["--quick", "--jobs", "1", "--output", str(tmp_path), *arguments])
        files = [tmp_path / f"{name}.csv" for name in ("summary", "runs", "skipped")]
        return status, *(list(csv.DictReader(file.read_text().splitlines())) for file in files)

    return run


@pytest.fixture
def no_workspace(monkeypatch):
    monkeypatch.setattr(paths, "zephyr_base", lambda: None)
    monkeypatch.setattr(paths, "vectors", lambda: None)


@pytest.fixture
def ntru(zephyr_base):
    return paths.pqclean_round3() or pytest.skip(paths.NO_NTRU)


@pytest.fixture
def spoil(monkeypatch, tmp_path):
    """Builds a copy of a backend's file with one change."""

    def spoil(name, right, wrong):
        tools = tmp_path / "tools"
        for folder in ("studies/compare", "bench/crypto"):
            shutil.copytree(paths.ROOT / "tools" / folder, tools / folder)
        text = (tools / "studies/compare" / name).read_text()
        assert text.count(right) == 1
        (tools / "studies/compare" / name).write_text(text.replace(right, wrong))
        monkeypatch.setattr(sources, "HERE", tools / "studies/compare")
        monkeypatch.setattr(sources, "OUTPUT", tmp_path / "build")

    return spoil


def test_with_no_workspace_our_own_rows_still_come(run, no_workspace, capsys):
    names = ["ML-KEM-768", "ml-dsa-44", "NTRU-HPS-2048-509", "Falcon-512", "RSA-2048-SIG"]
    status, summary, runs, skipped = run("--scheme", *names)
    assert status == 0
    assert [(r["chip"], r["unit"], r["scheme"], r["backend"], r["operation"]) for r in summary] == [
        (chip, unit, name, backend, operation)
        for chip, unit in [("cortex-m0plus", "cycles"), ("cortex-m4", "instructions")]
        for backend in ["tuned", "tuned-cached"]
        for name, operations in [("ML-KEM-768", "encaps decaps"), ("ML-DSA-44", "sign verify")]
        for operation in ["keygen", *operations.split()]
    ]
    assert {row["version"] for row in summary + runs + skipped} == {"1"}
    identity = ("chip", "scheme", "backend", "operation")
    for row in summary:
        counts = [int(r["count"]) for r in runs if all(r[k] == row[k] for k in identity)]
        assert len(counts) == int(row["runs"]) == 2
        assert (min(counts), max(counts)) == (int(row["min"]), int(row["max"]))
        assert abs(sum(counts) / 2 - int(row["mean"])) <= 0.5
        assert int(row["mean"]) > 100_000
        assert 1000 < int(row["stack"]) < int(row["ram"]) < 40 * KB
        assert 1000 < int(row["code"]) < 32 * KB
        assert (row["heap"], row["fits"]) == ("0", "yes")
        assert row["static"] == "0" or row["backend"] == "tuned-cached"
    keygen = summary[0]
    assert int(keygen["ram"]) == int(keygen["stack"]) + 1184 + 2400
    assert (keygen["ciphertext"], keygen["signature"]) == ("1088", "")
    for row in skipped:
        group = " WITH=peers" if row["backend"] in peers.PEERS else ""
        assert row["reason"].endswith(f"run `make workspace{group}`")
    shown = capsys.readouterr().out
    assert paths.NO_NTRU in shown
    assert shown.endswith("8 measured, 0 failed, 20 skipped\n")


def test_a_missing_emulator_is_named_and_the_other_chip_is_measured(run, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if "qemu" in name else which(name))
    status, summary, _, [skipped] = run("--scheme", "ML-KEM-768", "--backend", "tuned")
    assert status == 0
    assert {row["chip"] for row in summary} == {"cortex-m0plus"}
    assert skipped["reason"].startswith("qemu-system-arm is not installed: run ")


def test_a_run_that_measures_nothing_fails(run, no_workspace):
    status, summary, _, skipped = run("--family", "falcon")
    assert (status, summary, len(skipped)) == (1, [], 4)


def test_what_does_not_fit_is_shown(run, capsys):
    choice = ("--scheme", "ML-DSA-44", "--backend", "tuned", "--chip", "cortex-m0plus")
    _, summary, _, _ = run(*choice)
    ram = {row["operation"]: int(row["ram"]) for row in summary}
    kilobytes = (ram["sign"] - 1) // KB
    assert max(ram["keygen"], ram["verify"]) <= kilobytes * KB
    _, summary, _, _ = run(*choice, "--ram", str(kilobytes))
    assert [row["fits"] for row in summary] == ["yes", "no", "yes"]
    assert "**no**: sign " in capsys.readouterr().out


def test_a_stack_must_fit_one_bank():
    assert M4.fits(192 * KB, 128 * KB)
    assert not M4.fits(192 * KB + 1, 0)
    assert not M4.fits(130 * KB, 129 * KB)


def test_a_broken_scheme_gets_no_row_and_the_rest_do(run, spoil, no_workspace, capsys):
    spoil("tuned.c", "mlkem_keygen(SET, pk, sk, coins)", "mlkem_keygen(SET, pk, sk, coins + 1)")
    choice = ("--scheme", "ML-KEM-768", "ML-DSA-44", "--backend", "tuned", "--chip", "cortex-m4")
    status, summary, runs, [skipped] = run(*choice)
    assert status == 1
    assert {row["scheme"] for row in summary + runs} == {"ML-DSA-44"}
    assert skipped["reason"] == (
        "failed its known-answer check: keygen or encaps differs from kyber-py"
    )
    assert "| ML-KEM-768" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "right", "wrong", "reason"),
    [
        ("ML-KEM-768", "secret, ct, sk);", "secret, ct + 1, sk);", "decaps differs"),
        ("ML-DSA-44", "&message, sig, len);", "&message, sig, len) > 0;", "verify differs"),
        ("ML-DSA-44", "ret < 0 ? ret", "ret == 0 ? -1", "sign returned an error"),
        ("ML-KEM-768", "secret, pk, coins);", "secret + 1, pk, coins);", "wrote outside a buffer"),
    ],
)
def test_each_operation_is_checked(spoil, no_workspace, name, right, wrong, reason):
    spoil("tuned.c", right, wrong)
    outcome = measure(M0, scheme(name, "tuned"), ONCE)
    assert outcome.failed
    assert not outcome.operations
    assert outcome.reason.startswith("failed its known-answer check: ")
    assert reason in outcome.reason


def test_only_nists_vectors_have_a_context_and_they_are_run(vectors, spoil):
    spoil("tuned.c", ": pqc_mldsa_sign(", ": m->context_len ? 0 : pqc_mldsa_sign(")
    outcome = measure(M0, scheme("ML-DSA-44", "tuned"), ONCE)
    assert outcome.reason.endswith("sign differs from NIST's vectors")


def test_counts_are_reused_until_the_inputs_change(monkeypatch, tmp_path, no_workspace):
    monkeypatch.setattr(sources, "OUTPUT", tmp_path)
    kem = scheme("ML-KEM-768", "tuned")
    first = measure(M0, kem, ONCE)
    assert first.operations
    monkeypatch.setattr(type(M0), "start", lambda *_: pytest.fail("it counted again"))
    assert measure(M0, kem, ONCE) == first
    for runs, fresh in [(Runs(1, 2), False), (ONCE, True)]:
        with pytest.raises(pytest.fail.Exception):
            measure(M0, kem, runs, fresh)


@pytest.mark.parametrize(
    "arguments",
    ["--scheme Kyber", "--jobs 0", "--ram 1.5", "--docs --quick", "--family RSA --backend tuned"],
)
def test_wrong_usage(arguments):
    with pytest.raises(SystemExit, match="2"):
        compare.main(arguments.split())


def test_an_output_that_cannot_be_written_fails_before_measuring(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert compare.main(["--output", str(tmp_path / "file")]) == 1
    assert capsys.readouterr().out == ""


def test_the_page_has_every_scheme_and_column():
    page = tables.PAGE.read_text()
    for marker in CHIPS:
        text = page.split(f"compare:{marker} -->")[1]
        rows = [[cell.strip() for cell in line.split("|")[1:3]] for line in text.splitlines()]
        assert all([s.name, s.backend] in rows for s in SCHEMES if s.cpu in (None, marker))
    for column in {*results.SUMMARY, *results.RUNS, *results.SKIPPED}:
        assert f"`{column}`" in page


def test_sizes_and_categories_are_pqcleans(pqclean, ntru):
    for each in SCHEMES:
        if each.level:
            meta = yaml.safe_load((sources.pqclean_folder(each) / "META.yml").read_bytes())
            output = "ciphertext" if each.kind == "kem" else "signature"
            lengths = [meta[f"length-{name}"] for name in ("public-key", "secret-key", output)]
            assert (list(each.sizes), each.level) == (lengths, meta["claimed-nist-level"]), each
        if each.backend == "tuned":
            assert answers.independent_digest(each) == meta["nistkat-sha256"]


def test_ntru_is_measured_and_a_changed_copy_is_refused(ntru, monkeypatch, tmp_path):
    kem = scheme("NTRU-HPS-2048-509")
    assert measure(M0, kem, ONCE).checked == ["PQClean's META.yml"]
    # Both ends agree on the wrong secret, so only a known answer can tell.
    for folder in ("common", "crypto_kem/ntruhps2048509"):
        shutil.copytree(ntru / folder, tmp_path / folder)
    source = tmp_path / "crypto_kem/ntruhps2048509/clean/kem.c"
    source.write_text(source.read_text().replace("NTRU_OWCPA_MSGBYTES);", "16);"))
    monkeypatch.setattr(paths, "pqclean_round3", lambda: tmp_path)
    monkeypatch.setattr(sources, "OUTPUT", tmp_path / "build")
    assert measure(M0, kem, ONCE).reason.endswith("differs from PQClean's META.yml")


def test_rsa_signs_its_known_answer(zephyr_base):
    subject = Subject(M4, scheme("RSA-2048-SIG", "mbedtls"))
    assert answers.check(subject) == ["mbedTLS's test vectors"]


def test_a_baseline_uses_the_heap_and_a_broken_one_is_refused(zephyr_base, spoil):
    ecdh = scheme("ECDH-P256", "mbedtls")
    operations = measure(M4, ecdh, ONCE).operations
    assert len(operations) == 3
    for operation in operations.values():
        assert 500 < operation.runs[0].heap < 8 * KB
        assert operation.footprint.static < 4 * KB
    spoil("mbedtls.c", "product + 1", "product + 2")
    with pytest.raises(answers.Wrong, match="encaps differs from mbedTLS's test vectors"):
        answers.check(Subject(M4, ecdh))


@pytest.mark.parametrize(
    ("name", "backend", "adapter", "right", "wrong"),
    [
        (
            "ML-KEM-768",
            "mlkem-native",
            "mlkem_native.c",
            "(secret, ct, sk)",
            "(secret, ct + 1, sk)",
        ),
        ("ECDH-P256", "p256-cortex", "p256.c", "(secret, result.x)", "(secret, result.y)"),
    ],
)
def test_a_peer_is_measured_and_a_broken_one_is_refused(
    zephyr_base, spoil, name, backend, adapter, right, wrong
):
    outcome = measure(M4, scheme(name, backend), ONCE)
    if "WITH=peers" in outcome.reason:
        pytest.skip(outcome.reason)
    assert len(outcome.operations) == 3
    spoil(adapter, right, wrong)
    assert measure(M4, scheme(name, backend), ONCE).failed
