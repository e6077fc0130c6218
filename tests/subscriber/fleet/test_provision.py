import stat
import struct

import pytest

from pqmqtt._cli.options import password as read_password
from pqmqtt._errors import StoreUnavailable
from pqmqtt._site.folder import Site
from pqmqtt._store.devices import Devices
from tests.support.device import Device, read_image


@pytest.fixture
def command(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ["provision", "a", "--site", site, "--broker", "mqtt://127.0.0.1:1884"]


def enrolled(site):
    with Site(site).open_store() as store:
        return store.devices.get("a")


def test_every_option_reaches_the_image(cli, command, site, tmp_path):
    (tmp_path / "wifi").write_bytes(' pa"ss,\\é \r\n'.encode("utf-16"))
    (tmp_path / "login").write_text("secret\n")
    options = """--output a.BIN --ssid café --wifi-password-file wifi --broker-user a
        --broker-password-file login --signature ml-dsa-87 --kem ML-KEM-1024 --hybrid
        --modes signed,sign-later --mode sign-later --qos 0 --interval 0.05 --batch 3 --batch-age 0
        --batch-max 7 --sign-later 9 --sign-later-age 1.5 --timeout 0.01 --session-age 86400
        --keepalive 11 --probe-interval 13 --when-full refuse"""
    assert "secret\n" not in cli(*command, *options.split())
    image = (tmp_path / "a.BIN").read_bytes()
    values = read_image(image)
    assert sorted(values) == list(range(0x01, 0x1E))
    texts = [values[tag].decode() for tag in (1, 2, 3, 4, 5, 7, 8)]
    assert texts == ["a", "pqmqtt", "café", ' pa"ss,\\é ', "127.0.0.1", "a", "secret"]
    numbers = " ".join(values[tag].hex() for tag in (6, *range(0x0E, 0x1D)))
    assert numbers == (
        "075c 0a 03 00 01 00000032 0003 00000000 0007 0009 000005dc 0000000a 00015180 000b 01 000d"
    )
    assert [len(values[tag]) for tag in range(0x09, 0x0E)] == [32, 35, 65, 1568, 2595]
    device, known = Device.from_image(image), enrolled(site).enrolment
    assert (known.keys[1].raw, known.kem_key.raw) == (device.public_key, device.static.public)


def test_the_default_is_a_private_uf2_of_whole_sectors(cli, command, tmp_path):
    cli(*command, "--signature", "ML-DSA-87", "--kem", "ML-KEM-1024")
    path = tmp_path / "a.uf2"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    blocks = list(struct.iter_unpack("<4s7I256s220xI", path.read_bytes()))
    assert len(blocks) == 32
    for at, block in enumerate(blocks):
        address = 0x100D0000 + 256 * at
        assert block[:8] == (b"UF2\n", 0x9E5D5157, 0x2000, address, 256, at, 32, 0xE48BFF56)
        assert block[9] == 0x0AB16F30
    flash = b"".join(block[8] for block in blocks)
    assert read_image(flash)[0x0E] == b"\x01"
    assert flash.endswith(b"\xff" * 1000)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--qos", "3"], 2, "from 0 to 2"),
        (["--interval", "0.0015"], 2, "multiple of 0.001"),
        (["--interval", "nan"], 2, "multiple of 0.001"),
        (["--timeout", "1e999999999"], 2, "to 600"),
        (["--modes", "signed,fast"], 2, "'fast' is not one of"),
        (["--modes", "signed", "--mode", "signed-sealed"], 2, "does not list"),
        (["--broker", "mqtt://me:hunter2@127.0.0.1"], 2, "--broker-user"),
        (["--broker", "mqtt://127.0.0.1:99999"], 2, "65535"),
        (["--broker", "http://127.0.0.1"], 2, "only mqtt://"),
        (["--output", "a.img"], 2, "--format"),
        (["--wifi-password-file", "wifi"], 2, "--ssid"),
        (["--ssid", "é" * 17], 1, "34 bytes"),
        (["--ssid", "caf\udce9"], 1, "not UTF-8"),
        (["--ssid", "a\r\nb"], 1, "control character"),
        (["--ssid", "a", "--wifi-password-file", "absent"], 1, "no password file"),
        (["--ssid", "a", "--wifi-password-file", "site/site.toml"], 1, "not one line"),
        (["--output", "absent/a.bin"], 1, "cannot create"),
        (["--output", "site/site.toml", "--format", "bin"], 1, "never overwritten"),
    ],
)
def test_bad_input_changes_nothing(cli, command, site, tmp_path, options, status, message):
    error = cli.fails(*command, *options, status=status)
    assert message in error
    assert "hunter2" not in error
    assert list(tmp_path.iterdir()) == [site]
    assert enrolled(site) is None


@pytest.mark.parametrize(("text", "password"), [("\n pw \r\n", " pw "), ("pw\n  \n\n", "pw")])
def test_spaces_round_a_password_are_kept_with_a_warning(tmp_path, capsys, text, password):
    (tmp_path / "password").write_text(text)
    assert read_password(tmp_path / "password") == password
    assert ("a space" in capsys.readouterr().err) == (" " in password)


def test_a_failed_enrolment_takes_its_image_back(cli, command, site, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise StoreUnavailable("locked")

    monkeypatch.setattr(Devices, "enrol", refuse)
    cli.fails(*command)
    assert list(tmp_path.iterdir()) == [site]


def test_a_name_is_provisioned_again_only_when_asked(cli, command, site, tmp_path):
    cli(*command)
    assert "--replace" in cli.fails(*command, "--format", "bin")
    cli(*command, "--format", "bin", "--replace", "--mode", "sealed")
    device = Device.from_image((tmp_path / "a.bin").read_bytes())
    known = enrolled(site).enrolment
    assert {key_id: key.raw for key_id, key in known.keys.items()} == {2: device.public_key}
    assert [mode.label for mode in known.modes] == ["sealed"]
