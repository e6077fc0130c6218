"""Builds for the Pico, each run on the virtual one."""

import re

import pytest
import yaml

from tests.support import circles
from tests.support.subscriber import Subscriber
from tools import firmware
from tools.bench import footprint
from tools.emulators.vpico import VirtualPico
from tools.support import paths
from tools.support.paths import ToolError

pytestmark = [pytest.mark.timeout(1800)]

PROVISIONING = {
    "small": ("--kem", "ML-KEM-512"),
    "level3": ("--signature", "ML-DSA-65"),
    "level5": ("--signature", "ML-DSA-87", "--kem", "ML-KEM-1024"),
    "hybrid": ("--hybrid",),
}
STACKS = {
    "stack_crypto": "CONFIG_PQMQTT_CRYPTO_STACK_SIZE",
    "stack_network": "CONFIG_PQMQTT_NETWORK_STACK_SIZE",
    "stack_application": "CONFIG_MAIN_STACK_SIZE",
}


@pytest.fixture(scope="module", params=footprint.BUILDS, ids=lambda v: "+".join(v) or "default")
def variants(request, zephyr_base):
    return request.param


@pytest.fixture(scope="module")
def image(variants):
    return firmware.build("rpi_pico", *variants)


def provision(site, broker, variants, *options):
    sets = [word for variant in variants for word in PROVISIONING.get(variant, ())]
    return site.provision("a", broker, "--ssid", "shed", *sets, *options, suffix=".uf2")


def test_size(image, variants):
    flash, ram = footprint.flash_and_ram(image)
    assert flash <= 384 * 1024
    assert variants or ram <= 120 * 1024
    row = re.escape(f"| {footprint.label(variants)} |") + r".*\| ([\d.]+) \| ([\d.]+) \|"
    published = re.search(row, footprint.PAGE.read_text()).groups()
    assert [1024 * float(size) for size in published] == pytest.approx([flash, ram], rel=0.05), (
        "run `python -m tools.bench.footprint`"
    )


def test_no_files_depend_on_one_another_in_a_circle(image):
    assert circles.find(circles.objects(image.folder, paths.ROOT / "modules")) == []


def test_no_heap_and_no_test_generator(image):
    values = {name: value for name, value, _ in footprint.symbols(image)}
    assert {"pqmqtt_hardware_noise", "mbedtls_memory_buffer_alloc_init"} <= values.keys()
    assert not values.keys() & {"malloc", "calloc", "k_malloc", "exit"}
    assert values["_k_heap_list_start"] == values["_k_heap_list_end"]
    assert "CONFIG_TEST_RANDOM_GENERATOR" not in image.config


def test_it_publishes_with_stack_to_spare(image, variants, site, broker):
    keys = provision(site, broker, variants, "--interval", 0.5)
    with Subscriber(site, broker, "--emulated") as subscriber, VirtualPico(image.uf2, keys) as pico:
        pico.until("console", text=r"delivered \d+:[2-9]")
        pico.until("publish", topic="/up$", packet_bytes=r"^\d{3}$")
        samples = subscriber.wait_for(3, "sample")
        # The flash's 28 clocks for a line, at half of the system clock, and 8 cycles more.
        assert pico.ask("status")["miss_cycles"] == 64
        health = subscriber.until(lambda: subscriber.of("health"))[-1]
    assert not subscriber.of("rejected")
    assert not pico.seen("fault") + pico.seen("overflow") + pico.seen("unmodelled")
    assert all(sample["signed"] for sample in samples)
    assert samples[0]["readings"] == [
        {"kind": "temperature", "index": 0, "value": pytest.approx(24, abs=2)}
    ]
    assert (health["reset_cause"], health["rssi_dbm"] < 0) == (["power-on"], True)
    for field, option in STACKS.items():
        assert 0 < health[field] <= int(image.config[option]) - 512, field


def test_twenty_of_the_largest_frames_back_to_back(site, broker):
    variants = ("level5", "hybrid")
    image = firmware.build("rpi_pico", *variants)
    # Samples come faster than they can be signed.
    keys = provision(site, broker, variants, "--interval", 0.05, "--batch-max", 1, "--qos", 2)
    with Subscriber(site, broker, "--emulated") as subscriber, VirtualPico(image.uf2, keys) as pico:
        pico.until("console", text="session confirmed")
        while len(frames := [each for each in pico.seen("publish") if each["qos"] == 2]) < 20:
            pico.until("publish", qos=2)
        pico.run(1)
        samples = subscriber.wait_for(20, "sample")
    assert not subscriber.of("rejected")
    assert not pico.seen("fault") + pico.seen("overflow")
    assert [sample["count"] for sample in samples[:20]] == list(range(20))
    assert all(sample["bytes"] > 4627 for sample in samples)

    # Each went in as few sends as the modem allows.
    for frame in frames:
        sends = [
            send["bytes"]
            for send in pico.seen("send")
            if frame["first_byte_us"] < send["time_us"] < frame["last_byte_us"]
        ]
        assert sends == [2048, 2048]


def test_west_flash_writes_the_uf2(zephyr_base):
    image = firmware.build("rpi_pico")
    runners = yaml.safe_load((image.folder / "zephyr" / "runners.yaml").read_text())
    assert (runners["flash-runner"], runners["config"]["uf2_file"]) == ("uf2", image.uf2.name)
    assert "CONFIG_PQCRYPTO_KERNELS_ARMV6M" in image.config


def test_the_test_generator_is_refused(zephyr_base):
    with pytest.raises(ToolError, match="refuses Zephyr's test random generator"):
        firmware.build("rpi_pico", options={"CONFIG_TEST_RANDOM_GENERATOR": "y"})


def test_verify_only(zephyr_base):
    image = firmware.build(
        "rpi_pico",
        options={"CONFIG_PQCRYPTO_MLDSA_VERIFY_ONLY": "y"},
        source=paths.ROOT / "tests" / "zephyr" / "unit",
    )
    with VirtualPico(image.uf2) as pico:
        assert "SUCCESSFUL" in pico.until("console", text="PROJECT EXECUTION")["text"], pico.log()


def test_each_variant_is_a_twister_scenario():
    scenarios = (firmware.APP / "sample.yaml").read_text()
    files = {file.name for file in firmware.APP.iterdir() if file.suffix in (".conf", ".overlay")}
    assert set(re.findall(r"_FILE=(\S+)", scenarios)) == files - {"prj.conf", "sysbuild.conf"}
