"""The `pqmqtt` command. Each module in _COMMANDS adds one subcommand."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import TYPE_CHECKING, NoReturn

from pqmqtt._cli import (
    alerts,
    backup,
    bridge,
    completion,
    devices,
    enroll,
    export,
    firmware,
    init,
    label,
    measure,
    provision,
    prune,
    publish,
    report,
    restore,
    revoke,
    rotate,
    send,
    subscribe,
    update,
    verify,
    watch,
    web,
)
from pqmqtt._errors import Error, UsageError
from pqmqtt._store.address import redacted
from pqmqtt._views.table import printable

if TYPE_CHECKING:
    from pqmqtt._lab.rigs import Launchers

_COMMANDS = (
    init,
    provision,
    enroll,
    subscribe,
    bridge,
    watch,
    web,
    devices,
    label,
    alerts,
    send,
    update,
    firmware,
    rotate,
    revoke,
    export,
    verify,
    backup,
    restore,
    prune,
    publish,
    measure,
    report,
    completion,
)


_FIRST_STEPS = """\
pqmqtt init --site ~/greenhouse
pqmqtt provision shed --site ~/greenhouse --broker mqtt://broker.lan --ssid garden
pqmqtt subscribe --site ~/greenhouse --broker mqtt://broker.lan
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def _examples(text: str) -> str:
    return "examples:\n" + "".join(f"  {line.strip()}\n" for line in text.splitlines())


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pqmqtt",
        description="Verifies and stores post-quantum signed and sealed MQTT telemetry.",
        epilog=_examples(_FIRST_STEPS) + "\n`pqmqtt COMMAND --help` has options and examples.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "--version", action="version", version=f"pqmqtt {metadata.version('pqmqtt')}"
    )
    parser.set_defaults(parser=parser)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        summary, _, examples = (module.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=summary,
            description=summary,
            epilog=_examples(examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            # An abbreviation that works today would break when an option is added.
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _parse(words: Sequence[str]) -> argparse.Namespace:
    for word in words:
        option, _, value = word.partition("=")
        # argparse drops this value, and hands the command an empty list.
        if option.startswith("--") and value == "--":
            raise UsageError(f"{option} cannot take `--` for its value: choose another")
    return _parser().parse_args(words)


def fail(message: str, status: int = 1) -> int:
    print(f"pqmqtt: {printable(redacted(message))}", file=sys.stderr)
    return status


def main(argv: Sequence[str] | None = None, launchers: "Launchers | None" = None) -> int:
    """`launchers` are for `measure`. Without `argv` this is the process's own command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        if isinstance(sys.stdout.buffer, io.RawIOBase) and sys.stdout is sys.__stdout__:
            # With PYTHONUNBUFFERED, a signal cuts a blocked write short and the rest is dropped.
            buffered = io.BufferedWriter(io.FileIO(sys.stdout.fileno(), "w", closefd=False))
            sys.stdout = io.TextIOWrapper(buffered, sys.stdout.encoding, line_buffering=True)
        # An ASCII terminal cannot show "°C", and no encoding shows every path.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        arguments.launchers, arguments.owns_process = launchers, argv is None
        arguments.run(arguments)
        sys.stdout.flush()
    except UsageError as error:
        return fail(str(error), 2)
    except Error as error:
        return fail(str(error))
    except KeyboardInterrupt:
        return fail("interrupted")
    except OSError as error:
        if error.filename is not None:
            return fail(f"{error.filename}: {error.strerror}: check the path and its permissions")
        # Python flushes the output once more as it exits, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 1
        if error.errno == errno.EBADF:
            return fail("standard input or output is closed: redirect it, if only to /dev/null")
        return fail(f"{error.strerror or error}: check where the output goes")
    return 0
