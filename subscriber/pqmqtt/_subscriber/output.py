"""What a commit gives out."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from pqmqtt._subscriber.events import Delivery, Event
from pqmqtt._subscriber.floods import Tally


class Downlink(NamedTuple):
    """To be published at QoS 0."""

    topic: str
    payload: bytes


@dataclass
class Output:
    """`rejections` counts them all, while in a flood `events` holds only the first."""

    events: list[Event]
    downlinks: list[Downlink] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    rejections: Tally = field(default_factory=Counter)
