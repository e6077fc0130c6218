"""Delete the samples that arrived long ago, even while a subscriber runs.

pqmqtt prune --site ~/greenhouse --older-than 90d --dry-run
pqmqtt prune --site ~/greenhouse --before 2026-01-01
"""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext

from pqmqtt._cli import options
from pqmqtt._errors import UsageError
from pqmqtt._protocol.model import SystemClock
from pqmqtt._site.folder import DATABASE, Site
from pqmqtt._store import reserve
from pqmqtt._views import times


def add_arguments(parser: ArgumentParser) -> None:
    options.add_site(parser)
    age = parser.add_mutually_exclusive_group(required=True)
    age.add_argument(
        "--older-than", dest="before_us", metavar="AGE", type=times.ago, help="as in 36h or 90d"
    )
    age.add_argument(
        "--before",
        dest="before_us",
        metavar="TIME",
        type=times.instant,
        help="a date or time, in UTC unless it has an offset",
    )
    parser.add_argument("--dry-run", action="store_true", help="count them, and delete nothing")
    parser.add_argument(
        "--drop-unrepublished",
        action="store_true",
        help="also give up those as old that `subscribe --republish` has yet to send",
    )


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def run(arguments: Namespace) -> None:
    before_us, dry, drop = arguments.before_us, arguments.dry_run, arguments.drop_unrepublished
    if not 0 <= before_us <= SystemClock().unix_us():
        raise UsageError("that time is in the future, or before 1970: check the year")
    site = Site(arguments.site, arguments.database)
    room = nullcontext() if dry else reserve.released(site.folder / DATABASE)
    with room, site.open_store() as store:
        pruning = store.pruning
        samples, frames = pruning.prunable(before_us) if dry else pruning.prune(before_us)
        print(
            f"{'Would delete' if dry else 'Deleted'} {_some(samples, 'sample')} and "
            f"{_some(frames, 'signed frame')}, received before {times.text(before_us)}."
        )
        queued = pruning.drop_unrepublished if drop and not dry else pruning.unrepublished
        if not (count := queued(before_us)):
            return
    waiting = f"{_some(count, 'sample')} of that age from the queue for --republish"
    if drop:
        print(f"{'Would drop' if dry else 'Dropped'} {waiting}.")
    else:
        print(f"Spared {waiting}: --drop-unrepublished gives them up.")
