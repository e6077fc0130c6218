"""Raises and clears alerts within the commit of the samples that cause them.

Samples that follow all earlier ones carry on from the table `excursions`. One that fills a hole
is judged again with those around it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from pqmqtt._protocol.body import Number, Sample, parse_sample
from pqmqtt._protocol.limits import Excursion, Limit, excursions
from pqmqtt._protocol.receiver import Accepted
from pqmqtt._store import Committed, Outcome
from pqmqtt._store.alerts import About, Alerts, subject_of
from pqmqtt._store.samples import WHEN
from pqmqtt._store.tables import Tables

# How far on each side of a late sample its excursion is looked for.
AROUND = 2000
# A device could name 256 of a kind, and raise an alert for each with every other sample.
_MOST_CHANNELS = 16

_SAMPLES = f"SELECT {WHEN}, data FROM samples s WHERE device = ? AND (boot, count)"
_OF_SUBJECT = "device = ? AND subject = ?"

_Going = dict[str, Excursion]


class _Dated(NamedTuple):
    time_us: int
    sample: Sample


def _has_outlier(limits: Sequence[Limit], samples: Iterable[Sample]) -> bool:
    """It sees every sample, and nearly always finds nothing."""
    for limit in limits:
        tag, low, high = limit[:3]
        low, high = -(1 << 63) if low is None else low, 1 << 63 if high is None else high
        for sample in samples:
            for each in sample.readings:
                if each[0] == tag and type(each) is Number and not low <= each[2] <= high:
                    return True
    return False


def _series(limits: Sequence[Limit], rows: list[_Dated]) -> dict[Limit, list[tuple[int, int]]]:
    found: defaultdict[Limit, list[tuple[int, int]]] = defaultdict(list)
    for time_us, sample in rows:
        numbers = [each for each in sample.readings if isinstance(each, Number)]
        subjects = {
            limit.on(each.channel): each.millionths
            for limit in limits
            for each in [n for n in numbers if limit.covers(n.tag, n.channel)][:_MOST_CHANNELS]
        }
        for limit, value in subjects.items():
            found[limit].append((time_us, value))
    return found


class Judging:
    """It does nothing until it has `limits_of`, which gives the limits of a device by name."""

    def __init__(self, tables: Tables, alerts: Alerts) -> None:
        self._tables, self._db, self._alerts = tables, tables.db, alerts
        self.limits_of: Callable[[str], Sequence[Limit]] | None = None

    def judge(
        self,
        frames: Sequence[Accepted],
        results: Sequence[Committed],
        ids: Mapping[str, int],
        new: Mapping[str, list[Sample]],
    ) -> None:
        """`new` has each device's samples that this commit stored."""
        if self.limits_of is None:
            return
        now_us = frames[-1].received_us
        for frame, result in zip(frames, results, strict=True):
            if result.gaps:
                self._happened(ids[frame.device], About.GAP, now_us)
            if Outcome.CONFLICT in result.outcomes:
                self._happened(ids[frame.device], About.CONFLICT, now_us)
        going: defaultdict[int, _Going] = defaultdict(dict)
        limited = {name: limits for name in new if (limits := self.limits_of(name))}
        query = "SELECT * FROM excursions WHERE device = ?"
        for device, subject, *rest in self._db.rows_of_each(query, [(ids[n],) for n in limited]):
            going[device][subject] = Excursion(*rest)
        for name, limits in limited.items():
            if (device := ids[name]) in going or _has_outlier(limits, new[name]):
                self._device(device, limits, new[name], going[device], now_us)

    def _happened(self, device: int, about: About, now_us: int) -> None:
        """While its alert is open, `worst` holds the last time that it happened."""
        statement = """UPDATE alerts SET worst = ?
            WHERE device = ? AND cleared_us IS NULL AND alert = ?"""
        if not self._db.run(statement, (now_us, device, about.value)):
            self._alerts.add(device, about, now_us, now_us, worst=now_us)

    def _device(
        self, device: int, limits: Sequence[Limit], new: list[Sample], going: _Going, now_us: int
    ) -> None:
        names = {sample[:2] for sample in new}
        first, last = min(names), max(names)
        order = "ORDER BY boot, count"
        rows = self._read(f">= (?, ?) AND (boot, count) <= (?, ?) {order}", device, *first, *last)
        after = self._read(f"> (?, ?) {order} LIMIT {AROUND + 1}", device, *last)
        if late := bool(after) or len(rows) > len(names):
            before = f"< (?, ?) ORDER BY boot DESC, count DESC LIMIT {AROUND}"
            rows = self._read(before, device, *first)[::-1] + rows + after
        for limit, values in _series(limits, rows).items():
            subject = subject_of(limit)
            old = going.get(subject)
            found = list(excursions(limit, values, None if late else old))
            if late and old and found and found[0].began_us == values[0][0] >= old.began_us:
                found[0].began_us = old.began_us
                found[0].worst = max(found[0].worst, old.worst, key=limit.excess)
            if late:
                # Those that were there before were judged then, perhaps by another limit.
                times = [time_us for time_us, sample in rows if sample[:2] in names]
                found = [each for each in found if _touches(each, min(times), max(times), old)]
            for each in found:
                is_old = old is not None and each.last_us >= old.began_us
                if each.ended_us is None and len(after) > AROUND and not is_old:
                    each.ended_us = each.last_us
                self._settle(device, limit, each, now_us, late)
            if len(after) <= AROUND:
                self._db.run(
                    f"DELETE FROM excursions WHERE {_OF_SUBJECT}", key := (device, subject)
                )
                still = [each for each in found if each.ended_us is None]
                self._db.insert(
                    "excursions", [(*key, e.began_us, e.last_us, e.worst) for e in still]
                )

    def _read(self, condition: str, *values: int) -> list[_Dated]:
        rows = self._db.rows(f"{_SAMPLES} {condition}", values)
        with self._tables.decoding("a sample"):
            return [_Dated(time_us, parse_sample(data)) for time_us, data in rows]

    def _settle(self, device: int, limit: Limit, each: Excursion, now_us: int, late: bool) -> None:
        """Times tell alerts apart only when they must, since a clock can step back."""
        key = (device, subject_of(limit))
        query = f"SELECT id, worst, cleared_us FROM alerts WHERE {_OF_SUBJECT} AND "
        if late:
            overlaps = "began_us <= ? AND (cleared_us IS NULL OR ended_us > ?) ORDER BY id DESC"
            known = self._db.rows(query + overlaps, (*key, each.last_us, each.began_us))
        else:
            known = self._db.rows(query + "cleared_us IS NULL", key)
        if known:
            number, worst, cleared_us = known[0]
            if limit.excess(each.worst) > limit.excess(worst):
                self._db.run("UPDATE alerts SET worst = ? WHERE id = ?", (each.worst, number))
            if cleared_us is None and each.ended_us is not None:
                self._alerts.clear(number, each.ended_us, now_us)
        elif each.breaks(limit):
            number = self._alerts.add(
                device, About.LIMIT, each.began_us, now_us, key[1], each.worst
            )
            if each.ended_us is not None:
                self._alerts.clear(number, each.ended_us, now_us)


def _touches(each: Excursion, first_us: int, last_us: int, old: Excursion | None) -> bool:
    among_new = each.began_us <= last_us and (each.ended_us or last_us) >= first_us
    return among_new or (old is not None and each.last_us >= old.began_us)
