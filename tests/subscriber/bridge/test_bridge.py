"""`pqmqtt bridge` on a pseudo-terminal, between the board's C and a real Mosquitto."""

import itertools
import os
import random
import select
import signal
import socket
import tty

import pytest

from pqmqtt._bridge import loop, port
from pqmqtt._errors import Error
from pqmqtt._mqtt.broker import Broker
from tests.subscriber.bridge.board import POLL_MS
from tests.subscriber.bridge.running import Bridge
from tests.support import packets as mqtt
from tests.support.proxy import in_front_of, refuses_the_keep_alive
from tests.support.subscriber import PATIENCE_S, pqmqtt
from tools.support import certificates
from tools.support.mosquitto import HOST, Mosquitto

ACCEPTED, NOT_AUTHORISED = b"\x20\x02\0\0", b"\x20\x02\0\x05"


class Cable:
    """The board's clock moves only with the bridge's answers, so a slow host changes nothing."""

    def __init__(self, board, path):
        self.board, self.path, self.ends = board, path, ()
        self._clock, self._streams = itertools.count(step=POLL_MS), itertools.count(1)

    def plug(self):
        self.ends = os.openpty()
        tty.setraw(self.ends[1])
        self.path.symlink_to(os.ttyname(self.ends[1]))

    def unplug(self):
        self.path.unlink(missing_ok=True)
        for end in self.ends:
            os.close(end)
        self.ends = ()

    def send(self, data):
        while data:
            data = data[os.write(self.ends[0], data) :]

    def step(self):
        self.send(self.board.poll(next(self._clock)))
        assert select.select(self.ends[:1], [], [], PATIENCE_S)[0], "the bridge does not answer"
        self.board.feed(os.read(self.ends[0], 4096))

    def read(self, length):
        """Fewer bytes only if the stream ends."""
        got = b""
        while len(got := got + self.board.read(min(length - len(got), 512))) < length:
            if self.board.ended:
                break
            self.step()
        return got

    def connect(self, password=None):
        """Returns the CONNACK."""
        self.board.start(next(self._streams))
        self.step()
        while self.board.state in ("calling", "connecting"):
            assert select.select(self.ends[:1], [], [], PATIENCE_S)[0]
            self.board.feed(os.read(self.ends[0], 4096))
        login = {"user": password and "pico", "password": password}
        self.send(self.board.write(mqtt.connect("pico", **login)))
        return self.read(4)

    def echoes(self, length):
        message = mqtt.publish("t", random.Random(length).randbytes(length))
        self.send(self.board.write(mqtt.subscribe("t")))
        self.read(5)
        self.send(self.board.write(message))
        return self.read(len(message)) == message


@pytest.fixture
def cable(board, tmp_path):
    cable = Cable(board, tmp_path / "port")
    yield cable
    cable.unplug()


@pytest.fixture
def no_broker():
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield f"mqtt://{HOST}:{held.getsockname()[1]}"


def test_it_outlasts_everything_with_one_line_for_each_change(cable, board):
    with Mosquitto(users={"pico": "right"}) as broker, Bridge(cable.path, broker.url) as bridge:

        def recovers():
            assert cable.connect("right") == ACCEPTED
            bridge.says(f"the board is connected to {broker.url}")
            assert cable.echoes(16_000)

        bridge.says(f"waiting for {cable.path}")
        cable.plug()
        bridge.says(f"opened {cable.path}")
        for _ in range(3):
            assert cable.connect("wrong") == NOT_AUTHORISED
            assert (cable.read(1), board.state) == (b"", "broker closed")
        bridge.says("refused the board's login")
        recovers()

        cable.send(board.write(mqtt.PING)[:9])
        assert cable.connect("right") == ACCEPTED
        bridge.says("the board has started again")
        bridge.says("is connected")

        cable.send(board.write(mqtt.PING)[:9])
        assert (cable.read(1), board.state) == (b"", "bytes lost")
        bridge.says("bytes from the board were lost")
        recovers()

        cable.send(board.close())
        bridge.says("the board closed its connection")
        recovers()

        broker.kill()
        assert (cable.read(1), board.state) == (b"", "broker closed")
        bridge.says("lost the broker")
        for _ in range(3):
            assert (cable.connect("right"), board.state) == (b"", "unreachable")
        bridge.says("cannot reach the broker")
        broker.start()
        recovers()

        cable.unplug()
        bridge.says(f"lost {cable.path}")
        bridge.says("waiting for")
        cable.plug()
        bridge.says("opened")
        assert (cable.read(1), board.state) == (b"", "forgotten")
        recovers()
        assert bridge.stop(signal.SIGTERM) == (0, [])


def test_it_adds_tls_and_checks_the_certificate(cable, board, tmp_path):
    ours, other = certificates.issue(tmp_path), certificates.issue(tmp_path)
    cable.plug()
    with Mosquitto(tls=ours) as broker:
        with Bridge(cable.path, broker.tls_url, "--broker-ca-file", other.ca_file) as bridge:
            bridge.says("opened")
            assert (cable.connect(), board.state) == (b"", "unreachable")
            bridge.says("is not trusted")
        with Bridge(cable.path, broker.tls_url.replace("mqtts", "mqtt")) as bridge:
            bridge.says("opened")
            cable.connect()
            cable.read(100)
            bridge.says("whether the port is for TLS")
        with Bridge(cable.path, broker.tls_url, "--broker-ca-file", ours.ca_file) as bridge:
            bridge.says("opened")
            assert cable.connect() == ACCEPTED
            assert cable.echoes(16_000)


def test_a_refused_keep_alive_is_named(cable):
    cable.plug()
    with (
        Mosquitto() as broker,
        in_front_of(broker, refuses_the_keep_alive) as url,
        Bridge(cable.path, url) as bridge,
    ):
        bridge.says("opened")
        cable.connect()
        bridge.says("refused the board's keep-alive")


def test_a_port_in_use_or_a_plain_file_is_refused(cable, no_broker, tmp_path):
    def refusal(path):
        done = pqmqtt("bridge", path, "--broker", no_broker, check=False)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        return done.stderr

    cable.plug()
    with Bridge(cable.path, no_broker) as bridge:
        bridge.says("opened")
        assert "is in use" in refusal(cable.path)
        assert bridge.stop(signal.SIGINT) == (0, [])
    (tmp_path / "notes").write_text("kept")
    assert "does not work as a serial port" in refusal(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "kept"


def test_no_permission_names_the_group(cable):
    cable.plug()
    os.fchmod(cable.ends[1], 0)
    name, user = os.ttyname(cable.ends[1]), os.geteuid()
    # Root may open anything.
    os.seteuid(user or 65534)
    try:
        with pytest.raises(Error, match=r"no permission .* dialout"):
            port.open_port(name, 115_200)
    finally:
        os.seteuid(user)


@pytest.mark.parametrize(
    ("heard", "verdict"), [(b"", "no board calls"), (b"\r\n$ ", "as a console would")]
)
def test_the_consoles_port_is_named_and_nothing_is_typed_into_it(
    cable, no_broker, monkeypatch, heard, verdict
):
    def tell(line):
        if not line.startswith("opened"):
            raise Error(line)
        cable.send(heard)
        assert not heard or select.select(cable.ends[1:], [], [], PATIENCE_S)[0]

    monkeypatch.setattr(loop, "_QUIET_S", 0.5)
    cable.plug()
    with pytest.raises(Error, match=f"{verdict}.* second port"):
        loop.run(cable.path, 115_200, Broker.parse(no_broker), tell)
    assert not select.select(cable.ends[:1], [], [], 0)[0]
