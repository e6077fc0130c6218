"""Measures the bytes stored for each sample on both databases, for docs/results/storage.md.

python -m tools.bench.storage
"""

import functools
import struct
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pqmqtt._protocol import body, frames
from pqmqtt._protocol.crypto import SIGNATURE_SETS, SigningKey
from pqmqtt._protocol.model import Enrolment, Mode
from pqmqtt._protocol.receiver import Accepted, Evidence
from pqmqtt._store.address import SQLITE, Address
from pqmqtt._store.database import Database, Dialect
from pqmqtt._store.opening import open_database
from pqmqtt._store.store import Store
from tools.support import paths
from tools.support.markdown import splice, table
from tools.support.postgres import Postgres

PAGE = paths.ROOT / "docs/results/storage.md"

_NAMES = ("a", "b", "c", "d")
_NOW_US = 1_800_000_000_000_000
_FRAMES_PER_COMMIT = 40
# Samples in a frame, and in the run of each device.
_BATCHES = {1: 1500, 50: 10_000}
_CASES = [
    *((mode, "ML-DSA-44") for mode in (Mode.SIGNED_SEALED, Mode.SIGNED, Mode.SIGN_LATER)),
    (Mode.SIGNED_SEALED, "ML-DSA-65"),
    (Mode.SIGNED_SEALED, "ML-DSA-87"),
    (Mode.SEALED, ""),
    (Mode.PLAIN, ""),
]


def _sample(count: int) -> bytes:
    reading = body.tlv(0x10, struct.pack(">Bq", 0, 21_500_000 + count))
    return body.tlv(body.SAMPLE, struct.pack(">IIQ", 1, count, _NOW_US + count) + reading)


@functools.cache
def _key(signature: str) -> SigningKey:
    return SigningKey(SIGNATURE_SETS[signature], bytes(32))


@functools.cache
def _evidence(signature: str, content: bytes) -> Evidence:
    """One signature serves every device, since the store does not check it."""
    return Evidence(1, frames.signed_by(_key(signature), 1, "up", _NAMES[0], content, 0))


def _frames(mode: Mode, signature: str, batch: int) -> Iterator[Accepted]:
    def from_each(content: bytes, evidence: Evidence | None) -> Iterator[Accepted]:
        parsed = body.parse(content, sealed=True)
        for name in _NAMES:
            yield Accepted(name, mode, parsed, evidence, None, 0, _NOW_US, _NOW_US, 0, 0)

    for first in range(0, _BATCHES[batch], batch):
        samples = [_sample(count) for count in range(first, first + batch)]
        for each in samples if mode is Mode.SIGN_LATER else ():
            yield from from_each(each, None)
        content = b"".join(samples)
        yield from from_each(content, _evidence(signature, content) if signature else None)


def _size(database: Database) -> int:
    if database.dialect is Dialect.SQLITE:
        return int(database.value("PRAGMA page_count") * database.value("PRAGMA page_size"))
    query = "SELECT pg_total_relation_size('samples') + pg_total_relation_size('evidence')"
    return int(database.value(query))


def measure(url: str, mode: Mode, signature: str, batch: int) -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        Store(open_database(Address.parse(url), Path(folder) / "store", "bench")) as store,
    ):
        keys = {1: _key(signature or "ML-DSA-44").public}
        store.devices.enrol(
            [Enrolment(name, frozenset([mode]), keys, None, False) for name in _NAMES], 0
        )
        empty, arriving = _size(store.db), _frames(mode, signature, batch)
        while some := list(islice(arriving, _FRAMES_PER_COMMIT)):
            store.ingest.commit(some)
        stored: int = store.db.value("SELECT count(*) FROM samples")
        return round((_size(store.db) - empty) / stored)


def main() -> None:
    with Postgres() as server:
        rows = [
            [
                f"`{mode.label}`",
                signature,
                *(measure(SQLITE, mode, signature, batch) for batch in _BATCHES),
                *(measure(server.new_schema(), mode, signature, batch) for batch in _BATCHES),
            ]
            for mode, signature in _CASES
        ]
    columns = [f"{dialect}, batch of {batch}" for dialect in Dialect for batch in _BATCHES]
    print(text := table(["mode", "signature", *columns], rows, 2))
    PAGE.write_text(splice(PAGE.read_text(), {"bytes": text}, "storage"))


if __name__ == "__main__":
    main()
