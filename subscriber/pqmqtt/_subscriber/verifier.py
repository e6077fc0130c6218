"""Checks a batch's signatures on several cores. The library frees the GIL while it verifies."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from pqmqtt._protocol.model import Clock
from pqmqtt._protocol.receiver import Accepted, Rejected, Unverified

# Verification is about a third of a frame's cost, so more threads would gain little.
_MOST_THREADS = 4
# Waking a thread costs about as much as a few signatures.
_LEAST_FOR_A_THREAD = 8

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_helpers = ThreadPoolExecutor(_MOST_THREADS - 1, "pqmqtt-verify")


def verify(frames: Sequence[Unverified], clock: Clock) -> list[Accepted | Rejected]:
    """The caller's thread works too, and alone if the frames are few."""
    waiting = list(range(len(frames)))[::-1]
    results: dict[int, Accepted | Rejected] = {}

    def work() -> None:
        while True:
            try:
                place = waiting.pop()
            except IndexError:
                return
            results[place] = frames[place].verify(clock)

    threads = min(_CORES, _MOST_THREADS, len(frames) // _LEAST_FOR_A_THREAD)
    helping = [_helpers.submit(work) for _ in range(threads - 1)]
    work()
    for helper in helping:
        if not helper.cancel():
            helper.result()
    return [results[place] for place in range(len(frames))]
