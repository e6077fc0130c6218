"""How far the site follows a device's numbers, and for how long a restored site catches up.

A restore skips `boot` and the command counter to the Unix time in seconds, so the clock bounds
both. Unlike a bound on each step, that cannot be climbed by many small ones.
"""

LAST_SECOND = 0xFFFF_FFFF
CATCH_UP_US = 30 * 86_400 * 10**6

# A board adds 1,024 to its `boot` each time that it is erased, and so may run ahead of the clock.
_BOOT_LEAD = 1 << 24
# Two machines' clocks differ by less.
_COUNTER_LEAD = 60


def most_boot(now_us: int) -> int:
    return now_us // 10**6 + _BOOT_LEAD


def most_counter(now_us: int) -> int:
    return now_us // 10**6 + _COUNTER_LEAD
