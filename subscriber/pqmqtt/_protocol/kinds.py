"""The built-in kinds of reading, by tag. A new one is a row here, with a tag up to 0x3F."""

from collections.abc import Mapping
from typing import NamedTuple


class Kind(NamedTuple):
    """A site's own kinds have a name and a unit alone.

    `device_class` is Home Assistant's, and must allow the unit. `decimals` is for a unit that it
    would show too coarsely, as it does volts for a battery and kilopascals for the weather.

    Republished topics and unique ids hold the tag in hex, unless `named_in_topics`. Leave that off
    in a new row: the tag may be in use already, and its topics would move.
    """

    name: str
    unit: str = ""
    device_class: str | None = None
    decimals: int | None = None
    named_in_topics: bool = False


Kinds = Mapping[int, Kind]

KINDS = {
    0x10: Kind("temperature", "°C", "temperature", named_in_topics=True),
    0x11: Kind("humidity", "%", "humidity", named_in_topics=True),
    0x12: Kind("pressure", "kPa", "pressure", decimals=2, named_in_topics=True),
    0x13: Kind("voltage", "V", "voltage", decimals=2, named_in_topics=True),
}
