"""Be a device: publish each line of standard input as a sample.

echo 'temperature=21.5 humidity=40' | pqmqtt publish --image shed.bin
"""

import json
import math
import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from pqmqtt import _files
from pqmqtt._cli import options
from pqmqtt._cli.subscribe import stop_signals
from pqmqtt._errors import Error
from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import image
from pqmqtt._protocol.model import SystemClock
from pqmqtt._publisher.device import Device
from pqmqtt._publisher.loop import Connection
from pqmqtt._publisher.outbox import Outbox
from pqmqtt._publisher.sources import Lines, Simulated


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--image", metavar="FILE", type=options.path, required=True, help="from `pqmqtt provision`"
    )
    parser.add_argument(
        "--storage",
        metavar="FILE",
        type=options.path,
        help="keeps samples until their receipt (default: the image's path and .outbox)",
    )
    parser.add_argument(
        "--broker",
        metavar="mqtt[s]://HOST:PORT",
        type=options.broker,
        help="in place of the image's, as for TLS; the login stays the image's",
    )
    options.add_ca_file(parser)
    parser.add_argument("--simulate", action="store_true", help="make readings up")
    parser.add_argument(
        "--count",
        metavar="N",
        type=options.number(0, 10**15),
        help="stop after N samples; 0 only delivers what is waiting",
    )
    parser.add_argument(
        "--wait",
        dest="wait_ms",
        metavar="SECONDS",
        type=options.number(0, 10**12, 1000),
        default=60_000,
        help="when stopping, give up after this long with no progress (default: 60)",
    )
    parser.add_argument("--json", action="store_true", help="print the totals as they change")


def run(arguments: Namespace) -> None:
    with stop_signals() as signals:
        try:
            provision = image.decode(_files.read(arguments.image, "provisioning image"))
        except ValueError as error:
            raise Error(f"{arguments.image} {error}") from None
        broker = arguments.broker or Broker(provision.host, provision.port)
        broker = broker.trusting(arguments.broker_ca_file)
        storage = arguments.storage or Path(f"{arguments.image}.outbox")
        with closing(Outbox(storage, provision)) as outbox:
            device = Device(provision, outbox, SystemClock(), options.warn)
            source: Lines | Simulated = Simulated(device.settings["interval_ms"] / 1000)
            if not arguments.simulate and arguments.count != 0:
                source = Lines(sys.stdin.fileno(), options.warn)
            with closing(Connection(broker, provision, device, options.warn)) as connection:
                _publish(arguments, source, outbox, device, connection, signals)
    if outbox.backlog and not signals:
        raise Error(
            f"{outbox.backlog:,} samples have no receipt, and stay in {storage}: "
            "check the broker and the subscriber, and run this again"
        )
    if source.bad:
        raise Error(f"lines left out in whole or in part: {source.bad:,}; correct what is missing")


def _publish(
    arguments: Namespace,
    source: Lines | Simulated,
    outbox: Outbox,
    device: Device,
    connection: Connection,
    signals: list[int],
) -> None:
    wanted = math.inf if arguments.count is None else arguments.count
    accepted, shown, progress_at = 0, (0, 0, 0), time.monotonic()
    while not signals:
        if not device.flushing and (readings := source.take(wanted - accepted)):
            outbox.add(readings, SystemClock().unix_us())
            accepted += len(readings)
        totals = (accepted, device.delivered, device.sessions)
        if totals[:2] != shown[:2] or not device.flushing:
            progress_at = time.monotonic()
        if arguments.json and totals != shown:
            fields = dict(zip(("accepted", "delivered", "sessions"), totals, strict=True))
            print(json.dumps({"event": "totals", **fields, "backlog": outbox.backlog}), flush=True)
        shown = totals
        device.flushing = source.ended or accepted >= wanted
        patience_ms = arguments.wait_ms
        if not outbox.backlog:
            # The subscriber shows the last backlog that it heard of.
            patience_ms = device.settings["timeout_ms"] if device.backlog_told else 0
        if device.flushing and time.monotonic() - progress_at >= patience_ms / 1000:
            return
        connection.step(None if device.flushing else source.descriptor)
