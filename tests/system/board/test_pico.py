"""What only the Pico has, on the virtual one: the modem, Wi-Fi, UF2 files and USB."""

import pytest

from tests.support.subscriber import Subscriber
from tests.system.board.devices import Pico
from tests.system.board.test_shell import fails_at
from tools import firmware
from tools.support.mosquitto import Mosquitto

pytestmark = pytest.mark.timeout(1800)

# At their longest, and every other character needs escaping.
SSID = '"a,b\\c' * 5 + '",'
PASSWORD = '\\x"y,z' * 10 + '"\\\\'


@pytest.fixture
def provision(site, broker, secret):
    def provision(*options, host="localhost"):
        wifi = ("--ssid", SSID, "--wifi-password-file", secret(PASSWORD))
        return site.provision("a", f"mqtt://{host}:{broker.port}", *wifi, *options, suffix=".uf2")

    return provision


def on_the_air(*arguments):
    pico = Pico(*arguments, "--patience", "1")
    pico.do("access-point", ssid=SSID, password=PASSWORD)
    return pico


def test_commands(pico_image, provision, site, broker, secret):
    keys = provision("--interval", 3600, "--timeout", 1.5)
    with (
        Subscriber(site, broker, "--emulated") as subscriber,
        on_the_air(pico_image.uf2, keys) as pico,
    ):
        pico.wait_for("delivered")
        assert pico.order(site, "send", "--interval", 10) == "done"
        assert pico.order(site, "rotate") == "done"
        assert "key id 2:" in pico.shell("pqmqtt keys")

        # The radio is on this network already, so only a new join can show the mistake.
        wrong = ("--ssid", SSID, "--wifi-password-file", secret("mistyped"))
        assert pico.order(site, "send", *wrong) == "rolled-back"
        assert "wrong-password" in [event["state"] for event in pico.seen("wifi")]

        pico.do("access-point", ssid="barn", password="mistyped")
        assert pico.order(site, "send", "--ssid", "barn", *wrong[2:]) == "done"
        assert set(pico.doctor().values()) <= {"ok", "ok: every sample so far is confirmed"}
        reports = len(subscriber.of("health"))
        pico.until(lambda: len(subscriber.of("health")) > reports)
        health = subscriber.of("health")[-1]

        pico.do("power-cut")
        pico.wait_for("delivered")
        settings = pico.table("settings")
    assert (settings["ssid"], settings["interval"], settings["key-id"]) == ("barn", "10000 ms", "2")
    assert not pico.seen("overflow") + pico.seen("unmodelled")
    for thread in ("crypto", "network"):
        size = int(pico_image.config[f"CONFIG_PQMQTT_{thread.upper()}_STACK_SIZE"])
        assert health[f"stack_{thread}"] <= size - 384


def test_doctor_names_the_modem_wifi_and_the_host_name(pico_image, provision):
    with on_the_air(pico_image.uf2, provision(host="nowhere.invalid"), "--no-reset-pin") as pico:
        pico.wait_for("cannot resolve")
        fails_at(pico.doctor(), "broker", "cannot resolve")
        pico.do("access-point", up=False)
        fails_at(pico.doctor(), "Wi-Fi", "cannot join")
        pico.do("hang", how="deaf")
        fails_at(pico.doctor(), "modem", "does not answer")


@pytest.mark.parametrize("damaged", [False, True])
def test_an_unusable_image_leaves_it_idle(pico_image, provision, damaged):
    files = [pico_image.uf2]
    if damaged:
        files.append(keys := provision())
        data = bytearray(keys.read_bytes())
        # Within the second block's payload.
        data[512 + 100] ^= 1
        keys.write_bytes(data)
    cause = "image is damaged" if damaged else "no provisioning image"
    with on_the_air(*files) as pico:
        pico.wait_for(f"idle: .*{cause}")
        assert cause in pico.shell("pqmqtt doctor")
    assert len(pico.seen("boot")) == 1
    assert not pico.seen("wifi") + pico.seen("flash-write") + pico.seen("flash-erase")


@pytest.fixture(scope="module")
def other_image(zephyr_base):
    """A released build line, with a fixed rate."""
    options = {"CONFIG_PQMQTT_ESP_AT_RATE": 460800}
    return firmware.build("rpi_pico", "esp-at-1.7", "bme280", options=options)


@pytest.mark.parametrize(
    ("dialect", "wiring"), [("1.7", ()), ("1.7", ("--no-reset-pin",)), ("1.6", ("--no-reset-pin",))]
)
def test_esp_at_1(other_image, provision, site, broker, dialect, wiring):
    with (
        Subscriber(site, broker, "--emulated") as subscriber,
        on_the_air(other_image.uf2, provision(), "--esp-at", dialect, *wiring) as pico,
    ):
        # The virtual Pico does not model I2C, so no sensor answers.
        pico.wait_for("bme280@76 gives no pressure")
        pico.wait_for("delivered")
        assert pico.order(site, "rotate") == "done"
        pico.do("hang", how="silent" if wiring else "deaf")
        assert set(pico.doctor().values()) == {"ok"}
        pico.do("reset")
        pico.wait_for("session confirmed")
        pico.wait_for("delivered")
        assert not subscriber.of("rejected")
    assert all(event["text"].startswith("I2C1") for event in pico.seen("unmodelled"))


def test_a_fixed_rate_outlasts_lost_bytes(other_image, provision, site, broker):
    with Subscriber(site, broker, "--emulated"), on_the_air(other_image.uf2, provision()) as pico:
        pico.wait_for("delivered")
        pico.do("lose-bytes", count=200)
        pico.wait_for("bytes were lost")
        pico.wait_for("delivered")
    assert [event["baud"] for event in pico.seen("modem-baud")] == [460800]


def test_a_modem_that_is_too_old_is_named(pico_image, provision):
    with on_the_air(pico_image.uf2, provision(), "--esp-at", "1.5") as pico:
        pico.wait_for(r"has ESP-AT 1\.5, and needs 1\.6")
        fails_at(pico.doctor(), "modem", r"ESP-AT 1\.5")


@pytest.mark.parametrize("dialect", ["1.6", "1.7", "2"])
def test_a_refused_login_is_named(pico_image, site, secret, dialect):
    login = ("--broker-user", "a", "--broker-password-file", secret("wrong"))
    wifi = ("--ssid", SSID, "--wifi-password-file", secret(PASSWORD))
    with Mosquitto(users={"a": "right"}) as broker:
        keys = site.provision("a", broker, *login, *wifi, suffix=".uf2")
        with on_the_air(pico_image.uf2, keys, "--esp-at", dialect) as pico:
            assert "refused the login" in pico.wait_for("<err>")
            fails_at(pico.doctor(), "login", "refused the login")


def test_new_firmware_keeps_identity_and_outbox(
    pico_image, other_image, provision, site, broker, tmp_path
):
    flash = ("--flash", tmp_path / "flash.bin")
    with Subscriber(site, broker, "--emulated") as subscriber:
        with on_the_air(pico_image.uf2, provision(), *flash) as pico:
            pico.wait_for("delivered")
            assert pico.order(site, "rotate") == "done"
            pico.do("access-point", up=False)
            pico.wait_for("disconnected")
            waiting = [pico.wait_for("stored").split()[-1].split(":") for _ in range(3)]
        owed = [{"boot": int(boot), "count": int(count)} for boot, count in waiting]
        assert not any(subscriber.of("sample", **each) for each in owed)

        with on_the_air(other_image.uf2, *flash, "--esp-at", "1.7") as pico:
            pico.until(lambda: all(subscriber.of("sample", signed=True, **each) for each in owed))
            assert pico.table("settings")["key-id"] == "2"
        assert not subscriber.of("conflict")


def test_flow_control_and_usb(provision, site, broker):
    image = firmware.build("rpi_pico", "flow-control", "usb-console")
    keys = provision("--interval", 0.2)
    # No computer is on the USB port, and the board must not wait for one.
    with Subscriber(site, broker, "--emulated") as subscriber, on_the_air(image.uf2, keys) as pico:
        pico.do("unplug")
        pico.until(lambda: len(subscriber.of("sample")) >= 30)
        pico.do("reset")
        boot = subscriber.of("sample")[0]["boot"]
        pico.until(lambda: subscriber.of("sample", boot=boot + 1))
    assert "AT+UART_CUR=921600,8,1,0,3" in [event["text"] for event in pico.seen("at")]
    assert len(pico.seen("boot")) == 2
    assert not pico.seen("overflow") + pico.seen("console")
