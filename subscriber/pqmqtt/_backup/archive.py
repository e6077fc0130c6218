"""The backup file (docs/guide/backup.md): a ZIP of the site's files and tables, with a manifest."""

import hashlib
import json
import re
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from pqmqtt import _files
from pqmqtt._errors import Error
from pqmqtt._site import logins
from pqmqtt._site.folder import CONFIG, DATABASE_SECRETS, KEYS, Site
from pqmqtt._store import transfer

FILES = (CONFIG, DATABASE_SECRETS)
FOLDERS = (KEYS, logins.FOLDER)

_FORMAT = "pqmqtt-backup"
_VERSION = 1
_MANIFEST = "manifest.json"
_LARGEST_MANIFEST = 1 << 26
_CHUNK = 1 << 20
# No such name can leave its folder. Drafts, whose names start with a dot, are left out too.
_PLAIN_NAME = re.compile(r"[^./\\\x00-\x1f\ud800-\udfff][^/\\\x00-\x1f\ud800-\udfff]*")
# What zipfile and json raise for bytes that they cannot read.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)


def site_files(folder: Path) -> dict[str, bytes]:
    paths = [folder / name for name in FILES]
    paths += (path for name in FOLDERS for path in sorted(folder.glob(f"{name}/*")))
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in paths
        if _PLAIN_NAME.fullmatch(path.name) and path.is_file()
    }


def write(site: Site, path: Path) -> None:
    """`path` appears whole or not at all."""
    with ExitStack() as stack:
        store = stack.enter_context(site.open_store())
        # The lock makes the files and the snapshot agree. It is not held for the long part.
        with site.locked():
            site.keyring()
            files, made_s = site_files(site.folder), int(time.time())
            stack.enter_context(store.transfer.instant())
        file = stack.enter_context(_files.drafted(path, 0o600))
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            digests = {name: _add(archive, name, [data]) for name, data in files.items()}
            for table in transfer.tables():
                name = _member(table)
                digests[name] = _add(archive, name, store.transfer.dump(table))
            manifest = {
                "format": _FORMAT,
                "version": _VERSION,
                "made_s": made_s,
                "schema": transfer.VERSION,
                "sha256": digests,
            }
            _add(archive, _MANIFEST, [json.dumps(manifest, indent=1).encode()])


def _add(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    with archive.open(name, "w", force_zip64=True) as member:
        for chunk in chunks:
            digest.update(chunk)
            member.write(chunk)
    return digest.hexdigest()


def _member(table: transfer.Table) -> str:
    return f"tables/{table.name}.jsonl"


def _is_site_file(name: str) -> bool:
    folder, _, leaf = name.partition("/")
    return name in FILES or (folder in FOLDERS and bool(_PLAIN_NAME.fullmatch(leaf)))


class Backup:
    """Making one reads and checks the whole file."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path = path
        if not file.seekable():
            raise Error(f"{path} is a pipe, and a backup is read twice: save it to a file first")
        if file.read(2) != b"PK" and not zipfile.is_zipfile(file):
            raise Error(f"{path} is no backup: give a file that `pqmqtt backup` wrote")
        with self.reading():
            self._archive = zipfile.ZipFile(file)
            digests = self._read_manifest()
            self._tables = {table.name: _member(table) for table in transfer.tables(self.schema)}
            if sorted(self._archive.namelist()) != sorted([*digests, _MANIFEST]):
                raise ValueError
            if not digests.keys() >= {CONFIG, *self._tables.values()}:
                raise ValueError
            files = digests.keys() - self._tables.values()
            if strange := [name for name in files if not _is_site_file(name)]:
                raise Error(f"{path} holds {strange[0]!r}, which no site has: use another backup")
            for name, expected in digests.items():
                digest = hashlib.sha256()
                with self._archive.open(name) as member:
                    while chunk := member.read(_CHUNK):
                        digest.update(chunk)
                if digest.hexdigest() != expected:
                    raise ValueError
            self.files = {name: self._archive.read(name) for name in files}

    def _read_manifest(self) -> dict[str, str]:
        if _MANIFEST not in self._archive.namelist():
            raise Error(f"{self._path} is no backup, or a damaged one: use another")
        with self._archive.open(_MANIFEST) as member:
            manifest = json.loads(member.read(_LARGEST_MANIFEST))
        match manifest:
            case {"format": str(name), "version": int(version)} if name == _FORMAT:
                self._check_known("format", version, _VERSION)
            case _:
                raise ValueError
        match manifest:
            case {"made_s": int(made_s), "schema": int(schema), "sha256": dict(digests)}:
                self._check_known("schema", schema, transfer.VERSION)
                self.schema, self.made_s = schema, made_s
                self.made = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(made_s))
                return digests
        raise ValueError

    def _check_known(self, what: str, version: int, known: int) -> None:
        if version > known:
            raise Error(
                f"{self._path} has {what} version {version}, and this pqmqtt knows {known}: "
                "upgrade pqmqtt"
            )

    def dumps(self) -> dict[str, Iterator[bytes]]:
        """Each table's lines. Use them within reading()."""

        def lines(name: str) -> Iterator[bytes]:
            with self._archive.open(name) as member:
                yield from member

        return {table: lines(name) for table, name in self._tables.items()}

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (*_UNREADABLE, OSError):
            raise Error(
                f"{self._path} is cut or damaged: copy it again as binary, or use another backup"
            ) from None
