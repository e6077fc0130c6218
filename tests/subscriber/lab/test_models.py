"""The simulated link against closed forms, and the energy model against both."""

import math
from dataclasses import replace

import numpy as np
import pytest

from pqmqtt._lab import comparison
from pqmqtt._lab.model import energy, exchanges, link, sizes
from pqmqtt._lab.model.exchanges import Exchange
from pqmqtt._lab.model.inputs import Inputs
from pqmqtt._protocol.model import Mode
from tests.subscriber.lab import compared


@pytest.fixture(scope="module")
def schemes(tmp_path_factory):
    found = comparison.read(compared.write(tmp_path_factory.mktemp("compare")))
    return {each.name: each for each in found.on("cortex-m0plus")}


def frames(size, inputs):
    return math.ceil((size + inputs.packet_header) / (inputs.mtu - inputs.link_header))


def one_crossing(size, inputs):
    """The seconds to send each frame of a message once, on one hop."""
    count = frames(size, inputs)
    bits = 8 * (size + inputs.packet_header + count * inputs.link_header)
    return bits / (1000 * inputs.link_rate) + count * inputs.link_gap / 1000


def chance(exchange, inputs):
    count = frames(exchange.up, inputs) + frames(exchange.down, inputs)
    return (1 - (inputs.loss / 100) ** (inputs.retries + 1)) ** (count * inputs.hops)


def holds(estimate, value):
    """Twice the 95% interval, so that no seed has to be a lucky one."""
    return 2 * estimate.low - estimate.value <= value <= 2 * estimate.high - estimate.value


def test_sizes_are_those_of_the_protocols_page(schemes):
    for name in ("ML-KEM-512", "ML-KEM-768", "NTRU-HPS-2048-509"):
        kem = schemes[name]
        first = 11 + kem.public_key + kem.output + 49 + len(sizes.NAME)
        assert sizes.messages(kem) == (first, 11 + 2 * kem.output + 32)
    assert [name for name, each in schemes.items() if sizes.is_ours(each)] == [
        "ML-KEM-512",
        "ML-KEM-768",
        "ML-DSA-44",
    ]
    assert sizes.samples(Mode.PLAIN, None, 100, 3) == 3 + 3 * 122
    assert sizes.samples(Mode.SIGNED, schemes["ML-DSA-44"], 100, 1) == 3 + 122 + 9 + 2420
    assert sizes.samples(Mode.SIGN_LATER, schemes["Falcon-512"], 10, 2) == 35 + 6 + 64 + 9 + 650
    assert (sizes.REPLY, sizes.RECEIPT, sizes.REPORT) == (41 + 24, 41 + 12, 41 + 31)


def test_with_no_loss_the_time_is_a_sum(schemes):
    inputs, kem, signer = Inputs(loss=0, trials=20), schemes["ML-KEM-768"], schemes["Falcon-512"]
    steps = [exchanges.handshake(kem, inputs), exchanges.CONFIRMATION]
    steps.append(exchanges.delivery(Mode.SIGNED_SEALED, signer, 1, inputs))
    on_air = sum(one_crossing(size, inputs) for step in steps for size in step[:2])
    trials = link.simulate(kem, signer, inputs)
    cycles = 4 * 2e6 + signer.mean("sign")
    assert trials.seconds == pytest.approx(4 * on_air + cycles / 125e6)
    assert (trials.at_once.all(), trials.done.all(), trials.repeats.any()) == (True, True, False)


@pytest.mark.parametrize(
    "inputs",
    [
        Inputs(loss=25, attempts=2),
        Inputs(loss=1, retries=0, hops=1, attempts=1),
        Inputs(loss=30, retries=1, hops=2, mtu=1500, attempts=3, seed=7),
    ],
)
def test_failure_rates_follow_the_closed_form(schemes, inputs):
    inputs, kem, signer = (
        replace(inputs, trials=20_000),
        schemes["ML-KEM-512"],
        schemes["ML-DSA-44"],
    )
    shake = chance(exchanges.handshake(kem, inputs), inputs)
    probe = chance(exchanges.CONFIRMATION, inputs)
    sample = chance(exchanges.delivery(Mode.SIGNED_SEALED, signer, 1, inputs), inputs)
    session = 1 - (1 - shake * (1 - (1 - probe) ** 2)) ** inputs.attempts
    alone, signed = link.simulate(kem, None, inputs), link.simulate(kem, signer, inputs)
    assert holds(alone.first_failures, 1 - shake * probe)
    assert holds(alone.failures, 1 - session)
    assert holds(signed.failures, 1 - session * (1 - (1 - sample) ** inputs.attempts))
    assert alone.failures.high - alone.failures.low < 0.015


def test_with_ample_retries_transmissions_are_geometric(schemes):
    inputs, kem = Inputs(loss=30, retries=15), schemes["ML-KEM-768"]
    messages = [*exchanges.handshake(kem, inputs)[:2], *exchanges.CONFIRMATION[:2]]
    trials = link.simulate(kem, None, inputs)
    on_air = 4 * sum(one_crossing(size, inputs) for size in messages) / 0.7
    assert holds(trials.mean_ms, 1000 * on_air + 8e6 / 125e3)
    assert holds(trials.mean_repeats, 4 * sum(frames(size, inputs) for size in messages) * 3 / 7)
    assert trials.percentile_ms(95).value == np.percentile(
        1000 * trials.seconds, 95, method="inverted_cdf"
    )


def test_a_late_answer_is_of_no_use_and_the_wait_doubles(schemes):
    kem = schemes["ML-KEM-768"]
    # Its answer takes 1.4 s: beyond the first wait of 0.8 to 1.2 s, and within the second.
    trials = link.simulate(kem, None, Inputs(loss=0, timeout=0.8))
    assert (trials.at_once.any(), trials.done.all()) == (False, True)
    never = link.simulate(kem, None, Inputs(loss=100, attempts=6))
    assert (never.mean_ms, never.percentile_ms(95), never.failures.value) == (None, None, 1)
    assert never.seconds.mean() == pytest.approx(5 * 1.25 * (1 + 2 + 4 + 8 + 16 + 16), rel=0.01)


def test_the_seed_alone_decides(schemes):
    times = [link.simulate(schemes["ML-KEM-512"], None, Inputs(seed=n)).seconds for n in (1, 1, 2)]
    assert [np.array_equal(times[0], each) for each in times[1:]] == [True, False]


def test_expected_busy_time_agrees_with_the_simulation():
    # With the least time-out, a failure costs only what was sent.
    inputs = Inputs(loss=30, retries=2, hops=3, timeout=0, trials=20_000)
    exchange, simulated = Exchange(400, 150, before=0.02), link._Link(inputs)
    assert simulated.repeat(np.ones(inputs.trials, bool), exchange, 40).all()
    assert energy.busy(exchange, inputs).sum() == pytest.approx(simulated.now.mean(), rel=0.015)
    waits = energy.busy(exchange, replace(inputs, timeout=5)) - energy.busy(exchange, inputs)
    assert waits == pytest.approx([0, 0, 5 * (1 / chance(exchange, inputs) - 1)])


def test_one_current_for_everything_gives_capacity_over_current(schemes):
    inputs = Inputs(cpu_current=2, tx_current=2, rx_current=2, idle_current=2000, battery=96)
    for mode in Mode:
        budget = energy.budget(mode, schemes["ML-KEM-768"], schemes["ML-DSA-44"], 5, inputs)
        assert budget.days(inputs) == pytest.approx(2)


def test_a_budget_by_hand(schemes):
    inputs = Inputs(loss=0, hops=1, qos=0, link_gap=0, tx_current=10, rx_current=10, voltage=2)
    signer = schemes["SPHINCS+-SHA2-128s"]
    budget = energy.budget(Mode.SIGNED, schemes["ML-KEM-768"], signer, 4, inputs)
    # MQTT adds 22 bytes to a short uplink, 23 to a long one, and 24 to a short downlink.
    sent = 3 + 4 * 122 + 9 + 7856 + 23, sizes.REPORT + 22, sizes.RECEIPT + 24
    assert budget.signing == pytest.approx(8 * 24 * 2 / 4)
    assert budget.radio == pytest.approx(sum(one_crossing(n, inputs) for n in sent) * 20 / 4)


@pytest.mark.parametrize(
    ("batch", "inputs", "why"),
    [
        (200, Inputs(), "too large"),
        (1, Inputs(interval=0.1), "keep up"),
        (1, Inputs(loss=100), "keep up"),
    ],
)
def test_what_cannot_work_gets_no_figure(schemes, batch, inputs, why):
    with pytest.raises(energy.Impossible, match=why):
        energy.budget(Mode.SIGNED, schemes["ML-KEM-768"], schemes["ML-DSA-44"], batch, inputs)


def test_only_instructions_are_scaled_to_cycles(schemes):
    inputs, counted = Inputs.of("cortex-m4", {"cpi": 1.5}), schemes["ML-KEM-768"]
    assert inputs.seconds(counted, "keygen") == 2e6 / 120e6
    assert inputs.seconds(replace(counted, unit="instructions"), "keygen") == 3e6 / 120e6
