"""`pqmqtt report` on the folder of `make compare`."""

import re
import subprocess
import sys

import pytest

from pqmqtt._cli import main
from pqmqtt._lab import comparison
from tests.subscriber.lab import compared

FEW = ["ML-KEM-768", "ML-DSA-44"]


def report(folder, options=""):
    output = folder.parent / "report.md"
    arguments = [str(folder), "--output", str(output), "--trials", "20", *options.split()]
    assert main(["report", *arguments]) == 0
    return output.read_text().replace("\\", "")


def refusal(capsys, status, folder, *options):
    output = folder.parent / "refused.md"
    assert main(["report", str(folder), "--output", str(output), *options]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert not output.exists()
    return line


@pytest.fixture
def folder(tmp_path):
    return compared.write(tmp_path / "compare")


def test_a_whole_comparison(folder):
    text = report(folder, "--chip cortex-m4 --battery 2400 --batch 200,1 --signature falcon-512")
    assert len(re.findall(r"\]\(report-\d\.svg\)", text)) == 4
    assert "across ML-KEM-512 (pqclean), NTRU-HPS-2048-509 (pqclean), ML-DSA-44 (pqclean)," in text
    for row in (
        "| Falcon-512 | 1 | 897 | 64 | 650, at most 752 |",
        "| 355,200, does not fit |",
        "| NTRU-HPS-2048-509 / ML-KEM-512 | 100 (p < 0.001) | 0.5 (p < 0.001) | 3 (no spread) |",
        "| SPHINCS+-SHA2-128s / ML-KEM-512 | 1,000 (one run) |",
        "| ML-KEM-512 (pqclean) | real | 1,636 + 1,579 |",
        "| NTRU-HPS-2048-509 (pqclean) | same layout | 1,466 + 1,441 |",
        "from 2400 mAh, on that link, with ML-KEM-768 (pqclean) and Falcon-512 (pqclean).",
        "| sealed, batch 200 | 11,940 | - | - | - | - | - | too large for a frame |",
        "| --battery | mAh | given | 2,400 |",
        "| --clock | MHz | Siddharth, section 3.1 | 120 |",
    ):
        assert row in text
    assert not re.search(r"\b(nan|inf)\b", text)


@pytest.mark.parametrize(
    ("names", "options", "words"),
    [
        (FEW, "--loss 100", "| cannot keep up |"),
        (FEW[:1], "", "ANOVA needs two schemes"),
        (FEW[1:], "", "need a KEM"),
        (["NTRU-HPS-2048-509", "ML-KEM-512"], "--schemes ml-kem-512", "with NTRU-HPS-2048-509"),
    ],
)
def test_partial_results(tmp_path, names, options, words):
    skipped = [
        {"chip": "cortex-m4", "scheme": "Falcon-512", "backend": "pqclean", "reason": "gone"}
    ]
    folder = compared.write(tmp_path / "compare", names, ["cortex-m4"], "tuned", skipped)
    text = report(folder / "summary.csv", options)
    assert words in text
    assert "Skipped: Falcon-512 (pqclean) on cortex-m4: gone" in text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--loss 101", "from 0 to 100"),
        ("--battery nan", "--battery"),
        ("--battery 2,400", "--battery"),
        ("--hops 1.5", "a whole number"),
        ("--batch 1,000", "write 1000"),
        ("--mtu 30", "more than --link-header"),
        ("--chip avr", "use cortex-m0plus or cortex-m4"),
        ("--kem ML-DSA-44", "choose from ML-KEM-512, ML-KEM-768, NTRU"),
        ("--schemes Falcon-512,Rainbow", "no 'Rainbow'"),
    ],
)
def test_bad_values(folder, capsys, options, words):
    assert words in refusal(capsys, 2, folder, *options.split())


def test_an_option_with_nothing_to_apply_to(tmp_path, capsys):
    assert "--loss needs a comparison" in refusal(capsys, 2, tmp_path / "run", "--loss", "0")


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("runs.csv", None, "runs.csv is missing"),
        ("runs.csv", lambda text: text[: text.rindex("1,cortex")], "has 5 of the 6 runs of ECDSA"),
        ("runs.csv", lambda text: text[:-12], "line 223, has 7 cells for 9 columns"),
        ("runs.csv", lambda text: text.replace(",2000000,", ",2.000,"), "'2.000' for count"),
        ("runs.csv", lambda text: text.replace(",2000000,", ",0,"), "'0' for count"),
        ("runs.csv", lambda text: text + '"', "is not CSV"),
        ("summary.csv", lambda text: "", "column names"),
        (
            "summary.csv",
            lambda text: text[: text.rindex("1,cortex")],
            "no row for ECDSA-P256 verify",
        ),
        ("summary.csv", lambda text: text + text.splitlines()[1], "repeats ML-KEM-512"),
        ("summary.csv", lambda text: text.replace("chip_ram", "size"), "has no chip_ram"),
        ("summary.csv", lambda text: text.replace(",kem,", ",pke,"), "unknown kind 'pke'"),
        ("summary.csv", lambda text: text.replace("\n1,", "\n2,"), "upgrade pqmqtt"),
    ],
)
def test_damage(folder, capsys, name, damage, words):
    text = (folder / name).read_text()
    (folder / name).unlink()
    if damage:
        (folder / name).write_text(damage(text))
    assert words in refusal(capsys, 1, folder)


def test_nothing_but_skipped_schemes(tmp_path, capsys):
    skipped = [{"chip": "cortex-m4", "scheme": "RSA", "backend": "mbedtls", "reason": "no gcc"}]
    folder = compared.write(tmp_path / "compare", [], skipped=skipped)
    assert "holds no figures (RSA (mbedtls) on cortex-m4: no gcc)" in refusal(capsys, 1, folder)


def test_files_saved_by_a_spreadsheet_read_the_same(folder):
    before = comparison.read(folder)
    for path in folder.iterdir():
        text = path.read_text().replace(",", "; ").replace("\n", "\r\n;;\r\n")
        path.write_bytes(text.encode("utf-16"))
    assert comparison.read(folder) == before


def test_the_command_starts_without_the_labs_libraries():
    check = "import sys, pqmqtt._cli; print({'numpy', 'scipy', 'tools'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
