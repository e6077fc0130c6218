"""List the latest alerts and all that are open, or send a test.

pqmqtt alerts --site ~/clinic
pqmqtt alerts --site ~/clinic --test
"""

import json
import sys
from argparse import ArgumentParser, Namespace

from pqmqtt._alerts import sinks
from pqmqtt._cli import options
from pqmqtt._errors import Error
from pqmqtt._site.folder import CONFIG, Site
from pqmqtt._store.tables import not_enrolled
from pqmqtt._views import records, times
from pqmqtt._views.table import columns

_HEADINGS = ("id", "device", "alert", "state", "began", "what")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", nargs="?", type=options.device_name, help="of one device"
    )
    options.add_site(parser)
    parser.add_argument(
        "--last",
        metavar="N",
        type=options.number(0, 10**9),
        default=100,
        help="how many to list besides the open ones (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON line for each")
    parser.add_argument("--test", action="store_true", help="send a test to each address")


def _test(site: Site) -> None:
    rules, failures = site.config.rules, []
    if not rules.sinks:
        raise Error(f"{site.folder / CONFIG} names nobody to tell: set webhook under [alerts]")
    for sink in rules.sinks:
        try:
            sinks.send(sink, rules, sinks.TEST)
            print(f"The test went to the {sink} address.")
        except Error as error:
            failures.append(str(error))
    if failures:
        raise Error("; ".join(failures))


def run(arguments: Namespace) -> None:
    site, name = Site(arguments.site, arguments.database), arguments.name
    if arguments.test:
        _test(site)
        return
    with site.open_store() as store:
        if name and store.devices.get(name) is None:
            raise not_enrolled(name)
        alerts, untold = store.alerts.newest(arguments.last, name), store.alerts.untold()
    kinds = site.config.kinds
    if arguments.json:
        sys.stdout.writelines(f"{json.dumps(records.alert(each, kinds))}\n" for each in alerts)
        return
    rows = [
        (
            str(each.id),
            each.device,
            each.about,
            "raised" if each.cleared_us is None else "cleared",
            times.text(each.began_us),
            records.happening(each, kinds),
        )
        for each in alerts
    ]
    print(columns([_HEADINGS, *rows]) if rows else "There has been no alert.")
    for sink, count in untold.items():
        print(f"Waiting to go to the {sink} address: {count:,}.")
