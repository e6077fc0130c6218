"""The Linux publisher's lines, as people write them."""

import re

import pytest


@pytest.fixture
def publish(gateway, site, broker, subscriber, request):
    name = re.sub(r"\W", "", request.node.name)[-32:].lower()

    def run(text):
        done = gateway.run(site.provision(name, broker, "--modes", "sealed"), text=text)
        return done, [row["readings"] for row in site.export() if row["device"] == name]

    return run


def volts(value, index=0):
    return {"kind": "voltage", "index": index, "value": value}


def test_the_forms_that_it_takes(publish):
    done, stored = publish(
        b"\xef\xbb\xbfvoltage=1\r\n\r\n# a comment\n"
        b"  VOLTAGE.255=-.5\topaque=00Ff  # another\r"
        b"voltage=+2.0000005 voltage.1=-0.0000004 0x40=7."
    )
    assert (done.returncode, done.errors) == (0, [])
    assert stored[:2] == [[volts(1)], [volts(-0.5, 255), {"tag": 127, "hex": "00ff"}]]
    assert [each["value"] for each in stored[2]] == [2.000001, 0, 7]


def test_a_bad_line_is_named_and_left_out_whole(publish):
    bad = [
        b"voltage=1 humidity",
        b"voltage=1,5",
        b"voltage=1e",
        b"voltage=",
        b"voltage=9223372036855",
        b"voltage.256=1",
        b"voltage=1 voltage.0=2",
        b"volts=1",
        b"0x60=1",
        b"opaque=0",
        b"opaque=" + b"00" * 948,
        b"voltage=1\0 humidity=2",
        b"voltage=1" + b" " * 10_000 + b"humidity=2",
        b"\x1b[2J=1",
    ]
    done, stored = publish(b"".join(line + b"\r\nvoltage=3\r\n" for line in bad))
    assert done.returncode == 1
    assert stored == [[volts(3)]] * len(bad)
    named = [int(re.match(r"pqmqtt-publisher: line (\d+): .+: .", line)[1]) for line in done.errors]
    assert named == list(range(1, 2 * len(bad), 2))
