"""What the parts of one store share: its connection, and the transaction that is open on it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from pqmqtt._errors import Error
from pqmqtt._protocol.model import PeerError, SystemClock
from pqmqtt._store.database import Database, Lock

LAST_REVISION = "SELECT coalesce(max(revision), 0) FROM devices"


def not_enrolled(name: str) -> Error:
    return Error(f"{name} is not enrolled: check the name")


def only(column: str, device: str | int | None) -> tuple[str, tuple[str | int, ...]]:
    """A condition and its values, for the rows of one device, or with None of all."""
    return ("TRUE", ()) if device is None else (f"{column} = ?", (device,))


class Tables:
    def __init__(self, database: Database) -> None:
        self.db = database
        self._touched: set[int] = set()
        self._then: list[Callable[[], None]] = []

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction, which gives a new revision to the devices that it touches."""
        self._touched.clear()
        self._then.clear()
        with self.db.writing():
            yield
            if self._touched:
                # The lock lasts to the commit, so revisions appear in order and none is missed.
                self.db.lock(Lock.REVISION)
                # The clock keeps them rising even if a standby that lacks the latest takes over.
                revision = max(self.db.value(LAST_REVISION) + 1, SystemClock().unix_us())
                self.db.run_each(
                    "UPDATE devices SET revision = ? WHERE id = ?",
                    [(revision, device) for device in self._touched],
                )
        for act in self._then:
            act()

    def after_commit(self, act: Callable[[], None]) -> None:
        self._then.append(act)

    def hold(self, names: Iterable[str]) -> dict[str, int]:
        """The ids of those that are enrolled, which no other writer gets until this one ends.

        Call it once in a transaction, before reading anything that is to be changed.
        """
        query = "SELECT name, id FROM devices WHERE name = ? FOR UPDATE"
        return dict(self.db.rows_of_each(query, [(name,) for name in sorted(set(names))]))

    def id_of(self, name: str) -> int:
        device: int | None = self.db.value("SELECT id FROM devices WHERE name = ?", (name,))
        if device is None:
            raise not_enrolled(name)
        return device

    def touch(self, device: int) -> None:
        """Makes a running subscriber read the device again."""
        self._touched.add(device)

    @contextmanager
    def decoding(self, what: str) -> Iterator[None]:
        """Neither database notices when the bytes within a value change."""
        try:
            yield
        except (PeerError, LookupError, TypeError, ValueError, AttributeError):
            raise self.db.damaged(f"{what} cannot be read") from None
