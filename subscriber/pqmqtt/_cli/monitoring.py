"""The --metrics option of `subscribe`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pqmqtt._cli import options
from pqmqtt._republishing.republisher import Republisher
from pqmqtt._site.folder import Site
from pqmqtt._subscriber.output import Output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--metrics",
        metavar="[HOST:]PORT",
        type=options.listening,
        help="serve /metrics for Prometheus, and /health (default host: 127.0.0.1)",
    )
    parser.add_argument(
        "--metrics-without-readings",
        action="store_true",
        help="keep the readings' values out of /metrics, which has no login",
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

    monitor = Monitor(site, republisher, readings=not arguments.metrics_without_readings)
    with serving(monitor, *arguments.metrics):
        yield monitor.add
