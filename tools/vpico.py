"""Runs the virtual Pico: `python -m tools.vpico --help` describes the options."""

import os
import sys

from tools.emulators.vpico import Event, VirtualPico, command
from tools.support.paths import ToolError

__all__ = ["Event", "VirtualPico", "command"]

if __name__ == "__main__":
    try:
        words = command(*sys.argv[1:])
    except ToolError as error:
        sys.exit(f"error: {error}")
    os.execvp(words[0], words)
