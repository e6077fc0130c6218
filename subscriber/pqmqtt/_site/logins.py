"""The site's Mosquitto password file and ACL. Lines about other logins are left as they are."""

import base64
import hashlib
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pqmqtt import _files
from pqmqtt._errors import Error
from pqmqtt._protocol.shares import SHARES
from pqmqtt._site.folder import Site

FOLDER = "mosquitto"
# No device name holds a dot.
SUBSCRIBER = "pqmqtt.subscriber"

_SUBSCRIBER_PASSWORD = "subscriber.password"
# The only numbers that every Mosquitto 2 reads. The passwords are random, and need no stretching.
_SALT_BYTES = 12
_ITERATIONS = 101
_USER_LINE = re.compile(r"^(?=[ \t]*user[ \t])", re.MULTILINE)


def new_password() -> str:
    return secrets.token_hex(16)


def of_share(user: str, share: int) -> str:
    """The deployed broker allows a login one connection, so ours has a numbered one a share."""
    return f"{user}.{share}" if share and user.endswith(".subscriber") else user


_SUBSCRIBERS = tuple(of_share(SUBSCRIBER, share) for share in range(SHARES))


def subscriber_password(site: Site) -> str | None:
    path = site.folder / FOLDER / _SUBSCRIBER_PASSWORD
    return _read(path).strip() or None


@contextmanager
def changed(site: Site, logins: Mapping[str, str | None]) -> Iterator[None]:
    """Sets passwords, or with None removes logins, and undoes it if the block fails.

    The caller holds Site.locked().
    """
    folder = site.folder / FOLDER
    folder.mkdir(mode=0o700, exist_ok=True)
    passwords, acl = _read(folder / "passwords"), _read(folder / "acl")
    new = {}
    if (own := subscriber_password(site)) is None:
        new[_SUBSCRIBER_PASSWORD] = (own := new_password()) + "\n"
    logins = {**dict.fromkeys(_SUBSCRIBERS, own), **logins}
    new["passwords"] = _passwords(passwords, logins)
    new["acl"] = _acl(acl, logins, site.config.prefix)
    with ExitStack() as undo:
        for name, text in new.items():
            path = folder / name
            before = path.read_bytes() if path.exists() else None
            _files.replace(path, text.encode(errors="surrogateescape"), 0o600)
            if before is None:
                undo.callback(path.unlink)
            else:
                undo.callback(_files.replace, path, before, 0o600)
        yield
        undo.pop_all()


def _read(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8", errors="surrogateescape")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise Error(f"cannot read {path} ({error.strerror}): check its permissions") from None
    return text if text.endswith("\n") or not text else f"{text}\n"


def _hash(password: str) -> str:
    salt = os.urandom(_SALT_BYTES)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _ITERATIONS)
    return f"$7${_ITERATIONS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"


def _passwords(text: str, logins: Mapping[str, str | None]) -> str:
    kept = [line for line in text.splitlines(True) if line.partition(":")[0] not in logins]
    return "".join(kept + [f"{name}:{_hash(word)}\n" for name, word in logins.items() if word])


def _acl(text: str, logins: Mapping[str, str | None], prefix: str) -> str:
    blocks = []
    for block in _USER_LINE.split(text):
        words = block.partition("\n")[0].split(maxsplit=1)
        if words[:1] != ["user"] or words[-1].strip() not in logins:
            blocks.append(block)
        else:
            # A pattern stands among one login's lines, but applies to all.
            blocks += re.findall(r"^[ \t]*pattern[ \t].*\n", block, re.MULTILINE)
    for name in (name for name, password in logins.items() if password):
        ours = name in _SUBSCRIBERS
        level, up, down = ("+", "read", "write") if ours else (name, "write", "read")
        rights = ((up, "up"), (up, "status"), (down, "down"))
        lines = "".join(f"topic {right} {prefix}/{level}/{leaf}\n" for right, leaf in rights)
        blocks.append(f"user {name}\n{lines}\n")
    return "".join(blocks)
