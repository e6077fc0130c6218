"""Carry a board's connection from a serial port to the broker.

pqmqtt bridge /dev/ttyACM1 --broker mqtt://127.0.0.1
pqmqtt bridge /dev/ttyUSB0 --baud 921600 --broker mqtts://broker.lan --broker-ca-file ca.pem
"""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from pqmqtt._bridge import loop
from pqmqtt._cli import options
from pqmqtt._cli.stopping import discard_stalled_output, on_stop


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
    with suppress(KeyboardInterrupt), on_stop(_interrupt):
        loop.run(arguments.port, arguments.baud, broker, options.warn)
    # Python would try a line that the signal cut short again, as it exits.
    discard_stalled_output()


def _interrupt(_: int) -> None:
    raise KeyboardInterrupt
