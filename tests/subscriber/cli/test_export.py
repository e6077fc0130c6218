"""Choosing what to export. test_views.py has the formats."""

import json
import subprocess
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

import pqmqtt
from pqmqtt._cli import main
from pqmqtt._protocol.model import SystemClock
from pqmqtt._views import times
from tests.subscriber.rig import SECOND, START
from tests.support.device import gap, number, sample, tlv
from tests.support.subscriber import COMMAND

HOUR = 3600 * SECOND
EIGHT = "2027-01-15T08:00"
NINE = "2027-01-15T09:00"


@pytest.fixture
def export(cli, rig, site, database):
    """Sample n was read n hours after seven, but 3 has only uptime, of a boot with no probe.

    All came at eight.
    """
    for name in ("b", "a_", "a-"):
        rig.shake_hands(device := rig.enrol(name), boot=0)
        read = b"".join(sample(n, time_us=START + (n - 1) * HOUR) for n in range(3))
        rig.send(device, "signed-sealed", read + sample(3) + gap((1, 8), (1, 9), 2))
    rig.send(device, "signed", sample(0, number(0x10, 1)))

    def run(*options):
        return [json.loads(line) for line in cli("export", "--site", site, *options).splitlines()]

    return run


def test_by_device_and_time(export, cli, site):
    def counts(*options):
        return [line["count"] for line in export("--device", "b", *options)]

    assert [line["device"] for line in export()[::4]] == ["a-", "a_", "b"]
    assert [line["device"] for line in export("--device", "b, a-", "--device", "b")[::4]] == [
        "a-",
        "b",
    ]
    assert counts("--since", EIGHT) == [1, 2, 3]
    assert counts("--until", EIGHT) == [0]
    assert counts("--since", EIGHT, "--until", NINE) == [1, 3]
    assert counts("--since", f"{NINE}:00.000001+01:00") == [2]
    for what, total in ("gaps", 3), ("conflicts", 1):
        assert len(export("--what", what, "--since", EIGHT)) == total
        assert len(export("--what", what, "--device", "a-")) == 1
        assert export("--what", what, "--until", EIGHT) == []
    assert [line.get("device") for line in export("--what", "keys", "--device", "b")[1:-1]] == ["b"]
    assert "c is not enrolled" in cli.fails(
        "export", "--site", site, "--format", "csv", "--device", "b,c"
    )


def test_evidence_of_a_range_has_whole_frames_and_verifies(export, tmp_path):
    lines = export("--what", "evidence", "--device", "b", "--since", NINE)
    assert [line["count"] for line in lines if line["record"] == "sample"] == [0, 1, 2, 3]
    (path := tmp_path / "evidence").write_text("\n".join(map(json.dumps, lines)))
    assert main(["verify", str(path)]) == 0


def test_the_api_takes_the_same_filters(export, site):
    eight = datetime(2027, 1, 15, 8, tzinfo=UTC)
    chosen = pqmqtt.samples(site, devices="a_", since=eight, until=eight + timedelta(hours=1))
    assert [(each.device, each.count) for each in chosen] == [("a_", 1), ("a_", 3)]
    assert list(pqmqtt.samples(site, devices=[])) == []
    with pytest.raises(pqmqtt.Error, match="no time zone"):
        next(pqmqtt.samples(site, since=datetime(2027, 1, 1)))
    with pytest.raises(pqmqtt.Error, match="c is not enrolled"):
        next(pqmqtt.samples(site, devices=["b", "c"]))


@pytest.mark.usefixtures("database")
def test_it_streams_one_instant_in_constant_memory(rig, site):
    device = rig.connected()
    data = sample(0, tlv(0x7F, bytes(2000)))[3:]
    with rig.store.db.writing():
        rig.store.db.insert("samples", [(1, 1, n, 0, 0, 2, None, data) for n in range(4000)])
    rows = pqmqtt.samples(site)
    next(rows)
    rig.send(device, "signed", sample(4000))
    tracemalloc.start()
    try:
        assert sum(1 for _ in rows) == 3999
        assert tracemalloc.get_traced_memory()[1] < 4000 * len(data) / 4
    finally:
        tracemalloc.stop()

    command = [*COMMAND, "export", "--site", site]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("2027-01-15", -8),
        (" 2027-01-15 09:00 ", 1),
        ("2027-01-15t09:00:00z", 1),
        ("2027-01-15 09:00:00 UTC", 1),
        ("2027-01-15T09:00:00.000000-02:00", 3),
        ("3600s", -1),
        ("120 mins", -2),
        ("24H", -24),
        ("2 weeks", -336),
        ("1y", -8760),
    ],
)
def test_times_as_people_type_them(monkeypatch, text, hours):
    monkeypatch.setattr(SystemClock, "unix_us", lambda _: START)
    assert times.instant(text) == START + hours * HOUR


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["export", "--since", "01/02/2027"], "is not a time"),
        (["export", "--since", "2027-02-30"], "is not a time"),
        (["export", "--since", "1701011200"], "is not a time"),
        (["export", "--since", EIGHT, "--until", EIGHT], "after --since"),
        (["export", "--what", "keys", "--until", EIGHT], "no time range"),
        (["export", "--device", ""], "is not a name"),
        (["prune"], "--older-than --before is required"),
        (["prune", "--older-than", "90"], "is not an age"),
        (["prune", "--older-than", "6m"], "is not an age"),
        (["prune", "--older-than", "500ms"], "is not an age"),
        (["prune", "--before", "2207-01-01"], "in the future"),
    ],
)
def test_a_wrong_choice_is_refused(cli, site, options, message):
    assert message in cli.fails(*options, "--site", site, status=2)
