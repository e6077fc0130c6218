"""What `send`, `rotate` and `update` share: choosing devices, waiting, and showing each outcome."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence

from pqmqtt._cli import options
from pqmqtt._errors import Error, UsageError
from pqmqtt._fleet import remote
from pqmqtt._protocol.commands import State
from pqmqtt._store import Overview, QueuedCommand
from pqmqtt._store.store import Store
from pqmqtt._store.tables import not_enrolled
from pqmqtt._views import records
from pqmqtt._views.table import printable

# Longer than a device's trial of network settings, which takes two minutes by default.
_WAIT_S = 180


def add_arguments(parser: ArgumentParser, wait_s: int = _WAIT_S) -> None:
    parser.add_argument(
        "names", metavar="NAME", nargs="*", type=options.device_name, help="devices"
    )
    parser.add_argument("--all", action="store_true", help="every device that can take it")
    options.add_site(parser)
    parser.add_argument(
        "--wait",
        dest="wait_ms",
        metavar="SECONDS",
        type=options.number(0, 10**12, 1000),
        default=wait_s * 1000,
        help=f"for the outcome; 0 only queues the command (default: {wait_s})",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON line for each device")


def chosen(
    arguments: Namespace,
    store: Store,
    obstacle: Callable[[Overview], str | None],
    *,
    strict: bool = False,
) -> list[str]:
    """A device with an obstacle is left out of --all. With `strict`, to name it is an error."""
    if bool(arguments.names) == arguments.all:
        raise UsageError("name the devices, or give --all, but not both")
    devices = {each.name: each for each in store.reports.overview()}
    if arguments.names:
        for name in arguments.names:
            if name not in devices:
                raise not_enrolled(name)
            if strict and (why := obstacle(devices[name])):
                raise Error(f"nothing was sent, because of {name}: {why}")
        return list(dict.fromkeys(arguments.names))
    names = []
    for each in (each for each in devices.values() if not each.revoked_us):
        if why := obstacle(each):
            options.caution(f"{each.name} is left out: {why}")
        else:
            names.append(each.name)
    if not names:
        raise Error("no device can take it: provision one first, or see the warnings above")
    return names


def outcomes(arguments: Namespace, store: Store, ids: Sequence[int]) -> list[QueuedCommand]:
    """Says when each trial of network settings will end, since it is a long wait."""
    told: set[int] = set()

    def seen(command: QueuedCommand) -> None:
        if command.state is State.TRYING and command.id not in told:
            told.add(command.id)
            options.warn(f"{command.device}: {remote.explain(store, command)}")

    wait_s = arguments.wait_ms / 1000 if store.is_claimed() else 0
    return remote.wait(store, ids, wait_s, seen=seen)


def show(arguments: Namespace, command: QueuedCommand, detail: str, **more: object) -> None:
    if arguments.json:
        record = {"device": command.device, **records.command(command), "detail": detail, **more}
        print(json.dumps(record))
    else:
        state = command.state if detail == command.state else f"{command.state} ({detail})"
        reply = f"; it replies: {records.reply_text(command.reply)}" if command.reply else ""
        print(printable(f"{command.device}: {command.summary}: {state}{reply}"))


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
