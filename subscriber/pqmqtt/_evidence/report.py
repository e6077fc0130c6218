"""The auditor's page, from the samples that an audit verified and from nothing else in the file."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import tzinfo
from importlib import metadata
from typing import Any, NamedTuple

from pqmqtt._evidence import findings
from pqmqtt._evidence.audit import Audit
from pqmqtt._evidence.coverage import Coverage
from pqmqtt._protocol.body import FIRST_UNIX_TIME, Number, Sample, parse_sample
from pqmqtt._protocol.limits import Excursion, Limit, follow
from pqmqtt._store import LATEST_TIME
from pqmqtt._views import pages
from pqmqtt._views.history import History

_MOST_LISTED = 50


class Strayed(NamedTuple):
    """One that is not `dated` has a sample with only an uptime at an end, so no known length."""

    limit: Limit
    excursion: Excursion

    @property
    def dated(self) -> bool:
        return min(self.excursion.began_us, self.excursion.last_us) >= FIRST_UNIX_TIME

    @property
    def counts(self) -> bool:
        return not self.dated or self.excursion.breaks(self.limit)


class Report:
    """Verified samples wait on disk, since a file may be long and in any order."""

    def __init__(self) -> None:
        self._spool = sqlite3.connect("")
        self._spool.execute("CREATE TABLE s (device, boot, count, time_us, data)")

    def close(self) -> None:
        self._spool.close()

    def add(self, device: str, sample: Sample) -> None:
        row = (device, *sample[:2], min(sample.time_us, LATEST_TIME), sample.data)
        self._spool.execute("INSERT INTO s VALUES (?, ?, ?, ?, ?)", row)

    def render(self, audit: Audit, limits: Sequence[Limit], where: tzinfo, **verdict: Any) -> str:
        self._spool.execute("CREATE INDEX ordered ON s (device, boot, count)")
        devices = [
            self._device(audit, name, each, [one for one in limits if one.is_for(name)], where)
            for name, each in audit.devices.items()
        ]
        return pages.render(
            "report.html",
            devices=devices,
            excursions=sum(each["excursions"] for each in devices),
            audit=audit,
            kinds=audit.kinds,
            zone=where,
            most=_MOST_LISTED,
            version=metadata.version("pqmqtt"),
            **verdict,
        )

    def _rows(self, name: str) -> Iterator[list[tuple[int, int, bytes]]]:
        query = "SELECT time_us, 0, data FROM s WHERE device = ? ORDER BY boot, count"
        with closing(self._spool.execute(query, (name,))) as rows:
            yield from iter(lambda: rows.fetchmany(4096), [])

    def _device(
        self, audit: Audit, name: str, each: Coverage, limits: list[Limit], where: tzinfo
    ) -> dict[str, Any]:
        since_us = each.period.since_us or each.first_us or 0
        until_us = each.period.until_us or min(each.last_us or 0, LATEST_TIME) + 1
        history = History(since_us, until_us)
        going: dict[Limit, Excursion | None] = {}
        strayed: list[Strayed] = []
        for rows in self._rows(name):
            if shown := [
                row for row in rows if max(since_us, FIRST_UNIX_TIME) <= row[0] < until_us
            ]:
                history.add(shown)
            for time_us, _, data in rows if limits else ():
                for number in parse_sample(data).readings:
                    if not isinstance(number, Number):
                        continue
                    for limit in {e.on(number.channel) for e in limits if e.covers(*number[:2])}:
                        before = going.get(limit)
                        going[limit] = now = follow(limit, before, time_us, number.millionths)
                        if now and not before:
                            strayed.append(Strayed(limit, now))
        strayed = [
            one
            for one in strayed
            if not one.dated
            or (one.excursion.began_us < until_us and one.excursion.last_us >= since_us)
        ]
        return {
            "name": name,
            "facts": findings.facts(name, each, audit.kinds, where),
            "charts": history.charts(limits, where),
            "limits": limits,
            "unread": [e for e in limits if not any(e.covers(*key) for key in each.ranges)],
            # Those that count come first, so that a list which is cut loses the brief ones.
            "strayed": sorted(strayed, key=lambda one: not one.counts),
            "excursions": sum(one.counts for one in strayed),
            "keys": [
                (key_id, key, hashlib.sha256(key.key.raw).hexdigest())
                for (device, key_id), key in sorted(audit.used_keys.items())
                if device == name
            ],
        }
