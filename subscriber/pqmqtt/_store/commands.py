"""The queue of commands. Only the holder of a device's row changes its commands or counter."""

from collections.abc import Mapping, Sequence

from pqmqtt._errors import Error
from pqmqtt._protocol import bounds
from pqmqtt._protocol.body import Status
from pqmqtt._protocol.commands import LAST_COUNTER, Command, Operation, State
from pqmqtt._protocol.status import details
from pqmqtt._store import QueuedCommand
from pqmqtt._store.tables import Tables

_OPEN = "device = ? AND finished_us IS NULL"
# In any other state the device has made no keys.
_ORDERS = f"""SELECT id, finished_us FROM commands
    WHERE device = ? AND id > (SELECT orders_used FROM devices WHERE id = ?)
    AND operation = {Operation.ROTATE:d} AND state IN ('queued', 'sent', 'done', 'unconfirmed')
    ORDER BY id"""


class Commands:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db

    def queue(self, commands: Sequence[tuple[str, Command]], now_us: int) -> list[int]:
        """Their arguments are locked already. Returns their ids."""
        with self._tables.writing():
            self._tables.hold(name for name, _ in commands)
            ids = []
            for name, command in commands:
                ids.append(self.add(device := self._tables.id_of(name), command, now_us))
                self._tables.touch(device)
            return ids

    def add(self, device: int, command: Command, now_us: int) -> int:
        """Within a transaction that holds the device."""
        self._db.run(
            """INSERT INTO commands (device, operation, locked, summary, state, queued_us)
            VALUES (?, ?, ?, ?, 'queued', ?)""",
            (device, int(command.operation), command.argument, command.summary, now_us),
        )
        return int(self._db.value("SELECT max(id) FROM commands WHERE device = ?", (device,)))

    def get(self, command_id: int) -> QueuedCommand:
        if found := self._commands("c.id = ?", command_id):
            return found[0]
        raise Error(f"there is no command {command_id}: check whether the database was replaced")

    def latest(self, name: str, most: int) -> list[QueuedCommand]:
        """The device's last few, oldest first."""
        return self._commands("name = ?", name, f"DESC LIMIT {most:d}")[::-1]

    def _commands(self, where: str, value: int | str, order: str = "") -> list[QueuedCommand]:
        query = f"""SELECT c.id, name, operation, summary, counter, queued_us, finished_us,
                state, locked, reply
            FROM commands c JOIN devices d ON d.id = c.device WHERE {where} ORDER BY c.id {order}"""
        if not (rows := self._db.rows(query, (value,))):
            return []
        with self._tables.decoding("a command"):
            return [
                QueuedCommand._make((*row, State(state), locked or b"", reply))
                for *row, state, locked, reply in rows
            ]

    def _first_open(self, device: int) -> QueuedCommand | None:
        return next(iter(self._commands(_OPEN, device, "LIMIT 1")), None)

    def start(
        self, offers: Mapping[str, Command | None], now_us: int, spent: int = 0
    ) -> dict[str, QueuedCommand]:
        """Each device's first unfinished command, or else its offer, with a counter if one is left.

        The state is the one from before the call. A new counter is above `spent`.
        """
        firsts = {name: self._first_open(self._tables.id_of(name)) for name in offers}
        started = {name: first for name, first in firsts.items() if first and first.counter}
        # Most calls only repeat a command, and need no write lock.
        if new := [n for n in offers if n not in started and (firsts[n] or offers[n])]:
            with self._tables.writing():
                for name, device in self._tables.hold(new).items():
                    self._spend(device, spent)
                    if command := self._start(device, offers[name], now_us):
                        started[name] = command
        return started

    def _start(self, device: int, offer: Command | None, now_us: int) -> QueuedCommand | None:
        if offer and self._first_open(device) is None:
            self.add(device, offer, now_us)
        first = self._first_open(device)
        if first is None or first.counter is not None:
            return first
        query = "SELECT command_counter + 1 FROM devices WHERE id = ?"
        if (counter := self._db.value(query, (device,))) > LAST_COUNTER:
            return first
        self._db.run(
            "UPDATE commands SET counter = ?, state = 'sent' WHERE id = ?", (counter, first.id)
        )
        return first._replace(counter=counter)

    def end(self, command_id: int, state: State, now_us: int) -> list[QueuedCommand]:
        """Returns the command, unless it was finished already."""
        with self._tables.writing():
            self._tables.hold(each.device for each in self._commands("c.id = ?", command_id))
            found = self._commands("c.id = ? AND finished_us IS NULL", command_id)
            return [self._end(each, state, now_us) for each in found]

    def cancel(self, name: str, now_us: int) -> list[QueuedCommand]:
        """Ends all of the device's unfinished commands."""
        with self._tables.writing():
            self._tables.hold([name])
            self._tables.touch(device := self._tables.id_of(name))
            return self.cancel_open(device, now_us)

    def _end(self, command: QueuedCommand, state: State, now_us: int) -> QueuedCommand:
        self._db.run(
            "UPDATE commands SET state = ?, finished_us = ?, locked = NULL, reply = ? WHERE id = ?",
            (state.value, now_us, command.reply, command.id),
        )
        self._spend(self._tables.id_of(command.device), command.counter or 0)
        self._db.scrub_after_commit()
        return command._replace(state=state, finished_us=now_us, locked=b"")

    def _spend(self, device: int, counter: int) -> None:
        """Only one command is ever under way, so the next counter is always one more than this."""
        query = "UPDATE devices SET command_counter = ? WHERE id = ? AND command_counter < ?"
        if self._db.run(query, (counter, device, counter)):
            self._tables.touch(device)

    # The rest is for other parts of the store, within transactions of theirs.

    def cancel_open(self, device: int, now_us: int) -> list[QueuedCommand]:
        return [
            self._end(each, State.UNCONFIRMED if each.counter else State.CANCELLED, now_us)
            for each in self._commands(_OPEN, device)
        ]

    def abandon_all(self, now_us: int) -> int:
        """Ends every unfinished command as unconfirmed, and returns their number."""
        unfinished = self._commands("finished_us IS NULL AND c.id > ?", 0)
        for command in unfinished:
            self._end(command, State.UNCONFIRMED, now_us)
        return len(unfinished)

    def use_order(self, device: int) -> bool:
        """Spends the oldest order to rotate, if there is one."""
        orders = self._db.rows(_ORDERS, (device, device))
        if orders:
            self._db.run("UPDATE devices SET orders_used = ? WHERE id = ?", (orders[0][0], device))
        return bool(orders)

    def void_finished_orders(self, device: int) -> None:
        """A device that holds new keys answers a further order with the same ones."""
        if ids := [
            each for each, ended in self._db.rows(_ORDERS, (device, device)) if ended is not None
        ]:
            self._db.run("UPDATE devices SET orders_used = ? WHERE id = ?", (ids[-1], device))

    def take_status(
        self, device: int, status: Status, now_us: int
    ) -> tuple[QueuedCommand | None, bool]:
        """The command whose state this changed, and whether any is still unfinished."""
        self._db.run(
            "UPDATE devices SET status = ?, site_key_id = ?, site_kem = ? WHERE id = ?",
            (status.pack(), status.site_key_id, status.site, device),
        )
        if State.of(status).final and status.counter <= bounds.most_counter(now_us):
            self._spend(device, status.counter)
        first = self._first_open(device)
        if first is None or first.counter is None or status.counter < first.counter:
            return None, first is not None
        state = State.of(status) if status.counter == first.counter else State.UNCONFIRMED
        if state.final:
            if status.counter == first.counter:
                first = first._replace(reply=details(status).reply)
            return self._end(first, state, now_us), self._first_open(device) is not None
        if state is first.state:
            return None, True
        self._db.run("UPDATE commands SET state = ? WHERE id = ?", (state.value, first.id))
        return first._replace(state=state), True
