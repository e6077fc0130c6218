"""Carries the unit costs on PostgreSQL to a million devices. Nothing here is measured."""

import math
from typing import NamedTuple

from pqmqtt._protocol.settings import DEFAULTS
from pqmqtt._protocol.shares import SHARES
from tools.bench.load.rates import BATCH
from tools.bench.load.units import BATCHED, HANDSHAKE, PROBE, SINGLE, Units
from tools.support.markdown import table

DEVICES = 1_000_000
# Assumptions, which docs/results/load.md states.
BUSY = 0.5
CONNECTIONS_A_BROKER = 50_000

_DAY_S = 86_400


class Habit(NamedTuple):
    label: str
    frame: str
    frame_every_s: float
    probe_every_s: float


HABITS = (
    Habit("a sample every 10 minutes, probes as often", SINGLE, 600, 600),
    Habit("a sample a minute", SINGLE, 60, DEFAULTS["probe_interval_s"]),
    Habit(f"a sample a second, {BATCH} a frame", BATCHED, BATCH, DEFAULTS["probe_interval_s"]),
)


def needs(units: Units, habit: Habit) -> dict[str, int]:
    costs = units.costs["PostgreSQL"]
    rates = {
        habit.frame: DEVICES / habit.frame_every_s,
        PROBE: DEVICES / habit.probe_every_s,
        HANDSHAKE: DEVICES / DEFAULTS["session_age_s"],
    }

    def each_second(field: str) -> float:
        return float(sum(rate * getattr(costs[what], field) for what, rate in rates.items()))

    subscribers = math.ceil(each_second("wall_s") / BUSY)
    # A site has one broker, and one Mosquitto uses one core.
    sites = math.ceil(
        max(
            DEVICES / CONNECTIONS_A_BROKER,
            each_second("broker_s") / BUSY,
            subscribers / SHARES,
        )
    )
    subscribers = sites * math.ceil(subscribers / sites)
    stored = rates[habit.frame] * costs[habit.frame].stored_bytes
    return {
        "Frames with samples, a second": round(rates[habit.frame]),
        "Probes and handshakes, a second": round(rates[PROBE] + rates[HANDSHAKE]),
        "Sites, each with one broker": sites,
        "A broker's memory for connections, MB": round(
            DEVICES / sites * units.connection_bytes / 1e6
        ),
        "Subscribers, without spares": subscribers,
        "A subscriber's memory for devices, MB": round(
            DEVICES / subscribers * units.device_bytes / 1e6
        ),
        "PostgreSQL cores in all": math.ceil(each_second("database_s") / BUSY),
        "Database growth, GB a day": round(stored * _DAY_S / 1e9),
        "MQTT on each side of the brokers, Mbit/s": round(each_second("wire_bytes") * 8 / 1e6),
        "Seconds for every handshake after a restart": math.ceil(
            DEVICES / subscribers * costs[HANDSHAKE].wall_s
        ),
    }


def as_table(units: Units) -> str:
    columns = [needs(units, habit) for habit in HABITS]
    rows = [[what, *(column[what] for column in columns)] for what in columns[0]]
    return table(["modelled", *(habit.label for habit in HABITS)], rows, 1)
