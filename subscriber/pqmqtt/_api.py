"""The public API, which `pqmqtt` exports."""

import dataclasses
import logging
import math
import os
import time
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path

from pqmqtt._alerts.couriers import Couriers
from pqmqtt._errors import Error
from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import body
from pqmqtt._protocol.kinds import Kinds
from pqmqtt._protocol.model import Mode
from pqmqtt._site.folder import Site
from pqmqtt._store import Selection
from pqmqtt._store.address import Address
from pqmqtt._subscriber import events
from pqmqtt._subscriber.runner import for_site
from pqmqtt._views import records
from pqmqtt._views.table import printable

_log = logging.getLogger("pqmqtt")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A number. `kind` is None if neither pqmqtt nor site.toml names its tag."""

    tag: int
    kind: str | None
    index: int
    value: Decimal
    unit: str


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One that is proved to come from `device`: by a signature if `signed`, else by its session.

    `time` is in UTC, and None if the device had no clock yet. `opaque` has the tag and the bytes
    of each reading that is no number.
    """

    device: str
    boot: int
    count: int
    time: datetime | None
    signed: bool
    readings: tuple[Reading, ...]
    opaque: tuple[tuple[int, bytes], ...]


def subscribe(
    site: str | os.PathLike[str],
    broker: str,
    *,
    user: str | None = None,
    password: str | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    anonymous: bool = False,
    duration: float | None = None,
    database: str | None = None,
) -> Generator[Sample, None, None]:
    """Runs the site's subscriber, and yields each new sample once it is verified and stored.

    It works only while the caller waits for a sample. It ends after `duration` seconds, or when
    it is closed. It raises Error if it cannot start; later trouble goes to the "pqmqtt" logger.
    """
    opened = _site(site, database)
    where = dataclasses.replace(Broker.parse(broker), user=user, password=password)
    where = where.trusting(None if ca_file is None else Path(ca_file))
    end = time.monotonic() + (math.inf if duration is None else duration)
    with (
        for_site(opened, where, anonymous=anonymous) as runner,
        Couriers(opened) as couriers,
        closing(runner.run(lambda: time.monotonic() >= end)) as outputs,
    ):
        for event in (event for output in outputs for event in (*output.events, *couriers.news())):
            if isinstance(event, events.Trouble):
                _log.log(logging.INFO if event.ok else logging.WARNING, "%s", event.message)
            elif isinstance(event, events.AlertChanged):
                alert = records.alert(event.alert, opened.config.kinds)
                level = logging.WARNING if alert["state"] == "raised" else logging.INFO
                _log.log(level, "%s", printable(alert["message"]))
            elif isinstance(event, events.Stored) and event.delivery.mode is not Mode.PLAIN:
                yield _sample(
                    event.device, event.sample, event.delivery.signed, opened.config.kinds
                )


def samples(
    site: str | os.PathLike[str],
    *,
    devices: str | Iterable[str] | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    database: str | None = None,
) -> Generator[Sample, None, None]:
    """Yields the verified samples in the store, in order of device, boot and count.

    The range has `since` and lacks `until`. A sample with no `time` goes by its arrival.
    """
    names = [devices] if isinstance(devices, str) else devices
    which = Selection(None if names is None else frozenset(names), _bound(since), _bound(until))
    opened = _site(site, database)
    with opened.open_store() as store:
        for row in store.samples.read(which):
            if (signed := row.key_id is not None) or row.mode is not Mode.PLAIN:
                yield _sample(row.device, row.sample, signed, opened.config.kinds)


def _site(folder: str | os.PathLike[str], database: str | None) -> Site:
    return Site(Path(folder), None if database is None else Address.parse(database))


def _bound(when: datetime | None) -> int | None:
    if when and when.utcoffset() is None:
        raise Error(f"{when} has no time zone: give it tzinfo, or call its astimezone()")
    return records.unix_us(when) if when else None


def _sample(device: str, sample: body.Sample, signed: bool, kinds: Kinds) -> Sample:
    return Sample(
        device=device,
        boot=sample.boot,
        count=sample.number,
        time=records.moment(sample.time_us),
        signed=signed,
        readings=tuple(_reading(r, kinds) for r in sample.readings if isinstance(r, body.Number)),
        opaque=tuple((r.tag, r.value) for r in sample.readings if isinstance(r, body.Opaque)),
    )


def _reading(number: body.Number, kinds: Kinds) -> Reading:
    kind = kinds.get(number.tag)
    return Reading(
        tag=number.tag,
        kind=kind.name if kind else None,
        index=number.channel,
        value=Decimal(records.decimal(number.millionths)),
        unit=kind.unit if kind else "",
    )
