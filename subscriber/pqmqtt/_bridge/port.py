"""Opens a serial port, or says why it cannot."""

import errno
import termios
from pathlib import Path

import serial

from pqmqtt._errors import Error


class Absent(Error):
    """Nothing is plugged in there now."""


def open_port(path: Path, baud: int) -> serial.Serial:
    """Raw and locked. Its descriptor does not block."""
    try:
        return serial.Serial(str(path), baud, exclusive=True)
    except ValueError:
        raise Error(f"{path} cannot run at {baud:,} baud: give another --baud") from None
    except (OSError, termios.error) as error:
        code = getattr(error, "errno", None)
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        raise Absent(f"waiting for {path}: plug the board in, or check the port's name")
    if code in (errno.EACCES, errno.EPERM):
        raise Error(
            f"no permission to open {path}: join its group with "
            "`sudo usermod -aG dialout $USER`, and log in again"
        )
    if code in (errno.EAGAIN, errno.EBUSY):
        raise Error(f"{path} is in use: stop the other bridge or terminal that has it open")
    raise Error(f"{path} does not work as a serial port: give one such as /dev/ttyACM1")
