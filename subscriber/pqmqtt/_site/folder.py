"""The site folder: the subscriber's keys, its configuration and its database."""

import dataclasses
import json
import os
import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Self

from pqmqtt import _files, _interrupts
from pqmqtt._errors import Error, StoreUnavailable
from pqmqtt._protocol.crypto import DecapsulationKey, SignatureSet, SigningKey
from pqmqtt._protocol.model import DEFAULT_PREFIX
from pqmqtt._site import key_folder
from pqmqtt._site.config import load, template
from pqmqtt._site.keyring import Keyring
from pqmqtt._site.rules import Rules
from pqmqtt._store.address import Address
from pqmqtt._store.database import Database
from pqmqtt._store.opening import open_database
from pqmqtt._store.store import Store

CONFIG = "site.toml"
DATABASE = "pqmqtt.db"
DATABASE_SECRETS = "database-secrets.json"
KEYS = "keys"


def save_secrets(folder: Path, database: Address) -> None:
    if database.secrets:
        secrets = json.dumps({"url": database.url, **database.secrets})
        _files.replace(folder / DATABASE_SECRETS, f"{secrets}\n".encode(), 0o600)


class Site:
    """`database` stands in for the one that site.toml names."""

    def __init__(self, folder: Path, database: Address | None = None) -> None:
        if not (folder / CONFIG).exists():
            raise Error(f"there is no site in {folder}: check --site, or run `pqmqtt init`")
        self.folder = folder
        self.config = load(folder / CONFIG)
        self.database = database or self.config.database
        self._config_seen = (0, 0)
        self._edited: tuple[tuple[int, int], Rules, str | None] = (0, 0), self.config.rules, None
        self._loaded: tuple[list[str], Keyring] | None = None

    @classmethod
    @_interrupts.raised()
    def create(
        cls, folder: Path, prefix: str = DEFAULT_PREFIX, database: Address | None = None
    ) -> Self:
        """Makes a whole site, or nothing. The folder may exist, and hold other files."""
        for name in (CONFIG, DATABASE, DATABASE_SECRETS, KEYS):
            if os.path.lexists(folder / name):
                raise Error(
                    f"{folder} already holds {name}, and a site is never overwritten: "
                    "use it, or choose another folder"
                )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Of two processes that race, only one gets past this.
        (folder / KEYS).mkdir(mode=0o700)
        try:
            key_folder.create(folder / KEYS)
            database = database or Address()
            save_secrets(folder, database)
            config = template(prefix, os.urandom(8).hex(), database)
            _files.write_new(folder / CONFIG, config.encode(), 0o644)
            # Last, since a server's database is not taken back.
            (site := cls(folder)).open_database(create=True).close()
        except BaseException:
            shutil.rmtree(folder / KEYS)
            for name in (CONFIG, DATABASE_SECRETS, DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm"):
                (folder / name).unlink(missing_ok=True)
            raise
        return site

    def open_store(self, patience_s: float = 10) -> Store:
        """Each has its own connection, for the thread that opened it."""
        return Store(self.open_database(patience_s), self._check_named)

    def _check_named(self) -> None:
        """A receipt means that the sample is in the database that the folder names now."""
        path = self.folder / CONFIG
        try:
            status = path.stat()
        except OSError as error:
            raise StoreUnavailable(f"{path} is gone ({error.strerror}): put it back") from None
        if (seen := (status.st_ino, status.st_ctime_ns)) == self._config_seen:
            return
        try:
            now = load(path)
        except Error:
            # Someone is editing it. Until it can be read, it names nothing else.
            now = self.config
        if (now.site_id, now.database) != (self.config.site_id, self.config.database):
            raise Error(f"{path} now names another site or database: start this command again")
        self._config_seen = seen

    def rules(self) -> tuple[Rules, str | None]:
        """As site.toml has them now. While it is wrong, the last good ones, and what is wrong."""
        path = self.folder / CONFIG
        last_seen, rules, _ = self._edited
        with suppress(OSError):
            status = path.stat()
            if (seen := (status.st_ino, status.st_ctime_ns)) != last_seen:
                try:
                    self._edited = seen, load(path).rules, None
                except Error as error:
                    self._edited = seen, rules, str(error)
        return self._edited[1:]

    def open_database(self, patience_s: float = 10, *, create: bool = False) -> Database:
        return open_database(
            self.with_secrets(self.database),
            self.folder / DATABASE,
            self.config.site_id,
            patience_s=patience_s,
            on_blank=None if create else self._check_unused,
        )

    def _check_unused(self) -> None:
        """To start afresh in an empty database would lose enrolments and command counters."""
        if self.config.database.is_sqlite:
            with Site(self.folder).open_store() as store:
                if not store.devices.changes(None)[0]:
                    return
        raise Error(
            f"{self.database} is empty, and lacks this site's enrolments: "
            "check the URL, or restore a backup into it"
        )

    def with_secrets(self, address: Address) -> Address:
        """Those that `init` saved go only to the URL that they came with."""
        path = self.folder / DATABASE_SECRETS
        if address.is_sqlite or address.secrets or not path.exists():
            return address
        try:
            secrets = json.loads(_files.decode(_files.read(path, "database's password")) or "")
            if secrets.pop("url") != address.url:
                return address
            return dataclasses.replace(address, secrets={k: str(secrets[k]) for k in secrets})
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Error(f"{path} is damaged: delete it, and set PGPASSWORD instead") from None

    def locked(self) -> AbstractContextManager[None]:
        """Keeps commands that change the folder's files from running together."""
        return _files.locked(self.folder)

    def keyring(self) -> Keyring:
        """The same object until a key file comes or goes. It lacks sets that cannot be used."""
        try:
            names = sorted(os.listdir(self.folder / KEYS))
        except OSError:
            names = []
        if self._loaded is None or self._loaded[0] != names:
            self._loaded = names, key_folder.load(self.folder / KEYS, names)
        return self._loaded[1]

    def kem_keys(self) -> list[DecapsulationKey]:
        return self.keyring().kem_keys()

    def signing_key(self, parameters: SignatureSet) -> tuple[int, SigningKey]:
        """The newest key of that set, with its id."""
        return self.keyring().newest_signing(parameters)

    def add_keys(self, held: int = 0, *, fresh: bool = False) -> int:
        """Makes every key anew, and returns their id, which is above the `held` by devices.

        No earlier backup can derive `fresh` keys.
        """
        with self.locked():
            self.keyring()
            return key_folder.add(self.folder / KEYS, held, fresh)

    def old_key_files(self) -> list[Path]:
        return key_folder.old_files(self.folder / KEYS)
