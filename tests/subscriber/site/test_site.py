import importlib.util
import stat

import pytest
from cryptography.hazmat.primitives import serialization

from pqmqtt import _files
from pqmqtt._errors import Error
from pqmqtt._protocol.kinds import KINDS, Kind
from pqmqtt._protocol.model import Mode
from pqmqtt._site import config
from pqmqtt._site.folder import Site
from pqmqtt._site.rules import Rules
from pqmqtt._store.address import Address
from tests.support.device import Device

CONFIG = """version = 1
prefix = "farm/north"
client_id = "me"
[readings]
0x40 = "door"
65 = { name = "co2", unit = "µg" }
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_init_makes_standard_keys_and_keeps_them_private(cli, tmp_path):
    cli("init", "--site", tmp_path, "--prefix", 'a"b\\c/é')
    assert Site(tmp_path).config.prefix == 'a"b\\c/é'
    private = sorted(tmp_path.glob("keys/*.key"))
    assert len(private) == len(list(tmp_path.glob("keys/*.pub"))) == 6
    for path in [*private, tmp_path / "pqmqtt.db"]:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    for path in (each for each in private if "512" not in each.name):
        key = serialization.load_pem_private_key(path.read_bytes(), None)
        public = serialization.load_pem_public_key(path.with_suffix(".pub").read_bytes())
        assert key.public_key().public_bytes_raw() == public.public_bytes_raw()


def test_init_never_overwrites(cli, site):
    for _ in ("a whole site", "one that lost its configuration"):
        before = contents(site)
        assert "never overwritten" in cli.fails("init", "--site", site)
        assert contents(site) == before
        (site / "site.toml").unlink(missing_ok=True)


def test_a_failed_init_leaves_nothing(cli, tmp_path, monkeypatch):
    write = _files.write_new

    def write_all_but_the_last(path, *rest):
        if path.name == "site.toml":
            raise Error("the disk is full")
        write(path, *rest)

    monkeypatch.setattr(_files, "write_new", write_all_but_the_last)
    cli.fails("init", "--site", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_the_site_comes_from_the_option_or_the_environment(cli, site, tmp_path, monkeypatch):
    assert "--site" in cli.fails("export", status=2)
    assert "pqmqtt init" in cli.fails("export", "--site", tmp_path / "absent\n\x1b[2J")
    assert "check the path" in cli.fails("init", "--site", site / "site.toml" / "below")
    monkeypatch.setenv("PQMQTT_SITE", str(site))
    assert cli("export") == ""


def test_ml_kem_512_needs_its_extra(cli, provision, site, tmp_path, broker, monkeypatch):
    provision("old", "--kem", "ML-KEM-512")
    options = ["--broker", broker.url, "--kem", "ML-KEM-512", "--output", tmp_path / "a.bin"]
    with monkeypatch.context() as without:
        without.setattr(importlib.util, "find_spec", lambda _: None)
        cli("init", "--site", tmp_path / "new")
        assert ".[mlkem512]" in cli.fails("provision", "a", "--site", site, *options)
        assert ".[mlkem512]" in cli.fails("subscribe", "--site", site, "--broker", broker.url)
    cli("provision", "a", "--site", tmp_path / "new", *options)


def test_a_missing_site_key_is_named(cli, site, broker):
    (site / "keys" / "ML-KEM-768.1.key").unlink()
    assert "no ML-KEM-768 key" in cli.fails("subscribe", "--site", site, "--broker", broker.url)


@pytest.mark.parametrize(
    "data",
    [
        CONFIG.encode(),
        CONFIG.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        CONFIG.encode("cp1252"),
        CONFIG.replace("client_id", "Client-ID").replace("readings", "READINGS").encode(),
    ],
    ids=["utf-8", "notepad", "utf-16", "windows-1252", "case"],
)
def test_the_configuration_as_people_save_it(tmp_path, data):
    (path := tmp_path / "site.toml").write_bytes(data)
    kinds = KINDS | {0x40: Kind("door"), 0x41: Kind("co2", "µg")}
    assert config.load(path) == config.Config("farm/north", "me", kinds, "me", Address(), Rules())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "My site\nversion = 1", "line 1"),
        ("version = 1", "version = 2\nnovelty = 1", "line 1: .* upgrade"),
        ("version = 1", "", "version is missing"),
        ("prefix =", "prefix :", "line 2"),
        ("prefix", "perfix", "line 2: 'perfix' is not a setting"),
        ("north", "#", "line 2: set prefix"),
        ('"me"', '"me"\nPREFIX = "x"', "set twice"),
        ("0x40", "0x10", "line 5: .* 0x40 to 0x5F"),
        ("door", "temperature", "line 5: .* in use"),
        ("door", "\\u001b[2J", "line 5"),
        ("65", "64", "line 6: .* in use"),
        ("unit", "units", "line 6"),
    ],
)
def test_a_wrong_configuration_names_its_line(tmp_path, old, new, message):
    (path := tmp_path / "site.toml").write_text(CONFIG.replace(old, new), "utf-8")
    with pytest.raises(Error, match=message):
        config.load(path)


def test_enroll(cli, site, tmp_path):
    device, key, kem = Device("a", alg=0x65, kem=4), tmp_path / "key", tmp_path / "kem"
    key.write_bytes(device.public_key)
    kem.write_text(device.static.public.hex())
    enroll = ["enroll", "a", "--site", site, "--public-key", key, "--key-id", 0]
    assert "--kem-key" in cli.fails(*enroll, status=2)
    assert "--kem-key" in cli.fails(*enroll, "--modes", "signed", "--hybrid", status=2)
    assert "no key file" in cli.fails(*enroll, "--kem-key", tmp_path / "absent")
    assert "ML-KEM key is needed" in cli.fails(*enroll, "--kem-key", key)
    for _ in range(2):
        cli(*enroll, "--modes", "Signed, plain")
    assert "--replace" in cli.fails(*enroll, "--kem-key", kem)
    assert "ML-DSA-65 key 0" in cli(*enroll, "--kem-key", kem, "--hybrid", "--replace")
    with Site(site).open_store() as store:
        enrolled = store.devices.get("a").enrolment
    assert (enrolled.keys[0].raw, enrolled.kem_key.raw) == (device.public_key, device.static.public)
    assert (enrolled.modes, enrolled.hybrid) == ({Mode.SIGNED_SEALED}, True)
