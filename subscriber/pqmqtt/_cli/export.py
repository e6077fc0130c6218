"""Write stored samples, gaps, conflicts, evidence or public keys to standard output.

pqmqtt export --site ~/greenhouse --format csv > readings.csv
pqmqtt export --site ~/greenhouse --device shed --since 2027-03-01 --until 2027-04-01
pqmqtt export --site ~/greenhouse --period yesterday --timezone Europe/Berlin --every hour
pqmqtt export --site ~/greenhouse --since 24h --what evidence > evidence.jsonl
"""

import io
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from datetime import tzinfo

from pqmqtt._cli import options, ranges
from pqmqtt._errors import UsageError
from pqmqtt._evidence import evidence_file
from pqmqtt._protocol.kinds import Kinds, kind_of
from pqmqtt._site.folder import Site
from pqmqtt._store import Selection, StoredSample
from pqmqtt._store.tables import not_enrolled
from pqmqtt._views import periods, records, spreadsheet, times


def add_arguments(parser: ArgumentParser) -> None:
    options.add_site(parser)
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=("jsonl", "csv"),
        help="a line for each sample, or a row for each reading (default: jsonl)",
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
        type=options.device_names,
        action="extend",
        help="only these devices (default: all)",
    )
    ranges.add_arguments(parser)
    shape = parser.add_mutually_exclusive_group()
    shape.add_argument(
        "--wide", action="store_true", help="CSV with a row for each sample, and readings across"
    )
    shape.add_argument(
        "--every",
        metavar="PERIOD",
        type=periods.length,
        help="the minimum, mean and maximum for each hour, day, week, month or 15min",
    )


def _selection(arguments: Namespace) -> Selection:
    since, until = ranges.given(arguments)
    if (arguments.wide or arguments.every) and arguments.what != "samples":
        raise UsageError("--wide and --every are for samples: leave out --what")
    if arguments.wide and arguments.format == "jsonl":
        raise UsageError("--wide is a form of CSV: leave out --format")
    if arguments.what == "keys" and (since, until) != (None, None):
        raise UsageError("keys have no time range: leave out --since and --until")
    if arguments.what in ("evidence", "keys") and arguments.format == "csv":
        raise UsageError(f"{arguments.what} has no CSV form: leave out --format")
    return Selection(arguments.device and frozenset(arguments.device), since, until)


def _write(lines: Iterable[records.Record]) -> None:
    sys.stdout.writelines(f"{json.dumps(line)}\n" for line in lines)


def _period(each: periods.Period, kinds: Kinds, where: tzinfo) -> records.Record:
    device, start_us, tag, channel, samples, signed, *values = each
    kind, start = kind_of(kinds, tag), times.text(start_us, where)
    cells = (device, start_us, start, kind.name, channel, kind.unit, samples, signed)
    numbers = (value / 10**6 for value in values)
    return dict(zip(spreadsheet.PERIOD_COLUMNS, (*cells, *numbers), strict=True))


def _write_samples(rows: Iterable[StoredSample], kinds: Kinds, arguments: Namespace) -> None:
    where, as_csv = arguments.timezone, arguments.format == "csv"
    if arguments.every:
        found = periods.summarize(rows, arguments.every, where)
        if as_csv:
            spreadsheet.write_periods(sys.stdout, found, kinds, where)
        else:
            _write(_period(each, kinds, where) for each in found)
    elif arguments.wide:
        spreadsheet.write_wide(sys.stdout, rows, kinds, where)
    elif as_csv:
        spreadsheet.write_samples(sys.stdout, rows, kinds, where)
    else:
        _write(records.stored_sample(row, kinds) for row in rows)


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
            _write_samples(rows, kinds, arguments)
