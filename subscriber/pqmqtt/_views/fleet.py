"""Devices as JSON objects, and as text."""

from collections.abc import Sequence

from pqmqtt._protocol import durations
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.status import details as status_details
from pqmqtt._site.keyring import Keyring
from pqmqtt._store import Overview
from pqmqtt._store.updates import Update
from pqmqtt._views import records
from pqmqtt._views.glance import Glance, ago
from pqmqtt._views.records import Record
from pqmqtt._views.table import columns

_MODES = {int(mode): mode.label for mode in Mode}
_HEADINGS = ("device", "last seen", "mode", "key", "firmware", "backlog", "gaps", "health")
_BAD_RESETS = ("watchdog", "brown-out")
_FAILURES = ("flash_failures", "entropy_failures", "readings_refused", "second_core_failures")
_WEAK_DBM = -80
# A device that has been heard alone for this long is on one board again.
_ALONE_US = 3600 * 10**6


def _state(device: Overview) -> str:
    if device.revoked_us is not None:
        return "revoked"
    if (
        device.key_ids
        and device.cloned_us
        and (device.last_seen_us or 0) < device.cloned_us + _ALONE_US
    ):
        return "cloned"
    return {0: "no-keys", 1: "active"}.get(len(device.key_ids), "rotating")


def record(device: Overview, keyring: Keyring, glance: Glance, update: Update | None) -> Record:
    status, held, health = device.status, device.site_keys, records.health(device.health)
    mode, second = status.mode if status else device.last_mode, status_details(status).second
    return {
        "device": device.name,
        "state": _state(device),
        "last_seen_us": device.last_seen_us,
        "mode": None if mode is None else _MODES.get(mode),
        "modes": [each.label for each in sorted(device.modes)],
        "qos": status and status.qos,
        "interval_ms": status and status.interval_ms,
        "batch": status and status.batch,
        "signature": device.signature,
        "kem": device.kem,
        "key_ids": list(device.key_ids),
        "site_keys": held and ("newest" if keyring.are_newest(held) else "old"),
        "backlog": health.get("backlog"),
        "gaps": device.gaps,
        "dropped": device.dropped,
        "holes": device.holes,
        "missing": device.missing,
        "commands_waiting": device.commands,
        "health": health,
        "label": glance.pulse.label,
        "location": glance.pulse.location,
        "condition": glance.state.value,
        "last_sample_us": glance.pulse.sampled_us,
        "version": glance.pulse.version and str(glance.pulse.version),
        "update": update and records.update(update),
        "second_network": second.name.lower() if second else None,
        "trial_ends_us": records.trial_ends_us(device),
    }


def _trial(ends_us: int, now_us: int) -> str:
    return f"network on trial for up to {durations.exactly(ends_us - now_us)}"


def _concerns(device: Record, now_us: int) -> str:
    if device["state"] == "revoked":
        return "revoked"
    if device["state"] == "cloned":
        return f"cloned, as {records.CLONED}"
    health = device["health"]
    found = [] if device["state"] == "active" else [device["state"].replace("-", " ")]
    if device["condition"] != "ok":
        found.append(device["condition"])
    found += (f"{each} reset" for each in health.get("reset_cause", ()) if each in _BAD_RESETS)
    found += (f"{name.replace('_', ' ')}: {health[name]}" for name in _FAILURES if health.get(name))
    if health.get("rssi_dbm", 0) < _WEAK_DBM:
        found.append(f"weak signal: {health['rssi_dbm']} dBm")
    if size := health.get("stuck_frame_bytes"):
        found.append(f"stuck: a frame of {size:,} bytes does not pass, so check the broker's limit")
    if device["missing"]:
        found.append(f"samples missing: {device['missing']:,} (inferred)")
    if device["site_keys"] == "old":
        found.append("old site keys")
    if device["commands_waiting"]:
        found.append(f"commands waiting: {device['commands_waiting']}")
    update = device["update"]
    runs_it = update and update["version"] == device["version"] and update["state"] != "trial"
    if update and update["state"] not in ("updated", "cancelled") and not runs_it:
        found.append(records.update_text(update))
    if (device["trial_ends_us"] or 0) > now_us:
        found.append(_trial(device["trial_ends_us"], now_us))
    return ", ".join(found) or "ok"


def table(devices: Sequence[Record], now_us: int) -> str:
    rows = [
        (
            each["device"],
            ago(each["last_seen_us"], now_us),
            each["mode"] or "-",
            f"{each['signature']} {_text(each['key_ids'])}" if each["key_ids"] else "-",
            _text(each["version"]),
            _text(each["backlog"]),
            f"{each['gaps']} ({each['dropped']:,} dropped)" if each["gaps"] else "0",
            _concerns(each, now_us),
        )
        for each in devices
    ]
    return columns([_HEADINGS, *rows])


def details(device: Record, now_us: int) -> str:
    fields = {"device": None, "last_seen": ago(device["last_seen_us"], now_us)}
    fields["last_sample"] = ago(device["last_sample_us"], now_us)
    fields |= device | device["health"] | {"version": device["version"]}
    fields["update"] = device["update"] and records.update_text(device["update"])
    if (device["trial_ends_us"] or 0) > now_us:
        fields["trial"] = _trial(device["trial_ends_us"], now_us)
    rows = [
        (name.replace("_", " "), _text(value))
        for name, value in fields.items()
        if name not in ("last_seen_us", "last_sample_us", "trial_ends_us", "health", "commands")
    ]
    rows += (
        ("command", f"{ago(each['queued_us'], now_us)}: {each['command']}: {each['state']}")
        for each in device["commands"]
    )
    return columns(rows)


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "-"
    return "-" if value is None else str(value)
