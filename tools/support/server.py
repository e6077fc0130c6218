"""A server process on a free loopback port, with a folder. Both go when this process does."""

import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from tools.support.paths import ToolError

HOST = "127.0.0.1"
PATIENCE_S = 120

_PORT_ATTEMPTS = 5

# The pipe closes however this process ends, SIGKILL included. The guard then kills its own
# process group, which holds only itself and the server.
_GUARD = 'read -r _; rm -rf "$0"; kill -s KILL 0'


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class Server(ABC):
    """Runs within a `with` block. `kind` goes into the folder's name."""

    host = HOST
    kind: str
    port = 0
    _process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def start(self) -> None:
        """Starts a stopped server on the same port, and returns once it is listening."""

    @abstractmethod
    def _prepare(self) -> None:
        """Fills the new folder."""

    @abstractmethod
    def _abandon(self) -> None:
        """Ends the server, if it runs, as quickly as it can."""

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RuntimeError("the server is not running")
        return self._process.pid

    @property
    def log(self) -> str:
        """All that the server has said since it last started."""
        return (self.folder / "log").read_text(errors="replace")

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix=f"pqmqtt-{self.kind}-"))
        self._guard = subprocess.Popen(
            ["sh", "-c", _GUARD, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            self._prepare()
            self._start_on_any_port()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._abandon()
        self._guard.communicate()

    def _launch(self, command: Sequence[str | Path], ready: str, **options: Any) -> bool:
        """False, with the process ended, unless its log comes to hold `ready`."""
        if self._process is not None:
            raise RuntimeError("the server is running")
        with (self.folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._guard.pid,
                **options,
            )
        deadline = time.monotonic() + PATIENCE_S
        # The log, and not a connection, shows that the port is ours and not another program's.
        while ready not in self.log:
            if self._process.poll() is not None or time.monotonic() > deadline:
                self._abandon()
                return False
            time.sleep(0.01)
        return True

    def _choose_ports(self) -> None:
        self.port = free_port()

    def _start_on_any_port(self) -> None:
        for attempts_left in reversed(range(_PORT_ATTEMPTS)):
            self._choose_ports()
            try:
                self.start()
                return
            except ToolError:
                if not attempts_left or "in use" not in self.log:
                    raise
