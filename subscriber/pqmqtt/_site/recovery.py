"""The secret that lets an old backup catch up with what the site did afterwards.

`chain` gives the site's future keys. It is a one-way ratchet, so it gives no earlier key, and no
key gives it. `voucher_key` marks device keys as the site's own.
"""

import dataclasses
import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pqmqtt import _files
from pqmqtt._errors import Error
from pqmqtt._site import keyfiles
from pqmqtt._site.key_der import Parameters

FILE = "recovery.secret"

_VERSION = 1
_SECRET_BYTES = 32


@dataclass(frozen=True, repr=False)
class Recovery:
    """The chain stands at the keys `key_id`. `restored_s` is the last restore's Unix time, or 0."""

    key_id: int
    chain: bytes
    voucher_key: bytes
    restored_s: int = 0

    @classmethod
    def fresh(cls, key_id: int = 0, restored_s: int = 0) -> Self:
        return cls(key_id, os.urandom(_SECRET_BYTES), os.urandom(_SECRET_BYTES), restored_s)

    def next_seed(self, parameters: Parameters) -> bytes:
        """Of the key `key_id` + 1."""
        return self._derive(parameters.name, keyfiles.seed_bytes(parameters))

    def advanced(self) -> Self:
        chain = self._derive("chain", _SECRET_BYTES)
        return dataclasses.replace(self, key_id=self.key_id + 1, chain=chain)

    def _derive(self, purpose: str, length: int) -> bytes:
        return hashlib.shake_256(self.chain + f"pqmqtt/1/site/{purpose}".encode()).digest(length)

    def save(self, folder: Path) -> None:
        fields = {"version": _VERSION, **dataclasses.asdict(self)}
        _files.replace(folder / FILE, f"{json.dumps(fields, default=bytes.hex)}\n".encode(), 0o600)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / FILE
        if not path.exists():
            raise Error(f"{path} is missing: restore it from a backup")
        try:
            fields = json.loads(_files.decode(_files.read(path, "recovery secret")) or "")
            if fields["version"] > _VERSION:
                raise Error(f"{path} is of a newer version: upgrade pqmqtt")
            chain, voucher_key = (bytes.fromhex(fields[name]) for name in ("chain", "voucher_key"))
            key_id, restored_s = fields["key_id"], fields["restored_s"]
            numbers_fit = all(type(each) is int and each >= 0 for each in (key_id, restored_s))
            if not (numbers_fit and len(chain) == len(voucher_key) == _SECRET_BYTES):
                raise ValueError
            return cls(key_id, chain, voucher_key, restored_s)
        except (ValueError, KeyError, TypeError):
            raise Error(f"{path} is damaged: restore it from a backup") from None
