"""The public API against a real broker and subscriber. Twister runs this file."""

import pytest

from tests.support.subscriber import PATIENCE_S, Site, Subscriber
from tools import firmware
from tools.support.mosquitto import Mosquitto

SIGNATURE_BYTES = {"ML-DSA-44": 2420, "ML-DSA-65": 3309, "ML-DSA-87": 4627}


@pytest.fixture
def run(unlaunched_dut, tmp_path):
    def run(image, until):
        flash = tmp_path / "flash.bin"
        firmware.write_flash(flash, image)
        program = firmware.Image(unlaunched_dut.device_config.build_dir).exe
        unlaunched_dut.command = [str(program), f"--flash={flash}"]
        unlaunched_dut.launch()
        return unlaunched_dut.readlines_until(until, timeout=PATIENCE_S)

    return run


@pytest.fixture
def publish(run, tmp_path):
    """Runs the program to its end, and returns its lines and the subscriber's sample events."""

    def publish(signature, kem, *options):
        site = Site(tmp_path / "site")
        with Mosquitto() as broker, Subscriber(site, broker) as subscriber:
            sets = ("--signature", signature, "--kem", kem)
            image = site.provision("a", broker, *sets, "--timeout", 60, *options)
            lines = run(image.read_bytes(), "^end: ")
            samples = subscriber.wait_for(21, "sample")
            assert not subscriber.of("rejected", "duplicate", "conflict")
        assert lines[-1] == "end: a, 21 delivered, 0 waiting, 17 refused, 0 reconnects, no problem"
        assert [sample["readings"] for sample in site.export()] == [
            *([{"kind": "voltage", "index": 3, "value": volts}] for volts in range(20)),
            [{"tag": 127, "hex": "c0ffee"}],
        ]
        assert all(sample["bytes"] > SIGNATURE_BYTES[signature] for sample in samples)
        return lines, samples

    return publish


@pytest.mark.parametrize("qos", [0, 1, 2])
def test_twenty_of_the_largest_frames_back_to_back(publish, qos):
    _, samples = publish("ML-DSA-87", "ML-KEM-1024", "--qos", qos, "--batch-max", 1, "--hybrid")
    assert {(sample["qos"], sample["batch"]) for sample in samples} == {(qos, 1)}


def test_flush_sends_an_unfilled_batch(publish):
    _, samples = publish("ML-DSA-65", "ML-KEM-512", "--batch", 100, "--batch-age", 3600)
    assert {sample["batch"] for sample in samples} == {21}


def test_results_of_the_calls(publish):
    lines, _ = publish("ML-DSA-44", "ML-KEM-768")
    assert {
        "started: ok",
        "start(): EALREADY",
        "number(0, K_NO_WAIT): EAGAIN",
        "number(-1, K_NO_WAIT): ENOBUFS",
        "flush in a callback: EDEADLK",
        "burst(): ok",
        "opaque(3): ok",
        "opaque(CONFIG_PQMQTT_SAMPLE_SIZE - 2): EMSGSIZE",
        "refused: EBADMSG",
        "fill_the_queue(): ENOBUFS",
        "pqmqtt_client_flush(K_NO_WAIT): ETIMEDOUT",
        "pqmqtt_client_flush(K_FOREVER): ok",
    } <= set(lines)


def test_a_blank_board_refuses_calls_and_a_stalled_thread_is_caught(unlaunched_dut, tmp_path):
    # This run is over in milliseconds, and twister's reader drops what an ended program printed.
    firmware.write_flash(flash := tmp_path / "flash.bin", b"")
    with firmware.NativeSim(
        firmware.Image(unlaunched_dut.device_config.build_dir), flash, "--no-rt"
    ) as device:
        last = device.wait_for("watchdog: ").string
    assert {
        "started: ENOENT",
        "number(0, K_NO_WAIT): ENODEV",
        "pqmqtt_client_flush(K_FOREVER): ENODEV",
    } <= set(device.lines)
    assert last.startswith("[00:01:00.")
    assert "the application thread has stalled" in last
