"""Write stored samples, gaps, conflicts, evidence or public keys to standard output.

pqmqtt export --site ~/greenhouse --format csv > readings.csv
pqmqtt export --site ~/greenhouse --device shed --since 2027-03-01 --until 2027-04-01
pqmqtt export --site ~/greenhouse --since 24h --what evidence > evidence.jsonl
"""

import io
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from pqmqtt._cli import options, times
from pqmqtt._errors import UsageError
from pqmqtt._evidence import evidence_file
from pqmqtt._site.folder import Site
from pqmqtt._store import Selection
from pqmqtt._store.tables import not_enrolled
from pqmqtt._views import records, spreadsheet


def _names(text: str) -> list[str]:
    return [options.device_name(name) for name in text.replace(",", " ").split() or [text]]


def add_arguments(parser: ArgumentParser) -> None:
    options.add_site(parser)
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=("jsonl", "csv"),
        default="jsonl",
        help="a line for each sample, or a row for each reading (default: %(default)s)",
    )
    parser.add_argument(
        "--what",
        type=str.lower,
        choices=("samples", "gaps", "conflicts", "evidence", "keys"),
        default="samples",
        help="(default: %(default)s)",
    )
    parser.add_argument(
        "--device",
        metavar="NAME[,...]",
        type=_names,
        action="extend",
        help="only these devices (default: all)",
    )
    parser.add_argument(
        "--since",
        metavar="TIME",
        type=times.instant,
        help="from this date or time, in UTC unless it has an offset, or this age, as in 24h",
    )
    parser.add_argument("--until", metavar="TIME", type=times.instant, help="up to, but without")


def _selection(arguments: Namespace) -> Selection:
    since, until = arguments.since, arguments.until
    if since is not None and until is not None and since >= until:
        raise UsageError("--until is left out of the range, so give one that is after --since")
    if arguments.what == "keys" and (since, until) != (None, None):
        raise UsageError("keys have no time range: leave out --since and --until")
    if arguments.what in ("evidence", "keys") and arguments.format == "csv":
        raise UsageError(f"{arguments.what} has no CSV form: leave out --format")
    return Selection(arguments.device and frozenset(arguments.device), since, until)


def _write(lines: Iterable[records.Record]) -> None:
    sys.stdout.writelines(f"{json.dumps(line)}\n" for line in lines)


def run(arguments: Namespace) -> None:
    which, what, as_csv = _selection(arguments), arguments.what, arguments.format == "csv"
    site = Site(arguments.site, arguments.database)
    kinds = site.config.kinds
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    with site.open_store() as store:
        for name in arguments.device or ():
            if store.devices.get(name) is None:
                raise not_enrolled(name)
        if what in ("evidence", "keys"):
            _write(evidence_file.export(store, kinds, which, keys_only=what == "keys"))
        elif what == "gaps":
            gaps = map(records.stored_gap, store.samples.gaps(which))
            if as_csv:
                spreadsheet.write_gaps(sys.stdout, gaps)
            else:
                _write(gaps)
        else:
            rows = (
                store.samples.read(which) if what == "samples" else store.samples.conflicts(which)
            )
            if as_csv:
                spreadsheet.write_samples(sys.stdout, rows, kinds)
            else:
                _write(records.stored_sample(row, kinds) for row in rows)
