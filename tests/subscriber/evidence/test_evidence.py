import base64
import json

import pytest
from dilithium_py.ml_dsa import ML_DSA_44

from pqmqtt._cli import main
from tests.subscriber.announcing import new_keys, rotate
from tests.subscriber.rig import flip
from tests.support.device import number, sample, tlv
from tools.support.paths import ROOT

START, KEY_1, KEY_2, FRAME_1, SAMPLE_0, SAMPLE_1, FRAME_2, SAMPLE_2, END = range(9)


pytestmark = pytest.mark.usefixtures("database")


@pytest.fixture
def lines(rig, cli, site, tmp_path, stolen):
    """Two samples under a retired key, and one under its successor. `keys` knows only the first."""
    with (site / "site.toml").open("a") as config:
        config.write('0x40 = "door"\n')
    device = stolen
    (tmp_path / "keys").write_text(cli("export", "--site", site, "--what", "keys"))
    rig.send(device, "signed", sample(0) + sample(1, number(0x40, 1) + tlv(0x7F, b"hi")))
    rig.send(
        rotate(rig, device),
        "signed-sealed",
        sample(1, number(0x40, 1) + tlv(0x7F, b"hi")) + sample(2),
    )
    return list(map(json.loads, cli("export", "--site", site, "--what", "evidence").splitlines()))


@pytest.fixture
def verify(tmp_path, capsys):
    """Gives each problem's kind and count, and the summary."""

    def run(lines, *options, encoding="utf-8"):
        text = "\r\n".join(each if isinstance(each, str) else json.dumps(each) for each in lines)
        (tmp_path / "evidence").write_text(text, encoding)
        options = options or ("--keys", tmp_path / "keys")
        status = main(["verify", str(tmp_path / "evidence"), "--json", *map(str, options)])
        *problems, summary = map(json.loads, capsys.readouterr().out.splitlines())
        assert status == bool(problems)
        return [(each["kind"], each["count"]) for each in problems], summary

    return run


def test_a_first_key_alone_vouches_for_all(lines, verify, site):
    site.rename(site.with_name("gone"))
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        problems, summary = verify(lines, encoding=encoding)
        assert (problems, summary["verified"], summary["revoked"]) == ([], 3, 0)


def test_every_change_is_named(lines, verify):
    def edited(at, **fields):
        return [line | fields if n == at else line for n, line in enumerate(lines)]

    def without(*places):
        return [line for n, line in enumerate(lines) if n not in places]

    def flipped(at, field, byte):
        data = flip(base64.b64decode(lines[at][field]), byte)
        return edited(at, **{field: base64.b64encode(data).decode()})

    warmer = [{"kind": "temperature", "index": 0, "value": 21.500001}]
    twice = json.dumps(lines[SAMPLE_2]).replace("{", '{"time_us": 5, ', 1)
    cases = [
        (edited(SAMPLE_0, readings=warmer), [("changed", 0)]),
        (edited(SAMPLE_2, time_us=1001), [("changed", 2)]),
        (edited(SAMPLE_2, extra="trust me"), [("changed", 2)]),
        (edited(SAMPLE_2, count=7), [("changed", 7), ("missing", 2)]),
        (edited(SAMPLE_2, device="b"), [("changed", 2), ("missing", 2)]),
        (edited(SAMPLE_0, signed=False), [("unsigned", 0), ("changed", 0)]),
        (flipped(FRAME_1, "frame", 33), [("changed", 0), ("changed", 1)]),
        (flipped(KEY_2, "by_old", -1), [("unknown-key", 2)]),
        (flipped(KEY_2, "public_key", 0), [("unknown-key", 2)]),
        (without(KEY_1), [("unknown-key", n) for n in range(3)]),
        (without(SAMPLE_0), [("missing", 0)]),
        (without(FRAME_2), [("changed", 2)]),
        (without(FRAME_2, SAMPLE_2, END), [("cut", None)]),
        ([*lines[:END], lines[SAMPLE_2], lines[END]], [("repeated", 2)]),
        ([*lines[:SAMPLE_2], twice, lines[END]], [("damaged", None), ("missing", 2)]),
        ([*lines, lines[SAMPLE_2]], [("damaged", None)]),
        (edited(START, kinds={"64": "temperature"}), [("damaged", None), ("changed", 1)]),
    ]
    for changed, wanted in cases:
        assert verify(changed)[0] == wanted


def test_no_value_in_any_field_is_a_crash(lines, verify):
    for at in (KEY_2, FRAME_2, SAMPLE_2):
        for field in lines[at]:
            for value in (None, [], -1, "AA=="):
                problems, _ = verify([*lines[:at], lines[at] | {field: value}, *lines[at + 1 :]])
                assert problems or field.endswith("_us")


def test_a_forgers_own_keys_pass_only_when_none_are_given(rig, cli, site, verify, tmp_path):
    (tmp_path / "real.pub").write_bytes(rig.device().public_key)
    rig.send(rig.enrol(), "signed", sample(0))
    forged = cli("export", "--site", site, "--what", "evidence").splitlines()
    problems, summary = verify(forged, "--allow-unsigned")
    assert (problems, summary["pinned"]) == ([], False)
    assert verify(forged, "--key", f"a={tmp_path}/real.pub")[0] == [("unknown-key", 0)]


def test_unsigned_samples_fail_unless_allowed(rig, cli, site, verify):
    rig.send(rig.connected(), "sealed", sample(4))
    lines = cli("export", "--site", site, "--what", "evidence").splitlines()
    assert verify(lines, "--json")[0] == [("unsigned", 4)]
    problems, summary = verify(lines, "--allow-unsigned")
    assert (problems, summary["verified"], summary["unsigned"]) == ([], 0, 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no evidence file"),
        (b'{"device": "a"}\n', "no evidence file"),
        (bytes(range(256)), "no evidence file"),
        (b'{"format": "pqmqtt-evidence", "version": 2}', "upgrade"),
    ],
)
def test_other_files_are_refused(cli, tmp_path, data, message):
    (tmp_path / "file").write_bytes(data)
    assert message in cli.fails("verify", tmp_path / "file")


def text(data):
    return base64.b64encode(data).decode()


def signed_lines(lines, thief):
    """The thief's key, under its id, and a sample that it signed."""
    key = {"key_id": thief.key_id, "public_key": text(thief.public_key), "retired_us": None}
    frame = {"frame": text(thief.signed(sample(2)))}
    listed = lines[SAMPLE_2] | {"key_id": thief.key_id}
    return [lines[KEY_1] | key | {"revoked_us": None}, lines[FRAME_2] | frame, listed, lines[END]]


@pytest.fixture
def stolen(rig):
    """Key 1 of the device in `lines`."""
    return rig.connected()


@pytest.fixture
def export_keys(cli, site, tmp_path):
    return lambda: (tmp_path / "keys").write_text(cli("export", "--site", site, "--what", "keys"))


@pytest.mark.parametrize("key_id", [0, 2, 3, 9])
def test_a_key_is_trusted_under_its_own_id_alone(
    rig, stolen, lines, export_keys, verify, tmp_path, key_id
):
    stolen.key_id = key_id
    forged = [lines[START], *signed_lines(lines, stolen)]
    assert verify(forged)[0] == [("unknown-key", 2)]
    rig.store.devices.revoke("a", 5, 2)
    export_keys()
    assert verify(forged)[0] == [("unknown-key", 2)]
    (tmp_path / "a.pub").write_bytes(stolen.public_key)
    both = ["--keys", tmp_path / "keys", "--key", f"a={tmp_path}/a.pub"]
    assert verify(forged, *both)[0] == [("unknown-key", 2)]


def test_a_key_is_trusted_for_its_own_device_alone(stolen, lines, verify):
    stolen.name = "b"
    forged = [line | {"device": "b"} for line in signed_lines(lines, stolen)]
    assert verify([lines[START], *forged])[0] == [("unknown-key", 2)]


@pytest.mark.parametrize("successor", ["listed", "not made yet"])
def test_a_retired_key_vouches_for_no_other(rig, stolen, lines, verify, tmp_path, successor):
    thief = rig.device(key_id=2)
    key, *rest = signed_lines(lines, thief)
    by_old, by_new = (text(each.signed(new_keys(thief))) for each in (stolen, thief))
    old = lines[KEY_1] | {"retired_us": None}
    forged = [lines[START], old, key | {"by_old": by_old, "by_new": by_new}, *rest]
    assert verify(forged)[0] == []
    known = lines[: KEY_2 + (successor == "listed")]
    (tmp_path / "keys").write_text("\n".join(map(json.dumps, [*known, lines[END]])))
    assert verify(forged)[0] == [("unknown-key", 2)]


def test_old_keys_are_counted_apart_whatever_the_evidence_says(
    rig, lines, export_keys, verify, cli, tmp_path
):
    def counts(evidence):
        problems, summary = verify(evidence)
        assert problems == []
        return [summary[name] for name in ("verified", "retired", "revoked")]

    silent = [line | {"retired_us": None} if "public_key" in line else line for line in lines]
    assert (counts(lines), counts(silent)) == ([3, 2, 0], [3, 0, 0])
    export_keys()
    assert counts(silent) == [3, 2, 0]
    rig.store.devices.revoke("a", 5, 2)
    export_keys()
    assert counts(silent) == [3, 2, 1]
    said = cli("verify", tmp_path / "evidence", "--keys", tmp_path / "keys")
    assert "1 rest on a revoked key" in said
    assert "2 rest on a retired key" in said
    assert "give --keys" not in said
    assert "give --keys" in cli("verify", tmp_path / "evidence")


def test_the_files_are_as_the_manual_says(lines, tmp_path):
    table = (ROOT / "docs/reference/evidence.md").read_text().partition("| `record` |")[2]
    for line in lines:
        row = table.partition(f"\n| `{line['record']}` |")[2].partition("\n")[0]
        assert [name for name in line if f"`{name}`" not in row] == ["record"]
    keys = map(json.loads, (tmp_path / "keys").read_text().splitlines())
    assert [line["record"] for line in keys] == ["start", "key", "end"]
    frame = base64.b64decode(lines[FRAME_1]["frame"])
    key = base64.b64decode(lines[KEY_1]["public_key"])
    assert ML_DSA_44.verify(key, frame[:-2420], frame[-2420:], b"pqmqtt/1/up/a")
