"""What the subscriber is compared with: parts of its work, each done alone."""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing

from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import frames
from pqmqtt._protocol.crypto import DecapsulationKey
from tools.bench.load import stack, traffic
from tools.bench.load.devices import Device, Uplink, in_turn, topic
from tools.support.paths import ROOT, ToolError


def receiving_s(which: str, uplinks: Sequence[Uplink]) -> float:
    """Seconds for each frame, from the first's sending until a bare client has the last."""
    with stack.mosquitto() as server:
        arguments = [server.host, str(server.port), topic("+", "up"), str(len(uplinks))]
        command = [sys.executable, "-m", "tools.bench.load.bare", which, *arguments]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as client,
            closing(traffic.connect(Broker(server.host, server.port))) as link,
        ):
            try:
                assert client.stdout
                client.stdout.readline()
                start = time.monotonic()
                for _ in traffic.pour(link, uplinks, 1):
                    link.receive(1)
                while link.unconfirmed:
                    link.receive(1)
                said, _ = client.communicate(timeout=traffic.PATIENCE_S)
                return (float(said) - start) / len(uplinks)
            except (subprocess.TimeoutExpired, ValueError):
                raise ToolError(f"the bare {which} client did not get every frame") from None
            finally:
                client.kill()


def verification_s(devices: Sequence[Device], count: int) -> float:
    """Seconds for each signature, on one core, with the keys already loaded."""
    checks = {}
    for device in devices:
        frame = frames.parse(device.sign(bytes(31)))
        assert isinstance(frame, frames.Signed)
        checks[device] = frame.signature, frame.message, frames.context("up", device.name)
        device.signing_key.public.verifies(*checks[device])
    start = time.perf_counter()
    if not all(each.signing_key.public.verifies(*checks[each]) for each in in_turn(devices, count)):
        raise ToolError("a good signature failed: run the tests")
    return (time.perf_counter() - start) / count


def handshake_s(key: DecapsulationKey, count: int) -> float:
    """Seconds for the ML-KEM of one answer: a decapsulation and two encapsulations."""
    start = time.perf_counter()
    for _ in range(count):
        key.public.encapsulate()
        key.decapsulate(key.public.encapsulate()[1])
    return (time.perf_counter() - start) / count
