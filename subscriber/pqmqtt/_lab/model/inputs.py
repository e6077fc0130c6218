"""Every number that the models take, with its range and the source of its default."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

from pqmqtt._lab.comparison import Scheme
from pqmqtt._protocol.settings import DEFAULTS


class About(NamedTuple):
    """An input that is not `whole` takes thousandths."""

    meaning: str
    least: float
    most: int
    source: str
    whole: bool


def _input(default: float, meaning: str, least: float, most: int, source: str) -> Any:
    about = About(meaning, least, most, source, isinstance(default, int))
    return field(default=default, metadata={"about": about})


_PAPER = "Siddharth, section 5.1"
_RADIO = "IEEE 802.15.4 at 2.4 GHz"
_MOTE = "TI's CC2538 datasheet"
_DEVICE = "a device's default"
_CHOSEN = "chosen"


@dataclass(frozen=True)
class Inputs:
    mtu: int = _input(127, "bytes in a link frame", 8, 65_535, _RADIO)
    link_header: int = _input(
        30, "of those, bytes of headers", 0, 1000, "RFC 4944: 25 for the MAC, 5 for a fragment"
    )
    packet_header: int = _input(40, "bytes added to each MQTT message", 0, 1000, "TCP and IPv4")
    link_rate: float = _input(250.0, "kbit/s", 0.1, 10**6, _RADIO)
    link_gap: float = _input(
        2.2, "ms around each transmission", 0, 60_000, "802.15.4's back-off, preamble and ACK"
    )
    hops: int = _input(4, "hops to the broker", 1, 32, f"{_PAPER}: five motes in a chain")
    loss: float = _input(10.0, "percent of transmissions lost", 0, 100, _CHOSEN)
    retries: int = _input(3, "of a link frame, on each hop", 0, 15, "802.15.4's default")
    timeout: float = _input(
        DEFAULTS["timeout_ms"] / 1000,
        "seconds that a device waits for an answer",
        0.01,
        600,
        _DEVICE,
    )
    attempts: int = _input(5, "after which an exchange counts as failed", 1, 20, _CHOSEN)
    trials: int = _input(2000, "simulated for each figure", 20, 100_000, _CHOSEN)
    seed: int = _input(1, "of the simulation", 0, 2**31 - 1, _CHOSEN)

    payload: int = _input(100, "bytes of data in a sample", 1, 8192, _PAPER)
    interval: float = _input(60.0, "seconds between samples", 0.001, 10**6, _PAPER)
    qos: int = _input(DEFAULTS["qos"], "MQTT's QoS for samples", 0, 2, _DEVICE)
    probe_interval: int = _input(
        DEFAULTS["probe_interval_s"], "seconds between clock probes", 1, 65_535, _DEVICE
    )
    keepalive: int = _input(
        DEFAULTS["keepalive_s"], "seconds between MQTT pings", 1, 65_535, _DEVICE
    )
    session_age: int = _input(
        DEFAULTS["session_age_s"], "seconds between handshakes", 1, 86_400, _DEVICE
    )

    battery: float = _input(100.0, "mAh", 0.001, 10**6, _PAPER)
    voltage: float = _input(3.3, "volts", 0.1, 60, "Chhetri's model of the RP2040")
    clock: float = _input(125.0, "MHz", 0.001, 10_000, "the RP2040's default")
    cpi: float = _input(
        1.0, "cycles for an instruction, where those were counted", 0.1, 100, "a lower bound"
    )
    cpu_current: float = _input(
        24.0, "mA while computing", 0.001, 10_000, "Chhetri's model of the RP2040"
    )
    tx_current: float = _input(24.0, "mA while sending", 0.001, 10_000, f"{_MOTE}, at 0 dBm")
    rx_current: float = _input(20.0, "mA while receiving or listening", 0.001, 10_000, _MOTE)
    idle_current: float = _input(1.3, "µA at all other times", 0, 10**7, f"{_MOTE}, power mode 2")

    @classmethod
    def of(cls, chip: str, given: dict[str, Any]) -> Self:
        return cls(**{name: value for name, (value, _) in BY_CHIP.get(chip, {}).items()} | given)

    def seconds(self, scheme: Scheme, *operations: str) -> float:
        cycles = sum(map(scheme.mean, operations)) * (1 if scheme.unit == "cycles" else self.cpi)
        return cycles / self.clock / 1e6


ABOUT: dict[str, About] = {each.name: each.metadata["about"] for each in fields(Inputs)}
# The defaults that another chip has, each with its source.
BY_CHIP: dict[str, dict[str, tuple[Any, str]]] = {
    "cortex-m4": {
        "clock": (120.0, "Siddharth, section 3.1"),
        "cpu_current": (13.5, "Siddharth's table 1: energy over time, at 3.3 V"),
    }
}
# Settings for a device on a battery.
RARE_UPKEEP: dict[str, Any] = {"probe_interval": 3600, "keepalive": 3600, "session_age": 86_400}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
