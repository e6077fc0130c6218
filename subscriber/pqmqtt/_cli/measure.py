"""Measure latency, size and throughput over a sweep of settings.

pqmqtt measure --output run --mode sealed,signed-sealed --qos 1 --payload 10,100
  pqmqtt measure sweep.toml --output run --device shed --site ~/lab --broker mqtt://broker.lan
"""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NoReturn

from pqmqtt import _interrupts
from pqmqtt._cli import options, sweeps
from pqmqtt._cli.subscribe import _broker
from pqmqtt._errors import Error, UsageError
from pqmqtt._lab import extras, runs, sweep
from pqmqtt._mqtt.link import Broker
from pqmqtt._site import logins
from pqmqtt._site.folder import Site


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="?", type=options.path, help="the sweep, as TOML"
    )
    parser.add_argument(
        "--output",
        metavar="DIR",
        type=options.path,
        default=Path("pqmqtt-run"),
        help="the run's folder, where an unfinished run resumes (default: pqmqtt-run)",
    )
    parser.add_argument("--fresh", action="store_true", help="first discard the run in that folder")
    parser.add_argument(
        "--dry-run", action="store_true", help="list the cells, and measure nothing"
    )
    parser.add_argument(
        "--device", metavar="NAME", type=options.device_name, help="a running, enrolled device"
    )
    parser.add_argument(
        "--site", metavar="DIR", type=options.path, help="its site (default: $PQMQTT_SITE)"
    )
    options.add_database(parser)
    options.add_broker(parser, "with --device, the subscriber's", required=False, anonymous=True)
    sweeps.add_arguments(parser)


def _settle_target(arguments: Namespace, given: dict[str, Any]) -> str:
    target: str = given.pop("target", "board" if arguments.device else "host")
    if target != "board":
        if arguments.device or arguments.site or arguments.broker or arguments.broker_user:
            raise UsageError(
                f"the target {target} gets a site and a broker of its own: --site and --broker "
                "go with --device, and no --target"
            )
        return target
    if arguments.site is None and (folder := os.environ.get("PQMQTT_SITE")):
        arguments.site = options.path(folder)
    if not (arguments.device and arguments.site and arguments.broker):
        raise UsageError("a board takes --device, --site and --broker: give all three")
    if given.setdefault("proxy", "subscriber") != "subscriber":
        raise UsageError("a board cannot reach a loopback proxy: use --proxy subscriber")
    return target


def _login(arguments: Namespace, site: Site) -> Broker:
    """As for `subscribe`: the one that is given, or else the site's own."""
    broker = _broker(arguments)
    if broker.user or arguments.anonymous or not (password := logins.subscriber_password(site)):
        return broker
    return replace(broker, user=logins.SUBSCRIBER, password=password)


def _start_again_with_launchers(arguments: Namespace, target: str) -> NoReturn:
    """Only a checkout can build a device, so its program takes the place of this process."""
    checkout = Path(__file__).resolve().parents[3]
    if not all((checkout / each).is_file() for each in ("tools/bench/launchers.py", "west.yml")):
        raise Error(
            f"this pqmqtt is installed without its source, so it cannot build the {target} device: "
            "run `make measure` in a checkout, or measure a running one with --device"
        )
    if not arguments.owns_process:
        raise RuntimeError("a caller of main() must give it launchers")
    path = os.pathsep.join(filter(None, [str(checkout), os.environ.get("PYTHONPATH")]))
    # -P keeps the current folder off the path, since it may have a `tools` of its own.
    command = [sys.executable, "-P", "-m", "tools.bench.launchers", *sys.argv[1:]]
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    os.execve(sys.executable, command, os.environ | {"PYTHONPATH": path})


def run(arguments: Namespace) -> None:
    given = sweeps.given(arguments)
    target = _settle_target(arguments, given)
    axes = {name: given.pop(name) for name in sweep.AXES if name in given}
    patience_s = given.pop("patience", sweep.TARGETS[target].patience_s)
    method = sweep.Method(**given)
    cells = sweep.plan(target, axes)
    if arguments.dry_run:
        print(
            f"{target}: " + ", ".join(f"{name} {value}" for name, value in asdict(method).items())
        )
        for cell in cells:
            reason = sweep.obstacle(cell)
            print(cell.label + (f": impossible: {reason}" if reason else ""))
        return

    extras.require("scipy")
    if target != "board" and arguments.launchers is None:
        _start_again_with_launchers(arguments, target)
    from pqmqtt._lab import campaign
    from pqmqtt._lab.progress import Progress

    request = campaign.Request(target, axes, method, patience_s, arguments.output, arguments.fresh)
    try:
        with _interrupts.raised(), Progress() as progress:
            if target == "board":
                site = Site(arguments.site, arguments.database)
                broker = _login(arguments, site)
                campaign.run_remote(request, progress, site, arguments.device, broker)
            else:
                campaign.run_local(request, progress, arguments.launchers)
    except KeyboardInterrupt:
        raise Error(
            f"interrupted: {arguments.output} keeps the finished cells, so run this again "
            "without --fresh to resume"
        ) from None
    counts = Counter(result.status for result in runs.read(arguments.output).results)
    print(
        f"{arguments.output}: {counts['done']} cells measured, {counts['impossible']} impossible, "
        f"{counts['failed']} failed. `pqmqtt report` shows them."
    )
    if counts["failed"]:
        raise Error(
            "some cells failed, as said above: run this again without --fresh to retry them"
        )
    if not counts["done"]:
        raise Error("no cell could be measured, as said above: change the sweep or the device")
