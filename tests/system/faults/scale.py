"""Short forms by default, and long ones under SOAK=1. SEED picks other runs of either."""

import os

SOAK = os.environ.get("SOAK") == "1"
SEED = int(os.environ.get("SEED", "1"))
VARIANT = "release" if SOAK else "sanitized"


class Broken(AssertionError):
    """A promise of docs/design/reliability.md was not kept."""


def require(holds, otherwise):
    if not holds:
        raise Broken(otherwise)
