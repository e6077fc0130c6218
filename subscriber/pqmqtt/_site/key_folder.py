"""The files of a site's `keys` folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pqmqtt import _files
from pqmqtt._errors import Error
from pqmqtt._protocol.crypto import (
    KEM_SETS,
    SIGNATURE_SETS,
    DecapsulationKey,
    SignatureSet,
    SigningKey,
)
from pqmqtt._protocol.model import LAST_KEY_ID
from pqmqtt._site import keyfiles
from pqmqtt._site.key_der import Parameters
from pqmqtt._site.keyring import GENERATIONS_AHEAD, Keyring
from pqmqtt._site.recovery import Recovery

_KEY_FILE = re.compile(r"(ML-[A-Z]+-[0-9]+)\.([0-9]+)\.key")


def create(folder: Path) -> None:
    _make_keys(folder, Recovery.fresh()).save(folder)


def load(folder: Path, names: list[str]) -> Keyring:
    def seeds(parameters: Parameters) -> Iterator[tuple[int, bytes]]:
        for key_id, path in _key_files(folder, names, parameters):
            yield key_id, keyfiles.read_seed(path, parameters)

    kems = [each for each in KEM_SETS.values() if each.available]
    return Keyring(
        {each: {n: DecapsulationKey(each, seed) for n, seed in seeds(each)} for each in kems},
        {
            each: {n: SigningKey(each, seed) for n, seed in seeds(each)}
            for each in SIGNATURE_SETS.values()
        },
        Recovery.load(folder),
    )


def add(folder: Path, held: int, fresh: bool) -> int:
    """Makes the next generation, after any up to `held` that devices got from a lost site."""
    recovery = Recovery.load(folder)
    newest = max(int(each[2]) for each in map(_KEY_FILE.fullmatch, os.listdir(folder)) if each)
    last = max(newest, min(held, recovery.key_id + GENERATIONS_AHEAD))
    if last >= LAST_KEY_ID:
        raise Error("the site has used its last key id: make a new site")
    while recovery.key_id < last:
        recovery = recovery.advanced() if recovery.key_id < newest else _make_keys(folder, recovery)
    if fresh:
        recovery = Recovery.fresh(recovery.key_id, recovery.restored_s)
        # A running subscriber reads it again only when a key file appears.
        recovery.save(folder)
    recovery = _make_keys(folder, recovery)
    recovery.save(folder)
    return recovery.key_id


def old_files(folder: Path) -> list[Path]:
    """The private keys that have a successor."""
    names = os.listdir(folder)
    return [path for each in keyfiles.SETS for _, path in _key_files(folder, names, each)[:-1]]


def _key_files(folder: Path, names: list[str], parameters: Parameters) -> list[tuple[int, Path]]:
    ours = (m for m in map(_KEY_FILE.fullmatch, names) if m and m[1] == parameters.name)
    if found := sorted((int(each[2]), folder / each[0]) for each in ours):
        return found
    raise Error(
        f"{folder} has no {parameters.name} key that can be read: "
        "check its permissions, or restore it from a backup"
    )


def _make_keys(folder: Path, recovery: Recovery) -> Recovery:
    """Each file appears whole, since a running subscriber hands out a key as soon as it sees it."""
    key_id = recovery.key_id + 1
    for parameters in keyfiles.SETS:
        # A seed needs no library, so the site is ready for an extra that is installed later.
        seed = recovery.next_seed(parameters)
        private = keyfiles.private_pem(parameters, seed)
        _files.replace(folder / f"{parameters.name}.{key_id}.key", private, 0o600)
        if isinstance(parameters, SignatureSet):
            public = keyfiles.public_pem(SigningKey(parameters, seed).public)
        elif parameters.available:
            public = keyfiles.public_pem(DecapsulationKey(parameters, seed).public)
        else:
            continue
        _files.replace(folder / f"{parameters.name}.{key_id}.pub", public, 0o644)
    return recovery.advanced()
