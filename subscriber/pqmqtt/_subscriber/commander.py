"""Sends each device its queued commands, one at a time, and then the site's newest keys.

A device is woken by a status, or by a change in the store. A command is repeated at doubling
intervals. After a few tries only a status brings another, so a silent device costs nothing.
"""

from dataclasses import dataclass, field
from itertools import islice

from pqmqtt._protocol import commands
from pqmqtt._protocol.body import Status
from pqmqtt._protocol.commands import Command, State
from pqmqtt._protocol.model import Clock, Enrolment
from pqmqtt._protocol.receiver import Receiver
from pqmqtt._site.keyring import Keyring
from pqmqtt._store import QueuedCommand
from pqmqtt._store.commands import Commands

_FIRST_WAIT_US = 5_000_000
_UNPROMPTED_TRIES = 4
# Further ahead, a clock is wrong or a device chose the counter. Waiting would lock it out.
_LONGEST_EARLY_US = 60_000_000
# Each costs a signature, and samples wait meanwhile.
_DEVICES_AT_ONCE = 64


@dataclass(slots=True)
class _Contact:
    """A device that has sent a status in `session`. `offered` names the site keys tried in it."""

    device: Enrolment
    session: bytes
    status: Status
    command: int | None = None
    tries: int = 0
    repeat_at: int = 0
    offered: tuple[str, ...] = ()


@dataclass
class Round:
    frames: list[tuple[str, bytes]] = field(default_factory=list)
    finished: list[QueuedCommand] = field(default_factory=list)


class Commander:
    def __init__(self, queue: Commands, receiver: Receiver, clock: Clock, keyring: Keyring) -> None:
        self._queue = queue
        self._receiver = receiver
        self._clock = clock
        self._keyring = keyring
        self._contacts: dict[str, _Contact] = {}
        self._due: dict[str, int] = {}

    def use(self, keyring: Keyring) -> None:
        self._keyring = keyring
        self._due = dict.fromkeys(self._contacts, 0)

    def heard(self, device: Enrolment, session: bytes, status: Status, *, waiting: bool) -> None:
        """Takes a committed status. `waiting` says that the device has unfinished commands."""
        contact = self._contacts.get(device.name)
        if contact is None or contact.session != session:
            contact = self._contacts[device.name] = _Contact(device, session, status)
        contact.status = status
        if waiting or self._site_key_for(contact):
            self._due[device.name] = 0

    def changed(self, device: Enrolment) -> None:
        if contact := self._contacts.get(device.name):
            contact.device = device
            self._due[device.name] = 0

    def forget(self, name: str) -> None:
        self._contacts.pop(name, None)
        self._due.pop(name, None)

    def run(self, result: Round) -> None:
        """If the store fails, `result` holds what was done, and the rest stays due."""
        now = self._clock.monotonic_us()
        due = (name for name, at in self._due.items() if at <= now)
        ready = []
        for name in list(islice(due, _DEVICES_AT_ONCE)):
            contact = self._contacts[name]
            live = self._receiver.live_session(name) == contact.session
            if live and State.of(contact.status) is not State.TRYING:
                ready.append(name)
            else:
                del self._due[name]
        if not ready:
            return
        offers = {name: self._site_key_for(self._contacts[name]) for name in ready}
        started = self._queue.start(
            {name: offer and self._locked(name, offer) for name, offer in offers.items()},
            self._clock.unix_us(),
            # For devices that were enrolled again after a restore.
            spent=self._keyring.restored_s,
        )
        for name in ready:
            if queued := started.get(name):
                if (offer := offers[name]) and offer.summary == queued.summary:
                    self._contacts[name].offered += (offer.summary,)
                self._send(self._contacts[name], queued, now, result)
            else:
                del self._due[name]

    def _send(self, contact: _Contact, queued: QueuedCommand, now: int, result: Round) -> None:
        name = queued.device
        if contact.command != queued.id:
            contact.command, contact.tries, contact.repeat_at = queued.id, 0, 0
        contact.repeat_at = max(contact.repeat_at, now + self._early_us(queued))
        if now < contact.repeat_at:
            self._due[name] = contact.repeat_at
            return
        if (frame := self._signed(contact, queued)) is None:
            # An earlier copy, signed before the key was dropped, may have arrived.
            state = State.UNSENDABLE if queued.state is State.QUEUED else State.UNCONFIRMED
            result.finished += self._queue.end(queued.id, state, self._clock.unix_us())
            return
        if sealed := self._receiver.seal_frame(name, frame):
            result.frames.append((name, sealed))
        contact.repeat_at = now + (_FIRST_WAIT_US << min(contact.tries, _UNPROMPTED_TRIES - 1))
        contact.tries += 1
        if contact.tries < _UNPROMPTED_TRIES:
            self._due[name] = contact.repeat_at
        else:
            del self._due[name]

    def _early_us(self, queued: QueuedCommand) -> int:
        """A restore skips to the Unix time in seconds, so no counter is signed ahead of that."""
        early_us = (queued.counter or 0) * 10**6 - self._clock.unix_us()
        return early_us if 0 < early_us <= _LONGEST_EARLY_US else 0

    def _signed(self, contact: _Contact, queued: QueuedCommand) -> bytes | None:
        key_id, signature = contact.status.site_key_id, contact.device.signature
        key = self._keyring.signing_key(signature, key_id) if signature else None
        argument = self._keyring.unlock(queued.device, queued.locked)
        if key is None or argument is None or queued.counter is None:
            return None
        command = Command(queued.operation, argument, queued.summary)
        time_s = self._clock.unix_us() // 10**6
        return commands.signed(queued.device, queued.counter, command, key_id, key, time_s)

    def _locked(self, name: str, command: Command) -> Command:
        locked = self._keyring.lock(name, command.argument)
        return Command(command.operation, locked, command.summary)

    def _site_key_for(self, contact: _Contact) -> Command | None:
        """A newer site key than the device holds. One that it refuses waits for a new session."""
        keyring, status = self._keyring, contact.status
        signature, kem_key = contact.device.signature, contact.device.kem_key
        if not (signature and kem_key):
            return None
        if not keyring.can_sign(signature, status.site_key_id):
            return None
        wanted = []
        key_id, signing = keyring.newest_signing(signature)
        if status.site_key_id < key_id:
            wanted.append(commands.site_signing_key(key_id, signing.public))
        key_id, kem = keyring.newest_kem(kem_key.parameters)
        if not keyring.is_newest_kem(status.site):
            wanted.append(commands.site_kem_key(key_id, kem.public))
        return next((each for each in wanted if each.summary not in contact.offered), None)
