"""Where readings come from. take() never waits."""

import math
import os
import re
import select
import time
from collections.abc import Callable

from pqmqtt._errors import Error
from pqmqtt._protocol import body
from pqmqtt._publisher import lines

_CHUNK = 1 << 16


class Lines:
    """`complain` hears of each bad line, and `bad` counts them."""

    def __init__(self, descriptor: int, complain: Callable[[str], None]) -> None:
        self.descriptor: int | None = descriptor
        self.ended = False
        self.bad = 0
        self._complain = complain
        self._rest = b""
        self._number = 0
        self._after_return = False

    def take(self, most: float) -> list[bytes]:
        if self.descriptor is None or not select.select([self.descriptor], [], [], 0)[0]:
            return []
        data = os.read(self.descriptor, _CHUNK)
        if not data:
            self.descriptor, self.ended, data = None, True, b"\n"
        text = self._rest + (data.removeprefix(b"\n") if self._after_return else data)
        self._after_return = data.endswith(b"\r")
        *whole, rest = re.split(rb"\r\n|\r|\n", text)
        self._rest = rest[: lines.LONGEST + 1]
        found: list[bytes] = []
        for line in whole:
            if len(found) == most:
                break
            self._number += 1
            try:
                if readings := lines.parse(line, self._fault):
                    found.append(readings)
            except Error as error:
                self._fault(str(error))
        return found

    def _fault(self, what: str) -> None:
        self.bad += 1
        self._complain(f"line {self._number}: {what}")


class Simulated:
    """A temperature that wanders about 21 °C."""

    descriptor: int | None = None
    ended = False
    bad = 0

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._start = time.monotonic()
        self._made = 0

    def take(self, most: float) -> list[bytes]:
        due = int((time.monotonic() - self._start) / self._interval_s) + 1
        steps = range(self._made, int(min(due, self._made + most)))
        self._made += len(steps)
        return [
            body.number(0x10, 0, 21_000_000 + 10_000 * int(200 * math.sin(n / 30))) for n in steps
        ]
