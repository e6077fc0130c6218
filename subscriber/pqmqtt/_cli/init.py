"""Make a site: its keys, its configuration and an empty database.

pqmqtt init --site ~/greenhouse
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from pqmqtt._cli import options
from pqmqtt._protocol.model import DEFAULT_PREFIX
from pqmqtt._site import config, logins
from pqmqtt._site.folder import DATABASE_SECRETS, Site


def _prefix(text: str) -> str:
    if not config.is_prefix(text):
        raise ArgumentTypeError(f"a prefix has {config.PREFIX_RULE}")
    return text


def add_arguments(parser: ArgumentParser) -> None:
    options.add_site(parser)
    parser.add_argument(
        "--prefix",
        type=_prefix,
        default=DEFAULT_PREFIX,
        help="the start of every topic (default: %(default)s)",
    )


def run(arguments: Namespace) -> None:
    site = Site.create(arguments.site, arguments.prefix, arguments.database)
    # The subscriber's login is made now, so that the broker can start before any device exists.
    with site.locked(), logins.changed(site, {}):
        pass
    print(f"Made a site in {site.folder}. Every device relies on its keys: run `pqmqtt backup`.")
    if arguments.database and arguments.database.secrets:
        print(f"The database's password is in {site.folder / DATABASE_SECRETS}, for you alone.")
