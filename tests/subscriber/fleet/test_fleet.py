"""`provision` for many devices, their broker logins, and keys made on the device."""

import getpass
import json
import sys

import pytest

from pqmqtt._errors import StoreUnavailable
from pqmqtt._site.folder import Site
from pqmqtt._site.keyfiles import public_pem
from pqmqtt._store.devices import Devices
from tests.subscriber.rig import START, enrolment, names
from tests.support.device import gap, health, read_image, sample
from tests.support.subscriber import Subscriber
from tests.support.wire import Wire

FLEET = """name,ssid,wifi_password,interval,modes,note
shed,garden,"a,b;""c""\\",0.5,"signed,sealed",by the gate
pump,café,007,60,,
"""
WANTED = {
    "shed": [b"garden", b'a,b;"c"\\', (500).to_bytes(4), b"\x06"],
    "pump": ["café".encode(), b"007", (60_000).to_bytes(4), b"\x01"],
}
SEMICOLONS = """NAME;SSID;Wi-Fi password;Interval;Modes;;
SHED;garden;"a,b;""c""\\";0,5;Signed,Sealed;;
;;;;;;
Pump ;café;007; 60;;;
"""


@pytest.fixture
def fleet(site, tmp_path):
    """The command that provisions a file of this text."""

    def command(text, *options):
        (tmp_path / "fleet.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        files = ["--csv", tmp_path / "fleet.csv", "--output", tmp_path / "out", "--format", "bin"]
        return ["provision", "--site", site, "--broker", "127.0.0.1", *files, *options]

    return command


def values(tmp_path, *tags):
    images = {path.stem: read_image(path.read_bytes()) for path in tmp_path.glob("out/*")}
    return {name: [image.get(tag) for tag in tags] for name, image in images.items()}


def state(site):
    with Site(site).open_store() as store:
        return store.reports.overview(), {
            path: path.read_bytes() for path in site.glob("mosquitto/*")
        }


@pytest.mark.parametrize(
    "text",
    [
        FLEET,
        FLEET.replace("\n", "\r\n\r\n").encode("utf-16"),
        f'The "north fleet, by name\n\n{FLEET}# the end'.encode("cp1252"),
        FLEET.replace("\npump", f"\n{FLEET.split()[0]}\npump").encode("utf-8-sig"),
        f"sep=;\nDevices;;;;;;\n{SEMICOLONS}",
        "name, ssid, wifi-password, interval, modes\n"
        'shed, garden, "a,b;""c""\\", 0.5, signed sealed'
        "\npump, café, 007, 60, ",
        "\tDevice\tssid\twifi_password\tinterval\tmodes\n"
        '\tshed\tgarden\ta,b;"c"\\\t.5\tsigned,sealed\n\tpump\tcafé\t007\t60\t',
    ],
    ids=["plain", "utf-16", "title", "joined", "semicolons", "spaced", "tabs"],
)
def test_every_spelling_gives_the_same_fleet(cli, fleet, site, tmp_path, text):
    cli(*fleet(text))
    assert values(tmp_path, 0x03, 0x04, 0x12, 0x0E) == WANTED
    assert [each.name for each in state(site)[0]] == ["pump", "shed"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: no line names"),
        ("a,garden\nb,garden", "line 1: no line names"),
        ("name,ssid\n\n", "no device after line 1"),
        ("name,pasword\na,hunter2", "line 1: column 2, pasword"),
        ("name,ssid,SSID\na,b,c", "line 1: the column ssid is there twice"),
        ("name\na\n\nA", "line 4: a is on line 2 too"),
        ("name\na\nb/c", "line 3: name:"),
        ("name,qos\na,1\n,1", "line 3: the name is missing"),
        ("name,qos\na,1\nb,3", "line 3: qos:"),
        ("name;interval\na;1.000", "line 2: interval: 1.000 may be"),
        ("name,ssid,wifi_password\na,b", "line 2: its cells do not match"),
        ("name,ssid,wifi_password\na,b,x,hunter2", "line 2: its cells do not match"),
        ('name,ssid,wifi_password\na,b,"hunter2\nc,d,e', "line 2: a quote"),
        ("name,ssid,wifi_password\na,b,hunter2 ", "line 2: wifi_password: it starts or ends"),
        ("name,ssid,wifi_password\na,b,1.23457E+11", "line 2: wifi_password: a spreadsheet"),
        ("name,ssid,wifi_password\na,,hunter2", "line 2: there is a Wi-Fi password but no"),
        ("name,ssid,wifi_password\na,b,c\nd,e," + "hunter2" * 10, "line 3: the Wi-Fi password"),
        ("name\na\ntaken", "line 3: taken is already enrolled"),
        ("name,batch\na,1\nTotal,1", "line 3: it looks like a row of sums"),
        ("name,ssid\na,cafe\u0301", "line 2: ssid: an accent"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_bad_file_names_its_line_and_changes_nothing(
    cli, fleet, site, provision, tmp_path, text, message
):
    provision("taken")
    before = state(site)
    error = cli.fails(*fleet(text))
    assert message in error
    assert "hunter2" not in error
    assert state(site) == before
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("fault", ["an image exists", "the store fails"])
def test_a_late_failure_undoes_everything(
    cli, fleet, site, provision, tmp_path, monkeypatch, fault
):
    def refuse(*_, **__):
        raise StoreUnavailable("locked")

    provision("shed")
    (kept := tmp_path / "out" / ("pump.bin" if "image" in fault else "other")).parent.mkdir()
    kept.write_text("mine")
    if "store" in fault:
        monkeypatch.setattr(Devices, "enrol", refuse)
    before = state(site)
    cli.fails(*fleet(FLEET, "--replace"))
    assert state(site) == before
    assert [path.read_text() for path in kept.parent.iterdir()] == ["mine"]


def test_each_network_is_asked_about_once(cli, fleet, tmp_path, monkeypatch):
    answers = iter(["barn's", "barn's", "", "one", "two"])
    monkeypatch.setattr(getpass, "getpass", lambda _: next(answers))
    for stream in (sys.stdin, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    (tmp_path / "wifi").write_text("home's")
    home = ["--ssid", "home", "--wifi-password-file", tmp_path / "wifi"]
    cli(*fleet("name,ssid\na,\nb,barn\nc,barn\nd,open\ne,home", *home))
    wanted = [[b"home's"], [b"barn's"], [b"barn's"], [None], [b"home's"]]
    assert values(tmp_path, 0x04) == dict(zip("abcde", wanted, strict=True))
    assert "differ" in cli.fails(*fleet("name,ssid\nf,new"))


def test_mosquitto_takes_the_logins_and_keeps_each_to_its_topics(
    cli, site, provision, site_broker, tmp_path
):
    def login(name):
        image = read_image((tmp_path / f"{name}.bin").read_bytes())
        return image[0x07].decode(), image[0x08].decode()

    device = provision("a")
    provision("ab")
    theirs = "user guest\ntopic read weather\n"
    with (site / "mosquitto" / "acl").open("a") as acl:
        acl.write(theirs)
    provision("gone")
    cli("revoke", "gone", "--site", site)
    assert theirs in (site / "mosquitto" / "acl").read_text()
    assert "gone" not in (site / "mosquitto" / "acl").read_text()
    assert login("a")[1] not in (site / "mosquitto" / "passwords").read_text()
    broker = site_broker()
    for refused in (), login("gone"), ("a", login("ab")[1]):
        with Wire(broker, *refused) as wire:
            assert not wire.accepted
    assert "refused" in cli.fails(
        "subscribe", "--site", site, "--broker", broker.url, "--anonymous"
    )
    with (
        Subscriber(site, broker) as subscriber,
        Wire(broker, *login("a")) as own,
        Wire(broker, *login("ab")) as other,
    ):
        other.subscribe("#")
        other.publish(device.up, b"junk")
        own.shake_hands(device)
        own.send(device, "signed-sealed", sample(1))
        subscriber.wait("sample")
        other.subscribe("a/round/trip")
        assert (subscriber.of("rejected"), other.messages) == ([], [])


@pytest.mark.usefixtures("database")
def test_devices_shows_what_the_fleet_reported(cli, site, rig):
    device = rig.connected("shed")
    rig.enrol("quiet")
    rig.send(device, "sealed", sample(5) + gap((1, 0), (1, 4), 5))
    rig.send(device, "sealed", health({1: 1 << 4, 2: -85, 3: 12, 6: 2}))
    quiet, shed = map(json.loads, cli("devices", "--site", site, "--json").splitlines())
    fields = ("state", "last_seen_us", "mode", "key_ids", "backlog", "gaps", "dropped")
    assert [quiet[name] for name in fields] == ["active", None, None, [1], None, 0, 0]
    assert [shed[name] for name in fields] == ["active", START, "sealed", [1], 12, 1, 5]
    _, quiet, shed, note = cli("devices", "--site", site).splitlines()
    assert quiet.split() == ["quiet", "never", "-", "ML-DSA-44", "1", "-", "-", "0", "no-samples"]
    assert "1 (5 dropped)  " in shed
    assert shed.endswith("watchdog reset, flash failures: 2, weak signal: -85 dBm")
    assert "No subscriber" in note
    assert "-85" in cli("devices", "shed", "--site", site)
    rig.send(device, "sealed", health({0x0B: 2482}))
    assert "stuck: a frame of 2,482 bytes" in cli("devices", "--site", site)
    assert "not enrolled" in cli.fails("devices", "nobody", "--site", site)


def test_keys_made_on_the_device_enrol_from_its_console(cli, site, rig, tmp_path):
    where = ["a", "--site", site]
    options = ["--broker", "127.0.0.1", "--output", tmp_path / "a.bin", "--device-keys"]
    cli("provision", *where, *options, "--hybrid", "--mode", "sealed")
    image = read_image((tmp_path / "a.bin").read_bytes())
    assert (image[0x0A], image[0x0B]) == (b"\x44\0\1", b"\3")
    assert "no keys" in cli("devices", "--site", site)
    device = rig.device(hybrid=True)
    assert names(rig.deliver(device, device.hello())) == ["unknown-key"]
    keys = enrolment(device)
    pem = b"key 1\n".join(map(public_pem, (keys.keys[1], keys.kem_key)))
    (log := tmp_path / "console.log").write_bytes(b"\x1b[1;32muart:~$ \x1b[mpqmqtt keys\n" + pem)
    for _ in ("once", "again"):
        cli("enroll", *where, "--public-key", log)
    rig.shake_hands(device)
    assert names(rig.send(device, "sealed", sample(1))) == ["sample"]
