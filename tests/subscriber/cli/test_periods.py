"""Export by the calendar."""

import csv
import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from pqmqtt._views import times
from pqmqtt._views.records import unix_us
from tests.support.device import number, sample, tlv

BERLIN = ZoneInfo("Europe/Berlin")
HOUR = 3600 * 10**6


@pytest.fixture
def export(database, rig, cli, site):
    """A sample each hour, whose value is its count, from before the clocks go back."""
    start = times.instant("2026-10-24T22:00", BERLIN)
    body = b"".join(sample(n, number(16, n * 10**6), time_us=start + n * HOUR) for n in range(28))
    extra = sample(28, number(17, -1, 1) + tlv(0x7F, b"="), time_us=start + 200 * HOUR)
    rig.send(rig.enrol(), "signed", body + extra)
    return lambda *more: cli("export", "--site", site, "--timezone", "Europe/Berlin", *more)


def table(text):
    return list(csv.DictReader(text.splitlines()))


def test_a_day_may_have_25_hours(export):
    days = table(export("--period", "2026-10", "--every", "day", "--format", "csv"))
    assert [[day[k] for k in ("start", "samples", "min", "mean", "max")] for day in days] == [
        ["2026-10-24T00:00:00+02:00", "2", "0", "0.5", "1"],
        ["2026-10-25T00:00:00+02:00", "25", "2", "14", "26"],
        ["2026-10-26T00:00:00+01:00", "1", "27", "27", "27"],
    ]
    hours = list(map(json.loads, export("--period", "2026-10-25", "--every", "1h").splitlines()))
    assert [each["mean"] for each in hours] == list(range(2, 27))
    assert [each["start"][11:] for each in hours[2:4]] == ["02:00:00+02:00", "02:00:00+01:00"]
    for period, starts in ("week", ["10-19", "10-26", "11-02"]), ("month", ["10-01", "11-01"]):
        assert [
            json.loads(x)["start"][5:10] for x in export("--every", period).splitlines()
        ] == starts


def test_a_row_for_each_sample(export):
    first, *_, last = rows = table(export("--wide"))
    assert (len(rows), first["time"]) == (29, "2026-10-24T22:00:00.000000+02:00")
    names = ("temperature (°C)", "humidity 1 (%)", "'0x7f")
    assert [[row[name] for name in names] for row in (first, last)] == [
        ["0", "", ""],
        ["", "-0.000001", "0x3d"],
    ]
    assert len(table(export("--wide", "--since", "2026-11"))) == 1


def test_yesterday_is_the_zones():
    zone = ZoneInfo("Pacific/Kiritimati")
    today = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    assert times.period("Yesterday", zone) == (unix_us(today - timedelta(1)), unix_us(today))


@pytest.mark.parametrize(
    "words",
    [
        "--timezone Mars/Olympus",
        "--timezone ../etc/passwd",
        "--period 2026-13",
        "--period 24h",
        "--period 9999-12",
        "--since tomorrow",
        "--every 7h",
        "--period today --until 1h",
        "--wide --what gaps",
    ],
)
def test_a_mistake_names_its_option(cli, site, words):
    assert words.split()[0] in cli.fails("export", "--site", site, *words.split(), status=2)
