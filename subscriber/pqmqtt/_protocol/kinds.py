"""The built-in kinds of reading, by tag. A new one is a row here, with a tag up to 0x3F."""

from collections.abc import Mapping
from typing import NamedTuple


class Kind(NamedTuple):
    """The two classes are Home Assistant's, and `device_class` must allow the unit.

    `decimals` is for a unit that it would show too coarsely, as it does volts for a battery and
    kilopascals for the weather.

    Republished topics and unique ids hold the tag in hex, unless `named_in_topics`. Leave that off
    in a new row: the tag may be in use already, and its topics would move.
    """

    name: str
    unit: str = ""
    device_class: str | None = None
    decimals: int | None = None
    named_in_topics: bool = False
    state_class: str = "measurement"


Kinds = Mapping[int, Kind]

KINDS = {
    0x10: Kind("temperature", "°C", "temperature", named_in_topics=True),
    0x11: Kind("humidity", "%", "humidity", named_in_topics=True),
    0x12: Kind("pressure", "kPa", "pressure", decimals=2, named_in_topics=True),
    0x13: Kind("voltage", "V", "voltage", decimals=2, named_in_topics=True),
}


def kind_of(kinds: Kinds, tag: int) -> Kind:
    """One that nobody has named goes by its tag."""
    return kinds.get(tag) or Kind(f"0x{tag:02x}")


def title(kinds: Kinds, tag: int, channel: int) -> str:
    """For people, who need the index only from the second sensor on."""
    return kind_of(kinds, tag).name + (f" {channel}" if channel else "")
