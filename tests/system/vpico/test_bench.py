"""The benchmark's arithmetic, and its method on a few samples. No speed is asserted."""

from collections import Counter

import pytest

from tools.bench.pico import bench, measure
from tools.emulators.vpico.stack import Stack


def latency(*total):
    return measure.Latency(list(total), {}, [], [], Counter())


@pytest.mark.parametrize(
    ("times", "verdict"),
    [
        ((30, 30), "| met |"),
        ((29, 33), "| met, within the noise |"),
        ((34, 34), "| MISSED |"),
    ],
)
def test_a_target_is_judged_with_its_noise(times, verdict):
    results = dict.fromkeys(bench.CASES, latency(*times)) | {bench.BASELINE: latency(100, 100)}
    row = bench.target_table(results, None).splitlines()[2]
    assert " ".join(row.split()).endswith(verdict)


def test_the_stages_that_the_firmware_reports_add_up_to_what_the_modem_sees(image, tmp_path):
    with Stack(image, tmp_path) as stack:
        result = measure.latency(stack, "signed-sealed", 3)
    reported = [sum(stages) for stages in zip(*result.stages.values(), strict=True)]
    assert result.total == pytest.approx(reported, abs=0.3)
    parts = zip(result.stages["send"], result.floor, strict=True)
    assert all(send > floor for send, floor in parts)
    # The send begins before the seal, which takes 4 ms.
    assert max(result.stages["seal"]) < 1


def test_a_drain_counts_fewer_bytes_than_the_line_carried(image, tmp_path):
    with Stack(image, tmp_path) as stack:
        drain = measure.drain(stack, 300)
        assert drain.samples == len({(s["boot"], s["count"]) for s in stack.heard("sample")}) >= 300
    assert drain.sample_bytes == 28 * drain.samples
    assert drain.sample_bytes < drain.wire_bytes < drain.seconds * drain.byte_rate
