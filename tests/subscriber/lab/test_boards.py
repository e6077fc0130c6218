"""The firmware for measurements. These tests need a Zephyr workspace."""

import pytest

from pqmqtt._cli import main
from pqmqtt._lab import runs
from pqmqtt._protocol.body import PREVIOUS_BYTES
from tools.bench.launchers import Launchers

SWEEP = "--mode signed-sealed --qos 1 --payload 500 --samples 4 --warm-up 0 --handshakes 1"

pytestmark = pytest.mark.usefixtures("zephyr_base")


def sweep(folder, options):
    words = [*SWEEP.split(), *options.split(), "--patience", "400"]
    assert main(["measure", "--output", str(folder), *words], Launchers()) == 0
    run = runs.read(folder)
    assert run.manifest.time_base == "emulated"
    assert {result.status for result in run.results} == {"done"}
    return run, [row for _, row in run.rows()]


def test_native_sim_signs_both_ways_in_no_time(tmp_path):
    run, rows = sweep(tmp_path, "--target native_sim --signature ML-DSA-87,ECDSA-P256 --batch 2")
    sizes = [1091 + 64] * 4 + [1091 + 4627] * 2 + [1091 + 4627 + PREVIOUS_BYTES] * 2
    assert sorted(row.bytes for row in rows) == sizes
    assert {(row.sign_ms, row.network_ms) for row in rows} == {(0, None)}
    assert all(result.figures["rate.sustained"].value > 0 for result in run.results)


def test_the_picos_send_stage_follows_the_baud_rate(tmp_path):
    options = "--target rpi_pico --signature ML-DSA-44 --baud 115200 --rate 1 --no-sustained"
    _, rows = sweep(tmp_path, options)
    assert len(rows) == 4
    for row in rows:
        assert row.send_ms > 1000 * 10 * row.bytes / 115_200
        assert row.latency_ms == pytest.approx(
            row.queue_ms + row.sign_ms + row.seal_ms + row.send_ms
        )
