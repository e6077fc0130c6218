"""Show the fleet, or one device with its latest commands.

pqmqtt devices --site ~/greenhouse
"""

import json
import sys
from argparse import ArgumentParser, Namespace

from pqmqtt._cli import options
from pqmqtt._protocol.model import SystemClock
from pqmqtt._site.folder import Site
from pqmqtt._store.tables import not_enrolled
from pqmqtt._views import fleet, glance, records

_COMMANDS_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", nargs="?", type=options.device_name, help="one device, in full"
    )
    options.add_site(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON line for each device")


def run(arguments: Namespace) -> None:
    site, name = Site(arguments.site, arguments.database), arguments.name
    keyring, now_us = site.keyring(), SystemClock().unix_us()
    with site.open_store() as store:
        with store.snapshot():
            known = {each.name: each for each in store.reports.overview(name)}
            glances = glance.fleet(store, site.config.rules, now_us, name, readings=False)
            updates = store.updates.latest()
        devices = [
            fleet.record(known[each.pulse.name], keyring, each, updates.get(each.pulse.name))
            for each in glances
        ]
        if name and not devices:
            raise not_enrolled(name)
        if name:
            devices[0]["commands"] = list(
                map(records.command, store.commands.latest(name, _COMMANDS_SHOWN))
            )
        running = store.is_claimed()
    if arguments.json:
        sys.stdout.writelines(f"{json.dumps(each)}\n" for each in devices)
        return
    if name:
        print(fleet.details(devices[0], now_us))
    else:
        print(fleet.table(devices, now_us) if devices else "No device is enrolled.")
    if devices and not running:
        print("No subscriber is running, so this may be out of date.")
