"""Make a device's keys and broker login, enrol it, and write its secret image.

pqmqtt provision shed --site ~/greenhouse --broker mqtt://broker.lan --ssid garden
pqmqtt provision desk --site ~/greenhouse --broker mqtt://127.0.0.1  # for `bridge`
"""

import dataclasses
import functools
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import NamedTuple

from pqmqtt._cli import fleet_file, options, replacing, settings
from pqmqtt._cli.enroll import describe
from pqmqtt._errors import Error, UsageError
from pqmqtt._fleet import network_checks
from pqmqtt._fleet.provisioning import Order, provision
from pqmqtt._protocol import crypto
from pqmqtt._protocol.model import Mode
from pqmqtt._site import logins
from pqmqtt._site.folder import CONFIG, Site

_FORMATS = ("uf2", "hex", "bin")
# A sample a second would wear an AVR's flash out within a week.
_NODE_SETTINGS = {"interval_ms": 600_000}


class _Wanted(NamedTuple):
    origin: str
    device: Namespace
    output: Path
    format: str


def add_arguments(parser: ArgumentParser) -> None:
    options.add_device(parser, optional=True)
    parser.add_argument(
        "--csv", metavar="FILE", type=options.path, help="in place of NAME: a row for each device"
    )
    options.add_broker(parser, "the device's", required=False, anonymous=True, tls=False)
    options.add_wifi(parser)
    parser.add_argument(
        "--output",
        metavar="PATH",
        type=options.path,
        help="the image (default: NAME.uf2), or with --csv their folder",
    )
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=_FORMATS,
        help="uf2 for a Pico, hex for an AVR node, else bin (default: by the output's suffix)",
    )
    parser.add_argument(
        "--signature",
        metavar="SET",
        type=options.one_of(crypto.SIGNATURE_SETS),
        default=crypto.ML_DSA_44,
        help="ML-DSA-44 (default), ML-DSA-65 or ML-DSA-87",
    )
    parser.add_argument(
        "--kem",
        metavar="SET",
        type=options.one_of(crypto.KEM_SETS),
        help="ML-KEM-512 (an AVR node's), ML-KEM-768 (default) or ML-KEM-1024",
    )
    parser.add_argument(
        "--device-keys",
        action="store_true",
        help="the device makes its own keys, for `pqmqtt enroll` to take later",
    )
    settings.add_arguments(parser, defaults=True)
    parser.set_defaults(
        wifi_password=None, broker_password=None, doubts=(), label=None, location=None, limits=()
    )


def run(arguments: Namespace) -> None:
    if (arguments.name is None) == (arguments.csv is None):
        raise UsageError("give a NAME, or --csv FILE, but not both")
    site = Site(arguments.site, arguments.database)
    if arguments.csv:
        folder = arguments.output or Path()
        orders, notes = _orders(site, _fleet(arguments, folder, site), replace=arguments.replace)
        with ExitStack() as undo:
            if not folder.exists():
                folder.mkdir(mode=0o700)
                undo.callback(folder.rmdir)
            provision(site, orders, replace=arguments.replace)
            undo.pop_all()
        print(f"Enrolled {len(orders):,} devices, and wrote their images to {folder.absolute()}.")
        print("Each holds its device's secrets: put it on that device only.")
    else:
        wanted = _Wanted("", arguments, *_destination(arguments))
        orders, notes = _orders(site, [wanted], replace=arguments.replace)
        [enrolment] = provision(site, orders, replace=arguments.replace)
        if not arguments.device_keys:
            print(f"Enrolled {describe(enrolment)}.")
        print(
            f"Wrote {orders[0].output}. It holds the device's secrets: put it on one device only."
        )
    if any(order.limits for order in orders):
        print(f"Their limits are in {site.folder / CONFIG}.")
    for note in notes:
        print(note)
    if any(order.device_keys for order in orders):
        print("When a device has made its keys, give the public ones to `pqmqtt enroll`.")
    if any(order.make_login for order in orders):
        print(f"Updated {site.folder / logins.FOLDER}: make Mosquitto read its files again.")
    _warn((order.origin, doubt) for order in orders for doubt in _doubts(order))


def _doubts(order: Order) -> Iterator[str]:
    yield from order.doubts
    broker = order.broker
    if order.ssid is not None:
        yield from network_checks.wifi(order.ssid, order.wifi_password)
    elif order.format == "uf2":
        yield "with no --ssid a Pico needs the serial link's firmware, and `pqmqtt bridge`"
    yield from network_checks.broker(broker.host, broker.port, wifi=order.ssid is not None)
    yield from network_checks.unseen("broker user", broker.user)
    yield from network_checks.unseen("broker password", broker.password)


def _warn(doubts: Iterable[tuple[str, str]]) -> None:
    """Each is said once, after the first of its origins, however many rows share it."""
    origins: dict[str, list[str]] = {}
    for origin, doubt in doubts:
        origins.setdefault(doubt, []).append(origin)
    sys.stdout.flush()
    for doubt, (first, *others) in origins.items():
        more = f" (and {len(others):,} more)" if others else ""
        options.caution(f"{first}{doubt}{more}")


class _Passwords:
    """Reads each file, and asks about each network, once."""

    def __init__(self) -> None:
        self.from_file = functools.cache(options.password)
        self._asked: dict[str, str | None] = {}

    def wifi(self, device: Namespace) -> str | None:
        given: str | None = device.wifi_password or self.from_file(device.wifi_password_file)
        if given and device.open_wifi:
            raise UsageError("an open network has no password: remove one or the other")
        if given or device.ssid is None or device.open_wifi:
            return given
        if device.ssid not in self._asked:
            self._asked[device.ssid] = options.wifi_password(device, device.ssid)
        return self._asked[device.ssid]


def _fleet(arguments: Namespace, folder: Path, site: Site) -> list[_Wanted]:
    form = arguments.format or "uf2"
    return [
        _Wanted(origin, device, folder / f"{device.name}.{form}", form)
        for origin, device in fleet_file.read(arguments.csv, arguments, site.config.kinds)
    ]


def _orders(site: Site, wanted: list[_Wanted], *, replace: bool) -> tuple[list[Order], list[str]]:
    """The orders, and what to say of the devices that they replace."""
    passwords, orders, notes, replaced = _Passwords(), [], [], False
    with site.open_store() if replace else nullcontext() as store:
        for origin, device, output, form in wanted:
            old = store.devices.get(device.name) if store else None
            if store and old and (kept := replacing.keep(store, device, node=form == "hex")):
                notes.append(f"Kept the settings of {device.name}: {' '.join(kept)}.")
            try:
                order = _order(device, output, form, passwords)
            except Error as error:
                raise (Error(f"{origin}{error}") if origin else error) from None
            doubts = [*device.doubts, *(replacing.doubts(old.enrolment, order) if old else ())]
            orders.append(dataclasses.replace(order, origin=origin, doubts=doubts))
            replaced |= old is not None
    if replaced:
        notes.append("Auditors need the new key: give them `pqmqtt export --what keys` again.")
    return orders, notes


def _destination(arguments: Namespace) -> tuple[Path, str]:
    output = arguments.output or Path(f"{arguments.name}.{arguments.format or 'uf2'}")
    form = arguments.format or output.suffix.lower().removeprefix(".")
    if form not in _FORMATS:
        raise UsageError(f"{output} does not end in .uf2, .hex or .bin: give --format")
    return output, form


def _check_node(device: Namespace) -> None:
    beyond = {
        "--kem": device.kem not in (None, crypto.ML_KEM_512),
        "--mode": device.mode not in (None, Mode.SEALED),
        "--modes": set(device.modes or ()) - {Mode.SEALED},
        "--hybrid": device.hybrid,
        "--device-keys": device.device_keys,
    }
    if option := next((name for name, asked in beyond.items() if asked), None):
        raise UsageError(
            f"an AVR node has only the mode sealed, with ML-KEM-512 keys made here: remove {option}"
        )
    if device.ssid is None:
        raise UsageError("an AVR node needs a Wi-Fi network: give --ssid")


def _order(device: Namespace, output: Path, form: str, passwords: _Passwords) -> Order:
    options.check_network(device)
    if device.broker is None:
        raise UsageError("the device needs a broker: give --broker mqtt://HOST:PORT")
    if device.wifi_password and device.ssid is None:
        raise UsageError("there is a Wi-Fi password but no network: give the ssid too")
    if device.broker_password and device.broker_user is None:
        raise UsageError("there is a broker password but no login: give the broker_user too")
    if device.modes and device.mode not in (None, *device.modes):
        raise UsageError(f"--modes does not list {device.mode.label}: add it, or change --mode")
    kem, usual_mode = crypto.ML_KEM_768, Mode.SIGNED_SEALED
    if form == "hex":
        _check_node(device)
        kem, usual_mode = crypto.ML_KEM_512, Mode.SEALED
    mode = min(device.modes or [usual_mode]) if device.mode is None else device.mode
    secret = device.broker_password or passwords.from_file(device.broker_password_file)
    return Order(
        name=device.name,
        output=output,
        format=form,
        broker=dataclasses.replace(device.broker, user=device.broker_user, password=secret),
        make_login=device.broker_user is None and not device.anonymous,
        signature=device.signature,
        kem=device.kem or kem,
        hybrid=device.hybrid,
        device_keys=device.device_keys,
        modes=device.modes or frozenset([mode]),
        mode=mode,
        ssid=device.ssid,
        wifi_password=passwords.wifi(device),
        settings=(_NODE_SETTINGS if form == "hex" else {}) | settings.given(device),
        label=device.label,
        location=device.location,
        limits=device.limits,
    )
