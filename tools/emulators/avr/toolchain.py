"""The simulated part, and the programs that build for it."""

import shutil
from pathlib import Path

# simavr has no ATmega4808. This part has its multiplier and its 16-bit program counter.
MCU = "atmega1284p"
COMPILER = ("avr-gcc", f"-mmcu={MCU}", "-std=gnu11", "-ffunction-sections", "-fdata-sections")
SIMAVR_HEADERS = (Path("/usr/include/simavr"), Path("/usr/local/include/simavr"))


def simavr_headers() -> Path | None:
    return next((folder for folder in SIMAVR_HEADERS if (folder / "sim_avr.h").is_file()), None)


def obstacle() -> str | None:
    """Why this machine cannot build for the AVR or simulate it."""
    remedy = "install gcc-avr, avr-libc and libsimavr-dev, or run `make setup`"
    if shutil.which(COMPILER[0]) is None:
        return f"{COMPILER[0]} is not installed: {remedy}"
    if simavr_headers() is None:
        return f"simavr's library is not installed: {remedy}"
    return None
