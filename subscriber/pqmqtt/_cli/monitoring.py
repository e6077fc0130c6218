"""The --metrics option of `subscribe`."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pqmqtt._republishing.republisher import Republisher
from pqmqtt._site.folder import Site
from pqmqtt._subscriber.output import Output

_ADDRESS = re.compile(r"(?:\[([^\]\s]+)\]:|([^:/\s\[\]]+):)?([0-9]{1,5})")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--metrics",
        metavar="[HOST:]PORT",
        type=_address,
        help="serve /metrics for Prometheus, and /health (default host: 127.0.0.1)",
    )


@contextmanager
def started(
    arguments: Namespace, site: Site, republisher: Republisher | None
) -> Iterator[Callable[[Output], None]]:
    """Gives what the main loop calls at each turn."""
    if arguments.metrics is None:
        yield lambda _: None
        return
    # Imported late, since prometheus-client would slow the start of every other command.
    from pqmqtt._monitoring.monitor import Monitor
    from pqmqtt._monitoring.server import serving

    monitor = Monitor(site, republisher)
    with serving(monitor, *arguments.metrics):
        yield monitor.add


def _address(text: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(text.strip())
    if not found or not 1 <= int(found[3]) <= 0xFFFF:
        raise ArgumentTypeError(
            "write a port up to 65535, as in 9883, or 0.0.0.0:9883 to serve other machines"
        )
    return found[1] or found[2] or "127.0.0.1", int(found[3])
