"""The board's C against the bridge's Python, over a simulated line in simulated time."""

import random
import re

import pytest

from pqmqtt._bridge.packets import Kind, OtherVersion, Packet, Reader, Reason, frame
from pqmqtt._bridge.relay import News, Relay
from tests.subscriber.bridge.board import POLL_MS
from tools.support.paths import ROOT

FOREIGN = (b"AT+GCAP\r", b"\0", b"\xff" * 700, b"\0\x01\0\x05ab\0")


class Line:
    """`harm` may change what goes up and down."""

    def __init__(self, board, stream=7):
        self.board, self.relay, self.news = board, Relay(), []
        # The board's clock wraps early in each test.
        self.now_ms = 2**32 - 500
        self.harm_up = self.harm_down = lambda data: data
        board.start(stream)

    def up(self, data):
        self.news += self.relay.feed(self.harm_up(data))

    def step(self, ms=POLL_MS):
        self.now_ms += ms
        self.up(self.board.poll(self.now_ms))
        self.board.feed(self.harm_down(self.relay.answer()))

    def open(self):
        self.step()
        assert self.board.state == "connecting"
        self.relay.settle(self.relay.stream, connected=True)
        self.step(0)
        assert self.board.state == "open"
        return self.relay.stream

    def steps_to_the_end(self):
        return next(count for count in range(1, 200) if self.step() or self.board.ended)


def harming(chance, rng):
    def harm(data):
        if not data or rng.random() >= chance:
            return data
        at = rng.randrange(len(data))
        return rng.choice(
            [
                b"",
                # A FIFO of 32 bytes, while interrupts are locked.
                data[:32],
                data[:at] + data[at + rng.randint(1, 200) :],
                data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :],
                data[:at] + rng.choice([*FOREIGN, rng.randbytes(40)]) + data[at:],
            ]
        )

    return harm


def awkward(rng, length):
    """Bytes with no zero, only zeroes, or a few."""
    return bytes(rng.choices(rng.choice([b"\xff", b"\0", range(256), b"\0\x01"]), k=length))


def test_the_manuals_example_is_what_both_ends_write(board):
    [shown] = re.findall(
        r"^00 [0-9a-f ]+ 00$", (ROOT / "docs/guide/network.md").read_text(), re.MULTILINE
    )
    board.start(0x11223344)
    assert board.poll(0) == Packet(Kind.OPEN, 0x11223344, turn=1).encode() == bytes.fromhex(shown)


def test_both_ends_write_and_read_every_length_alike(board):
    rng = random.Random(1)
    for length in range(1, 513):
        for payload in (b"\xff" * length, awkward(rng, length)):
            board.start(stream := rng.getrandbits(32))
            board.set_offsets(at := rng.choice([0, 0x01010101]))
            packet = Packet(Kind.UP, stream, at, at, 1, payload)
            assert board.write(payload) == packet.encode()
            assert Reader().feed(packet.encode()) == [packet]
            board.feed(Packet(Kind.DOWN, stream, at, at, 1, payload).encode())
            assert board.read() == payload


@pytest.mark.parametrize("seed", range(10))
def test_what_the_line_loses_on_the_way_down_comes_again(board, seed):
    rng, line = random.Random(seed), Line(board)
    stream = line.open()
    board.set_offsets(offset := 2**32 - 3000)
    stream.up = stream.down = offset
    line.harm_down = harming(0.3, rng)
    sent, got = b"", b""
    for step in range(2000):
        if step < 200 and rng.random() < 0.2:
            sent += (data := awkward(rng, rng.choice([1, 4, 80, 2300])))
            stream.to_board += data
        line.step(rng.choice([0, 1, 50, POLL_MS]))
        got += board.read(rng.choice([1, 100, 512, 512]))
        if step >= 200 and len(got) >= len(sent):
            break
    assert (got, board.state, line.news) == (sent, "open", [])


@pytest.mark.parametrize("seed", range(30))
def test_a_hole_on_the_way_up_ends_the_stream_and_is_never_passed_on(board, seed):
    rng, line = random.Random(seed), Line(board)
    stream, sent, got = line.open(), b"", b""
    line.harm_up = harming(0.1, rng)
    for _ in range(rng.randint(1, 30)):
        sent += (data := awkward(rng, rng.choice([2, 80, 2500])))
        line.up(board.write(data))
        got += stream.to_broker
        stream.to_broker.clear()
        line.step(rng.choice([0, POLL_MS]))
    line.harm_up = lambda data: data
    line.step()
    got += stream.to_broker
    assert sent.startswith(got)
    whole = (True, "open", [])
    assert (got == sent, board.state, line.news) in (
        whole,
        (False, "bytes lost", [News.BYTES_LOST]),
    )


def test_either_end_may_restart_at_any_byte(board):
    for cut in range(62):
        line = Line(board, stream=1)
        line.open().to_board += b"old" * 13
        line.up(board.write(b"old" * 13)[:cut])
        stale = line.relay.answer()
        board.start(2)
        board.feed(stale[cut:] + stale + stale[:cut])
        stream = line.open()
        stream.to_board += b"down"
        line.up(board.write(b"up"))
        line.step(0)
        assert (board.read(), stream.to_broker) == (b"down", b"up")
        assert line.news == [News.STARTED_AGAIN]

        line.relay = Relay()
        line.up(board.write(b"old" * 13)[cut:])
        assert (line.steps_to_the_end(), board.state, line.relay.stream) == (1, "forgotten", None)


def test_a_late_bridge_cannot_overrun_a_board_that_reads_nothing(board):
    line = Line(board)
    stream, polls = line.open(), []
    stream.to_board += b"\xff" * 50_000
    while not board.ended:
        line.now_ms += POLL_MS
        polls.append(board.poll(line.now_ms))
    unread = line.relay.answer()
    for poll in polls:
        line.up(poll)
        unread += line.relay.answer() + line.relay.answer()
    assert board.unread_max - 50 < len(unread) <= board.unread_max


def test_a_payload_that_is_not_read_is_not_sent_again_or_overwritten(board):
    line = Line(board)
    line.open().to_board += (data := random.Random(1).randbytes(600))
    for _ in range(30):
        line.step()
    assert board.read() == data[:512]
    line.step(0)
    assert board.read() == data[512:]


def test_a_damaged_payload_is_asked_for_at_once_but_noise_hurries_only_one_poll(board):
    line = Line(board)
    line.open().to_board += b"receipt"
    line.step()
    assert board.read() == b"receipt"
    line.step(0)
    line.relay.stream.to_board += b"another"
    board.feed(line.relay.answer().replace(b"other", b""))
    line.step(0)
    line.step(0)
    assert board.read() == b"another"
    line.step(0)
    assert sum(bool(board.feed(b"noise\0") or board.poll(line.now_ms)) for _ in range(9)) == 1


def test_the_brokers_last_bytes_come_before_its_end(board):
    line = Line(board)
    stream = line.open()
    stream.to_board += b"refused"
    stream.end = Reason.BROKER_CLOSED
    line.relay.answer()
    line.steps_to_the_end()
    assert (board.read(), board.state) == (b"refused", "broker closed")


def test_silence_an_echo_and_a_slow_broker_each_have_their_limit(board):
    line = Line(board)
    line.harm_down = lambda _: b""
    assert (line.steps_to_the_end(), board.state) == (16, "no bridge")

    board.start(1)
    for count in range(16):
        board.feed(board.poll(count * POLL_MS))
    assert board.state == "no bridge"
    relay = Relay()
    relay.feed(Packet(Kind.WAIT, 1).encode())
    assert (relay.heard_a_board, relay.answer()) == (False, b"")

    line = Line(board)
    assert (line.steps_to_the_end(), board.state) == (102, "unreachable")


def test_another_version_is_named_at_both_ends(board):
    board.start(1)
    board.feed(frame(b"\x02"))
    assert board.state == "other version"
    assert Reader().feed(frame(b"\x02")) == [OtherVersion(2)]
    relay = Relay()
    assert relay.feed(frame(b"\x02")) == [News.OTHER_VERSION]
    assert [type(packet) for packet in Reader().feed(relay.answer())] == [Packet]


def test_a_broker_that_takes_nothing_costs_bounded_memory(board):
    line = Line(board)
    stream = line.open()
    line.up(board.write(b"\xff" * (2**20 + 1)))
    line.step(0)
    assert (stream.to_broker, line.news) == (b"", [News.BROKER_STALLED])
    assert board.state == "unreachable"


@pytest.mark.parametrize("seed", range(5))
def test_the_relay_takes_any_packets_in_any_pieces(seed):
    rng, whole, pieces = random.Random(seed), Relay(), Relay()
    for _ in range(1000):
        numbers = (rng.randrange(2) for _ in range(4))
        packet = Packet(rng.choice([*Kind, 0]), *numbers, rng.randbytes(rng.choice([0, 1, 513])))
        data = harming(0.2, rng)(rng.choice([packet.encode(), frame(b"\x01" * rng.randrange(16))]))
        cut = rng.randint(0, len(data))
        assert whole.feed(data) == pieces.feed(data[:cut]) + pieces.feed(data[cut:])
        assert whole.answer() == pieces.answer()
