"""Drives an emulated board from Python. Its time passes only within `run` and `until`."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from tools.emulators.vpico.launch import command
from tools.support.paths import ToolError

Event = dict[str, Any]
_ROUTINE = {"send", "flash-write", "conversion"}


class Remote:
    """Takes the emulator's command line. `events` holds everything that it has reported."""

    def __init__(self, words: Sequence[str]) -> None:
        self.events: list[Event] = []
        self.seconds = 0.0
        self._process = subprocess.Popen(
            [*words, "--paused", "--fast"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the emulator. The flash file is always up to date, so nothing is left to save."""
        if self._process.returncode is None:
            self._process.terminate()
            self._process.communicate()

    def do(self, name: str, /, **arguments: object) -> Event:
        """Carries out one command of the control channel, and returns its `done` event."""
        commands, reports = self._process.stdin, self._process.stdout
        assert commands is not None
        assert reports is not None
        print(json.dumps({"command": name, **arguments}), file=commands, flush=True)
        for line in reports:
            if not line.startswith("{"):
                raise ToolError(f"the emulator stopped: {line}{reports.read()}".strip())
            event: Event = json.loads(line)
            self.seconds = event["time_us"] / 1e6
            if event["event"] == "done":
                return event
            if event["event"] == "error":
                raise ToolError(f"the emulator refused `{name}`: {event['text']}")
            self.events.append(event)
        raise ToolError(f"the emulator stopped with status {self._process.wait()}")

    def ask(self, name: str, /, **arguments: object) -> Event:
        """The answer to `status`, `memory` or `profile`."""
        self.do(name, **arguments)
        return self.events.pop()

    def run(self, seconds: float) -> None:
        self.do("run", seconds=seconds)

    def until(self, event: str, within: float = 60, **fields: object) -> Event:
        """Runs to the very instant of the next such event. Strings are regular expressions."""
        done = self.do("run", seconds=within, until={"event": event, **fields})
        if "match" not in done:
            raise TimeoutError(f"no {event} {fields} in {within} emulated seconds:\n{self.log()}")
        match: Event = done["match"]
        return match

    def seen(self, event: str) -> list[Event]:
        return [each for each in self.events if each["event"] == event]

    def log(self, lines: int = 60) -> str:
        """The last events, for a person to read."""
        shown = [event for event in self.events if event["event"] not in _ROUTINE][-lines:]
        return "\n".join(
            f"{event['time_us'] / 1e6:11.6f} {event['event']} "
            + " ".join(str(value)[:160] for value in list(event.values())[2:])
            for event in shown
        )


class VirtualPico(Remote):
    def __init__(self, *arguments: str | Path) -> None:
        super().__init__(command(*arguments))
