"""The rows about speed. Runs alternate with the baseline's, so that both meet the same noise."""

from collections.abc import Sequence

from tools.bench.load import baselines, devices
from tools.bench.load.devices import Device, prepare
from tools.bench.load.figures import Figure, Plan, compared
from tools.bench.load.stack import Stack, new_site, running
from tools.bench.load.traffic import Fleet

FLEET = 1000
LARGE_FLEET = 10_000
FRAMES = 15_000
BATCH = 50
BATCHES = 3000

_MOST_BYTES = 300e6


def warm(site: Stack, members: Sequence[Device]) -> Fleet:
    """A fleet with sessions, each of whose keys has been used once."""
    fleet = site.fleet(members)
    fleet.blast(prepare(members, len(members)))
    return fleet


def rate(fleet: Fleet, count: int, batch: int = 1) -> float:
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
            single.append(rate(fleet, plan.scaled(FRAMES)))
            batched.append(rate(fleet, plan.scaled(BATCHES), BATCH))
    name = f"Samples a second in batches of {BATCH}"
    return [compared(name, batched, ("one a frame", single), least=10)]


def alternate(plan: Plan, *fleets: Fleet) -> list[tuple[float, ...]]:
    runs = [[rate(fleet, plan.scaled(FRAMES)) for fleet in fleets] for _ in range(plan.runs)]
    return list(zip(*runs, strict=True))


def sessions(plan: Plan) -> list[Figure]:
    few, many = devices.make(plan.scaled(FLEET)), devices.make(plan.scaled(LARGE_FLEET))
    with (
        running(new_site(plan.folder, few)) as small,
        running(new_site(plan.folder, many)) as large,
    ):
        base, ours = alternate(plan, warm(small, few), warm(large, many))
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
