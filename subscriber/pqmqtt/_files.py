"""Reads small files as editors and shells save them, and writes files that must not be lost."""

import fcntl
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import charset_normalizer

from pqmqtt import _interrupts
from pqmqtt._errors import Error

_LARGEST = 1 << 20

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


class Text(NamedTuple):
    """`wide` text had NULs between its letters, as UTF-16 without its mark does."""

    text: str
    encoding: str
    wide: bool

    def is_guess(self, part: str) -> bool:
        """Whether this part of the text may not be what its author typed."""
        return self.wide or (self.encoding == "cp1252" and not part.isascii())


def read(path: Path, what: str, largest: int = _LARGEST) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(largest + 1)
    except FileNotFoundError:
        raise Error(f"there is no {what} at {path}: check the path") from None
    except OSError as error:
        raise Error(f"cannot read the {what} {path} ({error.strerror}): check the path") from None
    if len(data) > largest:
        raise Error(f"{path} is too large to be a {what}: check the path")
    return data


def as_text(data: bytes) -> Text | None:
    """The text with Unix line ends, or None if the bytes are not text."""
    # A good password looks like noise, and would lose to a wrong encoding that reads better. With
    # a sample of one byte and no threshold, only a mark and the validity of the bytes count.
    found = charset_normalizer.from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    # A crash can leave a run of NULs in place of a file's lines.
    if found is None or "\0\0" in (raw := str(found)):
        return None
    # DOS tools end a file with Ctrl-Z, and joined files have marks in the middle.
    text = raw.replace("\0", "").removesuffix("\x1a").replace("\ufeff", "")
    return Text(text.replace("\r\n", "\n").replace("\r", "\n"), found.encoding, "\0" in raw)


def decode(data: bytes) -> str | None:
    """For text in which a wrong guess shows by itself."""
    return found.text if (found := as_text(data)) else None


@_interrupts.raised()
def write_new(path: Path, data: bytes, mode: int) -> None:
    """Never overwrites, leaves nothing if it fails, and has reached the disk when it returns."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except FileExistsError:
        raise _exists(path) from None
    except OSError as error:
        raise Error(f"cannot create {path} ({error.strerror}): check its folder") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        sync_folder(path.parent)
    except BaseException as error:
        path.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise Error(f"cannot write {path} ({error.strerror}): check the disk") from None
        raise


@_interrupts.raised()
def replace(path: Path, data: bytes, mode: int) -> None:
    """Readers see the old file or the new, whole. An old one passes on its owner and its mode."""
    path = path.resolve()
    draft = _draft_of(path)
    try:
        write_new(draft, data, mode)
        if path.exists():
            old = path.stat()
            os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(old.st_mode)
        draft.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        raise Error(f"cannot replace {path} ({error.strerror}): check its owner") from None
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def drafted(path: Path, mode: int) -> Iterator[IO[bytes]]:
    """A new file of any size, which appears whole when the block ends, or not at all."""
    if os.path.lexists(path):
        raise _exists(path)
    draft = _draft_of(path)
    with _interrupts.raised():
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if os.path.lexists(path):
                raise _exists(path)
            draft.rename(path)
            sync_folder(path.parent)
        except OSError as error:
            why = error.strerror
            raise Error(f"cannot write {path} ({why}): check its folder and disk") from None
        finally:
            with suppress(OSError):
                draft.unlink()


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}")


def _exists(path: Path) -> Error:
    return Error(f"{path} exists, and is never overwritten: move it away first")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """For a change of several files, which a signal to stop leaves the chance to undo."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with _interrupts.raised():
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
    finally:
        os.close(descriptor)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
