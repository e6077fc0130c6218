"""A real PostgreSQL on a free loopback port, for the tests and benchmarks.

with Postgres() as server:
    run(server.new_database())
    server.kill()
    server.start()
"""

import itertools
import os
import pwd
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg

from tools.support.paths import ToolError
from tools.support.server import HOST, PATIENCE_S, Server

USER = "pqmqtt"


def find_tool(name: str) -> str:
    """The path of one of PostgreSQL's programs, which Debian keeps off the PATH."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: -float(p.parts[-2]))
    if path := shutil.which(name, path=os.pathsep.join([*map(str, folders), *os.get_exec_path()])):
        return path
    raise ToolError(f"{name} is not installed: run `make setup`, or install PostgreSQL")


class Postgres(Server):
    """Its superuser has a random password, which every URL holds.

    Unless it is `durable` it never syncs: a commit then outlasts kill(), but not a power cut.
    """

    kind = "postgres"

    def __init__(self, *, durable: bool = False, settings: dict[str, str] | None = None) -> None:
        self._settings = {
            "listen_addresses": HOST,
            "unix_socket_directories": "",
            "fsync": "on" if durable else "off",
            # A killed server would leave files in /dev/shm.
            "dynamic_shared_memory_type": "mmap",
        } | (settings or {})
        self._names = (f"site{number}" for number in itertools.count(1))
        self._account: dict[str, Any] = {}
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.password = os.urandom(12).hex()

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{USER}:{self.password}@{HOST}:{self.port}/{database}"

    def new_database(self) -> str:
        """The URL of an empty one."""
        self.execute(f"CREATE DATABASE {(name := next(self._names))}")
        return self.url(name)

    def new_schema(self) -> str:
        """As good as a new database to pqmqtt, and made in a fraction of the time."""
        self.execute(f"CREATE SCHEMA {(name := next(self._names))}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def execute(self, statement: str) -> None:
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement.encode())

    def start(self) -> None:
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [find_tool("postgres"), "-D", "data", f"--port={self.port}", *settings]
        if not self._launch(command, "ready to accept", cwd=self.folder, **self._account):
            raise ToolError(f"PostgreSQL did not start: {' '.join(self.log.splitlines()[-3:])}")

    def stop(self) -> None:
        """Ends the connections, and then the server in good order."""
        self._end(signal.SIGINT)

    def kill(self) -> None:
        """Ends the server and all its processes with SIGKILL."""
        family = self._signal_all(signal.SIGKILL)
        self._end(signal.SIGKILL)
        # A new server refuses to start while any of them holds the shared memory.
        for each in family:
            with suppress(psutil.NoSuchProcess):
                while each.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.01)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Within it, connections stay open and nothing answers."""
        self._signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal_all(signal.SIGCONT)

    def _signal_all(self, number: int) -> list[psutil.Process]:
        if self._process is None or self._process.poll() is not None:
            return []
        parent = psutil.Process(self._process.pid)
        # So that it starts no child that would be missed.
        parent.suspend()
        family = [*parent.children(), parent]
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.send_signal(number)
        return family

    def _end(self, number: int) -> None:
        if self._process is not None:
            self._process.send_signal(number)
            self._process.wait(PATIENCE_S)
            self._process = None

    def _abandon(self) -> None:
        # SIGQUIT writes no checkpoint, and unlike SIGKILL lets it free its shared memory.
        self._end(signal.SIGQUIT)

    def _prepare(self) -> None:
        (self.folder / "password").write_text(self.password)
        if self._account:
            for path in (self.folder, self.folder / "password"):
                os.chown(path, self._account["user"], self._account["group"])
        login = [f"--username={USER}", "--pwfile=password", "--auth=password"]
        done = subprocess.run(
            [find_tool("initdb"), "data", *login, "--no-sync", "--no-locale", "--encoding=UTF8"],
            cwd=self.folder,
            capture_output=True,
            text=True,
            **self._account,
        )
        if done.returncode:
            raise ToolError(f"initdb failed: {' '.join(done.stderr.split())}")
