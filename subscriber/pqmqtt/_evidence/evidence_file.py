"""The evidence file, version 1: JSON lines that docs/reference/evidence.md describes."""

import base64
from collections.abc import Generator

from pqmqtt._protocol.body import USER_TAGS, Sample
from pqmqtt._protocol.kinds import Kinds
from pqmqtt._store import EVERYTHING, Selection, StoredKey
from pqmqtt._store.store import Store
from pqmqtt._views import records
from pqmqtt._views.records import Record

FORMAT = "pqmqtt-evidence"
VERSION = 1


def export(
    store: Store, kinds: Kinds, which: Selection = EVERYTHING, *, keys_only: bool = False
) -> Generator[Record, None, None]:
    names = {str(tag): kind.name for tag, kind in kinds.items() if tag in USER_TAGS}
    asked = which._asdict() | {"devices": which.devices and sorted(which.devices)}
    claims = {name: value for name, value in asked.items() if value is not None}
    yield {"record": "start", "format": FORMAT, "version": VERSION, "kinds": names, **claims}
    # In this order, so that no frame has a newer key than those listed.
    rows = () if keys_only else store.samples.evidence(which)
    keys = list(store.devices.signing_keys())
    yield from (_key(key) for key in keys if which.devices is None or key.device in which.devices)
    last = None
    for row, frame in rows:
        if frame and (row.device, frame) != last:
            last = row.device, frame
            yield {"record": "frame", "device": row.device, "frame": _text(frame)}
        yield sample(row.device, row.sample, row.key_id, kinds)
    yield {"record": "end"}


def sample(device: str, each: Sample, key_id: int | None, kinds: Kinds) -> Record:
    """It holds only what a signature covers."""
    return {
        "record": "sample",
        "device": device,
        "boot": each.boot,
        "count": each.number,
        "time_us": each.time_us,
        "signed": key_id is not None,
        "key_id": key_id,
        "readings": [records.reading(reading, kinds) for reading in each.readings],
    }


def _key(key: StoredKey) -> Record:
    return {
        "record": "key",
        "device": key.device,
        "key_id": key.key_id,
        "algorithm": key.key.parameters.name,
        "enrolled_us": key.enrolled_us,
        "retired_us": key.retired_us,
        "revoked_us": key.revoked_us,
        "public_key": _text(key.key.raw),
        "by_old": key.by_old and _text(key.by_old),
        "by_new": key.by_new and _text(key.by_new),
    }


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
