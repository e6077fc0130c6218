"""The application on either board, as its owner meets it: a console and the `pqmqtt` command."""

import itertools
import json
import os
import re
import select
import subprocess
import time
import tty

from tests.support.subscriber import COMMAND, PATIENCE_S
from tools import firmware
from tools.emulators.vpico import VirtualPico

_marks = itertools.count()


class Device:
    def shell(self, command):
        """What the console shows until the shell has refused a word typed after the command."""
        mark = f"end{next(_marks)}"
        return self._type(f"{command}\r{mark}\r", f"{mark}: command not found")

    def table(self, command):
        return dict(re.findall(r"(?m)^([a-z-]+) +(\S.*)$", self.shell(f"pqmqtt {command}")))

    def doctor(self):
        steps = "modem|Wi-Fi|broker|login|handshake|receipts|network"
        return dict(re.findall(rf"(?m)^({steps}) +(\S.*)$", self.shell("pqmqtt doctor")))

    def order(self, site, verb, *arguments):
        """Runs `pqmqtt send` or `rotate`, and returns the outcome."""
        words = [*COMMAND, verb, "a", "--site", site, "--json", *arguments]
        with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE) as process:
            self.until(lambda: process.poll() is not None)
            return json.load(process.stdout)["state"]

    def until(self, condition):
        deadline = time.monotonic() + 2 * PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline, self.tail()
            self.pass_time()
        return result


class Native(Device, firmware.NativeSim):
    def __enter__(self):
        super().__enter__()
        self._terminal = os.open(self.wait_for(r"pseudotty: (\S+)")[1], os.O_RDWR | os.O_NOCTTY)
        tty.setraw(self._terminal)
        # The shell drops what is typed before it starts.
        while not select.select([self._terminal], [], [], 0.2)[0]:
            assert self.process.poll() is None, self.tail()
            os.write(self._terminal, b"\r")
        return self

    def __exit__(self, *_):
        os.close(self._terminal)
        super().__exit__()

    def _type(self, text, last):
        os.write(self._terminal, text.encode())
        self.raw = b""
        while last.encode() not in self.raw:
            assert select.select([self._terminal], [], [], PATIENCE_S)[0], self.raw
            self.raw += os.read(self._terminal, 4096)
        return re.sub(r"\x1b\[[0-9;]*[A-Za-z]|\r", "", self.raw.decode())

    def pass_time(self):
        time.sleep(0.05)

    def tail(self):
        return "\n".join(self.lines[-30:])


class Pico(Device, VirtualPico):
    def __exit__(self, failure, *_):
        if failure:
            print(self.log(150))
        super().__exit__()
        assert not self.seen("fault")

    def _type(self, text, last):
        before = len(self.seen("console"))
        for line in text.splitlines(keepends=True):
            self.do("type", text=line)
        self.wait_for(last, within=300)
        return "\n".join(line["text"] for line in self.seen("console")[before:])

    def wait_for(self, pattern, within=120):
        return VirtualPico.until(self, "console", within, text=pattern)["text"]

    def pass_time(self):
        # The pause keeps the board from racing through minutes while a command starts.
        self.run(0.2)
        time.sleep(0.05)

    def tail(self):
        return self.log()
