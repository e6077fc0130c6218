"""The options that choose a range of time."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import UTC

from pqmqtt._errors import UsageError
from pqmqtt._views import times


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--since", metavar="TIME", help="from this date, time, month or age, as in 2027-03 or 24h"
    )
    parser.add_argument("--until", metavar="TIME", help="up to, but without")
    parser.add_argument(
        "--period", metavar="DAY|MONTH", help="in place of those two, as in yesterday or 2027-03"
    )
    parser.add_argument(
        "--timezone",
        metavar="ZONE",
        type=times.zone,
        default=UTC,
        help="of the times given and shown, as in Europe/Berlin (default: UTC)",
    )


def given(arguments: Namespace) -> tuple[int | None, int | None]:
    found: dict[str, int] = {}
    if arguments.period is not None and (arguments.since, arguments.until) != (None, None):
        raise UsageError("--period sets both ends: leave out --since and --until")
    for name in ("period", "since", "until"):
        if (text := getattr(arguments, name)) is None:
            continue
        try:
            if name == "period":
                return times.period(text, arguments.timezone)
            found[name] = times.instant(text, arguments.timezone)
        except ArgumentTypeError as error:
            raise UsageError(f"argument --{name}: {error}") from None
    if len(found) == 2 and found["since"] >= found["until"]:
        raise UsageError("--until is left out of the range, so give one that is after --since")
    return found.get("since"), found.get("until")
