"""Runs samples/avr-node under simavr, with the modem model, Mosquitto and the subscriber."""

import dataclasses
import hashlib
import random
import re
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import pytest

from pqmqtt._protocol import image
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.settings import DEFAULTS
from tests.support.flash import samples_in
from tests.support.subscriber import Site, pqmqtt
from tests.support.wire import Wire
from tools.bench.avr import node_bench
from tools.emulators.avr import node, toolchain
from tools.support import hostbuild, paths
from tools.support.mosquitto import Mosquitto
from tools.support.paths import ToolError

# As in modules/pqmqtt/port/avr/layout.h.
OUTBOX, STATE, SECTOR = 0xB000, 0xB800, 512
DOWN = "pqmqtt/node/down"
WIFI = ("--ssid", "s", "--open-wifi")


class Run(node.NodeStack):
    def __init__(self, folder):
        super().__init__(folder)
        self.records = set()

    def stored(self):
        self.records |= set(samples_in(self.flash.read_bytes()[OUTBOX:STATE], SECTOR))
        return {record[:2] for record in self.records}

    def received(self):
        return {(event["boot"], event["count"]) for event in self.heard("sample")}

    def recover(self):
        """Runs until the subscriber has all that flash has held, and a sample taken after now."""
        before = len(self.stored())
        self.run_until(lambda: len(self.stored()) > before)
        owed = self.stored()
        self.run_until(lambda: owed <= self.received() & self.stored())

    def frames(self, start):
        frames = [event["payload"] for event in self.board.seen("publish")]
        return [bytes.fromhex(frame) for frame in frames if frame.startswith(start)]

    def said(self, text):
        return sum(text in line["text"] for line in self.board.seen("console"))

    def provisioned(self):
        return image.decode(self.flash.read_bytes()[image.AVR_OFFSET :][: image.AVR_LARGEST])

    @contextmanager
    def subscriber_stopped(self):
        self.subscriber.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.subscriber.send_signal(signal.SIGCONT)

    def check(self):
        exported = [(row["boot"], row["count"]) for row in self.export()]
        assert len(set(exported)) == len(exported), "stored twice"
        assert len(self.stored()) == len(self.records), "a number was used twice"
        assert not self.heard("conflict")
        for start, once in (("02", slice(3, 19)), ("10", slice(11, 43))):
            used = Counter(frame[once] for frame in self.frames(start))
            assert set(used.values()) == {1}, "a nonce or an ephemeral key was used twice"
        assert not self.board.seen("fault") + self.board.seen("unmodelled")
        assert all(event["stalled"] for event in self.board.seen("overflow"))


@pytest.fixture
def run(avr, tmp_path):
    with Run(tmp_path) as stack:
        try:
            yield stack
            stack.check()
        finally:
            print(stack.board.log(300), "\nnot received:", stack.stored() - stack.received())


def causes(board):
    return [event["cause"] for event in board.seen("boot")]


def test_sealed_readings_outlast_outages_and_a_lost_receipt(run):
    board = run.provision(["--keepalive", "10", "--interval", "3"])
    run.recover()
    sample = run.heard("sample")[0]
    assert (sample["mode"], sample["qos"], sample["signed"]) == ("sealed", 1, False)
    assert sample["readings"][0]["value"] == pytest.approx(1.2, abs=0.01)

    with run.subscriber_stopped():
        board.until("publish", qos=1)
        board.do("swallow")
    run.run_until(lambda: run.heard("duplicate"))

    run.broker.kill()
    board.until("console", text="no broker")
    board.run(4)
    assert run.stored() - run.received()
    run.broker.start()
    run.recover()

    for fault, arguments in ("modem-reset", {}), ("send-fail", {"how": "deaf"}):
        board.do(fault, **arguments)
        board.until("console", text="connected")
    run.recover()
    assert causes(board) == ["power"]
    assert not run.heard("gap")


def test_the_modem_is_set_up_and_lost_bytes_and_restarts_cost_seconds(run):
    board = run.provision(["--interval", "1"])
    run.recover()
    status = board.ask("status")
    assert [status[name] for name in ("nagle", "sleep", "stored_password")] == [False] * 3

    board.do("lose-bytes", count=40)
    board.until("lost")
    board.until("console", text="connected", within=6)
    run.recover()

    for _ in range(10):
        board.do("modem-reset")
        board.run(0.1)
    board.until("console", text="connected", within=10)
    run.recover()
    assert causes(board) == ["power"]
    assert not run.heard("gap")


def test_no_sample_or_number_is_lost_to_a_reset_a_power_cut_or_a_jam(run):
    board = run.provision(["--interval", "2"])
    run.recover()
    with run.subscriber_stopped():
        board.until("publish", qos=1)
        board.do("swallow")
    board.run(5)
    assert run.stored() - run.received()
    board.do("reset")
    # Two cuts in the state, and one in the outbox.
    for operation in "flash-erase", "flash-write":
        assert board.until(operation)["offset"] >= STATE
        board.do("power-cut")
    board.until("console", text="connected")
    assert board.until("flash-write")["offset"] < STATE
    board.do("power-cut")
    board.until("boot")
    run.recover()
    board.do("jam")
    board.until("boot", within=10)
    run.recover()
    assert causes(board) == ["power", "pin", "power", "power", "power", "watchdog"]
    assert not run.heard("gap")


def test_a_full_outbox_is_reported_as_a_gap(run):
    board = run.provision(["--interval", "0.5", "--qos", "2"])
    run.recover()
    assert run.heard("sample")[0]["qos"] == 2
    board.do("access-point", up=False)
    run.run_until(lambda: run.stored() and run.said("outbox full"), within=300)
    assert run.said("no Wi-Fi")
    board.do("access-point", up=True)
    run.run_until(lambda: run.heard("gap"), within=300)


def test_bad_downlinks_and_commands_change_nothing(run):
    board, noise = run.provision(["--interval", "2", "--timeout", "60"]), random.Random(1)

    def drops(*frames):
        expected = run.said("dropped a downlink") + len(frames)
        with Wire(run.broker) as wire:
            for frame in frames:
                wire.publish(DOWN, frame)
            run.run_until(lambda: run.said("dropped a downlink") == expected)

    def frame(kind, start, length):
        return bytes([kind]) + length.to_bytes(2) + start + noise.randbytes(length - len(start))

    with run.subscriber_stopped():
        board.until("publish", topic="/up$")
        [first] = run.frames("10")
        site = hashlib.sha3_256(run.provisioned().site_kem_key.raw).digest()
        awaited = hashlib.shake_256(b"pqmqtt/1/handshake" + site + first[:1579]).digest(8)
        before = board.ask("status")["cycles"]
        drops(frame(0x11, awaited, 1576), frame(0x11, b"", 1576), frame(0x11, awaited, 8189))
        assert board.ask("status")["cycles"] - before > 5_000_000, "it was not decapsulated"
    run.recover()

    session = run.frames("02")[0][3:11]
    pqmqtt("send", "node", *run.site, "--interval", "60", "--wait", "0")
    drops(*(frame(0x02, session, length) for length in (35, 509, 510, 8189)))
    drops(b"", b"\x11", frame(0x01, b"", 2500), b"\x02\x00\x23" + noise.randbytes(65_571))
    run.recover()
    assert (len(run.frames("10")), run.said("connected"), causes(board)) == (1, 1, ["power"])


def test_a_session_is_renewed_and_message_1_differs_with_no_noise(run):
    board = run.provision(["--interval", "1", "--session-age", "8"])
    run.recover()
    board.do("noise", on=False)
    board.until("console", text="session")
    for _ in range(2):
        board.do("reset")
        board.until("publish", payload="^10")
    assert len(run.frames("10")) == 4


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("node") / "site")


def provision(site, output, *options, url="mqtt://127.0.0.1:1", check=True):
    where = ["--site", site, "--broker", url, "--output", output]
    return pqmqtt("provision", output.stem, *where, *options, check=check)


@pytest.fixture(scope="module")
def hex_file(site, tmp_path_factory):
    output = tmp_path_factory.mktemp("image") / "a.hex"
    provision(site, output, *WIFI)
    return output


@pytest.fixture(scope="module")
def device(hex_file):
    lines = hex_file.read_text().splitlines()
    return image.decode(b"".join(bytes.fromhex(line[9:-2]) for line in lines))


@pytest.mark.parametrize(
    ("change", "noise", "words"),
    [
        (None, True, "no seed, so no handshake"),
        ({"seed": b""}, True, "no seed, so no handshake"),
        ({}, False, "no noise and no stored seed, so no handshake"),
        ({"mode": Mode.PLAIN, "modes": {Mode.PLAIN}}, True, "wrong mode or keys"),
        ({"hybrid": True}, True, "wrong mode or keys"),
    ],
)
def test_a_refusal_is_said_and_nothing_is_written_or_sent(
    avr, device, tmp_path, change, noise, words
):
    file = tmp_path / "changed.hex"
    changed = b"" if change is None else image.encode(dataclasses.replace(device, **change))
    file.write_bytes(image.intel_hex(changed))
    with node.VirtualNode(file) as board:
        board.do("noise", on=noise)
        assert words in board.until("console")["text"]
        board.until("boot", cause="watchdog")
        assert not board.seen("at") + board.seen("flash-write") + board.seen("flash-erase")


def test_the_broker_takes_the_right_login_alone(avr, site, tmp_path):
    password = tmp_path / "password"
    password.write_text('p"a,s\\s')
    with Mosquitto(users={"right": password.read_text()}) as broker:
        for user, words in ("right", "connected"), ("wrong", "check the login"):
            login = ["--broker-user", user, "--broker-password-file", password]
            provision(site, tmp_path / f"{user}.hex", *WIFI, *login, url=broker.url)
            with node.VirtualNode(tmp_path / f"{user}.hex") as board:
                assert words in board.until("console")["text"]


def test_it_connects_to_a_broker_that_retains_nothing(avr, site, tmp_path):
    with Mosquitto(extra=["retain_available false"]) as broker:
        provision(site, tmp_path / "plain.hex", *WIFI, url=broker.url)
        with node.VirtualNode(tmp_path / "plain.hex") as board:
            assert "connected" in board.until("console")["text"]


def test_the_defaults_suit_the_node_and_the_longest_image_fits(device):
    assert (device.mode, device.settings) == (Mode.SEALED, {"interval_ms": 600_000})
    texts = dict.fromkeys(("prefix", "wifi_password", "broker_user", "broker_password"), "x" * 64)
    texts |= {"name": "x" * 32, "ssid": "x" * 32, "host": "x" * 128}
    longest = dataclasses.replace(device, **texts, settings=DEFAULTS)
    assert len(image.encode(longest)) <= image.AVR_LARGEST


def test_what_a_node_lacks_is_not_provisioned(site, tmp_path):
    for options in ["--kem", "ML-KEM-768"], ["--modes", "sealed,plain"], ["--hybrid"], []:
        done = provision(site, tmp_path / "b.hex", *options, check=False)
        assert done.returncode == 2
        assert (options or WIFI)[0] in done.stderr


def test_the_benchmark_runs_and_the_manual_has_its_sizes(avr):
    def figures(text):
        rows = re.findall(r"^\| (?:program|stack).*", text, re.MULTILINE)
        return [int(cell.replace(",", "")) for cell in re.findall(r"\d[\d,]+", " ".join(rows))]

    [row] = node_bench.rows(1)
    measured = figures(node_bench.sizes(row["stack"]))
    assert len(measured) == 3
    assert figures(node_bench.PAGE.read_text()) == pytest.approx(measured, rel=0.02)


def test_the_simulator_stops_a_stack_that_outgrows_the_ram(avr, hex_file):
    class Crowded(node.Program):
        stack_limits = (0x1000, 0x18FF)

    assert node.build().stack_limits[1] + 1 - node.RAM_START == 6 * 1024
    with node.VirtualNode(hex_file, program=Crowded(node.build().elf)) as board:
        assert "stack" in board.until("fault")["cause"]


def test_the_linker_stops_a_program_that_outgrows_the_flash(avr, tmp_path):
    source = tmp_path / "large.c"
    source.write_text(
        "const __flash char a[30000] = {1}, b[15000] = {1};"
        '__attribute__((section(".boot"))) int main() {}'
    )
    limits = paths.ROOT / "modules/pqmqtt/port/avr/limits.ld"
    with pytest.raises(ToolError, match="does not fit 48 KB"):
        hostbuild.run(
            [
                *toolchain.COMPILER,
                source,
                "-Wl,--defsym=outbox_sectors=4,--defsym=__stack=0x18FF",
                limits,
                "-o",
                tmp_path / "large",
            ]
        )


def test_a_missing_toolchain_is_named(tmp_path):
    command = [sys.executable, "-m", "tools.emulators.avr.node"]
    done = subprocess.run(command, env={"PATH": tmp_path}, cwd=paths.ROOT, capture_output=True)
    assert done.returncode == 1
    assert b"install gcc-avr" in done.stderr
