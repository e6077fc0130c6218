"""Counts capacity and erases with the real publisher on modelled flash.

python -m tests.system.faults.wear     rewrites the tables of docs/results/storage.md
"""

from random import Random

from tabulate import tabulate

from pqmqtt._protocol.model import Mode
from tests.support.device import number, tlv
from tests.support.harness import build
from tests.system.faults.ends import SECOND, Ends
from tools.support import paths
from tools.support.markdown import splice

PAGE = paths.ROOT / "docs/results/storage.md"
SECTORS = 1152 // 4
CYCLES = 100_000
SAMPLES = {
    "1 number": number(0x10, 0),
    "3 numbers": number(0x10, 0) + number(0x11, 0) + number(0x12, 0),
    "100 opaque bytes": tlv(0x7F, bytes(100)),
}

_ERASES = 10
_YEAR_S = 365.25 * 86_400


def _connected(**settings):
    """The mode decides nothing that is written, so this takes one that spares the signatures."""
    ends = Ends(
        Random(1),
        mode=Mode.SEALED,
        settings=settings,
        outbox_sectors=SECTORS,
        program=build("release"),
    )
    ends.boot()
    ends.device.link(True)
    ends.converse()
    return ends


def _steps_an_erase(ends, step):
    def steps_until(erases):
        steps = 0
        while ends.device.erases < erases:
            step()
            steps += 1
        return steps

    steps_until(ends.device.erases + 2)
    return steps_until(ends.device.erases + _ERASES) / _ERASES


def capacity(readings):
    """The most that the outbox holds, and the least that it holds once it drops."""
    with _connected() as ends:
        ends.device.link(False)
        while not ends.device.status.overflowed:
            most = ends.device.status.backlog
            assert ends.device.submit(readings) == 0
        return most, ends.device.status.backlog


def samples_an_erase(readings, interval_s):
    def step():
        assert ends.device.submit(readings) == 0
        ends.converse()
        until = ends.now + interval_s * SECOND
        while ends.deadline < until:
            ends.now = ends.deadline
            ends.converse()
        ends.now = until

    with _connected() as ends:
        return _steps_an_erase(ends, step)


def boots_an_erase():
    with _connected() as ends:
        return _steps_an_erase(ends, ends.boot)


def _table(headers, rows):
    alignment = ["left"] + ["right"] * (len(headers) - 1)
    return tabulate(rows, headers, "pipe", disable_numparse=True, colalign=alignment)


def tables():
    holds, lives = [], []
    for name, readings in SAMPLES.items():
        most, least = capacity(readings)
        holds.append([name, f"{most:,}", f"{least:,}", f"{most / 3600:.1f}", f"{most / 1440:.1f}"])
        for rate, interval_s in ("second", 1), ("minute", 60):
            samples = samples_an_erase(readings, interval_s)
            lap_s = samples * interval_s * SECTORS
            years = f"{lap_s * CYCLES / _YEAR_S:,.0f}"
            lives.append([f"{name} a {rate}", f"{samples:.1f}", f"{86_400 / lap_s:.2f}", years])
    boots = boots_an_erase()
    return {
        "capacity": _table(
            ["sample", "samples", "after a drop", "hours at 1 a second", "days at 1 a minute"],
            holds,
        ),
        "life": _table(["load", "samples an erase", "erases a sector a day", "years"], lives),
        "boots": _table(
            ["partition", "boots an erase", "life in boots, for each of its sectors"],
            [["state", f"{boots:.1f}", f"{boots * CYCLES:,.0f}"]],
        ),
    }


def current_page():
    page = PAGE.read_text()
    for name, table in tables().items():
        page = splice(page, {name: table}, "wear")
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page())
