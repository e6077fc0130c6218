"""Puts a backup's site into a folder and a database. It sets aside what is there, and uses it."""

import dataclasses
import fcntl
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pqmqtt import _files
from pqmqtt._backup import archive
from pqmqtt._backup.archive import Backup
from pqmqtt._errors import Error
from pqmqtt._protocol import bounds
from pqmqtt._protocol.model import Mode
from pqmqtt._site import config, key_folder
from pqmqtt._site.folder import CONFIG, DATABASE, DATABASE_SECRETS, KEYS, Site, save_secrets
from pqmqtt._site.logins import FOLDER as LOGINS_FOLDER
from pqmqtt._site.recovery import Recovery
from pqmqtt._store import transfer
from pqmqtt._store.address import Address
from pqmqtt._store.opening import open_database
from pqmqtt._store.resuming import History
from pqmqtt._store.store import Store
from pqmqtt._store.surviving import Part

_SQLITE_FILES = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm")
_SKEW_S = 60


@dataclass
class Report:
    """`has_keys`, `has_logins` and `survivors` are what the folder's old site could add.

    `forgeable` names the devices that allow `plain` on the backup's word alone.
    """

    database: str = ""
    commands_ended: int = 0
    samples_kept: int = 0
    aside: Path | None = None
    has_keys: bool = False
    has_logins: bool = False
    survivors: list[History] | None = None
    forgeable: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def restore(
    backup: Backup, folder: Path, database: Address | None, *, replace: bool, keep_database: bool
) -> Report:
    """A failure leaves the folder's site as it was."""
    if time.time() < backup.made_s - _SKEW_S:
        raise Error(
            f"the backup is of {backup.made}, which this machine's clock has not reached: "
            "set the clock, since command counters are taken from it"
        )
    if time.time() > bounds.LAST_SECOND:
        raise Error(
            "this machine's clock is past 2106: set it, since command counters are taken from it"
        )
    # site.toml is last, since it makes a folder a site.
    names = [*archive.FOLDERS, *(() if keep_database else _SQLITE_FILES), DATABASE_SECRETS, CONFIG]
    report = Report()
    with ExitStack() as stack:
        if not folder.exists():
            folder.mkdir(mode=0o700, parents=True)
            stack.callback(_remove_if_empty, folder)
        stack.enter_context(_files.locked(folder))
        stack.enter_context(_no_subscriber(folder))
        present = [name for name in names if os.path.lexists(folder / name)]
        if present and not replace:
            raise Error(
                f"{folder} already holds {present[-1]}: choose another folder, "
                "or give --replace, which sets the old site aside"
            )
        stage = Path(tempfile.mkdtemp(prefix=".restore-", dir=folder))
        stack.callback(shutil.rmtree, stage)
        _write_files(stage, backup.files)
        if database:
            _point_at(stage, database)
        site = Site(stage)
        site.keyring()
        if present:
            _salvage_files(folder, site, backup.made_s, report)
        if present and not keep_database:
            _salvage_database(folder, site.config.site_id, report)
        file = (folder if keep_database else stage) / DATABASE
        report.database = str(folder / DATABASE if site.database.is_sqlite else site.database)
        if not keep_database:
            _load(backup, site, file)
        with _open_filled(site, file) as filled:
            _resume(filled, site, backup.made_s, report)
            if report.survivors is not None:
                with closing(_surviving_parts(folder, report)) as parts:
                    report.samples_kept = filled.surviving.take(parts)
            elif not keep_database:
                report.forgeable = filled.devices.allowing(Mode.PLAIN)
        if present:
            stamp = time.strftime("before-restore-%Y%m%dT%H%M%SZ-", time.gmtime())
            report.aside = Path(tempfile.mkdtemp(prefix=stamp, dir=folder))
            stack.callback(_remove_if_empty, report.aside)
        with ExitStack() as undo:
            if report.aside:
                _move(names[::-1], folder, report.aside, undo)
            _move(names, stage, folder, undo)
            undo.pop_all()
    return report


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _running(where: object) -> Error:
    return Error(f"a subscriber is running on {where}: stop it first")


@contextmanager
def _no_subscriber(folder: Path) -> Iterator[None]:
    """Takes SQLite's claim without opening the database, which may be damaged or gone."""
    with ExitStack() as stack:
        with suppress(FileNotFoundError):
            lock = stack.enter_context((folder / DATABASE).with_suffix(".lock").open())
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _running(folder) from None
        yield


def _write_files(stage: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        (stage / name).parent.mkdir(mode=0o700, exist_ok=True)
        public = name == CONFIG or name.endswith(".pub")
        _files.replace(stage / name, data, 0o644 if public else 0o600)


def _point_at(stage: Path, database: Address) -> None:
    text = _files.decode((stage / CONFIG).read_bytes()) or ""
    line = f"database = {json.dumps(database.url, ensure_ascii=False)}"
    text, found = re.subn(
        r"(?im)^[ \t]*[\"']?database[\"']?[ \t]*=.*", lambda _: line, text, count=1
    )
    _files.replace(stage / CONFIG, (text if found else f"{line}\n{text}").encode(), 0o644)
    save_secrets(stage, database)


def _salvage_files(folder: Path, site: Site, made_s: int, report: Report) -> None:
    """Takes the old site's keys and logins where they are newer, unless it is another site."""
    ours, matches, wanted = Recovery.load(site.folder / KEYS), [], []
    with suppress(Error):
        matches.append(config.load(folder / CONFIG).site_id == site.config.site_id)
    try:
        theirs = Recovery.load(folder / KEYS)
        matches.append(theirs.voucher_key == ours.voucher_key)
        if any(matches) and theirs.key_id >= ours.key_id:
            key_folder.load(folder / KEYS, os.listdir(folder / KEYS))
            report.has_keys = True
            wanted.append(KEYS)
    except Error as error:
        report.warnings.append(f"Took no keys from the old site, since {error}.")
    logins = folder / LOGINS_FOLDER / "passwords"
    report.has_logins = logins.exists() and (any(matches) or not matches)
    if report.has_logins and logins.stat().st_mtime >= made_s:
        wanted.append(LOGINS_FOLDER)
    files = archive.site_files(folder).items()
    _write_files(site.folder, {n: data for n, data in files if n.partition("/")[0] in wanted})


def _salvage_database(folder: Path, site_id: str, report: Report) -> None:
    claimed = False
    try:
        if (old := Site(folder)).config.site_id != site_id:
            raise Error("it is another site")
        with old.open_store() as store:
            claimed = store.shared and store.is_claimed()
            report.survivors = store.resuming.histories()
    except Error as error:
        report.warnings.append(f"Took no devices from the old site, since {error}.")
    if claimed:
        raise _running(old.database)


def _surviving_parts(folder: Path, report: Report) -> Generator[Part, None, None]:
    """A damaged database may be the reason for the restore, so what can be read is enough."""
    try:
        with Site(folder).open_store() as store:
            yield from store.surviving.parts()
    except Error as error:
        report.warnings.append(f"Took only some of the old site's samples, since {error}.")


def _load(backup: Backup, site: Site, file: Path) -> None:
    address, layout = site.with_secrets(site.database), transfer.layout(backup.schema)
    with Store(open_database(address, file, site.config.site_id, layout=layout)) as store:
        if not store.devices.is_empty():
            raise Error(
                f"{store.name} holds this site's devices, and is never overwritten: "
                "name an empty one with --database, or give --keep-database"
            )
        if store.shared and store.is_claimed():
            raise _running(store.name)
        with backup.reading():
            store.transfer.load(backup.dumps(), backup.schema)


def _open_filled(site: Site, file: Path) -> Store:
    def refuse() -> None:
        raise Error("no database of this site is there: leave out --keep-database")

    if site.database.is_sqlite and not file.exists():
        refuse()
    address = site.with_secrets(site.database)
    return Store(open_database(address, file, site.config.site_id, on_blank=refuse))


def _resume(store: Store, site: Site, made_s: int, report: Report) -> None:
    if store.shared and store.is_claimed():
        raise _running(store.name)
    recovery = Recovery.load(site.folder / KEYS)
    now_s = max(int(time.time()), made_s, recovery.restored_s)
    dataclasses.replace(recovery, restored_s=now_s).save(site.folder / KEYS)
    report.commands_ended = store.resuming.resume(report.survivors or [], now_s, now_s * 10**6)


def _move(names: list[str], source: Path, destination: Path, undo: ExitStack) -> None:
    """Those that exist by now: closing a SQLite database removes its log."""
    for name in names:
        if os.path.lexists(source / name):
            undo.callback((source / name).rename(destination / name).rename, source / name)
    _files.sync_folder(destination)
    _files.sync_folder(source)
