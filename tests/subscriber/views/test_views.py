import csv
import io
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from pqmqtt._protocol.distribution import Distribution
from pqmqtt._protocol.kinds import KINDS
from pqmqtt._views import spreadsheet
from pqmqtt._views.live import LiveView
from pqmqtt._views.summary import Summary
from pqmqtt._views.table import summary_table
from tests.subscriber.rig import SECOND, START
from tests.support.device import gap, number, plain, probe, sample, timing, tlv


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(-(10**4), 10**7) | st.integers(-(2**64), 2**64), min_size=1))
def test_percentiles_are_within_their_bound(values):
    spread = Distribution()
    for value in values:
        spread.add(value)
    assert (spread.least, spread.most, spread.total) == (min(values), max(values), sum(values))
    for percent in (50, 95, 99):
        exact = sorted(values)[math.ceil(len(values) * percent / 100) - 1]
        assert abs(spread.percentile(percent) - exact) <= 0.004 * abs(exact)


def test_a_distribution_stays_small():
    spread = Distribution()
    for value in range(0, 10**7, 200):
        spread.add(value)
    assert len(spread._buckets) < 128 * 24


def summarise(rig, emulated):
    rig.restart(emulated=emulated)
    device, summary = rig.connected(), Summary(emulated=emulated)
    rig.send(device, "sealed", probe(error=250))
    for count in range(1, 6):
        rig.clock.now += SECOND // 2
        due = rig.clock.unix_us() - count * 1000
        content = sample(count, time_us=due) + sample(count + 10, time_us=due)
        rig.send(device, "sealed", content + timing(count, 1000, 90_000, 2000, 7000, qos=2), qos=2)
        summary.add(rig.output)
    rig.deliver(device, plain(sample(99)), plain(sample(99)), b"", qos=0)
    summary.add(rig.output)
    console = Console(file=io.StringIO(), width=80)
    console.print(summary_table(summary.record()))
    return summary.record(), [
        " ".join(line.split()) for line in console.file.getvalue().split("\n")
    ]


def test_the_summary_for_each_qos(rig):
    record, table = summarise(rig, emulated=False)
    assert (record["samples"], record["duplicates"]) == (11, 1)
    assert record["rejected"] == {"malformed": 1}
    slow, level = record["levels"]
    assert (slow["qos"], slow["frames"], slow["latency_ms"]) == (0, 2, None)
    assert (level["qos"], level["samples"], level["frames"]) == (2, 10, 5)
    assert (level["samples_per_s"], level["bytes_per_s"]) == (4, 2 * level["bytes"]["max"])
    expected = {"count": 10, "mean": 3, "median": 3, "p95": 5, "p99": 5, "max": 5}
    assert level["latency_ms"] == pytest.approx(expected, rel=0.004)
    assert {"QoS 0 QoS 2", "mean - 3.00", "clock error, at most - 0.25"} <= set(table)


def test_emulated_time_is_kept_apart_from_the_hosts(rig):
    record, table = summarise(rig, emulated=True)
    level = record["levels"][1]
    assert level["latency_ms"] is None
    assert (level["device_ms"]["mean"], level["host_ms"]["mean"]) == (100, 0)
    assert "Device: due to sent (emulated ms)" in table
    assert not any("Latency" in line for line in table)


def test_the_live_view_shows_ranges_and_keeps_text_inert(rig):
    device = rig.connected()
    console = Console(file=io.StringIO(), width=120, force_terminal=True, color_system=None)
    view = LiveView(KINDS, Summary(emulated=False), "the broker", console)
    rig.service.receive("pqmqtt/\x1b]0;x\x07[/red]/up", b"", 0)
    rig.send(device, "sealed", sample(7) + sample(7, b"") + gap((1, 2), (3, 4), 1500))
    view.show(rig.output.events)
    view.finish()
    shown = console.file.getvalue()
    for text in ("21.5 °C", "gap from 1:2 to 3:4", "conflict", r"\x1b]0;x\x07[/red]: rejected"):
        assert text in shown
    assert "\x1b]" not in shown


@pytest.mark.parametrize("text", ["=1+1", "-a1", "+x", "@x", " =x", "007", "1e5", "true", "mar-1"])
def test_text_that_a_spreadsheet_would_change_is_marked(text):
    assert spreadsheet.text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["shed", "market-1", "°C", "%", "a=1", ""])
def test_other_text_is_left_alone(text):
    assert spreadsheet.text(text) == text


def test_export(cli, rig, site):
    with (site / "site.toml").open("a") as config:
        config.write('0x40 = { name = "=cmd(), \\"x\\"", unit = "ppm" }\n')
    device = rig.connected("-1")
    readings = number(0x40, -1, 3) + number(0x13, 2**63 - 1) + tlv(0x7F, b"\0\x12")
    rig.send(device, "signed", sample(2, readings, time_us=START))
    rig.send(device, "sealed", sample(1, b"") + sample(2) + gap((1, 0), (1, 1), 2))

    def export(what, form):
        text = cli("export", "--site", site, "--what", what, "--format", form)
        lines = text.splitlines()
        return list(csv.reader(lines) if form == "csv" else map(json.loads, lines))

    first, second = export("samples", "jsonl")
    assert (first["count"], first["signed"], first["readings"]) == (1, False, [])
    assert (second["device"], second["time_us"], second["signed"]) == ("-1", START, True)
    assert second["readings"][0] == {"kind": '=cmd(), "x"', "index": 3, "value": -1e-6}
    start = ["'-1", "1", "2", str(START), "2027-01-15T08:00:00.000000Z", "signed", "true"]
    derived = "2027-01-15T08:00:00.001000Z"
    assert export("samples", "csv")[1:] == [
        ["'-1", "1", "1", "1000", derived, "sealed", "false", "", "", "", "", "", "", "true"],
        [*start, "64", '\'=cmd(), "x"', "3", "-0.000001", "ppm", "", "false"],
        [*start, "19", "voltage", "0", "9223372036854.775807", "V", "", "false"],
        [*start, "127", "", "", "", "", "0x0012", "false"],
    ]
    [conflict] = export("conflicts", "jsonl")
    assert (conflict["count"], conflict["readings"][0]["value"]) == (2, 21.5)
    assert export("gaps", "csv")[1] == ["'-1", "1", "0", "1", "1", "2", "1", str(START), "false"]
    assert export("gaps", "jsonl")[0]["dropped"] == 2
