"""How a device samples and sends. A new setting is a row here.

Each row gives a field of the image and of the command `set`, an option of `provision` and `send`,
a column of `provision --csv`, and a value that `provision --replace` keeps.
"""

from dataclasses import dataclass
from decimal import Decimal

_U16, _U32 = 0xFFFF, 0xFFFF_FFFF


@dataclass(frozen=True)
class Setting:
    """A number of `size` bytes. People give seconds for one whose name ends in _ms or _s.

    `words` stand for 0, 1 and so on, and `usual` says in the help what the default means.
    """

    name: str
    tag: int
    size: int
    least: int
    most: int
    default: int
    option: str
    help: str
    words: tuple[str, ...] = ()
    usual: str = ""

    @property
    def column(self) -> str:
        return self.option.removeprefix("--").replace("-", "_")

    @property
    def is_duration(self) -> bool:
        return self.name.endswith(("_ms", "_s"))

    @property
    def scale(self) -> int:
        """The number that the device gets when the option is 1."""
        return 1000 if self.name.endswith("_ms") else 1

    def as_typed(self, number: int) -> str:
        return self.words[number] if self.words else str(Decimal(number) / self.scale)


# fmt: off
_ROWS = (
    #       name                 tag   size  least  most     default  option, and its help
    Setting("qos",               0x10, 1,    0,     2,       1,       "--qos",
            "the QoS of frames with samples"),
    Setting("interval_ms",       0x12, 4,    1,     _U32,    1000,    "--interval",
            "time between samples"),
    Setting("batch",             0x13, 2,    1,     _U16,    1,       "--batch",
            "send when this many samples wait"),
    Setting("batch_age_ms",      0x14, 4,    0,     _U32,    10_000,  "--batch-age",
            "or when the oldest has waited this long"),
    Setting("batch_max",         0x15, 2,    1,     _U16,    _U16,    "--batch-max",
            "most samples in a frame", usual="all that fit"),
    Setting("sign_later",        0x16, 2,    1,     _U16,    50,      "--sign-later",
            "in sign-later, sign when this many wait"),
    Setting("sign_later_age_ms", 0x17, 4,    0,     _U32,    60_000,  "--sign-later-age",
            "or when the oldest is this old"),
    Setting("timeout_ms",        0x18, 4,    10,    600_000, 5000,    "--timeout",
            "wait for an answer"),
    Setting("session_age_s",     0x19, 4,    1,     86_400,  3600,    "--session-age",
            "renew a session after this long"),
    Setting("keepalive_s",       0x1A, 2,    1,     _U16,    30,      "--keepalive",
            "the MQTT keep-alive"),
    Setting("probe_interval_s",  0x1C, 2,    1,     _U16,    30,      "--probe-interval",
            "time between clock probes"),
    Setting("refuse_when_full",  0x1B, 1,    0,     1,       0,       "--when-full",
            "a full outbox is to drop-oldest, or refuse readings",
            words=("drop-oldest", "refuse"), usual="the first"),
)
# fmt: on

SETTINGS = {each.name: each for each in _ROWS}
DEFAULTS = {each.name: each.default for each in _ROWS}
