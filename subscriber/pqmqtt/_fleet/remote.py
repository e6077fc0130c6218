"""Commands from any process: queue them in the store, and await what the subscriber reports.

result = send(site, store, "shed", commands.change(interval_ms=100, qos=2), timeout_s=30)
if result.state is not State.DONE:
    print(explain(store, result))
"""

import dataclasses
import time
from collections.abc import Callable, Sequence

from pqmqtt._errors import Error
from pqmqtt._protocol import bounds, durations
from pqmqtt._protocol.commands import Command, Operation, State
from pqmqtt._protocol.model import LAST_KEY_ID, SystemClock
from pqmqtt._protocol.status import details
from pqmqtt._site.folder import Site
from pqmqtt._store import Overview, QueuedCommand
from pqmqtt._store.store import Store
from pqmqtt._views import records

POLL_S = 0.02

_MEANINGS = {
    State.DONE: "done",
    State.UNKNOWN: "the device has no such operation, or no application that takes commands",
    State.INVALID: "the device does not take one of the values, and changed nothing",
    State.MODE_NOT_ALLOWED: "the mode is not in the device's list: provision it again",
    State.ROLLED_BACK: "the new network settings did not reach the subscriber: check them",
    State.REFUSED: "the device's application refused it",
    State.INTERRUPTED: "the device restarted after handing it over: check whether it acted",
    State.FAILED: "the device gave an outcome that this version does not know: upgrade pqmqtt",
    State.CANCELLED: "it was never sent",
    State.UNCONFIRMED: "it was sent, and its outcome will never be known: check the device",
    State.UNSENDABLE: "a site key that it needs is gone, or the device's counter is used up: "
    "send it again, or provision the device again",
}


def obstacle(device: Overview, operation: int | None = None) -> str | None:
    """Why it would never obey, for all that is known of it."""
    if device.revoked_us is not None:
        return "it was revoked, and takes no commands"
    if device.kem is None:
        return "it has no ML-KEM key, which commands need: enrol one"
    if device.mute:
        return "it sends no status, so its firmware takes no commands"
    known = details(device.status)
    if device.status and operation == Operation.RESTART and not known.can_restart:
        return "its firmware cannot restart itself"
    if device.status and operation == Operation.NEXT_NETWORK and known.second is None:
        return "its firmware keeps no second network: update it"
    return None


def queue(site: Site, store: Store, names: Sequence[str], command: Command) -> list[int]:
    """Queues it for all of the devices or for none, and returns an id for each."""
    if (now_us := SystemClock().unix_us()) // 10**6 > bounds.LAST_SECOND:
        raise Error("this machine's clock is past 2106, where commands' times end: set the clock")
    for name in names:
        if (found := store.devices.get(name)) is None:
            raise Error(f"{name} is not enrolled: check the name")
        device = found.enrolment
        if device.revoked:
            raise Error(f"{name} was revoked, and takes no commands: check the name")
        if device.kem_key is None:
            raise Error(f"{name} has no ML-KEM key, which commands need: enrol one")
        if command.mode is not None and command.mode not in device.modes:
            raise Error(
                f"{name} is not enrolled for {command.mode.label}, and no command can add a "
                "mode: provision it again with --modes"
            )
    lock = site.keyring().lock
    locked = [(n, dataclasses.replace(command, argument=lock(n, command.argument))) for n in names]
    return store.commands.queue(locked, now_us)


def wait(
    store: Store,
    ids: Sequence[int],
    timeout_s: float,
    pause: Callable[[float], None] = time.sleep,
    seen: Callable[[QueuedCommand], None] = lambda _: None,
) -> list[QueuedCommand]:
    """Returns when all are finished, or the time is up. The unfinished stay queued.

    A caller that is itself the subscriber gives a `pause` that runs it for a moment.
    """
    deadline = time.monotonic() + timeout_s
    for each in ids:
        while not (now := store.commands.get(each)).state.final and time.monotonic() < deadline:
            seen(now)
            pause(POLL_S)
    return [store.commands.get(each) for each in ids]


def send(
    site: Site,
    store: Store,
    name: str,
    command: Command,
    timeout_s: float,
    pause: Callable[[float], None] = time.sleep,
) -> QueuedCommand:
    return wait(store, queue(site, store, [name], command), timeout_s, pause)[0]


def _why_no_keys(store: Store, name: str) -> str:
    if store.devices.next_key_id(name) > LAST_KEY_ID:
        return "the device has used its last key id: provision it under another name"
    return "the device could not make keys: see `entropy failures` in `pqmqtt devices`"


def _trial(store: Store, name: str) -> str:
    [device] = store.reports.overview(name)
    ends_us = records.trial_ends_us(device)
    left = f", for up to {durations.exactly(ends_us - SystemClock().unix_us())}" if ends_us else ""
    return f"the new network settings are on trial{left}"


def explain(store: Store, command: QueuedCommand) -> str:
    """What its state means, or why it is not finished."""
    if command.state is State.REFUSED and command.operation == Operation.ROTATE:
        return _why_no_keys(store, command.device)
    if command.state is State.REFUSED and command.operation == Operation.UPDATE:
        return "the device refused the image"
    if command.state is State.TRYING:
        return _trial(store, command.device)
    if meaning := _MEANINGS.get(command.state):
        return meaning
    if not store.is_claimed():
        return "no subscriber is running: start `pqmqtt subscribe`, which will deliver it"
    [device] = store.reports.overview(command.device)
    if device.last_seen_us is None:
        return "the device has never been heard: check that it is on, and reaches the broker"
    if device.status is None:
        return "the device has sent no status: check that its firmware takes commands"
    seconds = max(0, SystemClock().unix_us() - device.last_seen_us) // 10**6
    return f"the device has not answered, and was last heard {seconds:,} s ago: check it"
