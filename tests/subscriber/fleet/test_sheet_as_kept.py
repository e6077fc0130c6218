"""A sheet that was made for people, and not for `provision`."""

import json

import pytest

from pqmqtt._cli import main
from pqmqtt._site.folder import Site

SHEET = """Name;Location;Asset tag;Min temp;Temperature max (°C);SSID;Interval
Fridge 1;Cold room A;A-1;2;8;Warehouse;60
Kühltruhe 7;=Vaccines;A-7;-25;-15,5;Warehouse;60
fridge-9;;A-9;2;8;Warehouse;60
"""


@pytest.fixture
def provision(site, tmp_path, capsys):
    def run(text, *more):
        (sheet := tmp_path / "fleet.csv").write_text(text)
        where = ["--site", site, "--csv", sheet, "--output", tmp_path / f"images{len(more)}"]
        words = ["provision", *where, "--broker", "broker.lan", "--open-wifi", *more]
        return main(list(map(str, words))), capsys.readouterr().err

    return run


def test_names_locations_and_limits_are_taken(database, provision, cli, site):
    before = (site / "site.toml").read_text()
    status, warnings = provision(SHEET)
    assert (status, warnings.count("\n"), "asset_tag" in warnings) == (0, 1, True)
    devices = map(json.loads, cli("devices", "--json", "--site", site).splitlines())
    assert [(each["device"], each["label"], each["location"]) for each in devices] == [
        ("fridge-1", "Fridge 1", "Cold room A"),
        ("fridge-9", None, None),
        ("kuhltruhe-7", "Kühltruhe 7", "=Vaccines"),
    ]
    assert [(*each[:3], each.devices) for each in Site(site).config.rules.limits] == [
        (0x10, 2_000_000, 8_000_000, ("fridge-1", "fridge-9")),
        (0x10, -25_000_000, -15_500_000, ("kuhltruhe-7",)),
    ]
    assert (after := (site / "site.toml").read_text()).startswith(before)
    assert provision(SHEET, "--replace")[0] == 0
    assert (site / "site.toml").read_text() == after


def test_the_shared_case(cases, provision, site):
    status, warnings = provision((cases / "fleet-as-i-keep-it.csv").read_text())
    assert (status, warnings.count("\n"), "serial" in warnings) == (0, 1, True)
    [limit] = Site(site).config.rules.limits
    assert (*limit[1:3], limit.devices) == (2_000_000, 8_000_000, ("fridge-1", "fridge-7"))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("-25", "25", "line 3: the least"),
        ("-25", "cold", "line 3: min_temperature"),
        ("fridge-9", "FRIDGE  1", "line 4: fridge-1 is on line 2"),
        ("Interval", "Intervall", "line 1: column 7"),
        ("Min temp", "Min tmp", "line 1: column 4"),
        ("Asset tag", "WLAN key", "line 1: column 3"),
    ],
)
def test_a_mistake_changes_nothing(provision, cli, site, old, new, said):
    before = (site / "site.toml").read_text()
    status, error = provision(SHEET.replace(old, new))
    assert (status, said in error) == (1, True), error
    assert (site / "site.toml").read_text() == before
    assert cli("devices", "--json", "--site", site) == ""


def test_limits_are_taken_back_if_the_enrolment_fails(provision, site, monkeypatch):
    before = (site / "site.toml").read_text()
    monkeypatch.setattr("pqmqtt._store.devices.Devices.enrol", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        provision(SHEET)
    assert (site / "site.toml").read_text() == before
