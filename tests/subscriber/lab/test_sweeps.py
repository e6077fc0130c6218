"""What users type and save, through --dry-run."""

import importlib.util

import pytest

from pqmqtt._cli import main, measure

SWEEP = """\
version = 1
mode = ["sealed", "signed"]  # both
signature = "ML-DSA-65"
qos = 1
payload = [10, 900]
rate = 2.5
warm-up = 3
resend = false
"""


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, file=None):
        if file is not None:
            (tmp_path / "sweep.toml").write_bytes(file)
            arguments += ("sweep.toml",)
        status = main(["measure", *arguments])
        output, errors = capsys.readouterr()
        assert len(errors.splitlines()) == (status != 0)
        return status, output.splitlines() or errors

    return call


def test_the_default_sweep(run):
    status, (method, *cells) = run("--dry-run")
    assert (status, len(cells)) == (0, 5 * 3 * 3)
    assert "samples 200" in method
    assert cells[0] == "plain, ML-KEM-768, tuned, QoS 0, 10 B, batch 1, 100/s"
    assert cells[-1].startswith("signed-sealed, ML-DSA-87, ML-KEM-768, tuned, cached, QoS 2, 100 B")


@pytest.mark.parametrize(
    "saved",
    [
        SWEEP.encode(),
        SWEEP.replace("\n", "\r\n").encode("utf-8-sig"),
        SWEEP.encode("utf-16"),
        SWEEP.upper().replace("FALSE", '"False"').encode(),
        SWEEP.replace('"ML-DSA-65"', "\u201cml_dsa_65\u201d").replace(" = ", "\u00a0= ").encode(),
        SWEEP.replace("[10, 900]", '"10, 900, 10"').encode(),
    ],
)
def test_a_file_says_what_the_flags_say(run, saved):
    flags = "--mode sealed,signed --signature ML-DSA-65 --qos 1 --payload 10 --payload 900"
    expected = run("--dry-run", *flags.split(), "--rate", "2.5", "--warm-up", "3", "--no-resend")
    assert len(expected[1]) == 1 + 4
    assert run("--dry-run", file=saved) == expected


def test_a_flag_overrides_the_file_and_an_impossible_cell_is_named(run):
    _, (_, *cells) = run("--dry-run", "--mode", "sealed", "--batch", "20", file=SWEEP.encode())
    assert ["impossible: 20 such samples do not fit" in cell for cell in cells] == [False, True]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("qos = [0, 3]", "line 2: qos: '3' is not a whole number from 0 to 2"),
        ("qos = true", "line 2: qos"),
        ("qos = []", "the list is empty"),
        ('rate = "2,5"', "a fraction with a point"),
        ("rate = nan", "line 2: rate"),
        ("payloads = 10", "line 2: payloads: there is no such setting"),
        ("[sweep]", "line 2: sweep: there is no such setting"),
        ("version = 2", "upgrade pqmqtt"),
        ("qos = 1\nQoS = 2", "line 3: QoS: it is set twice"),
        ("", "sets nothing"),
        ("mode = sealed", "not valid TOML"),
    ],
)
def test_a_bad_file_gets_one_line(run, line, said):
    status, error = run("--dry-run", file=f"# a sweep\n{line}\n".encode())
    assert status == 1
    assert said in error


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--rate 1,000", "write 1000"),
        ("--payload 9", "from 10 to 947"),
        ("--device a", "give all three"),
        ("--broker mqtt://127.0.0.1:1", "go with --device"),
        ("--device a --site s --broker mqtt://127.0.0.1:1 --proxy device", "--proxy subscriber"),
    ],
)
def test_wrong_usage(run, flags, said):
    status, error = run("--dry-run", *flags.split())
    assert status == 2
    assert said in error


def test_without_the_extra_it_names_it(run, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    remedy = "run `pip install '.[lab]'` in pqmqtt's source folder"
    assert run() == (1, f"pqmqtt: this command needs scipy: {remedy}\n")


def test_without_the_source_it_says_what_it_cannot_build(run, monkeypatch, tmp_path):
    monkeypatch.setattr(measure, "__file__", str(tmp_path / "site-packages/pqmqtt/_cli/measure.py"))
    status, error = run("--target", "rpi_pico")
    assert status == 1
    assert "cannot build the rpi_pico device" in error
    assert not list(tmp_path.iterdir())
