"""Starts the `pqmqtt` command's process. Until that is safe, it imports nothing slow."""

import os
import signal
import sys


def _fill_closed_descriptors() -> None:
    """The next file or socket would take the number, and with it whatever is printed.

    Input and output are opened the wrong way round, so that using them still fails: an export
    that went nowhere must not end with status 0.
    """
    for number, name, mode, access in (
        (0, "stdin", "r", os.O_WRONLY),
        (1, "stdout", "w", os.O_RDONLY),
        (2, "stderr", "w", os.O_WRONLY),
    ):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, access), number)
            os.set_inheritable(number, True)
            stream = os.fdopen(number, mode, errors="backslashreplace", closefd=False)
            setattr(sys, name, stream)


def main() -> int:
    # Ctrl-C waits for the imports, which could turn it into any other exception.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    _fill_closed_descriptors()
    from pqmqtt import _cli

    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return _cli.main()
    except KeyboardInterrupt:
        return _cli.fail("interrupted")
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


if __name__ == "__main__":
    sys.exit(main())
