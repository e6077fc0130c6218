"""`send --next`, `send --restart` and replies, with the C publisher."""

import json

import pytest

from pqmqtt._protocol import commands


class Router:
    """The device has a link while its newest settings name this network."""

    def __init__(self, rig):
        self.rig, self.ssid, self._state = rig, "old", None

    def run(self, seconds):
        for _ in range(seconds):
            works = self.rig.device.ssid() == self.ssid
            changes = sum(event.type == "network" for event in self.rig.device.events)
            if (works, changes) != self._state:
                self._state = works, changes
                self.rig.device.link(works)
            self.rig.run(1)

    def delivers(self, within):
        before = len(self.rig.of("sample"))
        self.rig.submit()
        self.run(within)
        return len(self.rig.of("sample")) > before


@pytest.fixture
def rig(managed):
    return managed("--ssid", "old", "--open-wifi")


def shown(rig, cli):
    return json.loads(cli("devices", "a", "--json", "--site", rig.site.folder))


def send(rig, cli, *options):
    cli("send", "a", "--site", rig.site.folder, "--wait", 0, *options)
    rig.run(1)
    return shown(rig, cli)["commands"][-1]


def test_a_device_moves_when_the_router_changes_and_can_move_back(rig, cli):
    router = Router(rig)
    assert send(rig, cli, "--next", "--ssid", "new", "--open-wifi")["state"] == "done"
    router.run(300)
    assert (rig.device.ssid(), shown(rig, cli)["second_network"]) == ("old", "next")
    rig.start()
    router.ssid = "new"
    assert router.delivers(70)
    assert shown(rig, cli)["second_network"] == "former"
    assert shown(rig, cli)["commands"][-1]["state"] == "done"
    assert rig.start().device.ssid() == "new"
    router.ssid = "old"
    assert router.delivers(70)
    assert shown(rig, cli)["second_network"] == "next"
    send(rig, cli, "--next")
    assert shown(rig, cli)["second_network"] is None
    router.ssid = "new"
    assert not router.delivers(300)


def test_while_neither_works_it_takes_turns_and_writes_no_settings(rig, cli):
    router = Router(rig)
    send(rig, cli, "--next", "--ssid", "new", "--open-wifi")
    router.ssid, settings, tried = None, rig.device.read_flash()[-16384:], []
    for _ in range(40):
        router.run(10)
        tried.append(rig.device.ssid())
    assert tried.count("old") > 10 < tried.count("new")
    assert rig.device.read_flash().endswith(settings)
    router.ssid = "old"
    assert router.delivers(130)


def test_the_longest_second_network_fits_beside_the_longest_settings(managed, tmp_path):
    (secret := tmp_path / "secret").write_text("p" * 63)
    rig = managed(
        *(
            "--ssid",
            "s" * 32,
            "--wifi-password-file",
            secret,
            "--broker",
            "mqtt://" + "h." * 63 + "h",
        ),
        *("--broker-user", "u" * 64, "--broker-password-file", secret),
    )
    longest = {"ssid": "t" * 32, "host": "i" * 128, "port": 1, "broker_user": "v" * 64}
    sent = rig.queue(
        commands.next_network(longest | {"wifi_password": "q" * 64, "broker_password": "q" * 64})
    )
    rig.queue(commands.rotate())
    rig.until(lambda: rig.of("rotated"))
    assert rig.state(sent) == "done"


@pytest.mark.parametrize("argument", [b"\x10\0\1\2", b"\x05\0\0", b"\x03\0\2a\n", b"\x03\0"])
def test_only_a_network_that_could_work_is_kept(rig, cli, argument):
    sent = rig.queue(commands.Command(commands.Operation.NEXT_NETWORK, argument, "x"))
    rig.run(1)
    assert (rig.state(sent), shown(rig, cli)["second_network"]) == ("invalid", None)


def test_a_trial_shows_its_deadline(rig, cli):
    rig.queue(commands.change(network={"host": "elsewhere"}))
    rig.run(1)
    rig.device.link(True)
    # The probe's reply would end the trial.
    rig.fault = lambda _, frame: frame if any(e.payload == frame for e in rig.up) else None
    rig.run(1)
    assert 115 <= (shown(rig, cli)["trial_ends_us"] - rig.unix_us()) / 10**6 <= 120


def test_a_restart_comes_once_and_waits_for_the_application(rig, cli):
    rig.device.put_off_restarts(True)
    assert send(rig, cli, "--restart")["state"] == "done"
    rig.run(30)
    assert rig.device.requests == []
    rig.device.put_off_restarts(False)
    rig.run(120)
    assert rig.device.requests == ["restart"]
    assert rig.device.status.session


def test_a_reply_is_shown_as_text_and_only_for_its_own_command(rig, cli):
    assert send(rig, cli, "--text", "?valve 3 is open")["reply"] == "valve 3 is open"
    assert "reply" not in send(rig, cli, "--qos", 2)
    assert send(rig, cli, "--hex", "3f1bff")["reply_hex"] == "1bff"
