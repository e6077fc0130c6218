"""What `provision` says of input that fits in an image, and may not work."""

import csv

import pytest

from pqmqtt._cli import main

GOOD = {"broker": "broker.lan", "ssid": "garden", "wifi-password": "hunter2!"}


@pytest.fixture
def warnings(site, tmp_path, monkeypatch, capsys):
    """Runs `provision`, and gives the lines of its standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*options):
        assert main(["provision", "--site", str(site), *options]) == 0
        lines = capsys.readouterr().err.splitlines()
        assert all(line.startswith("warning: ") and "hunter2" not in line for line in lines)
        return lines

    return run


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, None),
        ({"broker": "192.168.0.10"}, None),
        ({"broker": "3com_1.example."}, None),
        ({"wifi-password": "aB" * 32, "ssid": "café 2"}, None),
        ({"broker": "[fd00::1]:1883"}, "no IPv6"),
        ({"broker": "192.168.001.010"}, "leading zeros"),
        ({"broker": "192.168.1"}, "four numbers"),
        ({"broker": "192.168.1.256"}, "0 to 255"),
        ({"broker": "broker\u200b.lan"}, "U+200B zero width space"),
        ({"broker": "192,168.1.1"}, "comma"),
        ({"broker": "broker..lan"}, "its dots"),
        ({"broker": "localhost"}, "the board itself"),
        ({"broker": "127.0.0.1"}, "the board itself"),
        ({"broker": "broker.lan:8883"}, "TLS"),
        ({"wifi-password": "hunter2"}, "8 to 63"),
        ({"wifi-password": "hunter2!" * 8}, "64 hex digits"),
        ({"wifi-password": "hunter2\u00a0!"}, "Wi-Fi password holds an invisible"),
        ({"ssid": "gar\u200bden"}, "Wi-Fi name holds an invisible"),
        ({"broker-user": "\u200eme"}, "broker user holds an invisible"),
        ({"ssid": "", "wifi-password": "", "broker": "127.0.0.1"}, "pqmqtt bridge"),
    ],
)
def test_what_a_board_cannot_use_is_named(warnings, tmp_path, changes, message):
    values = {name: value for name, value in (GOOD | changes).items() if value}
    with (tmp_path / "fleet.csv").open("w", encoding="utf-8") as file:
        rows = [["name", *values], *([name, *values.values()] for name in "bcd")]
        csv.writer(file).writerows(rows)
    if password := values.pop("wifi-password", None):
        (tmp_path / "wifi").write_text(password, "utf-8")
        values["wifi-password-file"] = "wifi"
    alone = warnings("a", *(f"--{name}={value}" for name, value in values.items()))
    assert [message in line for line in alone] == [True] * bool(message)
    assert warnings("--csv", "fleet.csv") == [
        line.replace(": ", ": fleet.csv, line 2: ", 1) + " (and 2 more)" for line in alone
    ]


def test_a_linux_publisher_has_ipv6_and_loopback_but_reads_zeros_as_octal(warnings):
    assert warnings("a", "--format", "bin", "--broker", "[::1]") == []
    assert warnings("b", "--format", "bin", "--broker", "localhost") == []
    assert "leading zeros" in warnings("c", "--format", "bin", "--broker", "127.0.0.010")[0]
