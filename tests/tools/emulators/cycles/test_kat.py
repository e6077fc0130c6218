"""The vector runner, and through it a few vectors on every build."""

import json
import re

import pytest
from dilithium_py.ml_dsa import ML_DSA_44
from kyber_py.ml_kem import ML_KEM_768

from tools import kat
from tools.emulators.cycles import load
from tools.support import paths

HOST = ["--only", "host-tuned"]


@pytest.fixture(scope="module")
def oracle():
    """One case for each file, and a failing one for each check, from independent code."""
    d, z, m = (bytes([number]) * 32 for number in range(3))
    ek, dk = ML_KEM_768.key_derive(d + z)
    k, c = ML_KEM_768._encaps_internal(ek, m)
    pk, sk = ML_DSA_44.key_derive(d)
    signed = {"message": b"reading", "context": b"up"}
    signed["signature"] = ML_DSA_44.sign(sk, b"reading", b"up", deterministic=True)
    files = {
        "ml-kem-keygen": [{"d": d, "z": z, "ek": ek, "dk": dk}],
        "ml-kem-encaps": [{"ek": ek, "m": m, "c": c, "k": k}],
        "ml-kem-decaps": [{"dk": dk, "c": c, "k": k}],
        "ml-kem-keycheck": [
            {"kind": "dk", "key": dk, "valid": True},
            {"kind": "ek", "key": b"\xff\xff" + ek[2:], "valid": False},
        ],
        "ml-dsa-keygen": [{"seed": d, "pk": pk, "sk": sk}],
        "ml-dsa-sign": [{"sk": sk, "rnd": bytes(32), **signed}],
        "ml-dsa-verify": [
            {"pk": pk, **signed, "valid": True},
            {"pk": pk, **signed, "context": b"down", "valid": False},
        ],
    }
    for name, cases in files.items():
        for number, case in enumerate(cases):
            case.update(set="ML-KEM-768" if "kem" in name else "ML-DSA-44", tcId=number)
    return {name: json.dumps(cases, default=bytes.hex) for name, cases in files.items()}


@pytest.fixture
def folder(oracle, tmp_path):
    for name, text in oracle.items():
        (tmp_path / f"{name}.json").write_text(text)
    return tmp_path


def edit(folder, name, field, change):
    path = folder / f"{name}.json"
    cases = json.loads(path.read_text())
    cases[0][field] = change(cases[0][field])
    path.write_text(json.dumps(cases))


def flip(text):
    return text[:-1] + ("1" if text[-1] == "0" else "0")


def failures(build, cases):
    if obstacle := build.obstacle():
        pytest.skip(obstacle)
    crypto = load(build)
    return [f"{case}: {why}" for case in cases if (why := kat.failure(crypto, build.backend, case))]


@pytest.mark.parametrize("build", kat.BUILDS, ids=lambda build: build.name)
def test_every_build_agrees_with_the_python_implementations(build, folder):
    assert failures(build, kat.read(folder)) == []


@pytest.mark.parametrize("build", kat.BUILDS, ids=lambda build: build.name)
def test_every_build_passes_a_sample_of_nists_vectors(build, vectors):
    sample = {
        (case.file, case.scheme, case.fields.get("valid")): case for case in kat.read(vectors)
    }
    assert failures(build, sample.values()) == []


def test_the_last_line_counts_the_cases(folder, capsys):
    assert kat.main([str(folder), *HOST]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == "9 passed, 0 failed, 0 skipped"


def test_damage_to_any_expected_value_fails_its_case(folder, capsys):
    for name, field in [
        ("ml-kem-keygen", "dk"),
        ("ml-kem-encaps", "c"),
        ("ml-kem-decaps", "k"),
        ("ml-dsa-keygen", "sk"),
        ("ml-dsa-sign", "signature"),
        ("ml-dsa-verify", "message"),
    ]:
        edit(folder, name, field, flip)
    edit(folder, "ml-kem-keycheck", "valid", lambda valid: not valid)
    assert kat.main([str(folder), *HOST]) == 1
    output = capsys.readouterr().out
    assert output.endswith("\n2 passed, 7 failed, 0 skipped\n")
    assert 'ml-dsa-sign.json ML-DSA-44 tcId 0: "signature" differs' in output


def test_bad_inputs_fail_their_cases(folder, capsys):
    edit(folder, "ml-dsa-sign", "sk", lambda text: text[:-2])
    edit(folder, "ml-kem-encaps", "ek", lambda text: "ffff" + text[4:])
    assert kat.main([str(folder), *HOST]) == 1
    output = capsys.readouterr().out
    assert '"sk" has 2559 bytes, and must have 2560' in output
    assert "pqc_mlkem_encaps returned -EINVAL" in output


def test_what_cannot_run_is_skipped_with_its_reason(folder, capsys, monkeypatch):
    monkeypatch.setattr(paths, "pqclean", lambda: None)
    (folder / "ml-kem-decaps.json").rename(folder / "decaps.json")
    assert kat.main([str(folder), "--only", "host"]) == 0
    output = capsys.readouterr().out
    assert f"8 skipped: {paths.NO_PQCLEAN}" in output
    assert "ml-kem-decaps.json: skipped" in output
    assert output.endswith("\n8 passed, 0 failed, 10 skipped\n")
    assert kat.main([str(folder), "--only", "pqclean"]) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_may_be_saved_as_windows_saves_them(folder, encoding):
    expected = kat.read(folder)
    edit(folder, "ml-dsa-sign", "signature", str.upper)
    for path in folder.iterdir():
        path.write_text(
            json.dumps(json.loads(path.read_text()), indent=1), encoding, newline="\r\n"
        )
    assert kat.read(folder) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not JSON"),
        (b'[{"set": "ML-', "is not JSON"),
        (b"\xff\x00\x81", "is not JSON"),
        (b'{"testGroups": []}', "is not a JSON list"),
        (b"[7]", "case 1: it must be an object"),
        (b'[{"set": "ML-DSA-44", "tcId": 1}]', 'needs the field "seed"'),
        (b'[{"set": [], "tcId": 1, "seed": "", "pk": "", "sk": ""}]', '"set" must be one of'),
        (b'[{"set": "ML-DSA-44", "tcId": 1, "seed": "0g", "pk": "", "sk": ""}]', '"seed" must be'),
        (b'[{"set": "ML-DSA-44", "tcId": 1, "seed": "", "pk": null, "sk": ""}]', '"pk" must be'),
    ],
)
def test_a_malformed_file_gives_one_line(folder, capsys, content, message):
    (folder / "ml-dsa-keygen.json").write_bytes(content)
    assert kat.main([str(folder)]) == 1
    output, errors = capsys.readouterr()
    assert output == ""
    assert re.fullmatch(f"error: .*ml-dsa-keygen.json.*{message}.*\n", errors)


@pytest.mark.parametrize(("name", "message"), [("absent", "not a folder"), (".", "has no cases")])
def test_a_missing_or_empty_folder_gives_one_line(tmp_path, capsys, name, message):
    assert kat.main([str(tmp_path / name)]) == 1
    assert re.fullmatch(f"error: .*{message}.*\n", capsys.readouterr().err)
