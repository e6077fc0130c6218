"""The rows about speed. Runs alternate with the baseline's, so that both meet the same noise."""

import shutil
import time
from collections.abc import Sequence

from pqmqtt._protocol import body
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.receiver import Accepted, Evidence
from pqmqtt._site.folder import Site
from tools.bench.load import baselines, devices, stack
from tools.bench.load.devices import Device, prepare
from tools.bench.load.figures import Figure, Plan, compared, spread
from tools.bench.load.stack import Stack, new_site, running
from tools.bench.load.traffic import Fleet
from tools.support import hostbuild

FLEET = 1000
LARGE_FLEET = 10_000
FRAMES = 15_000
BATCH = 50
BATCHES = 3000
STORED = 1_000_000, 10_000_000

_MOST_BYTES = 300e6
_LONGEST_S = 1


def warm(site: Stack, members: Sequence[Device]) -> Fleet:
    """A fleet with sessions, each of whose keys has been used once."""
    fleet = site.fleet(members)
    fleet.blast(prepare(members, len(members)))
    return fleet


def _rate(fleet: Fleet, count: int, batch: int = 1) -> float:
    """Samples a second."""
    return count * batch / fleet.blast(prepare(fleet.devices, count, batch))


def frames(plan: Plan) -> list[Figure]:
    members, count = devices.make(plan.scaled(FLEET)), plan.scaled(FRAMES)
    ours, paho, link, bare = [], [], [], []
    with running(new_site(plan.folder, members)) as site:
        fleet = warm(site, members)
        for _ in range(plan.runs):
            uplinks = prepare(members, count)
            ours.append(count / fleet.blast(uplinks))
            paho.append(1 / baselines.receiving_s("paho", uplinks))
            link.append(1 / baselines.receiving_s("link", uplinks))
            bare.append(1 / baselines.verification_s(members, count // 2))
    name = "Frames a second"
    return [
        compared(name, ours, ("bare paho client", paho), least=0.6),
        compared(name, ours, ("bare verification", bare), least=0.25),
        compared(f"{name} that its layer on paho alone receives", link, ("bare paho client", paho)),
    ]


def batches(plan: Plan) -> list[Figure]:
    members = devices.make(plan.scaled(FLEET))
    single, batched = [], []
    with running(new_site(plan.folder, members)) as site:
        fleet = warm(site, members)
        for _ in range(plan.runs):
            single.append(_rate(fleet, plan.scaled(FRAMES)))
            batched.append(_rate(fleet, plan.scaled(BATCHES), BATCH))
    name = f"Samples a second in batches of {BATCH}"
    return [compared(name, batched, ("one a frame", single), least=10)]


def _alternate(plan: Plan, *pairs: tuple[Stack, Sequence[Device]]) -> list[tuple[float, ...]]:
    fleets = [warm(site, members) for site, members in pairs]
    runs = [[_rate(fleet, plan.scaled(FRAMES)) for fleet in fleets] for _ in range(plan.runs)]
    return list(zip(*runs, strict=True))


def sessions(plan: Plan) -> list[Figure]:
    few, many = devices.make(plan.scaled(FLEET)), devices.make(plan.scaled(LARGE_FLEET))
    with (
        running(new_site(plan.folder, few)) as small,
        running(new_site(plan.folder, many)) as large,
    ):
        base, ours = _alternate(plan, (small, few), (large, many))
        base_bytes, peak = small.peak_bytes, large.peak_bytes
    label, name = f"{len(few):,} sessions", f"with {len(many):,} sessions"
    return [
        Figure(
            f"Peak memory {name}",
            f"{peak / 1e6:,.0f} MB",
            f"{label}: {base_bytes / 1e6:,.0f} MB",
            target=f"under {_MOST_BYTES / 1e6:.0f} MB",
            met=peak < _MOST_BYTES,
        ),
        compared(
            f"Time for a frame {name}",
            [1e6 / each for each in ours],
            (label, [1e6 / each for each in base]),
            unit="µs",
            most=1.2,
        ),
    ]


def _fill(site: Site, members: Sequence[Device], counts: range) -> None:
    """Commits an earlier boot's batches, from each device in turn. Their signatures are zeros."""
    now_us = time.time_ns() // 1000
    with site.open_store() as store:
        for first in counts[::BATCH]:
            numbers = range(first, min(first + BATCH, counts.stop))
            values = [devices.sample(devices.BOOT - 1, count, now_us) for count in numbers]
            content = body.parse(b"".join(body.tlv(body.SAMPLE, v) for v in values), sealed=True)
            size = len(members[0].sign(bytes(sum(3 + len(value) for value in values))))
            evidence = Evidence(devices.KEY_ID, bytes(size))
            fields = Mode.SIGNED_SEALED, content, evidence, None, size, now_us, now_us, 0, 0
            store.ingest.commit([Accepted(device.name, *fields) for device in members])


def _listing_s(site: Site) -> float:
    start = time.monotonic()
    hostbuild.run([*stack.PQMQTT, "devices", "--site", site.folder])
    return time.monotonic() - start


def _restart_s(site: Stack) -> float:
    site.stop()
    site.start()
    return site.startup_s


def store(plan: Plan) -> list[Figure]:
    members = devices.make(plan.scaled(FLEET))
    fewer, more = (plan.scaled(each) // len(members) for each in STORED)
    grown = new_site(plan.folder, members)
    _fill(grown, members, range(fewer))
    copied = Site(shutil.copytree(grown.folder, plan.folder / "copy"))
    _fill(grown, members, range(fewer, more))
    with running(copied) as small, running(grown) as large:
        twins = [device.twin() for device in members]
        base, ours = _alternate(plan, (small, twins), (large, members))
        waits = {
            "`devices`": [[_listing_s(s.site) for _ in range(plan.runs)] for s in (small, large)],
            "Start-up": [[_restart_s(s) for _ in range(plan.runs)] for s in (small, large)],
        }
    label, name = f"{fewer * len(members):,}", f"with {more * len(members):,} samples stored"
    return [
        compared(f"Frames a second {name}", ours, (label, base), least=0.8),
        *(
            Figure(
                f"{what} {name}",
                spread(later, "s", 2),
                f"{label}: {spread(earlier, 's', 2)}",
                target=f"under {_LONGEST_S} s",
                met=max(later) < _LONGEST_S,
            )
            for what, (earlier, later) in waits.items()
        ),
    ]
