"""What `send` and `rotate` share: choosing devices, waiting, and showing each outcome."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from pqmqtt._cli import options
from pqmqtt._errors import Error, UsageError
from pqmqtt._fleet import remote
from pqmqtt._protocol.commands import State
from pqmqtt._store import QueuedCommand
from pqmqtt._store.store import Store
from pqmqtt._views import records
from pqmqtt._views.table import printable

# Longer than a device's trial of network settings, which takes two minutes by default.
_WAIT_S = 180


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "names", metavar="NAME", nargs="*", type=options.device_name, help="devices"
    )
    parser.add_argument("--all", action="store_true", help="every device that can have a session")
    options.add_site(parser)
    parser.add_argument(
        "--wait",
        dest="wait_ms",
        metavar="SECONDS",
        type=options.number(0, 10**12, 1000),
        default=_WAIT_S * 1000,
        help=f"for the outcome; 0 only queues the command (default: {_WAIT_S})",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON line for each device")


def chosen(arguments: Namespace, store: Store) -> list[str]:
    if bool(arguments.names) == arguments.all:
        raise UsageError("name the devices, or give --all, but not both")
    if arguments.names:
        return list(dict.fromkeys(arguments.names))
    if names := [
        each.name for each in store.reports.overview() if each.kem and not each.revoked_us
    ]:
        return names
    raise Error("no device can take commands: provision one first")


def outcomes(arguments: Namespace, store: Store, ids: Sequence[int]) -> list[QueuedCommand]:
    return remote.wait(store, ids, arguments.wait_ms / 1000 if store.is_claimed() else 0)


def show(arguments: Namespace, command: QueuedCommand, detail: str, **more: object) -> None:
    if arguments.json:
        record = {"device": command.device, **records.command(command), "detail": detail, **more}
        print(json.dumps(record))
    else:
        state = command.state if detail == command.state else f"{command.state} ({detail})"
        print(printable(f"{command.device}: {command.summary}: {state}"))


def detail(arguments: Namespace, store: Store, command: QueuedCommand) -> str:
    if command.state.final or arguments.wait_ms or not store.is_claimed():
        return remote.explain(store, command)
    return f"`pqmqtt devices {command.device}` will show the outcome"


def conclude(arguments: Namespace, store: Store, results: Sequence[QueuedCommand]) -> None:
    """Fails unless every command is done, or was only to be queued."""
    failed = [
        each
        for each in results
        if each.state is not State.DONE and (each.state.final or arguments.wait_ms)
    ]
    if not failed:
        return
    first = failed[0]
    who = first.device + (f" and {len(failed) - 1} more" if len(failed) > 1 else "")
    kept = "" if first.state.final else "; it stays queued until `pqmqtt send --cancel`"
    raise Error(f"not done on {who}, as {remote.explain(store, first)}{kept}")
