"""With a helper, and a port that sends while the core seals, each frame is whole."""

import pytest


@pytest.mark.parametrize("mode", ["signed-sealed", "sign-later", "signed"])
def test_every_sample_arrives(make_pair, mode):
    pair = make_pair("--modes", mode, signing="dual").start()
    pair.submit(8, every=1)
    pair.device.flush()
    pair.run(5)
    assert [event["count"] for event in pair.of("sample")] == list(range(8))
    assert not pair.of("rejected")
    assert pair.device.status.backlog == 0
    assert any(frame.attempts for frame in pair.up)
