"""Answer handshakes, and verify, store and show every sample.

pqmqtt subscribe --site ~/greenhouse --broker mqtt://broker.lan
"""

import gc
import math
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

from pqmqtt._alerts.couriers import Couriers
from pqmqtt._cli import monitoring, options, republishing
from pqmqtt._cli.stopping import on_stop
from pqmqtt._errors import Error
from pqmqtt._mqtt.link import Broker
from pqmqtt._site.folder import Site
from pqmqtt._subscriber.runner import for_site
from pqmqtt._subscriber.systemd import Notifier
from pqmqtt._views.lines import JsonLines
from pqmqtt._views.live import LiveView
from pqmqtt._views.summary import Summary

# A batch's objects die with it, in no cycle. At Python's 700 the collector would walk them, and
# before long every device's too.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def add_arguments(parser: ArgumentParser) -> None:
    options.add_site(parser)
    options.add_broker(parser, "the subscriber's", anonymous=True)
    parser.add_argument("--json", action="store_true", help="print JSON lines, even on a terminal")
    parser.add_argument(
        "--emulated",
        action="store_true",
        help="the devices run in emulated time: show their part and the host's apart",
    )
    parser.add_argument(
        "--count",
        metavar="N",
        type=options.number(1, 10**15),
        help="end after storing this many samples",
    )
    parser.add_argument(
        "--duration",
        dest="duration_ms",
        metavar="SECONDS",
        type=options.number(1, 10**12, 1000),
        help="end this long after subscribing; a failure if --count was not reached",
    )
    monitoring.add_arguments(parser)
    republishing.add_arguments(parser)


def run(arguments: Namespace) -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with stop_signals() as signals:
        site = Site(arguments.site, arguments.database)
        broker = _broker(arguments)
        config = site.config
        republisher = republishing.republisher(arguments, site)
        with (
            monitoring.started(arguments, site, republisher) as watch,
            for_site(
                site,
                broker,
                anonymous=arguments.anonymous,
                emulated=arguments.emulated,
                feeding=republisher is not None,
            ) as runner,
            republisher or nullcontext(),
            Couriers(site) as couriers,
        ):
            summary = Summary(emulated=arguments.emulated)
            view: JsonLines | LiveView = JsonLines(config.kinds, summary)
            if sys.stdout.isatty() and not arguments.json:
                view = LiveView(config.kinds, summary, str(broker))
            wanted = arguments.count or math.inf
            end = math.inf
            notifier = Notifier()

            def stopping() -> bool:
                return bool(signals) or summary.samples >= wanted or time.monotonic() >= end

            with closing(view), closing(runner.run(stopping)) as outputs:
                for output in outputs:
                    if republisher and runner.ready:
                        output.events += republisher.news()
                    if runner.ready:
                        output.events += couriers.news()
                    watch(output)
                    summary.add(output)
                    view.show(output.events)
                    if runner.ready:
                        notifier.alive()
                    if arguments.duration_ms and runner.ready:
                        end = min(end, time.monotonic() + arguments.duration_ms / 1000)
                view.finish()
    if arguments.count and summary.samples < wanted and not signals:
        raise Error(
            f"only {summary.samples} of {wanted} samples came in time: "
            "check the devices, or raise --duration"
        )


def _broker(arguments: Namespace) -> Broker:
    broker: Broker = arguments.broker.trusting(arguments.broker_ca_file)
    if arguments.anonymous:
        return broker
    return options.with_login(broker, arguments.broker_user, arguments.broker_password_file)


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Collects the signals to stop, so that none cuts a commit off from its receipts."""
    caught: list[int] = []
    with on_stop(caught.append):
        yield caught
