"""The signals that stop a command that runs for long, and output that would keep it from ending."""

import os
import select
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_STDOUT, _STDERR = 1, 2
# How long after a signal a slow reader may still take the last of the output.
_OUTPUT_PATIENCE_S = 5
_RECHECK_S = 0.5


@contextmanager
def on_stop(act: Callable[[int], None]) -> Iterator[None]:
    """Calls `act` for SIGINT, SIGTERM and SIGHUP. From then on no write blocks for good."""
    stopping = False

    def handle(number: int, _: FrameType | None) -> None:
        nonlocal stopping
        if not stopping:
            stopping = True
            # After a hang-up the terminal is gone, and writing the summary to it would fail.
            _discard(lambda events: bool(events & (select.POLLHUP | select.POLLERR)))
            install(signal.SIGALRM, lambda *_: discard_stalled_output())
            signal.setitimer(signal.ITIMER_REAL, _OUTPUT_PATIENCE_S, _RECHECK_S)
            undo.callback(signal.setitimer, signal.ITIMER_REAL, 0)
        act(number)

    def install(number: int, handler: Callable[[int, FrameType | None], None]) -> None:
        undo.callback(signal.signal, number, signal.signal(number, handler))

    with ExitStack() as undo:
        install(signal.SIGINT, handle)
        install(signal.SIGTERM, handle)
        # Under nohup it stays ignored.
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
            install(signal.SIGHUP, handle)
        yield


def discard_stalled_output() -> None:
    if _STDOUT in _discard(lambda events: not events):
        os.write(_STDERR, b"pqmqtt: nothing reads standard output, so the rest is left out\n")


def _discard(is_lost: Callable[[int], bool]) -> list[int]:
    """Python repeats a write that a signal cut short, and it then goes to the null device."""
    waiting = select.poll()
    for number in (_STDOUT, _STDERR):
        waiting.register(number, select.POLLOUT)
    events = dict(waiting.poll(0))
    lost = [number for number in (_STDOUT, _STDERR) if is_lost(events.get(number, 0))]
    for number in lost:
        with open(os.devnull, "wb") as null:
            os.dup2(null.fileno(), number)
    return lost
