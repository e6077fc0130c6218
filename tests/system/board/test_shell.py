"""The shell on native_sim. test_pico.py has the failures of the modem and of Wi-Fi."""

import base64
import re

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import mldsa

from tests.support.subscriber import Subscriber, pqmqtt
from tools.support.mosquitto import Mosquitto

pytestmark = pytest.mark.timeout(1800)

PEM = r"(?s)-----BEGIN PUBLIC KEY-----.*?-----END PUBLIC KEY-----"
NO_RADIO = {"modem": "none on this board", "Wi-Fi": "none on this board"}
SEED_TAGS = {0x09: 0, 0x0A: 3, 0x0B: 1}


def fails_at(findings, step, cause):
    *passed, (last, verdict) = findings.items()
    assert last == step, findings
    assert re.match(f"FAILED: .*{cause}.*: .+", verdict), findings
    assert not any("FAILED" in each for _, each in passed)


def seeds(image):
    """The generator's and the two keys', as docs/reference/protocol.md lays the image out."""
    data = image.read_bytes()
    at = data.index(b"\x01\x00\x01a")
    while at + 3 < len(data):
        end = at + 3 + int.from_bytes(data[at + 1 : at + 3])
        if data[at] in SEED_TAGS:
            yield data[at + 3 + SEED_TAGS[data[at]] : end]
        at = end


def test_a_healthy_device_shows_everything_but_its_secrets(native, site, secret):
    login = ("--broker-user", "a", "--broker-password-file", secret("hush-broker"))
    wifi = ("--ssid", "café", "--wifi-password-file", secret("hush-radio"))
    with Mosquitto(users={"a": "hush-broker"}) as broker, Subscriber(site, broker, *login):
        image = site.provision("a", broker, *login, *wifi, "--interval", 0.2, "--batch", 500)
        with native(image) as device:
            device.wait_for("stored")
            steps = dict.fromkeys(("broker", "login", "handshake", "receipts"), "ok")
            assert device.doctor() == NO_RADIO | steps
            status, settings = device.table("status"), device.table("settings")
            shown = "".join(
                device.shell(f"pqmqtt {each}") for each in ("status", "settings", "keys")
            )
            # A buffer that is lent for the keys comes back.
            for _ in range(3):
                assert re.findall(PEM, device.shell("pqmqtt keys")) == re.findall(PEM, shown)
            assert device.doctor() == NO_RADIO | steps
            commands = set(re.findall(r"(?m)^  (\w+) +:", device.shell("help")))
            shown += "".join(device.lines)

    assert status.items() >= {"broker": "connected", "session": "confirmed"}.items()
    assert (status["problem"], int(status["delivered"]) > 0) == ("none", True)
    assert (settings["ssid"], settings["wifi-password"]) == (r"caf\xc3\xa9", "(set)")
    assert (settings["interval"], settings["kem"]) == ("200 ms", "ML-KEM-768")
    assert "pqmqtt" in commands
    assert commands <= {"pqmqtt", "help", "clear", "shell", "rem", "retval"}

    blocks = re.findall(PEM, shown)
    generator, signing, kem = seeds(image)
    expected = mldsa.MLDSA44PrivateKey.from_seed_bytes(signing).public_key()
    assert serialization.load_pem_public_key(blocks[0].encode()) == expected
    decoded = b"".join(base64.b64decode(block.split("-----")[2]) for block in blocks)
    assert "hush" not in shown
    for seed in (generator, signing, kem[:32], kem[32:]):
        assert seed[:8] not in decoded
        assert seed[:8].hex() not in shown.lower()


def test_doctor_without_a_broker(native, site, no_broker):
    with native(site.provision("a", no_broker)) as device:
        device.wait_for("cannot reach")
        fails_at(device.doctor(), "broker", "cannot reach the broker")


def test_doctor_with_a_wrong_login(native, site, secret):
    login = ("--broker-user", "a", "--broker-password-file", secret("wrong"))
    with (
        Mosquitto(users={"a": "right"}) as broker,
        native(site.provision("a", broker, *login)) as device,
    ):
        device.wait_for("refused the login")
        fails_at(device.doctor(), "login", "refused the login")


def test_doctor_does_not_trust_an_old_session(native, site, broker):
    with native(site.provision("a", broker, "--timeout", 1, "--interval", 3600)) as device:
        with Subscriber(site, broker):
            device.wait_for("delivered")
        fails_at(device.doctor(), "handshake", "subscriber does not answer")


def test_doctor_with_the_wrong_enrolment(native, site, broker, tmp_path):
    saved = tmp_path / "console.log"
    with native(site.provision("a", broker, "--timeout", 2)) as device:
        device.wait_for("connected to the broker")
        saved.write_text(device.shell("pqmqtt keys"))
        keys = ("--public-key", saved, "--kem-key", saved, "--key-id", 1)
        pqmqtt("enroll", "a", "--site", site, *keys, "--modes", "sealed", "--replace")
        with Subscriber(site, broker) as subscriber:
            subscriber.wait("rejected", reason="mode-not-allowed")
            fails_at(device.doctor(), "receipts", "confirms no sample")


def test_an_idle_device_says_why(native, tmp_path):
    (blank := tmp_path / "blank.bin").touch()
    with native(blank) as device:
        device.wait_for("no provisioning image")
        for command in ("status", "settings", "keys", "doctor"):
            assert "idle: there is no provisioning image" in device.shell(f"pqmqtt {command}")
