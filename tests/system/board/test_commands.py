"""The site manages the application on native_sim."""

import pytest

from tests.support.subscriber import Subscriber, pqmqtt

pytestmark = pytest.mark.timeout(1800)


def test_settings_take_effect_and_outlast_a_restart(native, site, broker):
    image = site.provision("a", broker, "--interval", 3600, "--modes", "signed-sealed,sealed")
    with Subscriber(site, broker) as subscriber:
        with native(image) as device:
            subscriber.wait("sample")
            changes = ("--interval", 0.1, "--mode", "sealed", "--qos", 2, "--keepalive", 77)
            assert device.order(site, "send", *changes) == "done"
            first, second = subscriber.wait_for(3, "sample", mode="sealed", qos=2)[1:3]
            assert second["time_us"] - first["time_us"] == pytest.approx(100_000, abs=50_000)
            device.until(lambda: "k77" in broker.log)
            assert device.order(site, "send", "--hex", "ff") == "unknown"
        with native() as device:
            subscriber.wait("sample", boot=first["boot"] + 1, mode="sealed", qos=2)
            assert device.table("settings")["interval"] == "100 ms"


def test_rotation(native, site, broker):
    image = site.provision("a", broker, "--interval", 0.2)
    with Subscriber(site, broker) as subscriber:
        with native(image) as device:
            boot = subscriber.wait("sample")["boot"]
            assert device.order(site, "rotate") == "done"
            assert "key id 2:" in device.shell("pqmqtt keys")
        with native():
            assert subscriber.wait("sample", boot=boot + 1)["signed"]


def test_bad_network_settings_roll_back(native, site, broker, no_broker):
    with Subscriber(site, broker), native(site.provision("a", broker)) as device:
        device.wait_for("session confirmed")
        assert device.order(site, "send", "--broker", f"mqtt://localhost:{broker.port}") == "done"
        assert device.order(site, "send", "--timeout", 0.25) == "done"
        assert device.order(site, "send", "--broker", no_broker) == "rolled-back"
        assert device.matches("cannot reach the broker")
        settings = device.table("settings")
        assert (settings["broker"], settings["port"]) == ("localhost", str(broker.port))


def test_keys_made_on_the_device_enrol_from_a_saved_console(native, site, broker, tmp_path):
    saved = tmp_path / "console.log"
    with native(site.provision("a", broker, "--device-keys")) as device:
        device.wait_for("connected to the broker")
        assert "ML-DSA-44, key id 1:" in device.shell("pqmqtt keys")
        saved.write_bytes(device.raw)
    pqmqtt("enroll", "a", "--site", site, "--public-key", saved)
    with Subscriber(site, broker) as subscriber, native():
        assert subscriber.wait("sample")["signed"]
