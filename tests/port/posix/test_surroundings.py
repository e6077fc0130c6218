"""The Linux publisher among closed descriptors, signals, disks and floods."""

import fcntl
import json
import os
import random
import resource
import signal
import socket
import subprocess

import pytest

from tests.support.subscriber import PATIENCE_S, Site, Subscriber
from tests.support.wire import Wire
from tools.support.mosquitto import free_port

LARGE = f"opaque={'00' * 900}\n"


def test_closed_descriptors_leave_the_storage_alone(gateway, site):
    image = site.provision("closed", f"127.0.0.1:{free_port()}")
    assert gateway.run(image, "--count", 0, "--outbox", 12).returncode == 0
    for closing in "2>&-", ">&-", "<&- >&- 2>&-":
        shell = ["sh", "-c", f'exec "$@" {closing}', "sh"]
        command = gateway.command(image, "--wait", 1)
        done = subprocess.run([*shell, *command], input=b"", timeout=PATIENCE_S)
        assert done.returncode == 1
        assert gateway.run(image, "--count", 0).returncode == 0


def test_a_flood_waits_while_the_link_delivers_and_a_drop_fails(gateway, broker, tmp_path):
    site = Site(tmp_path / "site", "--prefix", "flood")
    image = site.provision("a", broker, "--modes", "sealed", "--batch", 50, "--timeout", 1)
    with Subscriber(site, broker):
        for _ in range(2):
            done = gateway.run(image, "--outbox", 32, text=LARGE.encode() * 100)
            assert (done.returncode, done.events[-1]["delivered"]) == (0, 100)
    with gateway.start(image) as process:
        process.stdin.write(LARGE * 30)
        process.stdin.flush()
        assert any(json.loads(line)["event"] == "overflow" for line in process.stdout)
        process.terminate()
        assert process.wait(PATIENCE_S) == 1
        assert "the full outbox dropped" in process.stderr.read()


def test_a_new_publisher_gives_up_with_its_input_still_open(gateway, site):
    image = site.provision("new", f"127.0.0.1:{free_port()}")
    with gateway.start(image, "--wait", 1) as process:
        assert process.wait(PATIENCE_S) == 1
        assert "no input stored" in process.stderr.read()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP], ids=["term", "hup"])
def test_a_signal_stops_it_though_nothing_reads_its_output(gateway, site, broker, subscriber, how):
    name = f"stalled-{int(how)}"
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)))
    command = gateway.command(site.provision(name, broker), "--simulate")
    with subprocess.Popen(
        command,
        stdout=writer,
        stderr=writer,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        try:
            subscriber.wait_for(1, "session", device=name)
            process.send_signal(how)
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()
            os.close(reader)
            os.close(writer)


def test_output_that_fails_is_said_once_and_samples_go_on(gateway, site, broker, subscriber):
    command = gateway.command(site.provision("mute", broker))
    with open("/dev/full", "w") as full:
        pipes = {"stdout": full, "stderr": subprocess.PIPE}
        done = subprocess.run(command, input=b"voltage=1\n" * 3, timeout=PATIENCE_S, **pipes)
    assert (done.returncode, done.stderr.count(b"no longer printed")) == (0, 1)
    subscriber.wait_for(3, "sample", device="mute")


def test_a_disk_with_no_room_leaves_no_file(gateway, site, broker):
    image = site.provision("cramped", broker)
    done = subprocess.run(
        gateway.command(image),
        input=b"",
        capture_output=True,
        timeout=PATIENCE_S,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16)),
    )
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert list(image.parent.glob("cramped.bin.storage*")) == []


def test_storage_that_is_deleted_takes_no_more(gateway, site, broker, subscriber):
    image = site.provision("homeless", broker)
    with gateway.start(image) as process:
        assert json.loads(process.stdout.readline())["event"] == "session"
        os.unlink(f"{image}.storage")
        assert process.wait(PATIENCE_S) == 1
        assert "deleted or replaced" in process.stderr.read()


def test_the_status_is_retained_where_the_broker_allows(gateway, site, broker, subscriber):
    assert gateway.run(site.provision("polite", broker), text=b"voltage=1\n").returncode == 0
    with Wire(broker) as wire:
        wire.subscribe("pqmqtt/polite/status")
        wire.until(lambda: wire.messages)
    assert wire.messages[-1][1] == b"offline"


def test_only_packets_that_are_too_large_are_kept_from_the_library(gateway, site):
    """Each is counted, however the stream is cut, so none has put it out of step."""
    chance = random.Random(5)
    sizes = chance.choices([3, 127, 128, 16_383, 16_384, 16_385, 70_000], k=60)
    stream = b"\x20\2\0\0\x90\3\0\2\0"
    for size in [*sizes, 1 << 21]:
        digits = [size >> shift & 0x7F for shift in range(0, size.bit_length(), 7)]
        stream += bytes([0x30, *(each | 0x80 for each in digits[:-1]), digits[-1]])
        stream += b"\0\1t".ljust(size, b"\xff")
    with socket.create_server(("127.0.0.1", 0)) as server:
        image = site.provision("garbled", f"127.0.0.1:{server.getsockname()[1]}")
        with gateway.start(image) as process, server.accept()[0] as connection:
            while stream:
                stream = stream[connection.send(stream[: chance.choice([1, 2, 3, 40_000])]) :]
            connection.shutdown(socket.SHUT_WR)
            assert "closed the connection" in process.stderr.readline()
            process.terminate()
            assert json.loads(process.stdout.read())["downlinks_dropped"] == len(sizes) + 1
