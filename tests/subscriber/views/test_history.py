import random
import struct
from datetime import UTC

import pytest

from pqmqtt._protocol.limits import Limit
from pqmqtt._views import chart, times
from pqmqtt._views.history import History
from tests.subscriber.rig import SECOND, START
from tests.support.device import number, tlv


def point(count, time_us, readings, unsigned=0):
    return time_us, unsigned, struct.pack(">IIQ", 1, count, time_us) + readings


@pytest.mark.parametrize("seed", range(8))
def test_each_column_keeps_its_extremes_whatever_the_samples_hold(seed):
    rng, span = random.Random(seed), 10 ** (3 + seed) + seed
    history, points, wanted = History(START, START + span), [], {}
    for count, time_us in enumerate(sorted(START + rng.randrange(span) for _ in range(3000))):
        keys = rng.choice([[(16, 0), (17, 0)]] * 30 + [[(17, 0), (16, 0)], [(16, 1)], []])
        values = {key: rng.randrange(-(2**63), 2**63) for key in keys}
        readings = b"".join(number(tag, value, index) for (tag, index), value in values.items())
        points.append(point(count, time_us, readings + tlv(0x7F, bytes(9)) * (rng.random() < 0.05)))
        for key, value in values.items():
            wanted.setdefault((key, (time_us - START) * chart.COLUMNS // span), []).append(value)
    for at in range(0, 3000, 700):
        history.add(points[at : at + 700])
    assert {
        (key, at): (column.least, column.most, column.samples)
        for key, trace in history.traces.items()
        for at, column in trace.columns.items()
    } == {place: (min(each), max(each), len(each)) for place, each in wanted.items()}
    assert not history.holes
    for drawn in history.charts([], times.zone("europe/berlin")).values():
        assert len(drawn.times) <= 7
        assert 2 <= len(drawn.values) <= 8


def test_a_chart_shows_limits_holes_pauses_and_what_is_unsigned():
    history = History(START, START + 800 * SECOND)
    taken = {0: 0, 1: 1, 2: 2, 3: 3, 4: 100, 5: 101, 8: 104, 9: 105}
    history.add(
        [point(n, START + s * SECOND, number(16, 5_000_000), n == 9) for n, s in taken.items()]
    )
    [drawn] = history.charts([Limit(16, 2_000_000, 8_000_000), Limit(17, 0, 1)], UTC).values()
    assert [text for _, text in drawn.limits] == ["min 2", "max 8"]
    assert drawn.holes == [(101, 3)]
    assert [part.split()[0] for part in drawn.signed_path.split("L")[1:]] == ["1", "2", "3", "101"]
    assert (drawn.unsigned, drawn.unsigned_path.split("L")[1][:3]) == (1, "105")
