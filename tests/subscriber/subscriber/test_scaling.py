"""The halves of `make load`'s targets that need no clock."""

import sys
from contextlib import closing

from pqmqtt._mqtt.link import Broker
from pqmqtt._subscriber.handshakes import HANDSHAKES_AT_ONCE
from pqmqtt._subscriber.runner import Runner
from pqmqtt._subscriber.service import Service
from tests.support.device import sample
from tests.support.wire import Wire


def lines_run(work):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return count


def test_a_frame_runs_the_same_code_however_many_sessions_there_are(rig):
    device = rig.connected()

    def cost(count):
        frame = device.frame("signed-sealed", sample(count))
        return lines_run(lambda: rig.deliver(device, frame))

    # Past the uses after which psycopg prepares a statement.
    *_, alone = map(cost, range(8))
    for number in range(100):
        rig.connected(f"d{number}")
    assert min(map(cost, range(8, 12))) < alone + 100


def test_the_runner_never_waits_while_it_has_work(rig, broker, monkeypatch):
    fleet = [rig.enrol(f"d{number}") for number in range(4 * HANDSHAKES_AT_ONCE)]
    service = Service(rig.store, rig.site_keys)
    runner = Runner(service, Broker.parse(broker.url), "subscriber")
    with closing(runner.run(lambda: False)) as outputs, Wire(broker) as wire:
        while not runner.ready:
            next(outputs)
        next(outputs)
        # One needless wait would now outlast the test's time-out.
        monkeypatch.setattr("pqmqtt._subscriber.runner._IDLE_S", 100_000)
        wire.publish(fleet[0].up, fleet[0].signed(sample(1)))
        while not next(outputs).deliveries:
            pass
        for device in fleet:
            service.receive(device.up, device.hello(), 0)
        assert sum(len(next(outputs).downlinks) for _ in range(3)) == len(fleet)
