"""One emulated board with a real Mosquitto and a real subscriber, for scenarios and benchmarks."""

import json
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from pqmqtt._site.folder import Site
from pqmqtt._store.store import Store
from tools.emulators.vpico.remote import Event, Remote, VirtualPico
from tools.firmware import Image
from tools.support import hostbuild
from tools.support.mosquitto import Mosquitto
from tools.support.paths import ToolError

PQMQTT = (sys.executable, "-m", "pqmqtt")
DEVICE = "pico"
# Each of these characters needs escaping on its way to the modem.
SSID, PASSWORD = "cold, store\\1", 'a "long", odd\\word'
_START_S = 120
# Each timing report, which gets no reply, holds the board to real time for this long.
_PATIENCE = ("--patience", "1")


class BoardStack(ABC):
    """Entering starts the broker and the subscriber. All files go into `folder`."""

    device: str
    image_format: str
    board: Remote

    def __init__(self, folder: Path) -> None:
        self.flash = folder / "flash.bin"
        self._folder = folder
        self.site = ["--site", str(folder / "site")]
        self._events: defaultdict[str, list[Event]] = defaultdict(list)
        self._partial = ""

    def __enter__(self) -> Self:
        output = self._folder / "subscriber.jsonl"
        hostbuild.run([*PQMQTT, "init", *self.site])
        with ExitStack() as parts:
            self.broker = parts.enter_context(Mosquitto())
            self._where = [*self.site, "--broker", self.broker.url]
            self.subscriber = subscriber = subprocess.Popen(
                [*PQMQTT, "subscribe", *self._where, "--json", "--emulated"],
                stdin=subprocess.DEVNULL,
                stdout=parts.enter_context(output.open("w")),
            )
            parts.enter_context(subscriber)
            parts.callback(subscriber.kill)
            self._output = parts.enter_context(output.open())
            deadline = time.monotonic() + _START_S
            while not self.heard("ready"):
                if subscriber.poll() is not None or time.monotonic() > deadline:
                    raise ToolError("the subscriber did not start: see its message above")
                time.sleep(0.02)
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    @abstractmethod
    def emulate(self, *arguments: str | Path) -> Remote:
        """Starts the board's firmware, with a provisioning image and options."""

    def provision(self, settings: Sequence[str] = (), board: Sequence[str] = ()) -> Remote:
        """Flashes the board, and leaves it at time 0. A second call keeps its state and outbox.

        `settings` go to `pqmqtt provision`, and `board` to the emulator.
        """
        image = self._folder / f"provision.{self.image_format}"
        password = self._folder / "wifi.txt"
        if image.exists():
            self.board.close()
            image.unlink()
            settings = [*settings, "--replace"]
        password.write_text(PASSWORD)
        files = ["--wifi-password-file", str(password), "--output", str(image)]
        hostbuild.run(
            [*PQMQTT, "provision", self.device, *self._where, "--ssid", SSID, *files, *settings]
        )
        return self._start(image, *board)

    def _start(self, *arguments: str | Path) -> Remote:
        self.board = self.emulate(*arguments, "--flash", self.flash, *_PATIENCE)
        self._parts.enter_context(self.board)
        self.board.do("access-point", ssid=SSID, password=PASSWORD)
        return self.board

    def heard(self, kind: str) -> list[Event]:
        """The subscriber's events of one kind, so far."""
        *lines, self._partial = (self._partial + self._output.read()).split("\n")
        for event in map(json.loads, lines):
            self._events[event["event"]].append(event)
        return self._events[kind][:]

    def open_store(self) -> Store:
        return Site(self._folder / "site").open_store()

    def export(self) -> list[Event]:
        lines = hostbuild.run([*PQMQTT, "export", *self.site]).splitlines()
        return [json.loads(line) for line in lines]

    def run_until(self, done: Callable[[], object], within: float = 120, step: float = 0.5) -> None:
        """Runs in steps of emulated time until `done` returns something true."""
        deadline = self.board.seconds + within
        while not done():
            if self.board.seconds > deadline:
                raise TimeoutError(f"not done in {within} emulated seconds:\n{self.board.log()}")
            self.board.run(step)


class Stack(BoardStack):
    device = DEVICE
    image_format = "uf2"

    def __init__(self, image: Image, folder: Path) -> None:
        super().__init__(folder)
        self.image = image

    def emulate(self, *arguments: str | Path) -> Remote:
        return VirtualPico(self.image.uf2, *arguments)

    def reflash(self, image: Image) -> None:
        """As `west flash` would, with no new provisioning image."""
        self.board.close()
        self.image = image
        self._start()

    @property
    def pico(self) -> Remote:
        return self.board
