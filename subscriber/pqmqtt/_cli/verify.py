"""Check an evidence file offline, and name any sample that was changed.

pqmqtt verify evidence.jsonl --keys keys.jsonl
"""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from pqmqtt._cli import options
from pqmqtt._errors import Error
from pqmqtt._evidence.audit import Audit, Key, Problem, read_keys
from pqmqtt._site import keyfiles
from pqmqtt._views.table import printable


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


def run(arguments: Namespace) -> None:
    trusted = read_keys(arguments.keys) if arguments.keys else {}
    for name, file in arguments.key:
        trusted.setdefault(name, []).append(Key(keyfiles.read_verifying_key(file)))
    pinned = bool(arguments.keys or arguments.key)
    audit = Audit(trusted if pinned else None, allow_unsigned=arguments.allow_unsigned)
    problems = 0
    for problem in audit.check(arguments.file):
        problems += 1
        print(_json(problem) if arguments.json else _text(problem))

    counts = {name: audit.counts[name] for name in ("verified", "revoked", "retired", "unsigned")}
    if arguments.json:
        print(json.dumps({"event": "summary", **counts, "problems": problems, "pinned": pinned}))
    else:
        print(f"{counts['verified']:,} verified, {counts['unsigned']:,} unsigned.")
        if counts["revoked"]:
            print(f"{counts['revoked']:,} rest on a revoked key, so a thief may have signed them.")
        if counts["retired"]:
            print(f"{counts['retired']:,} rest on a retired key, which can still sign any date.")
        if not pinned:
            print("The keys are the file's own: give --keys to prove who signed.")
    if problems:
        raise Error(f"{arguments.file} fails, with problems: {problems:,}; do not rely on those")


def _json(problem: Problem) -> str:
    kind, detail, line, device, boot, count = problem
    where = {"line": line, "device": device, "boot": boot, "count": count}
    return json.dumps({"event": "problem", "kind": kind, **where, "detail": detail})


def _text(problem: Problem) -> str:
    parts = [f"line {problem.line}"] if problem.line else []
    if problem.device:
        parts.append(f"{problem.device} {problem.boot}:{problem.number}")
    return printable(": ".join([*parts, f"{problem.kind} ({problem.detail})"]))
