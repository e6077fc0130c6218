"""The --republish options of `subscribe`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace

from pqmqtt import _files
from pqmqtt._cli import options
from pqmqtt._errors import Error, UsageError
from pqmqtt._mqtt.link import Broker
from pqmqtt._republishing.messages import Messages
from pqmqtt._republishing.republisher import Republisher, Target
from pqmqtt._site import config
from pqmqtt._site.folder import Site


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("republishing")
    group.add_argument(
        "--republish",
        metavar="mqtt[s]://HOST:PORT",
        type=_broker,
        help="send verified samples on, as plain JSON, to this trusted broker",
    )
    group.add_argument("--republish-user", metavar="USER", help="the login there")
    group.add_argument(
        "--republish-password-file", metavar="FILE", type=options.path, help="holds its password"
    )
    group.add_argument(
        "--republish-ca-file",
        metavar="FILE",
        type=options.path,
        help="with mqtts://, the CA to trust (default: the system's)",
    )
    group.add_argument(
        "--republish-prefix",
        metavar="PREFIX",
        type=_prefix,
        help="the start of its topics (default: the site's prefix and -verified)",
    )
    group.add_argument(
        "--republish-to-device-broker",
        action="store_true",
        help="allow the broker of --broker, which can then read and forge the readings",
    )
    discovery = group.add_mutually_exclusive_group()
    discovery.add_argument(
        "--republish-discovery-prefix",
        metavar="PREFIX",
        type=_prefix,
        help="Home Assistant's (default: homeassistant)",
    )
    discovery.add_argument(
        "--republish-no-discovery", action="store_true", help="announce nothing to Home Assistant"
    )


def republisher(arguments: Namespace, site: Site) -> Republisher | None:
    """Checks all that can be checked without the broker, which may well be down."""
    if arguments.republish is None:
        for name, value in vars(arguments).items():
            if name.startswith("republish_") and value:
                flag = name.replace("_", "-")
                raise UsageError(f"--{flag} needs --republish: give the second broker too")
        return None
    if arguments.republish_ca_file:
        _files.read(arguments.republish_ca_file, "CA file")
    broker = options.with_login(
        arguments.republish, arguments.republish_user, arguments.republish_password_file
    )
    discovery = arguments.republish_discovery_prefix or "homeassistant"
    messages = Messages(
        arguments.republish_prefix or f"{site.config.prefix}-verified",
        None if arguments.republish_no_discovery else discovery,
        site.config.kinds,
    )
    not_at = None if arguments.republish_to_device_broker else arguments.broker
    target = Target(broker.trusting(arguments.republish_ca_file), messages, not_at)
    target.check()
    return Republisher(site, target)


def _broker(text: str) -> Broker:
    try:
        return replace(Broker.parse(text), option="--republish")
    except Error as error:
        raise ArgumentTypeError(str(error).replace("--broker", "--republish")) from None


def _prefix(text: str) -> str:
    if not config.is_prefix(text):
        raise ArgumentTypeError(f"a prefix is {config.PREFIX_RULE}")
    return text
