"""Network settings that fit in an image, but that a device is unlikely to be able to use.

None is refused, since a board on the serial link ignores them all. No message holds a password.
"""

import ipaddress
import re
import unicodedata
from collections.abc import Iterator

_NUMERIC = re.compile(r"(0x[0-9a-f]+|[0-9]+)(\.(0x[0-9a-f]+|[0-9]*))*")
_NOT_IN_A_NAME = re.compile(r"[^0-9a-z._-]")
_TLS_PORT = 8883
# IEEE 802.11, annex J.4: a passphrase has 8 to 63 characters, and 64 hex digits are the key itself.
_WPA = re.compile(rb".{8,63}|[0-9A-Fa-f]{64}", re.DOTALL)


def _named(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '').lower()}".strip()


def broker(host: str, port: int, *, wifi: bool) -> Iterator[str]:
    """`wifi` is for a board that connects by itself, and not for a Linux publisher."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        address = None
        if odd := _NOT_IN_A_NAME.search(host):
            yield f"the broker's name holds {_named(odd[0])}: type it again, in plain ASCII"
        elif _NUMERIC.fullmatch(host):
            yield (
                f"the broker's address {host} may be misread, or not read at all: "
                "write four numbers from 0 to 255, with no leading zeros"
            )
        elif not all(0 < len(label) < 64 for label in host.removesuffix(".").split(".")):
            yield f"the broker's name {host} has an empty or overlong part: check its dots"
    if wifi and address and address.version == 6:
        yield "a board has no IPv6: give the broker's IPv4 address, or its name"
    elif wifi and (
        address.is_loopback or address.is_unspecified if address else host == "localhost"
    ):
        yield f"to a real board, {host} is the board itself: give the broker's address on the LAN"
    if port == _TLS_PORT:
        yield f"port {port} is usually for TLS, which devices lack: give the broker's plain port"


def wifi(ssid: str, password: str | None) -> Iterator[str]:
    if password is not None and not _WPA.fullmatch(password.encode(errors="replace")):
        yield f"WPA takes a password of 8 to 63 characters, or 64 hex digits: check that of {ssid}"
    yield from unseen("Wi-Fi name", ssid)
    yield from unseen("Wi-Fi password", password)


def unseen(what: str, text: str | None) -> Iterator[str]:
    """Copying from a web page or a document brings these along."""
    if any(not each.isprintable() for each in text or ""):
        yield f"the {what} holds an invisible character, or an unusual space: type it again"
