"""Carry a board's connection from a serial port to the broker.

pqmqtt bridge /dev/ttyACM1 --broker mqtt://127.0.0.1
pqmqtt bridge /dev/ttyUSB0 --baud 921600 --broker mqtts://broker.lan --broker-ca-file ca.pem
"""

import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from pqmqtt._bridge import loop
from pqmqtt._cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "port", metavar="PORT", type=options.path, help="the link's port: on USB, the second one"
    )
    parser.add_argument(
        "--broker",
        metavar="mqtt[s]://HOST:PORT",
        type=options.broker,
        required=True,
        help="the only place that it connects to; the login is the board's own",
    )
    options.add_ca_file(parser)
    parser.add_argument(
        "--baud",
        metavar="RATE",
        type=options.number(9600, 12_000_000),
        default=115_200,
        help="a UART's rate, which a USB board ignores (default: 115200)",
    )


def run(arguments: Namespace) -> None:
    broker = arguments.broker.trusting(arguments.broker_ca_file)
    # The bridge holds nothing that the board would not send again, so it may stop anywhere.
    before = {
        number: signal.signal(number, signal.default_int_handler)
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        with suppress(KeyboardInterrupt):
            loop.run(arguments.port, arguments.baud, broker, options.warn)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
