"""Make a site from a backup, in the same kind of database or the other.

pqmqtt restore greenhouse.zip --site ~/greenhouse
pqmqtt restore greenhouse.zip --site ~/greenhouse --replace --database postgresql://db.lan/pqmqtt
"""

from argparse import ArgumentParser, Namespace

from pqmqtt._backup import restore
from pqmqtt._backup.archive import Backup
from pqmqtt._cli import options
from pqmqtt._site import logins
from pqmqtt._views.table import printable

_WITHOUT_STORE = (
    "Samples that were stored after the backup are lost.",
    "Later revocations are undone: repeat each with `pqmqtt revoke NAME --unenrolled` now, "
    "before the subscriber starts. Repeat any later `provision --replace` after a theft too.",
    "Devices that were provisioned or rotated later come back by themselves within minutes, "
    "if they are heard within 30 days. Those that take no commands must be provisioned again.",
    "Keys that `pqmqtt enroll` took later must be enrolled again.",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=options.path, help="from `pqmqtt backup`")
    options.add_site(parser)
    parser.add_argument(
        "--replace",
        action="store_true",
        help="set the folder's site aside, but keep its samples, keys, logins and revocations",
    )
    parser.add_argument(
        "--keep-database",
        action="store_true",
        help="the database has survived: use it, and restore only the files",
    )


def run(arguments: Namespace) -> None:
    folder, kept = arguments.site, arguments.keep_database
    with arguments.file.open("rb") as file:
        backup = Backup(arguments.file, file)
        report = restore.restore(
            backup, folder, arguments.database, replace=arguments.replace, keep_database=kept
        )
    lines = [f"Restored the backup of {backup.made} to {folder}. Its store is {report.database}."]
    if report.aside:
        lines.append(f"The old site is in {report.aside}.")
    lines += report.warnings
    if report.commands_ended:
        lines.append(
            f"Unfinished commands, now ended as unconfirmed: {report.commands_ended:,}. "
            "Check the devices, and send again what they lack."
        )
    if report.survivors is not None:
        lines.append(
            "Took over its devices, keys and revocations. "
            f"Its samples that the backup lacked, now kept: {report.samples_kept:,}."
        )
    elif not kept:
        lines += _WITHOUT_STORE
    if report.forgeable:
        names = ", ".join(report.forgeable)
        lines.append(
            f"The backup allows `plain`, in which anyone can write as {names}, "
            "so if that mode was removed later, remove it again."
        )
    if not report.has_logins:
        lines.append(
            f"Later broker logins are missing from {folder / logins.FOLDER}: "
            "copy the broker's files there, or else provision those devices again."
        )
    if not report.has_keys:
        lines.append("If `pqmqtt rotate --site-keys --fresh` was run later, use a later backup.")
    print("\n".join(map(printable, lines)))
