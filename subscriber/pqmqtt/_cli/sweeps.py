"""The settings of a sweep, which `pqmqtt measure` takes alike from flags and from a TOML file."""

import re
import tomllib
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from pqmqtt import _files
from pqmqtt._cli import options
from pqmqtt._errors import Error
from pqmqtt._lab import sweep, wire
from pqmqtt._protocol.crypto import KEM_SETS, SIGNATURE_SETS

VERSION = 1


class _Setting(NamedTuple):
    metavar: str
    convert: Callable[[str], Any]
    help: str


def _names(names: Iterable[str]) -> Callable[[str], str]:
    return options.one_of({name.replace("_", "-"): name for name in names})


def decimal(least: str, most: int) -> Callable[[str], float]:
    thousandths = options.number(int(Decimal(least) * 1000), most * 1000, 1000)
    return lambda text: thousandths(text) / 1000


_SETTINGS = {
    "mode": _Setting("M", _names(options.MODES), "default: plain,sealed,signed-sealed"),
    "signature": _Setting(
        "SET",
        _names([*SIGNATURE_SETS, sweep.ECDSA]),
        f"the enrolment's set, or {sweep.ECDSA} (default: the three of ML-DSA)",
    ),
    "kem": _Setting("SET", _names(KEM_SETS), "fixed by the enrolment (default: ML-KEM-768)"),
    "backend": _Setting("B", _names(wire.BACKENDS), "a build option: tuned (default) or pqclean"),
    "signing": _Setting("WAY", _names(wire.SIGNING), "a build option: packed, cached or online"),
    "qos": _Setting("N", options.number(0, 2), "default: 0,1,2"),
    "payload": _Setting(
        "BYTES", options.number(wire.LEAST_PAYLOAD, wire.MOST_PAYLOAD), "default: 10,50,100"
    ),
    "batch": _Setting("N", options.number(1, 1000), "samples in a frame (default: 1)"),
    "rate": _Setting(
        "N", decimal("0.001", 100_000), "samples a second (default: 100 on a host, 2 on a Pico)"
    ),
    "baud": _Setting(
        "N", options.number(9600, 5_000_000), "the modem's, a build option (default: 921600)"
    ),
    "target": _Setting(
        "T", _names(sweep.TARGETS), "host (default), native_sim or rpi_pico; board with --device"
    ),
    "samples": _Setting("N", options.number(1, 10**9), "in each cell (default: 200)"),
    "warm_up": _Setting("N", options.number(0, 10**6), "sent first, and left out (default: 20)"),
    "handshakes": _Setting("N", options.number(0, 1000), "timed on each device (default: 5)"),
    "timeout": _Setting(
        "SECONDS", decimal("0.01", 600), "the device's wait for a receipt (default: 5)"
    ),
    "delay": _Setting("MS", decimal("0", 2000), "added each way by a loopback proxy"),
    "loss": _Setting("PERCENT", decimal("0", 50), "of uplink messages, lost by the proxy"),
    "disconnect": _Setting("SECONDS", decimal("0", 86_400), "the mean time between its cuts"),
    "proxy": _Setting(
        "SIDE", _names(["device", "subscriber"]), "whose link it is on: device or subscriber"
    ),
    "seed": _Setting("N", options.number(0, 2**31 - 1), "of the cells' order and the proxy"),
    "patience": _Setting(
        "SECONDS", decimal("0.1", 86_400), "for a silent device (default: 30, or 120 for a Pico)"
    ),
}
_SWITCHES = {
    "resend": "send each sample once, to show what MQTT loses by itself",
    "sustained": "do not measure each cell's greatest sustained rate",
}


def values(name: str, text: str) -> list[Any]:
    """An axis takes a list. "1,000" is refused, since its second part starts with a zero."""
    words = text.replace(",", " ").split() or [text]
    for word in words:
        if re.fullmatch(r"0[0-9]+", word):
            raise ArgumentTypeError(f"{text!r} is unclear: a comma parts values, so write 1000")
    return [_SETTINGS[name].convert(word) for word in words]


def add_arguments(parser: ArgumentParser) -> None:
    axes = parser.add_argument_group("what to sweep; each takes a list, such as 10,50,100")
    method = parser.add_argument_group("how")
    for name, setting in _SETTINGS.items():
        flag = f"--{name.replace('_', '-')}"
        if name in sweep.AXES:

            def convert(text: str, name: str = name) -> list[Any]:
                return values(name, text)

            metavar = f"{setting.metavar}[,...]"
            axes.add_argument(
                flag, metavar=metavar, type=convert, action="extend", help=setting.help
            )
        else:
            method.add_argument(
                flag, metavar=setting.metavar, type=setting.convert, help=setting.help
            )
    for name, text in _SWITCHES.items():
        method.add_argument(f"--no-{name}", dest=name, action="store_const", const=False, help=text)


def given(arguments: Namespace) -> dict[str, Any]:
    """What the user set. A flag overrides the file."""
    flags = {name: getattr(arguments, name) for name in (*_SETTINGS, *_SWITCHES)}
    from_file = load(arguments.file) if arguments.file else {}
    return from_file | {name: value for name, value in flags.items() if value is not None}


def _convert(name: str, value: object) -> Any:
    if name in _SWITCHES:
        if str(value).strip().lower() not in ("true", "false"):
            raise ArgumentTypeError("write true or false")
        return str(value).strip().lower() == "true"
    if name not in sweep.AXES:
        return _SETTINGS[name].convert(str(value))
    if value == []:
        raise ArgumentTypeError("the list is empty: give a value, or remove the line")
    # In a file, "2,5" is more likely a decimal comma than a list.
    items = value if isinstance(value, list) else [value]
    if any(re.search(r"[0-9],[0-9]", str(item)) for item in items):
        raise ArgumentTypeError("write a list as [10, 50], and a fraction with a point")
    return [each for item in items for each in values(name, str(item))]


def load(path: Path) -> dict[str, Any]:
    text = _files.decode(_files.read(path, "sweep file"))
    if text is None:
        raise Error(f"{path} is not text: save it as UTF-8")
    try:
        # Text that was copied from a page brings no-break spaces and curly quotes.
        document = tomllib.loads(text.translate(str.maketrans("\u00a0\u201c\u201d", ' ""')))
    except tomllib.TOMLDecodeError as error:
        raise Error(f"{path} is not valid TOML, so correct it: {error}") from None
    if not document:
        raise Error(f"{path} sets nothing: fill it in, or leave it out for the default sweep")
    settings: dict[str, Any] = {}
    for key, value in document.items():
        name = key.strip().lower().replace("-", "_").replace(" ", "_")
        try:
            if name in settings:
                raise ArgumentTypeError("it is set twice: remove one")
            if name == "version":
                if (settings.setdefault(name, options.number(1, 10**6)(str(value)))) > VERSION:
                    raise ArgumentTypeError(f"{value} is too new: upgrade pqmqtt")
            elif name in _SETTINGS or name in _SWITCHES:
                settings[name] = _convert(name, value)
            else:
                known = ", ".join([*_SETTINGS, *_SWITCHES])
                raise ArgumentTypeError(f"there is no such setting: use {known}")
        except ArgumentTypeError as error:
            start = re.compile(rf"\s*\[*[\"']?{re.escape(key)}[\"']?\s*[=\].]")
            lines = (at for at, line in enumerate(text.split("\n"), 1) if start.match(line))
            where = f", line {line}" if (line := next(lines, None)) else ""
            raise Error(f"{path}{where}: {key}: {error}") from None
    settings.pop("version", None)
    return settings
