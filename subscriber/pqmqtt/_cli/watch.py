"""Show each device's label, latest readings and state, and keep them up to date.

pqmqtt watch --site ~/greenhouse
pqmqtt watch --site ~/greenhouse --once --json
"""

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live
from rich.text import Text

from pqmqtt._cli import options
from pqmqtt._cli.subscribe import stop_signals
from pqmqtt._errors import Error
from pqmqtt._protocol.model import SystemClock
from pqmqtt._site.folder import Site
from pqmqtt._views import glance, records
from pqmqtt._views.glance import Glance, State
from pqmqtt._views.table import columns, printable

_HEADINGS = ("device", "label", "state", "age", "readings")
_STYLES = {State.OK: "", State.REVOKED: "dim", State.ALERTING: "bold red"}
_REFRESH_S = 1


def add_arguments(parser: ArgumentParser) -> None:
    options.add_site(parser)
    parser.add_argument("--once", action="store_true", help="print it once, and end")
    parser.add_argument("--json", action="store_true", help="print a JSON line for each device")


def _look(site: Site, *, as_json: bool) -> list[Text]:
    """The last lines are not of a device."""
    kinds, now_us = site.config.kinds, SystemClock().unix_us()
    with site.open_store() as store:
        devices = glance.fleet(store, site.rules()[0], now_us)
        running = store.is_claimed()
    if as_json:
        return [Text(json.dumps(glance.record(each, kinds))) for each in devices]
    if not devices:
        return [Text("No device is enrolled: add one with `pqmqtt provision`.")]

    def row(each: Glance) -> tuple[str, ...]:
        shown = ", ".join(glance.reading_text(one, kinds) for one in each.readings) or "-"
        shown += "".join(f"; {records.happening(alert, kinds)}" for alert in each.alerts)
        age = glance.ago(glance.taken_us(each), now_us)
        return each.pulse.name, each.pulse.label or "-", each.state, age, shown

    text = columns([_HEADINGS, *map(row, devices)]).split("\n")
    styles = ["bold", *(_STYLES.get(each.state, "yellow") for each in devices)]
    lines = list(map(Text, text, styles))
    if not running:
        lines.append(Text("No subscriber is running, so this may be out of date.", "bold yellow"))
    return lines


def _looks(site: Site, *, as_json: bool) -> Iterator[list[Text]]:
    """Until a signal comes. After a first good look, it outlasts a store that is away."""
    with stop_signals() as signals:
        yield _look(site, as_json=as_json)
        while True:
            for _ in range(10):
                if signals:
                    return
                time.sleep(_REFRESH_S / 10)
            try:
                yield _look(site, as_json=as_json)
            except Error as error:
                if as_json:
                    options.warn(printable(str(error)))
                else:
                    yield [Text(printable(str(error)), "bold red")]


def _fitted(lines: list[Text], height: int) -> list[Text]:
    """A screen that is too short loses the last rows that need nobody, and then the last."""
    if (excess := len(lines) - height + 2) <= 1:
        return lines
    order = sorted(range(1, len(lines)), key=lambda at: (lines[at].style not in ("", "dim"), -at))
    hidden = set(order[:excess])
    more = Counter(lines[at].style in ("", "dim") for at in hidden)
    note = f"{len(hidden):,} more, of which {more[False]:,} need attention: see them with --once"
    return [*(line for at, line in enumerate(lines) if at not in hidden), Text(note, "dim")]


def run(arguments: Namespace) -> None:
    site, as_json = Site(arguments.site, arguments.database), arguments.json
    if arguments.once or as_json or not sys.stdout.isatty():
        looks = [_look(site, as_json=as_json)] if arguments.once else _looks(site, as_json=as_json)
        for lines in looks:
            sys.stdout.writelines(f"{line.plain}\n" for line in lines)
            sys.stdout.flush()
        return
    console = Console(highlight=False)
    with Live(console=console, auto_refresh=False) as live:
        for lines in _looks(site, as_json=False):
            screen = Text("\n", no_wrap=True, overflow="ellipsis")
            live.update(screen.join(_fitted(lines, console.height)), refresh=True)
