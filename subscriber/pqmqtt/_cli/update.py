"""Send devices new firmware, a few at a time, and stop at the first that reverts.

pqmqtt update shed --site ~/greenhouse --image build/app/zephyr/zephyr.signed.bin
pqmqtt update --all --site ~/greenhouse --image zephyr.signed.bin --wait 0
pqmqtt update --all --site ~/greenhouse --cancel
"""

import json
import sys
import time
from argparse import ArgumentParser, Namespace

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from pqmqtt._cli import delivery, options
from pqmqtt._errors import Error
from pqmqtt._firmware import images
from pqmqtt._fleet import remote
from pqmqtt._protocol.model import SystemClock
from pqmqtt._protocol.status import details
from pqmqtt._protocol.update import Facts
from pqmqtt._site.folder import Site
from pqmqtt._store import Overview
from pqmqtt._store.rollouts import NOT_BUILT_FOR_IT, is_present
from pqmqtt._store.store import Store
from pqmqtt._store.updates import UNCOMMITTED, Stage, Update
from pqmqtt._views import records
from pqmqtt._views.table import printable

_WAIT_S = 3600
_POLL_S = 0.2


def add_arguments(parser: ArgumentParser) -> None:
    delivery.add_arguments(parser, _WAIT_S)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--image", metavar="FILE", type=options.path, help="a zephyr.signed.bin")
    what.add_argument("--cancel", action="store_true", help="end the unfinished updates")


def _obstacle(device: Overview, image: Facts) -> str | None:
    if (why := remote.obstacle(device)) or device.status is None:
        return why
    if (report := details(device.status).firmware) is None:
        return NOT_BUILT_FOR_IT
    return (objection := report.objection(image)) and f"the image is refused, as {objection}"


def _show(arguments: Namespace, row: Update) -> None:
    if arguments.json:
        print(json.dumps({"device": row.device, **records.update(row)}), flush=True)
    else:
        print(printable(f"{row.device}: {records.update_text(records.update(row))}"), flush=True)


def run(arguments: Namespace) -> None:
    site, now_us = Site(arguments.site, arguments.database), SystemClock().unix_us()
    with site.open_store() as store:
        if arguments.cancel:
            names = delivery.chosen(arguments, store, lambda _: None)
            for row in (ended := store.rollouts.cancel(names, now_us)):
                late = None if row.stage in UNCOMMITTED else "the device has the image, and goes on"
                _show(arguments, row._replace(stage=Stage.CANCELLED, detail=late))
            if not ended and not arguments.json:
                print("No update was under way.")
            return
        image, facts = images.read(arguments.image)
        names = delivery.chosen(arguments, store, lambda each: _obstacle(each, facts), strict=True)
        rollout = store.rollouts.start(image, facts, names, now_us)
        running = store.is_claimed()
        rows = _follow(arguments, store, rollout, arguments.wait_ms / 1000 if running else 0)
    if failed := [row for row in rows if row.finished and row.stage is not Stage.UPDATED]:
        first = next((row for row in failed if row.stage is Stage.REVERTED), failed[0])
        text = records.update_text(records.update(first))
        raise Error(f"not done on {_who(failed, first)}: {text}")
    if (left := [row for row in rows if not row.finished]) and arguments.wait_ms:
        when = "as each is heard" if running else "once `pqmqtt subscribe` runs"
        raise Error(
            f"not done yet on {_who(left, left[0])}: it goes on {when}; see `pqmqtt devices`"
        )


def _who(rows: list[Update], first: Update) -> str:
    return first.device + (f" and {len(rows) - 1:,} more" if len(rows) > 1 else "")


def _follow(arguments: Namespace, store: Store, rollout: int, wait_s: float) -> list[Update]:
    """Until only absent devices are left. Each device is shown once, as it ends or at the last."""
    deadline, shown, console = time.monotonic() + wait_s, set(), Console(stderr=True)
    parts = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    hidden = arguments.json or not console.is_terminal
    with Progress(
        *parts, console=console, transient=True, disable=hidden, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        bar = progress.add_task("")
        while True:
            rows, now_us = store.updates.of_rollout(rollout), SystemClock().unix_us()
            last = time.monotonic() >= deadline or all(_can_wait(row, now_us) for row in rows)
            for row in rows:
                if (last or row.finished) and row.device not in shown:
                    shown.add(row.device)
                    _show(arguments, row)
            if last:
                return rows
            busy = next((r for r in rows if not r.finished and r.stage is not Stage.WAITING), None)
            progress.update(
                bar,
                description=f"{len(shown):,} of {len(rows):,} done"
                + (f"; {busy.device}: {busy.stage}" if busy else ""),
                completed=sum(row.size if row.finished else row.received for row in rows),
                total=sum(row.size for row in rows),
            )
            time.sleep(_POLL_S)


def _can_wait(row: Update, now_us: int) -> bool:
    return row.finished or (row.stage in UNCOMMITTED and not is_present(row, now_us))
