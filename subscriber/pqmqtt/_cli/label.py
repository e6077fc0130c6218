"""Give a device a name for people. Empty text removes it.

pqmqtt label fridge-7 "Vaccines, left" --location "Cold room A" --site ~/clinic
"""

from argparse import ArgumentParser, Namespace

from pqmqtt._cli import options
from pqmqtt._site.folder import Site
from pqmqtt._store import Description
from pqmqtt._views.table import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", type=options.device_name, help="the device")
    parser.add_argument("text", metavar="TEXT", type=options.label, help="up to 64 characters")
    parser.add_argument("--location", metavar="TEXT", type=options.label, help="where it stands")
    options.add_site(parser)


def run(arguments: Namespace) -> None:
    with Site(arguments.site, arguments.database).open_store() as store:
        store.devices.describe(arguments.name, Description(arguments.text, arguments.location))
    now = f"is now {printable(arguments.text)}" if arguments.text else "has no label"
    print(f"{arguments.name} {now}.")
