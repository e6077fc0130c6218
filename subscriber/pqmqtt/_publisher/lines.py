"""A line of input as readings, in the form that docs/guide/gateway.md describes."""

import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal

from pqmqtt._errors import Error
from pqmqtt._protocol import body
from pqmqtt._protocol.kinds import KINDS

LONGEST = 4095

_MOST_BYTES = 950
_OPAQUE = 0x7F
_TAGS = {kind.name: tag for tag, kind in KINDS.items()}
_BYTE = re.compile(r"0x[0-9a-f]+|[0-9]+")
_NUMBER = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:e([-+]?[0-9]+))?")
_NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity)")
# Any larger exponent gives the same result, since a line has fewer digits than this.
_MOST_EXPONENT = 10_000
_EXACT = Context(prec=2 * LONGEST, rounding=ROUND_HALF_UP)


def parse(line: bytes, complain: Callable[[str], None]) -> bytes:
    """Empty for a line that holds no reading. `complain` hears of readings that it leaves out."""
    if len(line) > LONGEST:
        raise Error(f"the line is over {LONGEST} bytes: split it")
    readings: list[bytes] = []
    failed: list[str] = []
    seen = set()
    for word in re.findall(r"[^ \t]+", line.decode("utf-8-sig", "replace").lower()):
        if word.startswith("#"):
            break
        name, equals, value = word.partition("=")
        if not equals:
            raise Error("a reading has no value: write NAME=VALUE with no spaces, in UTF-8")
        if name == "opaque":
            if not re.fullmatch(r"([0-9a-f]{2})*", value):
                raise Error("opaque bytes are not valid: write pairs of hex digits")
            readings.append(body.tlv(_OPAQUE, bytes.fromhex(value)))
            continue
        key = _name(name)
        if (millionths := _millionths(value)) is None:
            failed.append(name)
            continue
        if key in seen:
            raise Error("a reading is there twice: give each an index, as in voltage.1")
        seen.add(key)
        readings.append(body.number(*key, millionths))
    if len(data := b"".join(readings)) > _MOST_BYTES:
        raise Error(f"the readings are over {_MOST_BYTES} bytes: split them over several lines")
    if failed:
        complain(f"left out as nan, infinite or too large: {', '.join(failed)}; check the sensor")
    return data


def _byte(text: str) -> int:
    return int(text, 16 if text.startswith("0x") else 10) if _BYTE.fullmatch(text) else -1


def _name(name: str) -> tuple[int, int]:
    kind, dot, suffix = name.partition(".")
    tag, index = _TAGS.get(kind, _byte(kind)), _byte(suffix) if dot else 0
    if (kind not in _TAGS and tag not in body.USER_TAGS) or not 0 <= index <= 255:
        raise Error(
            f"a name is not known: write {', '.join(_TAGS)} or 0x40 to 0x5f, "
            "perhaps with an index from .0 to .255; or opaque"
        )
    return tag, index


def _millionths(text: str) -> int | None:
    """None for a number that no sample can hold."""
    if _NOT_FINITE.fullmatch(text):
        return None
    if not (match := _NUMBER.fullmatch(text)):
        raise Error("a value is not valid: write a decimal number such as -21.5 or 5e-05")
    exponent = max(-_MOST_EXPONENT, min(int(match[2] or 0), _MOST_EXPONENT))
    value = _EXACT.to_integral_value(_EXACT.scaleb(Decimal(match[1]), 6 + exponent))
    return int(value) if value.copy_abs() < 1 << 63 else None
