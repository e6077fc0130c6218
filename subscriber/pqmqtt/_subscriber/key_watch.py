"""Follows the site's keys, which `pqmqtt rotate` may change while a subscriber runs."""

from collections.abc import Callable

from pqmqtt._errors import Error
from pqmqtt._site.keyring import Keyring
from pqmqtt._subscriber.events import Trouble


class KeyWatch:
    """`read` is Site.keyring, which gives a new object when the keys have changed."""

    def __init__(self, read: Callable[[], Keyring]) -> None:
        self._read = read
        self.keyring = read()
        self._trouble: str | None = None

    def poll(self, use: Callable[[Keyring], None]) -> Trouble | None:
        """Gives new keys to `use`. Returns an event when reading them fails, or works again."""
        trouble = None
        try:
            if (keyring := self._read()) is not self.keyring:
                self.keyring = keyring
                use(keyring)
        except Error as error:
            trouble = f"going on with the site's keys as they were, since {error}"
        if trouble == self._trouble:
            return None
        self._trouble = trouble
        return Trouble("keys", trouble is None, trouble or "the site's keys can be read again")
