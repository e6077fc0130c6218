"""Events and stored rows as the JSON objects that docs/reference/command.md describes."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, assert_never

from pqmqtt._protocol import durations
from pqmqtt._protocol.body import FIRST_UNIX_TIME, UNKNOWN, Number, Opaque, Sample, Timing
from pqmqtt._protocol.kinds import Kinds, kind_of, title
from pqmqtt._protocol.limits import Limit
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.receiver import Confirmed, Rejected
from pqmqtt._protocol.status import details
from pqmqtt._protocol.update import Version
from pqmqtt._store import Overview, QueuedCommand, StoredGap, StoredSample
from pqmqtt._store.alerts import About, Alert
from pqmqtt._store.updates import Stage, Update
from pqmqtt._subscriber import events

Record = dict[str, Any]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
CLONED = "two boards run its image: provision each of them anew"

# A double holds any 15 decimal digits.
_EXACT_MILLIONTHS = 10**15

_RESET_CAUSES = ["pin", "software", "brown-out", "power-on", "watchdog", "debugger"]
_THREADS = ["crypto", "network", "application", "modem_receive", "modem_work"]
_HEALTH = {
    0x01: "reset_cause",
    0x02: "rssi_dbm",
    0x03: "backlog",
    0x04: "reconnects",
    0x05: "downlinks_dropped",
    0x06: "flash_failures",
    0x07: "sessions",
    0x08: "entropy_failures",
    0x09: "uptime_s",
    0x0A: "readings_refused",
    0x0B: "stuck_frame_bytes",
    0x0C: "version",
    0x0D: "second_core_failures",
} | {0x20 + at: f"stack_{thread}" for at, thread in enumerate(_THREADS)}
_HAPPENINGS = {
    About.SILENT: "its samples stopped",
    About.GAP: "its full outbox dropped samples",
    About.CONFLICT: "it sent other bytes for a stored sample",
}
_MODES = {int(mode): mode.label for mode in Mode}


def milliseconds(microseconds: float | None) -> float | None:
    return None if microseconds is None else round(microseconds / 1000, 3)


def moment(time_us: int) -> datetime | None:
    """None for a device's uptime, and for a time past the year 9999."""
    if time_us < FIRST_UNIX_TIME:
        return None
    try:
        return EPOCH + timedelta(microseconds=time_us)
    except OverflowError:
        return None


def unix_us(when: datetime) -> int:
    return (when - EPOCH) // timedelta(microseconds=1)


def decimal(millionths: int) -> str:
    """The exact value, with no trailing zero."""
    whole, part = divmod(abs(millionths), 10**6)
    return f"{'-' if millionths < 0 else ''}{whole}.{part:06}".rstrip("0").rstrip(".")


def reading(each: Number | Opaque, kinds: Kinds) -> Record:
    if isinstance(each, Opaque):
        return {"tag": each.tag, "hex": each.value.hex()}
    number = {"index": each.channel, "value": each.millionths / 10**6}
    if abs(each.millionths) >= _EXACT_MILLIONTHS:
        number["millionths"] = each.millionths
    if kind := kinds.get(each.tag):
        return {"kind": kind.name, **number}
    raw = bytes([each.channel]) + each.millionths.to_bytes(8, signed=True)
    return {"tag": each.tag, "hex": raw.hex(), **number}


def health(fields: tuple[tuple[int, int], ...]) -> Record:
    record: Record = {_HEALTH.get(key, f"field_0x{key:02x}"): value for key, value in fields}
    if (bits := record.get("reset_cause")) is not None:
        names = dict(enumerate(_RESET_CAUSES))
        record["reset_cause"] = [names.get(at, f"bit-{at}") for at in range(32) if bits >> at & 1]
    if record.get("rssi_dbm", 0) >= 1 << 31:
        record["rssi_dbm"] -= 1 << 32
    if "version" in record:
        record["version"] = str(Version.of(record["version"]))
    return record


def _names(device: str, sample: Sample) -> Record:
    return {"device": device, "boot": sample.boot, "count": sample.number}


def _about_frame(delivery: events.Delivery) -> str:
    mode, signed, qos, size, samples, _, open_us, verify_us, commit_us = delivery
    return (
        f'"mode": "{_MODES[mode]}", "signed": {"true" if signed else "false"}, "qos": {qos}, '
        f'"bytes": {size}, "batch": {samples}, "open_ms": {open_us / 1000}, '
        f'"verify_ms": {verify_us / 1000}, "commit_ms": {commit_us / 1000}'
    )


def lines(batch: Iterable[events.Event], kinds: Kinds) -> Iterator[str]:
    """Each event as JSON.

    For a sample json.dumps() would cost more than the store does, so its line is written here. Its
    device is enrolled, and such a name needs no escape.
    """
    starts = {tag: f'{{"kind": {json.dumps(kind.name)}, ' for tag, kind in kinds.items()}
    last, about_frame = None, ""
    for each in batch:
        if not isinstance(each, events.Stored):
            yield json.dumps(event(each, kinds))
            continue
        boot, count, time_us, readings, _ = each.sample
        delivery, latency_us, error_us = each.delivery, each.latency_us, each.latency_error_us
        if delivery is not last:
            last, about_frame = delivery, _about_frame(delivery)
        shown = []
        for one in readings:
            if type(one) is Number:
                tag, index, millionths = one
                if tag in starts and abs(millionths) < _EXACT_MILLIONTHS:
                    shown.append(
                        f'{starts[tag]}"index": {index}, "value": {millionths / 10**6!r}}}'
                    )
                    continue
            shown.append(json.dumps(reading(one, kinds)))
        latency = "null" if latency_us is None else repr(latency_us / 1000)
        error = "null" if error_us is None else repr(error_us / 1000)
        yield (
            f'{{"event": "sample", "device": "{each.device}", "boot": {boot}, "count": {count}, '
            f'"time_us": {time_us}, {about_frame}, "latency_ms": {latency}, '
            f'"latency_error_ms": {error}, "readings": [{", ".join(shown)}]}}'
        )


def _timing(device: str, timing: Timing) -> Record:
    return {
        "event": "timing",
        "device": device,
        "boot": timing.boot,
        "count": timing.number,
        "samples": timing.samples,
        "bytes": timing.size,
        "mode": _MODES.get(timing.mode),
        "qos": timing.qos,
        "attempts": timing.attempts,
        "queue_ms": None if timing.queue_us == UNKNOWN else timing.queue_us / 1000,
        "sign_ms": timing.sign_us / 1000,
        "seal_ms": timing.seal_us / 1000,
        "send_ms": timing.send_us / 1000,
    }


def command(queued: QueuedCommand) -> Record:
    return {
        "id": queued.id,
        "command": queued.summary,
        "state": queued.state.value,
        "queued_us": queued.queued_us,
        "finished_us": queued.finished_us,
    } | (
        {"reply": reply_text(queued.reply), "reply_hex": queued.reply.hex()} if queued.reply else {}
    )


def reply_text(reply: bytes) -> str:
    return reply.decode(errors="backslashreplace")


def update(row: Update) -> Record:
    return {
        "version": str(row.version),
        "state": row.stage.value,
        "detail": row.detail,
        "received": row.received,
        "size": row.size,
    }


def update_text(record: Record) -> str:
    text = f"update to {record['version']}: {record['state']}"
    if record["state"] == Stage.DOWNLOADING:
        return f"{text} ({100 * record['received'] // record['size']}%)"
    return f"{text} ({record['detail']})" if record["detail"] else text


def trial_ends_us(device: Overview) -> int | None:
    """By when a trial of network settings ends, if its last status told of one."""
    left_s = details(device.status).trial_s
    return (device.last_seen_us or 0) + left_s * 10**6 if left_s else None


def quantity(millionths: int, tag: int, kinds: Kinds) -> str:
    return f"{decimal(millionths)} {kind_of(kinds, tag).unit}".rstrip()


def span(limit: Limit, kinds: Kinds) -> str:
    if limit.most is None:
        return f"at least {quantity(limit.least or 0, limit.tag, kinds)}"
    start = "at most" if limit.least is None else f"{decimal(limit.least)} to"
    return f"{start} {quantity(limit.most, limit.tag, kinds)}"


def _value(millionths: int | None) -> float | None:
    return None if millionths is None else millionths / 10**6


def bounds(limit: Limit) -> Record:
    return {"min": _value(limit.least), "max": _value(limit.most), "for_s": limit.for_us // 10**6}


def happening(each: Alert, kinds: Kinds) -> str:
    """It does not name the device."""
    over = each.cleared_us is not None
    if limit := each.limit:
        name = title(kinds, limit.tag, limit.channel or 0)
        worst = quantity(each.worst or 0, limit.tag, kinds)
        text = f"{name} reached {worst}, and should be {span(limit, kinds)}"
    else:
        text = _HAPPENINGS[each.about]
    if over and each.ended_us is None:
        return f"withdrawn: {text}"
    if over and each.ended_us and each.about in (About.LIMIT, About.SILENT):
        return f"over after {durations.exactly(each.ended_us - each.began_us)}: {text}"
    return f"over: {text}" if over else text


def alert(each: Alert, kinds: Kinds) -> Record:
    who = f"{each.label} ({each.device})" if each.label else each.device
    record = {
        "event": "alert",
        "id": each.id,
        "device": each.device,
        "alert": each.about.value,
        "state": "raised" if each.cleared_us is None else "cleared",
        "label": each.label,
        "location": each.location,
        "began_us": each.began_us,
        "ended_us": each.ended_us,
        "raised_us": each.raised_us,
        "cleared_us": each.cleared_us,
        "message": f"{who}: {happening(each, kinds)}",
    }
    if limit := each.limit:
        kind = kind_of(kinds, limit.tag)
        record |= {"kind": kind.name, "index": limit.channel, "unit": kind.unit}
        record |= {"value": _value(each.worst), **bounds(limit)}
    return record


def event(each: events.Event, kinds: Kinds) -> Record:
    match each:
        case events.Stored():
            return dict(json.loads(next(lines([each], kinds))))
        case events.SeenAgain(device, sample, outcome):
            return {"event": outcome.value, **_names(device, sample)}
        case events.TimingReported(device, timing):
            return _timing(device, timing)
        case Rejected(device, reason, detail):
            return {"event": "rejected", "device": device, "reason": reason.value, "detail": detail}
        case events.Suppressed(reasons, devices):
            total = sum(reasons.values())
            return {"event": "suppressed", "frames": total, "reasons": reasons, "devices": devices}
        case Confirmed():
            return {
                "event": "session",
                "device": each.device,
                "session": each.session.hex(),
                "signature": each.signature,
                "kem": each.kem,
                "hybrid": each.hybrid,
            }
        case events.GapReported(device, gap):
            return {"event": "gap", "device": device, **gap._asdict()}
        case events.HealthReported(device, fields):
            return {"event": "health", "device": device, **health(fields)}
        case events.CommandChanged(queued):
            return {"event": "command", "device": queued.device, **command(queued)}
        case events.Rotated(device, key_id):
            return {"event": "rotated", "device": device, "key_id": key_id}
        case events.Recovered(device, key_id):
            return {"event": "recovered", "device": device, "key_id": key_id}
        case events.Cloned(device):
            return {"event": "cloned", "device": device, "message": CLONED}
        case events.AlertChanged(changed):
            return alert(changed, kinds)
        case events.Ready():
            return {"event": "ready"}
        case events.Shares(served, subscribers):
            return {"event": "shares", "served": list(served), "subscribers": subscribers}
        case events.Trouble(part, ok, message):
            return {"event": part, "ok": ok, "message": message}
        case _:
            assert_never(each)


def stored_sample(row: StoredSample, kinds: Kinds) -> Record:
    return {
        **_names(row.device, row.sample),
        "time_us": row.sample.time_us,
        "derived_time_us": row.derived_us,
        "mode": _MODES[row.mode],
        "signed": row.key_id is not None,
        "key_id": row.key_id,
        "received_us": row.received_us,
        "readings": [reading(each, kinds) for each in row.sample.readings],
    }


def stored_gap(row: StoredGap) -> Record:
    return {
        "device": row.device,
        **row.gap._asdict(),
        "stored": row.stored,
        "received_us": row.received_us,
        "inferred": row.inferred,
    }
