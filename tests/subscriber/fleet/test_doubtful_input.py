"""What `provision` says of input that fits in an image, and may not work."""

import csv
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqmqtt import _files
from pqmqtt._cli import main
from tests.support.device import read_image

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


SHEET = "name,ssid,wifi-password,note\r\na,garden,hunter2!,{}\r\nb,garden,{},\r\n"
RUSSIAN = "теплица-в-поле"


@pytest.mark.parametrize(
    ("data", "password", "warned"),
    [
        (SHEET.format("", RUSSIAN).encode(), RUSSIAN, False),
        (SHEET.format("", RUSSIAN).encode("utf-16"), RUSSIAN, False),
        (SHEET.format(RUSSIAN, "password").encode("cp1251"), "password", False),
        (SHEET.format("", "pässword").encode("cp1252"), "pässword", True),
        (SHEET.format("", RUSSIAN).encode("cp1251"), None, True),
        (SHEET.format("?", "pässword").encode().replace(b"?", b"\xb0"), None, True),
    ],
    ids=["utf-8", "utf-16", "only a note", "windows-1252", "windows-1251", "a stray byte"],
)
def test_a_password_that_rests_on_a_guess_is_named(warnings, tmp_path, data, password, warned):
    (tmp_path / "fleet.csv").write_bytes(data)
    said = warnings("--csv", "fleet.csv", "--broker", "broker.lan", "--format", "bin")
    guesses = [line for line in said if line.endswith("save it as UTF-8")]
    assert ["line 3: the wifi_password" in line for line in guesses] == [True] * warned
    if password:
        assert read_image((tmp_path / "b.bin").read_bytes())[0x04] == password.encode()


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text(string.punctuation + "aZ09 éß§€ж密😀", min_size=1, max_size=40))
def test_no_password_is_too_odd_to_be_read_or_is_misread_in_silence(password):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        found = _files.as_text(password.encode(encoding))
        assert (found.text, found.is_guess(password)) == (password, False)
    latin = "".join(each for each in password if ord(each) < 256) + "é"
    for encoding in ("cp1252", "utf-16-le", "utf-16-be"):
        found = _files.as_text(latin.encode(encoding))
        assert (found.text, found.is_guess(latin)) == (latin, True)


def test_lines_that_a_crash_zeroed_are_not_passed_over():
    assert _files.decode(b"name\na\n\0\0\0\0d\n") is None


def test_send_doubts_the_same_values_and_a_password_files_encoding(
    site, provision, tmp_path, capsys
):
    provision("a")
    (tmp_path / "wifi").write_bytes("clé".encode("cp1252"))
    network = f"--ssid barn --wifi-password-file {tmp_path}/wifi --broker 10.0.0.010 --wait 0"
    assert main(["send", "a", "--site", str(site), *network.split()]) == 0
    lines = capsys.readouterr().err.splitlines()
    for line, words in zip(lines, ("as UTF-8", "8 to 63", "leading zeros"), strict=True):
        assert line.startswith("warning: ")
        assert words in line
