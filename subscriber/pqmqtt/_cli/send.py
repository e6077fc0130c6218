"""Send devices a signed command, and show its outcome.

pqmqtt send shed pump --site ~/greenhouse --interval 60 --batch 10
pqmqtt send --all --site ~/greenhouse --text reboot --wait 0
pqmqtt send --all --site ~/greenhouse --next --ssid garden-2
"""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial

from pqmqtt import _files
from pqmqtt._cli import delivery, options, settings
from pqmqtt._errors import UsageError
from pqmqtt._fleet import network_checks, remote
from pqmqtt._protocol import commands
from pqmqtt._protocol.model import SystemClock
from pqmqtt._site.folder import Site
from pqmqtt._store import Overview


def _hex(text: str) -> bytes:
    try:
        return bytes.fromhex(text.strip().lower().removeprefix("0x").replace(":", " "))
    except ValueError:
        raise ArgumentTypeError("write pairs of hex digits") from None


def add_arguments(parser: ArgumentParser) -> None:
    delivery.add_arguments(parser)
    options.add_wifi(parser)
    options.add_broker(parser, "the device's new", required=False, tls=False)
    parser.add_argument(
        "--next",
        action="store_true",
        help="keep these network settings for when the present ones fail; alone, forget them",
    )
    settings.add_arguments(parser, defaults=False)
    other = parser.add_argument_group("in place of settings").add_mutually_exclusive_group()
    other.add_argument(
        "--text", dest="data", metavar="TEXT", type=os.fsencode, help="for the device's application"
    )
    other.add_argument("--hex", dest="data", metavar="HEX", type=_hex, help="the same, as bytes")
    other.add_argument("--file", metavar="FILE", type=options.path, help="the same, from a file")
    other.add_argument("--restart", action="store_true", help="restart the device")
    other.add_argument("--cancel", action="store_true", help="end the unfinished commands")


def run(arguments: Namespace) -> None:
    site = Site(arguments.site, arguments.database)
    with site.open_store() as store:
        strict = arguments.restart or arguments.next
        names = delivery.chosen(arguments, store, partial(_obstacle, arguments), strict=strict)
        if (command := _command(arguments)) is None:
            ended = [c for n in names for c in store.commands.cancel(n, SystemClock().unix_us())]
            for each in ended:
                delivery.show(arguments, each, remote.explain(store, each))
            if not ended and not arguments.json:
                print("No command was waiting.")
            return
        results = delivery.outcomes(arguments, store, remote.queue(site, store, names, command))
        for each in results:
            delivery.show(arguments, each, delivery.detail(arguments, store, each))
        delivery.conclude(arguments, store, results)


def _obstacle(arguments: Namespace, device: Overview) -> str | None:
    if arguments.cancel:
        return None
    if arguments.restart:
        return remote.obstacle(device, commands.Operation.RESTART)
    return remote.obstacle(device, commands.Operation.NEXT_NETWORK if arguments.next else None)


def _command(arguments: Namespace) -> commands.Command | None:
    options.check_network(arguments)
    numbers = settings.given(arguments)
    named = (arguments.mode, arguments.ssid, arguments.broker, arguments.broker_user)
    changes = bool(numbers) or arguments.next or any(each is not None for each in named)
    data = arguments.data is not None or arguments.file is not None
    if changes == (data or arguments.cancel or arguments.restart):
        raise UsageError(
            "give settings, or else one of --text, --hex, --file, --restart and --cancel"
        )
    if arguments.restart:
        return commands.restart()
    if arguments.next:
        if numbers or arguments.mode is not None:
            raise UsageError("--next is for the Wi-Fi and the broker: send other settings apart")
        return commands.next_network(_network(arguments))
    if changes:
        return commands.change(mode=arguments.mode, network=_network(arguments), **numbers)
    if arguments.file:
        return commands.application(_files.read(arguments.file, "command file"))
    return None if arguments.cancel else commands.application(arguments.data)


def _network(arguments: Namespace) -> dict[str, str | int | None]:
    """A name comes with its password, so that no old password goes to a new network or login."""
    network: dict[str, str | int | None] = {}
    doubts: list[str] = []
    if arguments.ssid is not None:
        secret = options.wifi_password(arguments, arguments.ssid)
        network |= {"ssid": arguments.ssid, "wifi_password": secret}
        doubts += network_checks.wifi(arguments.ssid, secret)
    if arguments.broker:
        network |= {"host": arguments.broker.host, "port": arguments.broker.port}
        # Only a network's name shows that the device is a board.
        wifi = arguments.ssid is not None
        doubts += network_checks.broker(arguments.broker.host, arguments.broker.port, wifi=wifi)
    if arguments.broker_user is not None:
        secret = options.password(arguments.broker_password_file)
        network |= {"broker_user": arguments.broker_user or None, "broker_password": secret}
    for doubt in doubts:
        options.caution(doubt)
    return network
