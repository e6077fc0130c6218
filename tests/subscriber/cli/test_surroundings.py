"""The command's process: closed and stalled descriptors, and signals."""

import fcntl
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.subscriber.monitoring.watching import eventually
from tests.support.device import sample
from tests.support.subscriber import COMMAND, PATIENCE_S, Subscriber, pqmqtt
from tests.support.wire import Wire


def closing(redirections):
    return ("sh", "-c", f'exec "$@" {redirections}', "sh", *COMMAND)


def after(setup):
    script = f"import runpy\n{setup}\nrunpy.run_module('pqmqtt', run_name='__main__')"
    return (sys.executable, "-c", script)


@contextmanager
def running(*words, **options):
    with subprocess.Popen(list(map(str, words)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def full_pipe():
    reader, writer = os.pipe()
    with open(reader, "rb"), open(writer, "wb", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
        yield pipe


def test_no_file_takes_a_closed_descriptors_number(site, broker):
    with Subscriber(site, broker, command=closing("<&- 2>&-")) as subscriber:
        held = [os.readlink(f"/proc/{subscriber.process.pid}/fd/{number}") for number in (0, 2)]
        assert held == [os.devnull] * 2
        broker.kill()
        subscriber.wait("broker", ok=False)
        assert subscriber.stop() == 0
    assert [each["event"] for each in subscriber.events] == ["ready", "broker", "summary"]


def test_a_closed_output_is_one_line(rig, site):
    rig.send(rig.enrol(), "plain", sample(1))
    done = pqmqtt("export", "--site", site, command=closing(">&-"), check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "output is closed" in done.stderr


def test_a_closed_input_is_one_line(provision, broker, tmp_path):
    provision("a")
    words = ["publish", "--image", tmp_path / "a.bin", "--broker", broker.url]
    done = pqmqtt(*words, command=closing("<&-"), check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "input" in done.stderr


def test_ctrl_c_during_the_imports_is_one_line():
    setup = """if True:
        import os, signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def hook(event, details):
            if event == "import" and details[0] == "cryptography":
                os.kill(os.getpid(), signal.SIGINT)
        sys.addaudithook(hook)"""
    done = pqmqtt("--version", command=after(setup), check=False)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "pqmqtt: interrupted\n")


@pytest.fixture
def hangups():
    """The tests themselves may run under nohup."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.mark.usefixtures("hangups")
def test_a_hangup_stops_the_subscriber_unless_under_nohup(site, broker):
    with Subscriber(site, broker) as subscriber:
        assert subscriber.stop(signal.SIGHUP) == 0
    assert subscriber.events[-1]["event"] == "summary"
    with Subscriber(site, broker, command=("nohup", *COMMAND)) as subscriber:
        subscriber.process.send_signal(signal.SIGHUP)
        broker.restart()
        subscriber.wait("broker", ok=True)


@pytest.mark.usefixtures("hangups")
def test_a_terminal_that_closes_stops_the_subscriber(site, broker):
    ours, theirs = pty.openpty()
    command = after("import fcntl, termios; fcntl.ioctl(1, termios.TIOCSCTTY, 0)")
    words = [*command, "subscribe", "--site", site, "--broker", broker.url, "--json"]
    with running(*words, stdout=theirs, stderr=theirs, start_new_session=True) as process:
        os.close(theirs)
        with open(ours, "rb") as terminal:
            assert b"ready" in terminal.readline()
        assert process.wait(PATIENCE_S) == 0


@pytest.mark.parametrize("errors", [subprocess.PIPE, subprocess.STDOUT])
def test_a_stalled_output_does_not_keep_the_subscriber(site, broker, provision, errors):
    device = provision("a", "--modes", "plain")
    command = after("from pqmqtt._cli import stopping; stopping._OUTPUT_PATIENCE_S = 0.01")
    words = [*command, "subscribe", "--site", site, "--broker", broker.url]
    with running(*words, stdout=subprocess.PIPE, stderr=errors) as process, Wire(broker) as wire:
        assert b"ready" in process.stdout.readline()
        # The events of that frame are one write, of more than the pipe holds.
        wire.send(device, "plain", b"".join(map(sample, range(500))))
        process.stdout.read(1)
        process.terminate()
        assert process.wait(PATIENCE_S) == 0
        if process.stderr:
            said = process.stderr.read()
            assert b"nothing reads standard output" in said
            assert b"500" in said


@pytest.mark.usefixtures("hangups")
def test_a_stalled_log_does_not_keep_the_bridge(tmp_path, full_pipe):
    words = [*COMMAND, "bridge", tmp_path / "absent", "--broker", "127.0.0.1:1"]
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    with running(*words, stderr=full_pipe, env=environment) as process:
        eventually(lambda: catches(process, signal.SIGHUP) and status(process, "State") == "S")
        process.send_signal(signal.SIGHUP)
        assert process.wait(PATIENCE_S) == 0


def status(process, field):
    return Path(f"/proc/{process.pid}/status").read_text().partition(f"{field}:")[2].split()[0]


def catches(process, number):
    return int(status(process, "SigCgt"), 16) >> (number - 1) & 1
