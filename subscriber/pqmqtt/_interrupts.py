"""Lets work that must be undone see every request to stop as it sees Ctrl-C."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import NoReturn

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _interrupt(_number: int, _frame: FrameType | None) -> NoReturn:
    # A closing terminal sends SIGHUP twice, and the second must not cut the tidying short.
    for number in _STOPS:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, _ignore)
    raise KeyboardInterrupt


def _ignore(_number: int, _frame: FrameType | None) -> None:
    """Unlike SIG_IGN, it can take a signal that Python has noted but not yet handled."""


@contextmanager
def _handled(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Leaves alone a signal that is ignored, as under nohup, or has the program's own handler."""
    usual = (signal.SIG_DFL, signal.default_int_handler, _interrupt)
    with ExitStack() as stack:
        for number in _STOPS if threading.current_thread() is threading.main_thread() else ():
            if (before := signal.getsignal(number)) in usual and before is not handler:
                stack.callback(signal.signal, number, before)
                signal.signal(number, handler)
        yield


@contextmanager
def raised() -> Iterator[None]:
    """SIGTERM and SIGHUP raise KeyboardInterrupt too, so that `finally` blocks run."""
    with _handled(_interrupt):
        yield


@contextmanager
def ignored() -> Iterator[None]:
    """For a command's last step, which cannot be undone once it has begun."""
    with _handled(_ignore):
        yield
