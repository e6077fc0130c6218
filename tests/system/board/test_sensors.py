"""The BME280 overlay on an emulated I2C bus, beside a sensor that only the devicetree knows."""

from pathlib import Path

import pytest

from tests.support.subscriber import Subscriber
from tools import firmware
from tools.support.paths import ToolError

EMULATORS = Path(__file__).parent / "emulators"

# As in emulators/bme280.c.
T = (None, 27504, 26435, -1000)
P = (None, 36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000)
H = (None, 75, 362, 0, 313, 50, 30)
CONVERSIONS = [(519888, 415148, 28000), (400000, 380000, 33000)]


def compensate(raw_t, raw_p, raw_h):
    """Bosch's floating-point formulas, in °C, % and kPa. Zephyr's driver has the integer ones."""
    x = raw_t / 2**14 - T[1] / 2**10
    fine = x * T[2] + (x / 8) ** 2 * T[3]

    x = fine / 2 - 64000
    offset = (x * x * P[6] / 2**15 + 2 * x * P[5]) / 4 + P[4] * 2**16
    scale = (1 + (P[3] * x * x / 2**19 + P[2] * x) / 2**34) * P[1]
    pascals = (2**20 - raw_p - offset / 2**12) * 6250 / scale
    pascals += (P[9] * pascals**2 / 2**31 + P[8] * pascals / 2**15 + P[7]) / 16

    x = fine - 76800
    gain = H[2] / 2**16 * (1 + H[6] / 2**26 * x * (1 + H[3] / 2**26 * x))
    humidity = (raw_h - H[4] * 64 - H[5] / 2**14 * x) * gain
    return {
        "temperature": fine / 5120,
        "humidity": humidity * (1 - H[1] * humidity / 2**19),
        "pressure": pascals / 1000,
    }


@pytest.mark.timeout(1800)
def test_readings_reach_the_subscriber(native, site, broker):
    options = {
        "EXTRA_ZEPHYR_MODULES": str(EMULATORS),
        "EXTRA_DTC_OVERLAY_FILE": f"bme280.overlay;{EMULATORS / 'more-sensors.overlay'}",
        "CONFIG_EMUL": "y",
        "CONFIG_BMI160_TRIGGER_NONE": "y",
    }
    image = firmware.build("native_sim", "bme280", options=options)
    provisioning = site.provision("a", broker, "--interval", 0.2)
    with Subscriber(site, broker) as subscriber, native(provisioning, image) as device:
        samples = [subscriber.wait_for(1, "sample", count=count)[0] for count in (0, 1)]
        device.wait_for(r"bme280@77 gives no temperature\[2\] .*: check its wiring")

    found = [
        {each["kind"]: each["value"] for each in sample["readings"] if each.get("index") == 1}
        for sample in samples
    ]
    expected = [compensate(*conversion) for conversion in CONVERSIONS]
    assert expected[1]["temperature"] < 0
    # The driver starts one conversion by itself, and a sample may begin before that one is read.
    found.sort(key=lambda readings: -readings["temperature"])
    assert found == [pytest.approx(each, abs=0.011) for each in expected]
    assert samples[0]["readings"][-1]["tag"] == 0x40
    assert len(samples[0]["readings"]) == 7


def test_two_readings_of_one_kind_and_index_fail_the_build(zephyr_base):
    options = {"EXTRA_DTC_OVERLAY_FILE": str(EMULATORS / "twins.overlay")}
    with pytest.raises(ToolError, match="/readings/twin: another reading has this kind and index"):
        firmware.build("native_sim", options=options, target="CMakeFiles/app.dir/src/sensors.c.obj")
