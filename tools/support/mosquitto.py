"""A real Mosquitto on a free loopback port, for the demo and the tests.

with Mosquitto(persistence=True) as broker:
    run(broker.url)
    broker.kill()
    broker.start()
"""

import os
import pwd
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from tools.support.certificates import Certificate
from tools.support.paths import ROOT, ToolError
from tools.support.server import HOST, PATIENCE_S, Server, free_port

__all__ = ["DEPLOYMENT", "DEVELOPMENT", "HOST", "Mosquitto", "find_tool", "free_port"]

DEVELOPMENT = ROOT / "broker" / "development.conf"
DEPLOYMENT = ROOT / "broker" / "deployment.conf"


def find_tool(name: str) -> str:
    """The path of one of Mosquitto's programs, which Debian keeps partly in /usr/sbin."""
    search = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    if path := shutil.which(name, path=search):
        return path
    raise ToolError(f"{name} is not installed: run `make setup`, or install Mosquitto")


class Mosquitto(Server):
    """Runs `config` on loopback. A line of `extra` replaces the lines that set the same option.

    `users` maps names to passwords, and then nobody else may connect. With `persistence`,
    sessions and queues outlast stop(); only what was last saved outlasts kill(). With
    `tls`, a second listener, at `tls_url`, shows that certificate.
    """

    kind = "broker"
    tls_port = 0

    def __init__(
        self,
        *,
        config: Path = DEVELOPMENT,
        persistence: bool = False,
        users: dict[str, str] | None = None,
        tls: Certificate | None = None,
        extra: Iterable[str] = (),
    ) -> None:
        self._program = find_tool("mosquitto")
        self._config = config
        self._persistence = persistence
        self._users = users
        self._tls = tls
        self._extra = list(extra)

    @property
    def url(self) -> str:
        return f"mqtt://{self.host}:{self.port}"

    @property
    def tls_url(self) -> str:
        return f"mqtts://{self.host}:{self.tls_port}"

    def start(self) -> None:
        config = self.folder / "mosquitto.conf"
        config.write_text("\n".join(self._lines()) + "\n")
        if not self._launch([self._program, "-c", config], " running\n"):
            errors = [line for line in self.log.splitlines() if "Error" in line]
            raise ToolError(
                f"Mosquitto did not start ({'; '.join(errors) or 'it gave no reason'}): "
                f"check {self._config.name} and the options added to it"
            )

    def stop(self) -> None:
        """Ends the broker in good order, which saves its state if it has persistence."""
        if self._process is not None:
            self._process.terminate()
            try:
                self._process.wait(PATIENCE_S)
            finally:
                self.kill()

    def kill(self) -> None:
        """Ends the broker with SIGKILL."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def restart(self, *, keep_state: bool = True) -> None:
        self.stop()
        if not keep_state:
            (self.folder / "mosquitto.db").unlink(missing_ok=True)
        self.start()

    def _abandon(self) -> None:
        self.kill()

    def _choose_ports(self) -> None:
        self.port, self.tls_port = free_port(), free_port()

    def _prepare(self) -> None:
        if (users := self._users) is None:
            return
        path = self.folder / "passwords"
        path.touch(mode=0o600)
        path.write_text("".join(f"{name}:{password}\n" for name, password in users.items()))
        subprocess.run([find_tool("mosquitto_passwd"), "-U", path], check=True)

    def _lines(self) -> list[str]:
        ours = [
            f"listener {self.port} {self.host}",
            # Started by root, Mosquitto would change to a user who cannot read the folder.
            f"user {pwd.getpwuid(os.getuid()).pw_name}",
            f"persistence_location {self.folder}/",
        ]
        if self._persistence:
            ours.append("persistence true")
        if self._users is not None:
            ours += ["allow_anonymous false", f"password_file {self.folder / 'passwords'}"]
        if any(line.startswith("log_type") for line in self._extra):
            ours.append("log_type information")
        ours += self._extra
        replaced = {line.partition(" ")[0] for line in ours}
        base = self._config.read_text().splitlines()
        ours += (line for line in base if line.partition(" ")[0] not in replaced)
        if self._tls:
            # What follows a listener is about that listener alone.
            ours += [
                f"listener {self.tls_port} {self.host}",
                f"certfile {self._tls.file}",
                f"keyfile {self._tls.key_file}",
                *(line for line in ours if line.startswith("use_username_as_clientid")),
            ]
        return ours
