"""The unit costs from which docs/results/load.md models a larger fleet."""

import statistics
from contextlib import ExitStack, closing
from typing import NamedTuple

import psutil

from pqmqtt._lab.wire import mqtt_bytes
from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import body, frames
from pqmqtt._site.folder import DATABASE
from pqmqtt._store.address import Address
from tools.bench.load import devices, traffic
from tools.bench.load.devices import Device, Uplink, in_turn, prepare
from tools.bench.load.figures import Plan
from tools.bench.load.rates import BATCH, BATCHES, FLEET, FRAMES, warm
from tools.bench.load.stack import Stack, cpu_s, mosquitto, new_site, running
from tools.support.markdown import table
from tools.support.postgres import Postgres

PROBE, HANDSHAKE = "probe", "handshake"
SINGLE, BATCHED = "frame with one sample", f"frame with {BATCH} samples"

_GROWN_FLEET = 4000
# Under the usual limit of 1,024 open files.
_CONNECTIONS = 800
_LONE_PER_SECOND = 50


class Cost(NamedTuple):
    """Of one piece of work. `database_s` is the server's CPU, and the bytes are MQTT's."""

    wall_s: float
    subscriber_s: float
    database_s: float
    broker_s: float
    stored_bytes: float
    wire_bytes: int


class Units(NamedTuple):
    """`idle_s` is a lone frame's wait for its receipt. The sizes are resident memory."""

    costs: dict[str, dict[str, Cost]]
    idle_s: dict[str, float]
    device_bytes: float
    connection_bytes: float


def _wire_bytes(device: Device, qos: int, up: int, down: int) -> int:
    return sum(mqtt_bytes(device.up, up, qos)) + mqtt_bytes(device.down, down, 0)[0]


def _stored_bytes(site: Stack, server: Postgres | None) -> int:
    with site.site.open_store() as store:
        if server:
            return int(store.db.value("SELECT pg_database_size(current_database())"))
        store.db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    return (site.site.folder / DATABASE).stat().st_size


def _costs(plan: Plan, server: Postgres | None) -> tuple[dict[str, Cost], float]:
    members = devices.make(plan.scaled(FLEET))
    first, address = members[0], Address.parse(server.new_database()) if server else None
    costs = {}
    with running(new_site(plan.folder, members, address)) as site:
        fleet = warm(site, members)

        def spent() -> list[float]:
            server_s = cpu_s(server.pid) if server else 0
            used = cpu_s(site.process.pid), server_s, cpu_s(site.server.pid)
            return [*used, _stored_bytes(site, server)]

        def note(what: str, count: int, wall_s: float, before: list[float], wire: int) -> None:
            cpu, database, broker, stored = (
                (late - early) / count for late, early in zip(spent(), before, strict=True)
            )
            costs[what] = Cost(wall_s / count, cpu, database, broker, max(0, stored), wire)

        receipt = len(first.seal(frames.plain(body.receipt_bodies([(0, 0)])[0])))
        for what, count, batch in (SINGLE, 2 * FRAMES, 1), (BATCHED, 2 * BATCHES, BATCH):
            uplinks, before = prepare(members, plan.scaled(count), batch), spent()
            wire = _wire_bytes(first, 1, len(uplinks[0].payload), receipt)
            note(what, len(uplinks), fleet.blast(uplinks), before, wire)

        reply = len(first.seal(frames.plain(body.reply_body(body.Reply(0, 0, 0)))))
        senders = in_turn(members, plan.scaled(2 * FRAMES))
        uplinks, before = [Uplink(d.up, d.seal(d.probe())) for d in senders], spent()
        probe_bytes = _wire_bytes(first, 0, len(uplinks[0].payload), reply)
        note(PROBE, len(uplinks), fleet.blast(uplinks, probes=True), before, probe_bytes)

        wall_s, before = 0.0, spent()
        for _ in range(plan.runs):
            wall_s += (handshakes := traffic.Handshakes(fleet, site.site_key)).finish()
        wire = _wire_bytes(first, 0, *handshakes.sizes) + probe_bytes
        note(HANDSHAKE, plan.runs * len(members), wall_s, before, wire)

        steady = traffic.Steady(fleet, _LONE_PER_SECOND)
        steady.run_for(max(0.1, 3 * plan.scale))
        steady.finish()
    return costs, statistics.median(steady.waits_s)


def _resident(pid: int) -> int:
    return int(psutil.Process(pid).memory_info().rss)


def _device_bytes(plan: Plan) -> float:
    """Groups join one by one, so that the growth holds no storm's buffers."""
    members, group = devices.make(plan.scaled(_GROWN_FLEET)), plan.scaled(FLEET // 2)
    sizes = []
    with running(new_site(plan.folder, members)) as site:
        for start in range(0, len(members), group):
            warm(site, members[start : start + group])
            sizes.append(_resident(site.process.pid))
    return (sizes[-1] - sizes[0]) / (len(members) - group)


def _connection_bytes(plan: Plan) -> float:
    count = plan.scaled(_CONNECTIONS)
    with mosquitto() as server, ExitStack() as links:
        broker, before = Broker(server.host, server.port), _resident(server.pid)
        for number in range(count):
            link = traffic.connect(broker, [devices.topic(f"d{number}", "down")])
            links.enter_context(closing(link))
        return (_resident(server.pid) - before) / count


def measure(plan: Plan) -> Units:
    results = {"SQLite": _costs(plan, None)}
    with Postgres(durable=True) as server:
        results["PostgreSQL"] = _costs(plan, server)
    return Units(
        {name: costs for name, (costs, _) in results.items()},
        {name: idle_s for name, (_, idle_s) in results.items()},
        _device_bytes(plan),
        _connection_bytes(plan),
    )


def as_table(units: Units) -> str:
    rows = [
        [what, name, *(round(1e6 * s) for s in cost[:4]), round(cost.stored_bytes), cost.wire_bytes]
        for name, costs in units.costs.items()
        for what, cost in costs.items()
    ]
    times = ["wall µs", "subscriber CPU µs", "database CPU µs", "broker CPU µs"]
    idle = " and ".join(f"{1000 * s:.1f} ms on {name}" for name, s in units.idle_s.items())
    return (
        table(["work", "store", *times, "bytes stored", "MQTT bytes"], rows, 2)
        + f"\n\nA live device takes {units.device_bytes / 1000:.1f} kB in the subscriber, "
        f"and its connection {units.connection_bytes / 1000:.1f} kB in Mosquitto.\n"
        f"From an idle subscriber, a frame's receipt takes a median of {idle}."
    )
