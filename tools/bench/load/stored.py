"""The row about a large store: receiving into it, and looking at it."""

import shutil
import time
from collections.abc import Callable, Sequence

from pqmqtt._protocol import body
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.receiver import Accepted, Evidence
from pqmqtt._site.folder import CONFIG, Site
from tools.bench.load import devices, pages, stack
from tools.bench.load.devices import Device
from tools.bench.load.figures import Figure, Plan, compared, spread
from tools.bench.load.rates import BATCH, FLEET, FRAMES, alternate, rate, warm
from tools.bench.load.stack import Stack, new_site, running
from tools.bench.load.traffic import Fleet
from tools.support import hostbuild
from tools.support.paths import ToolError

STORED = 1_000_000, 10_000_000
MINUTES = 364 * 24 * 60

_LONGEST_S = 1
_LIMITS = '\n[[limits]]\nkind = "temperature"\nmin = 10\nmax = 35\nfor = "10m"\n'
_SPIKE = 99.625
# A subscriber takes an edit of its limits within this time.
_EDIT_S = 2


def _fill(site: Site, members: Sequence[Device], counts: range, in_year: int) -> None:
    """Commits an earlier boot's batches, from each device in turn. Their signatures are zeros.

    `in_year` samples span the last year, and the second of them is a spike.
    """
    now_us = time.time_ns() // 1000
    step_us = MINUTES * 60 * 10**6 // in_year

    def sample(count: int) -> bytes:
        time_us = now_us - (in_year - count) * step_us
        value = devices.sample(devices.BOOT - 1, count, time_us, _SPIKE if count == 1 else None)
        return body.tlv(body.SAMPLE, value)

    with site.open_store() as store:
        for first in counts[::BATCH]:
            data = b"".join(map(sample, range(first, min(first + BATCH, counts.stop))))
            size = len(members[0].sign(data))
            content, evidence = body.parse(data, sealed=True), Evidence(devices.KEY_ID, bytes(size))
            fields = Mode.SIGNED_SEALED, content, evidence, None, size, now_us, now_us, 0, 0
            store.ingest.commit([Accepted(device.name, *fields) for device in members])


def _command(*words: str) -> Callable[[Stack], object]:
    return lambda site: hostbuild.run([*stack.PQMQTT, *words, "--site", site.site.folder])


def _seconds(act: Callable[[Stack], object], site: Stack) -> float:
    start = time.monotonic()
    act(site)
    return time.monotonic() - start


def _restart_s(site: Stack) -> float:
    site.stop()
    site.start()
    return site.startup_s


def _page_s(site: Stack, path: str, wanted: str) -> float:
    """Each is a new server's first answer, since a server shares its looks at the fleet."""
    with pages.serving(site.site) as address:
        start = time.monotonic()
        text, _ = pages.get(address + path)
        seconds = time.monotonic() - start
    if wanted not in text:
        raise ToolError(f"the page {path} lacks {wanted}: run the tests")
    return seconds


def _year_s(site: Stack, device: Device) -> float:
    return _page_s(site, f"/devices/{device.name}?since=1y", str(_SPIKE))


def _watched(plan: Plan, site: Stack, fleet: Fleet) -> Figure:
    config = site.site.folder / CONFIG
    plain, base, ours = config.read_text(), [], []
    shown = devices.in_turn(fleet.devices, 5)
    paths = [path for each in shown for path in ("/", f"/devices/{each.name}")]
    with pages.serving(site.site) as address:
        for _ in range(2 * plan.runs):
            time.sleep(_EDIT_S * plan.scale)
            base.append(rate(fleet, plan.scaled(FRAMES)))
            config.write_text(plain + _LIMITS)
            with pages.kept_open([address + path for path in paths]):
                time.sleep(_EDIT_S * plan.scale)
                ours.append(rate(fleet, plan.scaled(FRAMES)))
            config.write_text(plain)
    name = "The same, with limits on every device and ten open pages"
    return compared(name, ours, ("with neither", base), least=0.9)


def _wait(name: str, seconds: Sequence[float], label: str, base: Sequence[float]) -> Figure:
    return Figure(
        name,
        spread(seconds, "s", 2),
        f"{label}: {spread(base, 's', 2)}",
        target=f"under {_LONGEST_S} s",
        met=max(seconds) < _LONGEST_S,
    )


def store(plan: Plan) -> list[Figure]:
    members, [busy] = devices.make(plan.scaled(FLEET)), devices.make(1, "busy")
    fewer, more = (plan.scaled(each) // len(members) for each in STORED)
    grown, minutes = new_site(plan.folder, [*members, busy]), plan.scaled(MINUTES)
    _fill(grown, members, range(fewer), more)
    copied = Site(shutil.copytree(grown.folder, plan.folder / "copy"))
    _fill(grown, members, range(fewer, more), more)
    _fill(grown, [busy], range(minutes), minutes)
    timers: dict[str, Callable[[Stack], float]] = {
        "`devices`": lambda site: _seconds(_command("devices"), site),
        "`watch --once`": lambda site: _seconds(_command("watch", "--once"), site),
        "The fleet's page": lambda site: _page_s(site, "/", members[-1].name),
        "A year's chart": lambda site: _year_s(site, members[0]),
        "Start-up": _restart_s,
    }
    with running(copied) as small, running(grown) as large:
        fleets = warm(small, [device.twin() for device in members]), warm(large, members)
        base, ours = alternate(plan, *fleets)
        watched = _watched(plan, large, fleets[1])
        waits = {
            what: [[timer(site) for _ in range(plan.runs)] for site in (small, large)]
            for what, timer in timers.items()
        }
        busy_s = [_year_s(large, busy) for _ in range(plan.runs)]
    label, name = f"{fewer * len(members):,}", f"with {more * len(members):,} samples stored"
    year = "A year's chart of a device that samples every minute"
    return [
        compared(f"Frames a second {name}", ours, (label, base), least=0.8),
        watched,
        *(_wait(f"{what} {name}", now, label, before) for what, (before, now) in waits.items()),
        _wait(year, busy_s, f"{more:,} samples", waits["A year's chart"][1]),
    ]
