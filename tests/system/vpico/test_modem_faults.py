"""The real firmware, against a modem of each version that misbehaves."""

import time
from itertools import pairwise

import pytest
from paho.mqtt import publish

from tests.system.vpico.conftest import SOAK
from tools.emulators.vpico.stack import DEVICE

NO_PIN = ["--no-reset-pin"]
FULL_SEND = r"CIPSEND=\d,2048"
LARGEST_DOWNLINK = 8192
ERASE_US = 45_000
FAST = 921600
DIALECTS = ["2", "1.7", "1.6"]
PASSIVE = DIALECTS[:2]


def on(dialects=DIALECTS, short=None):
    """`make test` leaves out dialects that take the same path through the firmware."""
    return pytest.mark.parametrize("dialect", dialects if SOAK else short or dialects)


def links_opened(run):
    return sum(event["state"] == "open" for event in run.pico.seen("link"))


def send_largest_downlink(run):
    """Gets a forged frame as far as the modem, in next to no emulated time."""
    frame = (
        b"\x02" + (LARGEST_DOWNLINK - 3).to_bytes(2) + run.random.randbytes(LARGEST_DOWNLINK - 3)
    )
    broker, start = run.stack.broker, len(run.pico.events)
    publish.single(f"pqmqtt/{DEVICE}/down", frame, qos=1, hostname=broker.host, port=broker.port)
    while not any(event.get("bytes") == LARGEST_DOWNLINK for event in run.pico.events[start:]):
        time.sleep(0.01)
        run.pico.run(1e-8)


def reach_signing(run):
    run.pico.until("conversion")
    run.stack.run_until(
        lambda: "mldsa" in run.symbols.name_at(run.pico.ask("status")["pc"]), 30, step=0.002
    )


def reach_erase(run):
    run.pico.until("flash-erase", within=600)


@pytest.mark.parametrize(
    ("dialect", "qos"), [("2", 0), ("2", 1), ("2", 2), ("2.4", 1), ("1.7", 2), ("1.6", 1)]
)
def test_a_sound_link_loses_no_byte_and_never_reconnects(scenario, qos):
    with scenario("--qos", str(qos), "--interval", "0.3") as run:
        for _ in run.rounds():
            run.pico.run(3)
        status = run.pico.ask("status")
        assert status["modem_baud"] == FAST
        assert not any(status[each] for each in ("nagle", "sleep", "stored_password")), status
        assert not run.pico.seen("overflow"), "the FIFO lost bytes"
        assert links_opened(run) == 1
        assert {event["qos"] for event in run.stack.heard("sample")} == {qos}
        assert all(abs(e["readings"][0]["value"] - 24) < 2 for e in run.stack.heard("sample"))


@on(PASSIVE)
def test_flash_writes_keep_out_of_the_modems_answers(scenario):
    """One write outlasts the FIFO at 921,600 baud. Here a hundred a second meet a long read."""
    with scenario("--interval", "0.01", "--batch", "50") as run:
        for _ in run.rounds():
            # An erase could still meet the modem's unasked news, which nothing can hold back.
            reach_erase(run)
            run.pico.run(0.05)
            start = len(run.pico.seen("overflow"))
            send_largest_downlink(run)
            run.pico.run(0.3)
            assert not run.pico.seen("overflow")[start:], "the FIFO lost bytes"


@on(["1.6"])
def test_a_modem_that_cannot_hold_back_outlasts_erases(scenario):
    with scenario("--interval", "0.1") as run:
        for _ in run.rounds(2):
            reach_erase(run)
        run.recover()
        # A receipt can still begin inside a write, which costs the connection and no sample.
        losses = [event["time_us"] for event in run.pico.seen("overflow")]
        for erase in run.pico.seen("flash-erase"):
            assert not [at for at in losses if 0 <= at - erase["time_us"] <= ERASE_US]
        assert links_opened(run) <= 1 + len(losses)


@on(short=PASSIVE)
def test_a_link_that_swallows_traffic_is_dropped_within_two_keep_alives(scenario):
    keep_alive = 30
    with scenario("--keepalive", str(keep_alive), "--interval", "5") as run:
        for _ in run.rounds():
            run.pico.do("swallow")
            run.pico.until("link", state="closed", within=2 * keep_alive)
        assert run.said("fell silent")
        assert not run.said("modem does not answer")


@on()
def test_bytes_lost_inside_a_send(scenario):
    with scenario() as run:
        for number in run.settled_rounds(2):
            run.pico.until("at", text=FULL_SEND)
            if number % 2:
                run.pico.until("send")
            run.pico.do("lose-bytes", count=run.random.randint(1, 300) if number else 200)
            lost = run.pico.until("lost", within=1)
            # The stream has a hole, so nothing more may follow on this link.
            assert run.pico.until("at", text="^AT")["text"].startswith("AT+CIPCLOSE")
            resumed = run.pico.until("console", text="delivered")
            assert resumed["time_us"] - lost["time_us"] < 5e6
        assert run.said("bytes were lost")
        assert len(run.pico.seen("modem-reset")) <= 2, "only the start may reset the modem"


@on(short=["1.7"])
def test_a_line_that_loses_bytes_gets_slower_until_it_does_not(scenario):
    with scenario("--interval", "20") as run:
        for _ in run.rounds(1, 1):
            run.pico.do("lossy", above=FAST // 4, count=30)
            run.recover()
            assert [event["baud"] for event in run.pico.seen("modem-baud")] == [
                FAST,
                FAST // 2,
                FAST // 4,
            ]
            # It is found there after a reset of the Pico alone.
            run.pico.do("lossy", above=FAST, count=0)
            run.pico.do("reset")
            run.pico.until("modem-baud", baud=FAST, within=5)


@on(short=["2"])
@pytest.mark.parametrize(
    ("how", "board", "cure"), [("deaf", [], "pin"), ("silent", NO_PIN, "command")]
)
def test_send_fail_and_silence(scenario, how, board, cure):
    with scenario("--interval", "2", board=board) as run:
        for _ in run.rounds():
            run.pico.do("send-fail", how=how)
            run.pico.until("send", answer="SEND FAIL")
            assert run.pico.until("modem-reset")["cause"] == cure


@on(short=PASSIVE)
def test_a_modem_that_restarts_by_itself_comes_back_to_the_fast_rate(scenario):
    with scenario("--interval", "2", board=NO_PIN) as run:
        for _ in run.rounds():
            run.pico.do("modem-reset")
            run.pico.until("modem-baud", baud=FAST, within=120)


@on(short=["1.7"])
def test_ten_quick_restarts_stall_no_thread(scenario):
    with scenario("--interval", "0.2", board=NO_PIN) as run:
        for _ in run.settled_rounds(long=2 * len(DIALECTS)):
            start = len(run.pico.seen("conversion"))
            for _ in range(10):
                run.pico.do("modem-reset")
                run.pico.run(run.random.uniform(0.05, 0.6))
            run.pico.do("type", text="pqmqtt status\r")
            run.pico.until("console", text="backlog", within=1)
            run.pico.until("console", text="stored", within=1)
            times = [event["time_us"] for event in run.pico.seen("conversion")[start:]]
            assert max(after - before for before, after in pairwise(times)) < 0.25e6
            # The back-off is at its longest now, and on 1.6 an erase can cost one more connection.
            run.pico.until("console", text="delivered", within=120)


@on(short=PASSIVE)
def test_wifi_drops(scenario):
    with scenario("--interval", "2") as run:
        for number in run.rounds(4, 20 * len(DIALECTS)):
            run.pico.until("at", text=FULL_SEND)
            assert run.pico.ask("status")["links"] == 1
            run.pico.run(run.random.uniform(0, 0.04 if number % 2 else 2))
            run.pico.do("access-point", up=False)
            run.pico.run(run.random.uniform(0.1, 5))
            run.pico.do("access-point", up=True)
            run.pico.until("link", state="open", within=120)
        assert run.said("Wi-Fi network is lost")


@on()
@pytest.mark.parametrize("qos", [1, 2])
def test_acknowledgements_in_the_middle_of_sends(scenario, qos):
    with scenario("--qos", str(qos), "--interval", "0.2") as run:
        for _ in run.rounds():
            run.pico.do("interleave")
            for moment in 2 * ("before-prompt", "first-byte", "mid-data", "before-send-ok"):
                run.pico.until("interleaved", moment=moment)
            run.pico.do("interleave", on=False)
        assert links_opened(run) == 1


@on(PASSIVE)
@pytest.mark.parametrize("reach", [reach_signing, reach_erase])
def test_the_largest_downlink_while_busy_and_then_a_close(scenario, reach):
    # Small steps are slow on a busy host, and the broker counts the keep-alive in the host's time.
    with scenario("--interval", "0.05", "--batch", "20", "--keepalive", "600") as run:
        for number in run.settled_rounds():
            reach(run)
            send_largest_downlink(run)
            run.pico.until("console", text=f"dropped a downlink of {LARGEST_DOWNLINK} bytes")
            assert links_opened(run) == number + 1

            reach(run)
            send_largest_downlink(run)
            run.pico.do("peer-close")
            run.pico.until("link", state="open")


@on(["1.6"])
@pytest.mark.parametrize("reach", [reach_signing, reach_erase])
def test_the_largest_downlink_unasked_costs_a_connection_at_most(scenario, reach):
    with scenario("--interval", "0.05", "--batch", "20", "--keepalive", "600") as run:
        for _ in run.settled_rounds():
            # A late receipt may lose bytes too, and the link is then busy with that.
            losses = None
            while losses != len(run.pico.seen("overflow")):
                losses = len(run.pico.seen("overflow"))
                run.pico.until("console", text="delivered")
                reach(run)
            send_largest_downlink(run)
            run.pico.until("console", text="dropped a downlink|disconnected", within=2)


@on(["2.4"])
def test_a_frame_goes_in_one_piece_and_a_reset_within_a_long_one_is_outlasted(scenario):
    with scenario("--interval", "0.05", "--batch", "150", board=NO_PIN) as run:
        for _ in run.rounds(1, 5):
            run.pico.until("at", text=r"CIPSEND=\d,[5-8]\d{3}")
            run.pico.run(0.003)
            run.pico.do("reset")
            run.pico.until("link", state="open", within=30)
        run.recover()
        sends = {event["bytes"] for event in run.pico.seen("send")}
        assert {min(event["packet_bytes"], 8192) for event in run.pico.seen("publish")} <= sends
