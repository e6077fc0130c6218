"""Check an evidence file offline, and name any sample that was changed or left out.

pqmqtt verify evidence.jsonl --keys keys.jsonl
pqmqtt verify march.jsonl --keys keys.jsonl --period 2027-03 --complete --report march.html
"""

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import closing
from datetime import tzinfo
from pathlib import Path

from pqmqtt import _files
from pqmqtt._cli import options, ranges
from pqmqtt._errors import Error, UsageError
from pqmqtt._evidence import findings
from pqmqtt._evidence.audit import Audit, Key, Problem, Trusted, read_keys
from pqmqtt._evidence.coverage import Period
from pqmqtt._evidence.findings import Doubt
from pqmqtt._protocol.kinds import Kinds
from pqmqtt._protocol.limits import Limit
from pqmqtt._site import keyfiles, rules
from pqmqtt._site.toml_file import Table
from pqmqtt._views.table import columns, printable

_PROBLEMS_REPORTED = 20


def _named_file(text: str) -> tuple[str, Path]:
    name, equals, file = text.partition("=")
    if not equals:
        raise ArgumentTypeError("write it as NAME=FILE")
    return options.device_name(name), options.path(file)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", type=options.path, help="from `pqmqtt export --what evidence`"
    )
    parser.add_argument(
        "--keys",
        metavar="FILE",
        type=options.path,
        help="the keys to trust, from `pqmqtt export --what keys` (default: the file's own)",
    )
    parser.add_argument(
        "--key",
        metavar="NAME=FILE",
        type=_named_file,
        action="append",
        default=[],
        help="a device's public key to trust, as for `pqmqtt enroll`; may be repeated",
    )
    parser.add_argument(
        "--allow-unsigned", action="store_true", help="count unsigned samples, but do not fail"
    )
    parser.add_argument("--json", action="store_true", help="print JSON lines")
    parser.add_argument(
        "--complete", action="store_true", help="also fail unless nothing can have been left out"
    )
    parser.add_argument(
        "--device",
        metavar="NAME[,...]",
        type=options.device_names,
        action="extend",
        help="devices that must be in the file (default: those that it was exported for)",
    )
    ranges.add_arguments(parser)
    parser.add_argument(
        "--report", metavar="FILE", type=options.path, help="write a printable page, in HTML"
    )
    parser.add_argument(
        "--limits",
        metavar="FILE",
        type=options.path,
        help="for the report: a site.toml, or any TOML file with [[limits]]",
    )


def _trusted(arguments: Namespace) -> Trusted | None:
    trusted = read_keys(arguments.keys) if arguments.keys else {}
    for name, file in arguments.key:
        trusted.setdefault(name, []).append(Key(keyfiles.read_verifying_key(file)))
    return trusted if arguments.keys or arguments.key else None


def _check_report(arguments: Namespace) -> None:
    if arguments.limits and not arguments.report:
        raise UsageError("--limits is for the report: give --report too")
    inputs = (arguments.file, arguments.keys, arguments.limits, *(f for _, f in arguments.key))
    if arguments.report and arguments.report.resolve() in [
        each.resolve() for each in inputs if each
    ]:
        raise UsageError(
            f"the report would take the place of {arguments.report}: name another file"
        )


def _limits(path: Path | None, kinds: Kinds) -> tuple[Limit, ...]:
    if path is None:
        return ()
    if not (limits := rules.limits(Table.read(path, "file of limits"), kinds)):
        raise Error(f"{path} has no limit: start each with [[limits]]")
    return limits


def _caveats(audit: Audit, *, pinned: bool) -> Iterator[str]:
    if count := audit.counts["revoked"]:
        yield f"{count:,} rest on a revoked key, so a thief may have signed them."
    if count := audit.counts["retired"]:
        yield f"{count:,} rest on a retired key, which can still sign any date."
    if not pinned:
        yield "The keys are the file's own: give --keys to prove who signed."


def _print_json(audit: Audit, doubts: list[Doubt], problems: int, *, pinned: bool) -> None:
    counts = {name: audit.counts[name] for name in ("verified", "revoked", "retired", "unsigned")}
    summary = {
        "event": "summary",
        **counts,
        "problems": problems,
        "pinned": pinned,
        "complete": not (doubts or problems),
        **audit.period._asdict(),
        "warnings": [each._asdict() for each in doubts],
        "devices": [findings.record(*each, audit.kinds) for each in audit.devices.items()],
    }
    print(json.dumps(summary))


def _print_text(audit: Audit, doubts: list[Doubt], where: tzinfo, *, pinned: bool) -> None:
    print(f"{audit.counts['verified']:,} verified, {audit.counts['unsigned']:,} unsigned.")
    sys.stdout.writelines(f"{caveat}\n" for caveat in _caveats(audit, pinned=pinned))
    for name, each in audit.devices.items():
        facts = findings.facts(name, each, audit.kinds, where)
        print(f"{name}\n{columns([('', *fact) for fact in facts])}")
    for kind, device, detail in doubts:
        print(f"warning: {f'{device}: ' if device else ''}{kind} ({detail})")


def run(arguments: Namespace) -> None:
    # Imported late, since Jinja would slow the start of every other command.
    from pqmqtt._evidence.report import Report

    _check_report(arguments)
    trusted, where = _trusted(arguments), arguments.timezone
    pinned, problems, listed = trusted is not None, 0, []
    with closing(Report()) as report:
        audit = Audit(
            trusted,
            allow_unsigned=arguments.allow_unsigned,
            period=Period(*ranges.given(arguments)),
            expected=arguments.device or (),
            keep=report.add if arguments.report else lambda *_: None,
        )
        for problem in audit.check(arguments.file):
            problems += 1
            print(_json(problem) if arguments.json else _text(problem))
            if problems <= _PROBLEMS_REPORTED:
                listed.append(_text(problem))
        doubts = list(findings.doubts(audit.devices, where))
        if arguments.json:
            _print_json(audit, doubts, problems, pinned=pinned)
        else:
            _print_text(audit, doubts, where, pinned=pinned)
        if arguments.report:
            page = report.render(
                audit,
                _limits(arguments.limits, audit.kinds),
                where,
                problems=problems,
                listed=listed,
                doubts=doubts,
                pinned=pinned,
                caveats=list(_caveats(audit, pinned=pinned)),
                digest=audit.digest.hexdigest(),
            )
            _files.replace(arguments.report, page.encode(errors="replace"), 0o644)
    if problems:
        raise Error(f"{arguments.file} fails, with problems: {problems:,}; do not rely on those")
    if doubts and arguments.complete:
        raise Error(f"{arguments.file} is not shown to be complete, with warnings: {len(doubts):,}")


def _json(problem: Problem) -> str:
    kind, detail, line, device, boot, count = problem
    where = {"line": line, "device": device, "boot": boot, "count": count}
    return json.dumps({"event": "problem", "kind": kind, **where, "detail": detail})


def _text(problem: Problem) -> str:
    parts = [f"line {problem.line}"] if problem.line else []
    if problem.device:
        parts.append(f"{problem.device} {problem.boot}:{problem.number}")
    return printable(": ".join([*parts, f"{problem.kind} ({problem.detail})"]))
