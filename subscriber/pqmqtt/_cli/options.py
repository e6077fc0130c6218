"""Options that several subcommands share, and the checks of their values."""

import dataclasses
import getpass
import os
import re
import sys
import unicodedata
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TypeVar

from pqmqtt import _files
from pqmqtt._errors import Error, UsageError
from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import image
from pqmqtt._protocol.model import DEVICE_NAME, Mode
from pqmqtt._store.address import Address
from pqmqtt._views.table import printable

_T = TypeVar("_T")

MODES = {mode.label: mode for mode in Mode}


def add_site(parser: ArgumentParser) -> None:
    default = os.environ.get("PQMQTT_SITE") or None
    parser.add_argument(
        "--site",
        metavar="DIR",
        type=path,
        default=default,
        required=default is None,
        help="the site's folder (default: $PQMQTT_SITE)",
    )
    add_database(parser)


def add_database(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--database",
        metavar="URL",
        type=database,
        default=os.environ.get("PQMQTT_DATABASE") or None,
        help="postgresql://USER@HOST/NAME, or sqlite (default: $PQMQTT_DATABASE, then site.toml)",
    )


def add_device(parser: ArgumentParser, *, optional: bool = False) -> None:
    parser.add_argument(
        "name",
        metavar="NAME",
        nargs="?" if optional else None,
        type=device_name,
        help="the device's name",
    )
    add_site(parser)
    parser.add_argument(
        "--modes",
        metavar="MODE[,...]",
        type=modes,
        help=f"how it may send samples: {', '.join(MODES)} (default: the first)",
    )
    parser.add_argument("--hybrid", action="store_true", help="add X25519 to its handshakes")
    parser.add_argument(
        "--replace", action="store_true", help="change an enrolled device, and retire its old keys"
    )


def add_broker(
    parser: ArgumentParser,
    whose: str,
    *,
    required: bool = True,
    anonymous: bool = False,
    tls: bool = True,
) -> None:
    parser.add_argument(
        "--broker",
        metavar="mqtt[s]://HOST:PORT" if tls else "mqtt://HOST:PORT",
        type=broker if tls else device_broker,
        required=required,
        help=f"{whose} broker",
    )
    if tls:
        add_ca_file(parser)
    login = parser.add_mutually_exclusive_group()
    default = " (default: one that the site makes)" if anonymous else ""
    login.add_argument("--broker-user", metavar="USER", help=f"{whose} login{default}")
    if anonymous:
        login.add_argument("--anonymous", action="store_true", help="use no login")
    parser.add_argument(
        "--broker-password-file", metavar="FILE", type=path, help="holds that login's password"
    )


def add_ca_file(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--broker-ca-file",
        metavar="FILE",
        type=path,
        help="with mqtts://, the CA to trust (default: the system's)",
    )


def add_wifi(parser: ArgumentParser) -> None:
    parser.add_argument("--ssid", metavar="NAME", help="the Wi-Fi network")
    secret = parser.add_mutually_exclusive_group()
    secret.add_argument(
        "--wifi-password-file",
        metavar="FILE",
        type=path,
        help="holds its password (default: ask on the terminal)",
    )
    secret.add_argument("--open-wifi", action="store_true", help="it has no password")


def check_network(arguments: Namespace) -> None:
    if (arguments.wifi_password_file or arguments.open_wifi) and arguments.ssid is None:
        raise UsageError("the Wi-Fi options need --ssid: give the network's name too")
    if arguments.broker_password_file and arguments.broker_user is None:
        raise UsageError("--broker-password-file needs --broker-user: give the login too")


def wifi_password(arguments: Namespace, ssid: str | None) -> str | None:
    if ssid is None or arguments.open_wifi:
        return None
    if arguments.wifi_password_file:
        return password(arguments.wifi_password_file)
    # A bad name is refused before anyone types a password for it.
    image.network_values({"ssid": ssid})
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        caution(f"{ssid} is taken to be open: give --open-wifi, or --wifi-password-file")
        return None
    try:
        first = getpass.getpass(f"Wi-Fi password of {printable(ssid)} (empty if it is open): ")
        if first and getpass.getpass("Once more: ") != first:
            raise Error("the two passwords differ: try again")
    except (EOFError, UnicodeError):
        raise Error("no password could be read: try again, or give --wifi-password-file") from None
    return first or None


def warn(text: str) -> None:
    print(f"pqmqtt: {printable(text)}", file=sys.stderr)


def caution(text: str) -> None:
    """For input that is taken, and may not work."""
    print(f"warning: {printable(text)}", file=sys.stderr)


def path(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the path is empty")
    return Path(os.path.expanduser(text))


def password(file: Path | None) -> str | None:
    """The file's one line. Outer spaces may be meant, or left by `echo`, so they get a warning."""
    if file is None:
        return None
    found = _files.as_text(_files.read(file, "password file"))
    lines = [line for line in found.text.split("\n") if line.strip()] if found else []
    if found is None or len(lines) != 1:
        raise Error(f"{file} is not one line of text: put the password alone in it")
    if found.is_guess(lines[0]):
        caution(f"the password in {file} rests on a guessed encoding: save it as UTF-8")
    if lines[0] != lines[0].strip():
        caution(f"the password in {file} starts or ends with a space, which is kept")
    return lines[0]


def with_login(where: Broker, user: str | None, password_file: Path | None) -> Broker:
    """What is not given comes from the environment: for --broker, PQMQTT_BROKER_USER and so on."""
    name = where.option.removeprefix("--")
    user = user or os.environ.get(f"PQMQTT_{name.upper()}_USER") or None
    secret = password(password_file) or os.environ.get(f"PQMQTT_{name.upper()}_PASSWORD") or None
    if secret is not None and user is None:
        raise UsageError(f"there is a {name} password but no user: give {where.option}-user")
    return dataclasses.replace(where, user=user, password=secret)


def one_of(choices: Mapping[str, _T]) -> Callable[[str], _T]:
    def convert(text: str) -> _T:
        for name, value in choices.items():
            if name.lower() == text.strip().lower().replace("_", "-"):
                return value
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")

    return convert


def number(least: int, most: int, scale: int = 1) -> Callable[[str], int]:
    """Takes a decimal, and gives a whole number of its 1/`scale` parts from `least` to `most`."""

    def convert(text: str) -> int:
        low, high = Decimal(least) / scale, Decimal(most) / scale
        try:
            value = Decimal(text)
            if low <= value <= high and value * scale % 1 == 0:
                return int(value * scale)
        except InvalidOperation:
            pass
        kind = "a whole number" if scale == 1 else f"a multiple of {Decimal(1) / scale}"
        raise ArgumentTypeError(f"{text!r} is not {kind} from {low} to {high}")

    return convert


def device_name(text: str) -> str:
    if not DEVICE_NAME.fullmatch(text):
        raise ArgumentTypeError(f"{text!r} is not a name: use 1 to 32 of a-z, 0-9, _ and -")
    return text


def device_names(text: str) -> list[str]:
    return [device_name(name) for name in text.replace(",", " ").split() or [text]]


def label(text: str) -> str:
    """Spaces of any kind become plain ones."""
    text = " ".join(text.split())
    if len(text) > 64 or any(unicodedata.category(c) in ("Cc", "Cs") for c in text):
        raise ArgumentTypeError("give up to 64 characters, with no control character")
    return text


def modes(text: str) -> frozenset[Mode]:
    return frozenset(map(one_of(MODES), text.replace(",", " ").replace(";", " ").split() or [text]))


def database(text: str) -> Address:
    try:
        return Address.parse(text)
    except Error as error:
        raise ArgumentTypeError(str(error)) from None


def broker(text: str) -> Broker:
    try:
        return Broker.parse(text)
    except Error as error:
        raise ArgumentTypeError(str(error)) from None


def device_broker(text: str) -> Broker:
    if (where := broker(text)).tls:
        raise ArgumentTypeError("devices have no TLS: give them the broker's mqtt:// port")
    return where


def listening(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([^\]\s]+)\]:|([^:/\s\[\]]+):)?([0-9]{1,5})", text.strip())
    if not found or not 1 <= int(found[3]) <= 0xFFFF:
        raise ArgumentTypeError(
            "write a port up to 65535, as in 9883, or 0.0.0.0:9883 to serve other machines"
        )
    return found[1] or found[2] or "127.0.0.1", int(found[3])
