"""Write the whole site to one file, while the subscriber runs or not.

pqmqtt backup --site ~/greenhouse --output greenhouse.zip
pqmqtt backup --site ~/greenhouse --output /mnt/backups --keep 14
"""

import re
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from pqmqtt._backup import archive
from pqmqtt._cli import options
from pqmqtt._errors import UsageError
from pqmqtt._site.folder import Site


def _output(text: str) -> Path:
    if text.endswith("/") and not options.path(text).is_dir():
        raise ArgumentTypeError(f"{text} is no folder: make it, or mount it")
    return options.path(text)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_site(parser)
    parser.add_argument(
        "--output",
        metavar="PATH",
        type=_output,
        default=Path(),
        help="a new file, or a folder for one that is named by site and time (default: .)",
    )
    parser.add_argument(
        "--keep",
        metavar="N",
        type=options.number(1, 10**9),
        help="then delete all but the newest N of this site's backups in that folder",
    )


def run(arguments: Namespace) -> None:
    site, path = Site(arguments.site, arguments.database), arguments.output
    start = "pqmqtt-" + re.sub(r"[^0-9A-Za-z]", "_", site.config.site_id)
    if path.is_dir():
        path /= time.strftime(f"{start}-%Y%m%dT%H%M%SZ.zip", time.gmtime())
    elif arguments.keep:
        raise UsageError(f"--keep needs a folder, and {path} is none: check --output")
    archive.write(site, path)
    print(f"Wrote {path}, of {path.stat().st_size:,} bytes. It holds the site's private keys.")
    if arguments.keep:
        # After a clock has gone back, the new file need not sort last.
        older = set(path.parent.glob(f"{start}-{'[0-9]' * 8}T{'[0-9]' * 6}Z.zip")) - {path}
        for each in sorted(older, reverse=True)[arguments.keep - 1 :]:
            each.unlink()
            print(f"Deleted {each}.")
