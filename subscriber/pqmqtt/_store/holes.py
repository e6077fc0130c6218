"""Holes in the numbering: counts that are missing below the highest one of their boot.

A row is made when a later sample arrives, and shrinks as the missing ones do. Ranges that the
device has declared as dropped are taken out only when the rows are read.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from pqmqtt._protocol.body import Gap
from pqmqtt._store.database import Database
from pqmqtt._store.tables import only

# Finds them all anew. Other firmware may count from 1, so a missing count 0 alone is no hole.
FIND = """INSERT INTO holes SELECT device, boot, first_count - 1, expected, received_us FROM (
    SELECT device, boot, first_count, received_us, 1 + coalesce(
        lag(last_count) OVER (PARTITION BY device, boot ORDER BY first_count), -1) AS expected
    FROM (SELECT device, boot, count AS first_count, count AS last_count, received_us FROM samples
        UNION ALL SELECT device, boot, first_count, last_count, 0 FROM pruned) seen) numbered
    WHERE expected < first_count AND first_count > 1"""

_OF_BOOT = "device = ? AND boot = ?"
_HIGHEST_BELOW = f"""SELECT max(highest) FROM (
    SELECT max(count) AS highest FROM samples WHERE {_OF_BOOT} AND count < ?
    UNION ALL SELECT max(last_count) FROM pruned WHERE {_OF_BOOT} AND last_count < ?) below"""


class Hole(NamedTuple):
    """As a row of the table. It was noticed at `received_us`."""

    device: int
    boot: int
    last: int
    first: int
    received_us: int


def fill(db: Database, holes: Iterable[Hole], arrived: Iterable[tuple[int, int, int]]) -> None:
    """Takes the samples that are new out of those holes."""
    counts: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for device, boot, count in sorted(arrived):
        counts[device, boot].append(count)
    for hole in holes:
        inside = [(n, n) for n in counts[hole[:2]] if hole.first <= n <= hole.last]
        if inside:
            db.run(f"DELETE FROM holes WHERE {_OF_BOOT} AND last_count = ?", hole[:3])
            db.insert("holes", list(_without(hole, inside)))


def open_before(db: Database, device: int, boot: int, count: int, received_us: int) -> None:
    """Follows the storing of a sample that was in no hole, and whose predecessor may be absent."""
    highest = db.value(_HIGHEST_BELOW, 2 * (device, boot, count))
    first = 0 if highest is None else highest + 1
    if first < count > 1:
        db.insert("holes", [Hole(device, boot, count - 1, first, received_us)])


def undeclared(db: Database, device: int | None = None) -> Mapping[int, list[Hole]]:
    """Each device's holes in order, less the ranges that it has reported as dropped."""
    chosen, values = only("device", device)
    holes = f"SELECT * FROM holes WHERE {chosen} ORDER BY device, boot, last_count"
    gaps = """SELECT device, first_boot, first_count, last_boot, last_count, dropped
        FROM gaps WHERE device = ? ORDER BY first_boot, first_count"""
    declared: defaultdict[int, list[Gap]] = defaultdict(list)
    found: defaultdict[int, list[Hole]] = defaultdict(list)
    with db.snapshot():
        rows = list(map(Hole._make, db.rows(holes, values)))
        for owner, *gap in db.rows_of_each(gaps, [(each,) for each in {row[0] for row in rows}]):
            declared[owner].append(Gap(*gap))
    for hole in rows:
        ranges = [
            (
                gap.first_count if gap.first_boot == hole.boot else 0,
                gap.last_count if gap.last_boot == hole.boot else hole.last,
            )
            for gap in declared[hole.device]
            if gap.first_boot <= hole.boot <= gap.last_boot
        ]
        found[hole.device] += _without(hole, ranges)
    return found


def _without(hole: Hole, ranges: Iterable[tuple[int, int]]) -> Iterator[Hole]:
    """The ranges are in order of their starts."""
    first = hole.first
    for low, high in [*ranges, (hole.last + 1, hole.last + 1)]:
        if first <= (last := min(low - 1, hole.last)) > 0:
            yield hole._replace(first=first, last=last)
        first = max(first, high + 1)
