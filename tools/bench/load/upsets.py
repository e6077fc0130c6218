"""The rows in which live devices go on through a storm of handshakes, or a flood."""

import itertools
import json
import multiprocessing
import os
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import frames
from pqmqtt._protocol.crypto import ML_KEM_768
from pqmqtt._subscriber import floods
from tools.bench.load import baselines, devices, traffic
from tools.bench.load.devices import Device, Uplink
from tools.bench.load.figures import Figure, Plan, spread
from tools.bench.load.rates import LARGE_FLEET, warm
from tools.bench.load.stack import Stack, new_site, running
from tools.bench.load.traffic import Handshakes, Steady
from tools.support.paths import ToolError

LIVE = 100
LIVE_PER_SECOND = 200
FLOOD_S = 5
# Over the flood's second half: a few bytes for each frame would exceed it.
_MOST_GROWTH_BYTES = 2e6
_MOST_RUNS = 3
# Live frames fill SQLite's page cache, flood or no flood, so 52 MB of them come first.
_FILLING_PER_SECOND, _FILLING_S = 2000, 10


def _waits(waits_s: Sequence[float]) -> str:
    return f"median {1000 * statistics.median(waits_s):,.1f} ms, worst {1000 * max(waits_s):,.0f}"


def _calm(plan: Plan, fleet: traffic.Fleet) -> list[float]:
    steady = Steady(fleet, LIVE_PER_SECOND)
    steady.run_for(max(0.1, 2 * plan.scale))
    steady.finish()
    return steady.waits_s


def storm(plan: Plan) -> list[Figure]:
    live, many = devices.make(plan.scaled(LIVE), "live"), devices.make(plan.scaled(LARGE_FLEET))
    times_s, bare_s, calm_s, waits_s = [], [], [], []
    retries = resent = peak = 0
    with running(new_site(plan.folder, [*live, *many])) as site:
        fleet, crowd = site.fleet(live), site.fleet(many, live=False)
        site_key = site.site.keyring().newest_kem(ML_KEM_768)[1]
        for _ in range(min(plan.runs, _MOST_RUNS)):
            site.stop()
            site.start()
            Handshakes(fleet, site.site_key).finish()
            calm_s += _calm(plan, fleet)
            steady, handshakes = Steady(fleet, LIVE_PER_SECOND), Handshakes(crowd, site.site_key)
            times_s.append(handshakes.finish(steady))
            steady.finish()
            waits_s += steady.waits_s
            retries, resent = retries + handshakes.retries, resent + steady.resent
            peak = max(peak, site.peak_bytes)
            bare_s.append(len(many) * baselines.handshake_s(site_key, plan.scaled(1000)))
    return [
        Figure(
            f"{len(many):,} handshakes at once after a restart",
            f"all served in {spread(times_s, 's', 1)}, {retries:,} retries, {peak / 1e6:.0f} MB",
            f"their ML-KEM alone: {spread(bare_s, 's', 1)}",
            target="every one served",
            met=all(device.session for device in many),
        ),
        Figure(
            "Live devices' wait for a receipt meanwhile",
            f"{_waits(waits_s)}; {resent:,} resent",
            f"before: {_waits(calm_s)}",
            target="no time-out",
            met=not resent,
        ),
    ]


def _rubbish(flooder: Device, site: Stack) -> list[Uplink]:
    """Equal parts of random bytes, frames of no session, and forged and valid message 1s."""
    hellos = [flooder.hello(site.site_key) for _ in range(64)]
    sealed = frames.HEADER.pack(frames.SEALED, 200)
    payloads = [
        (os.urandom(100), sealed + os.urandom(200), hello[:-16] + bytes(16), hello)
        for hello in hellos
    ]
    return [Uplink(flooder.up, each) for each in itertools.chain(*payloads)]


def _pour_for_ever(broker: Broker, rubbish: list[Uplink], qos: int, stranger: bool) -> None:
    names = (devices.topic(f"x{number}", "up") for number in itertools.count())
    with closing(traffic.connect(broker)) as link:
        uplinks = itertools.cycle(rubbish)
        invented = (Uplink(next(names), each.payload) for each in uplinks)
        for _ in traffic.pour(link, invented if stranger else uplinks, qos):
            link.receive(1)


@contextmanager
def _flooding(site: Stack, rubbish: list[Uplink], qos: int, stranger: bool) -> Iterator[None]:
    process = multiprocessing.get_context("spawn").Process(
        target=_pour_for_ever, args=(site.broker, rubbish, qos, stranger), daemon=True
    )
    process.start()
    try:
        yield
        if not process.is_alive():
            raise ToolError("the flood stopped early: see the error above")
    finally:
        process.kill()
        process.join()


def _rejection_lines(site: Stack) -> list[str]:
    with site.log.open() as lines:
        kinds = ('{"event": "rejected"', '{"event": "suppressed"')
        return [line for line in lines if line.startswith(kinds)]


def flood(plan: Plan) -> list[Figure]:
    live, flooder = devices.make(plan.scaled(LIVE), "live"), Device("flooder")
    with running(new_site(plan.folder, [*live, flooder])) as site:
        fleet, rubbish = warm(site, live), _rubbish(flooder, site)
        filling = Steady(fleet, _FILLING_PER_SECOND)
        filling.run_for(_FILLING_S * plan.scale)
        filling.finish()
        calm_s, calm_bytes = _calm(plan, fleet), site.peak_bytes
        steady, peaks, start = Steady(fleet, LIVE_PER_SECOND), [], time.monotonic()
        for qos in (0, 1):
            for stranger in (False, True):
                with _flooding(site, rubbish, qos, stranger):
                    steady.run_for(1 + FLOOD_S * plan.scale)
            peaks.append(site.peak_bytes)
        steady.finish()
        elapsed_s = time.monotonic() - start
    summary = json.loads(site.log.read_text().splitlines()[-1])
    rejected, lines = sum(summary["rejected"].values()), _rejection_lines(site)
    # Two sources: their bursts, and then an event each and a summary every 10 s.
    most_lines = 2 * floods.SHOWN_BURST + 3 * (1 + int(elapsed_s / 10))
    return [
        Figure(
            f"Others' samples in a flood of {rejected:,} rejected frames",
            f"{fleet.unreceipted} lost of {len(steady.waits_s):,}, {steady.resent:,} resent; "
            f"wait {_waits(steady.waits_s)}",
            f"before: {_waits(calm_s)}",
            target="none lost",
            met=not fleet.unreceipted,
        ),
        Figure(
            "Peak memory, halfway and at the flood's end",
            f"{peaks[0] / 1e6:.1f} and {peaks[1] / 1e6:.1f} MB",
            f"before: {calm_bytes / 1e6:.1f} MB",
            target=f"bounded: within {_MOST_GROWTH_BYTES / 1e6:.0f} MB",
            met=peaks[1] - peaks[0] < _MOST_GROWTH_BYTES,
        ),
        Figure(
            "The flood's log",
            f"{len(lines):,} lines, {sum(map(len, lines)) / 1000:,.0f} kB",
            f"a line for each: {rejected:,}",
            target=f"bounded: {most_lines:,} lines",
            met=len(lines) <= most_lines,
        ),
    ]
