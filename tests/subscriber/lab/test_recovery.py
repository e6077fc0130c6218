"""Known faults go in, and the measurement must find each within the bound that it states."""

from contextlib import ExitStack

import pytest

from pqmqtt._lab import rigs
from pqmqtt._lab.driver import Silent
from pqmqtt._lab.runs import STAGES, Cell
from pqmqtt._protocol.body import PREVIOUS_BYTES
from pqmqtt._subscriber.service import Service
from tests.subscriber.lab.simulation import EPOCH_US, UP, Simulation


@pytest.fixture
def simulate(tmp_path):
    with ExitStack() as stack:

        def make(*arguments, faults=None, **options):
            options = {"sustained": False, "samples": 40, "warm_up": 4} | options
            simulation = stack.enter_context(Simulation(tmp_path, *arguments, **options))
            vars(simulation).update(faults or {})
            simulation.driver.greet()
            return simulation

        yield make


def encloses(figure, truth):
    return figure.low <= truth <= figure.high


# The second uptime passes 2^32 microseconds in the middle of the cell.
@pytest.mark.parametrize(
    ("up_us", "down_us", "uptime_us", "fast_ppm"),
    [(3000, 3000, 7_654_321, 300), (5000, 1000, 2**32 - 100_000_000, -200)],
)
def test_delay_offset_drift_and_loss_are_recovered(simulate, up_us, down_us, uptime_us, fast_ppm):
    link = {"up_us": up_us, "down_us": down_us, "uptime_us": uptime_us}
    faults = {"fast_ppm": fast_ppm, "up_loss": 0.2}
    world = simulate(**link, faults=faults, samples=240, resend=False, timeout=0.5)
    figures, _, rows = world.measure(Cell("sealed", qos=0, rate=1))

    for row in rows:
        assert abs(row.latency_ms - up_us / 1000) <= row.clock_error_ms
    error = figures["clock.error"].value
    assert abs(figures["latency.median"].value - up_us / 1000) <= error
    # Half of the round trip, and what the drift may add over two probe intervals: at first that
    # is 500 ppm, and by the end it is known to 50.
    assert 3 <= error < 3 + 30
    assert rows[-1].clock_error_ms < 3 + 3
    # What no probe can see is half of the link's asymmetry.
    assert figures["latency.median"].value == pytest.approx((up_us + down_us) / 2000, abs=0.3)

    drift = figures["clock.drift"]
    assert encloses(drift, -fast_ppm)
    assert drift.high - drift.low < 100

    last_due = world._start + (4 + rows[-1].index) * 10**6
    offset = figures["clock.offset"]
    assert encloses(offset, (EPOCH_US + world._when(last_due) - last_due) / 1e6)
    assert offset.high - offset.low < 0.01

    lost = {count - world.first_count - 4 for count in world.lost} & set(range(240))
    assert set(range(240)) - {row.index for row in rows} == lost
    assert figures["samples.lost"].value == len(lost)
    assert encloses(figures["loss"], 0.2)
    assert figures["loss"].high - figures["loss"].low < 0.2


def test_resending_turns_loss_into_latency_and_duplicates(simulate):
    faults = {"up_loss": 0.15, "down_loss": 0.15}
    world = simulate(up_us=2000, down_us=2000, faults=faults, samples=60, warm_up=0, timeout=0.2)
    figures, _, rows = world.measure(Cell("sealed", rate=0.5))
    assert [row.index for row in rows] == list(range(60))
    sent = sum(frame.samples for frame in world.frames)
    assert figures["samples.duplicates"].value == sent - len(world.lost) - 60 > 0
    late = [row for row in rows if row.latency_ms > 200]
    assert late
    # The wait for the resend is the device's, and is not put down to the network.
    assert sum(row.queue_ms is not None and row.queue_ms >= 200 for row in late) > len(late) / 2


def test_a_stall_counts_as_latency_for_every_sample_that_was_due(simulate):
    world = simulate(warm_up=0)
    world.stall = range(1_050_000, 3_000_000)
    _, _, rows = world.measure(Cell("plain", rate=10))
    expected = [3000 - 100 * index if 11 <= index < 30 else 0 for index in range(40)]
    assert [row.latency_ms for row in rows] == pytest.approx(expected, abs=0.01)
    assert [row.queue_ms for row in rows] == pytest.approx(expected, abs=0.01)


def test_stages_sizes_rates_and_the_handshake_are_what_the_link_gives(simulate):
    world = simulate(up_us=5000, down_us=5000, samples=200, sustained=True, handshakes=2)
    world.driver.shake_hands()
    cell = Cell("signed-sealed", "ML-DSA-44", signing="cached", payload=50, batch=20, rate=10)
    figures, warnings, rows = world.measure(cell)

    assert [row.index for row in rows] == list(range(200))
    for row in rows:
        assert row.queue_ms == 100 * (19 - row.frame_place)
        assert row.network_ms == pytest.approx(5, abs=0.01)
        stages = sum(getattr(row, f"{stage}_ms") for stage in STAGES if stage != "commit")
        assert stages == pytest.approx(row.latency_ms)
    assert figures["bytes.frame"].value == 19 + 3 + 20 * (22 + 50) + 9 + 2420 + 16
    signed = [frame.attempts for frame in world.frames if frame.samples][1:11]
    assert figures["attempts.mean"].value == pytest.approx(sum(signed) / 10)
    assert figures["rate.delivered"].value == pytest.approx(10)
    # Four frames for each round trip of 10 ms.
    assert figures["rate.sustained"].value == pytest.approx(4 * 20 / 0.010, rel=0.3)
    assert figures["handshake.time"].value == 20
    assert figures["handshake.bytes"].value == (11 + 1184 + 1088 + 52) + (11 + 2 * 1088 + 32)
    assert figures["latency.p99"].high is None
    assert warnings == ["too few samples to bound the p99: it takes 368, and there are 200"]


def test_emulated_latency_holds_nothing_of_the_hosts_time(simulate):
    world = simulate("emulated", up_us=50_000, down_us=50_000, faults={"send_us": 7000})
    figures, _, rows = world.measure(Cell("sealed", rate=5))
    assert {(row.latency_ms, row.network_ms, row.clock_error_ms) for row in rows} == {
        (7, None, None)
    }
    assert not {"stage.network", "clock.error", "clock.offset"} & figures.keys()
    on_host = {name for name, figure in figures.items() if figure.time_base == "host"}
    assert on_host == {"stage.open", "stage.verify", "stage.commit"}


def test_ecdsa_verifies_only_in_a_measurement_and_is_never_evidence(simulate):
    world = simulate(samples=3, warm_up=0)
    figures, _, rows = world.measure(Cell("signed", "ECDSA-P256"))
    assert (len(rows), figures["bytes.frame"].value) == (3, 3 + 32 + 9 + 64 + PREVIOUS_BYTES / 3)
    assert [each.key_id for each in world.store.samples.read()] == [None] * 3

    frame = next(frame.payload for frame in world.frames if frame.samples)
    world.observer.receive(UP, frame[:-1] + bytes([frame[-1] ^ 1]), 0)
    assert [event.reason for event in world.observer.commit().events] == ["bad-signature"]
    with world.site.open_store() as store:
        ordinary = Service(store, world.site.keyring)
        ordinary.receive(UP, frame, 0)
        assert [event.reason for event in ordinary.commit().events] == ["unknown-key"]


def test_a_silent_device_is_reported_and_keeps_no_command_waiting(simulate):
    world = simulate(timeout=1)
    world.measure(Cell("plain"))
    world.mute = True
    with pytest.raises(Silent, match="did not answer a command within 100 s"):
        world.measure(Cell("sealed"))
    assert all(command.state.final for command in world.store.commands.latest(rigs.NAME, 10))
    world.mute = False
    world.driver.greet()
    assert len(world.measure(Cell("sealed"))[2]) == 40
