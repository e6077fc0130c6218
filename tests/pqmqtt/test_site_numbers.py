"""What a device does with the numbers in message 2."""

from dataclasses import replace

import pytest

from pqmqtt._protocol import handshake

TOP = 2**32 - 1
UNIX_S = 4_000_000_000


def welcome_with(patch, **numbers):
    answer = handshake.answer
    patch.setattr(
        handshake,
        "answer",
        lambda hello, welcome, *rest: answer(hello, replace(welcome, **numbers), *rest),
    )


@pytest.mark.parametrize("highest", [TOP, TOP - 2000])
def test_a_highest_boot_that_leaves_too_few_is_named_and_not_kept(make_pair, monkeypatch, highest):
    with monkeypatch.context() as patch:
        welcome_with(patch, highest_boot=highest)
        pair = make_pair().start()
    assert [(e.type, e.boot) for e in pair.device.events] == [("boots-used-up", highest)]
    pair.run(10)
    assert (pair.device.status.session, pair.device.status.boot) == (True, 1024)


@pytest.mark.parametrize(("counter", "named"), [(TOP, [TOP]), (UNIX_S, [])])
def test_a_command_counter_that_leaves_too_few_is_named(make_pair, monkeypatch, counter, named):
    welcome_with(monkeypatch, command_counter=counter)
    pair = make_pair(managed=True).start()
    pair.submit(1, every=0)
    assert [e.count for e in pair.device.events if e.type == "commands-used-up"] == named
    assert pair.device.status.delivered == 1
