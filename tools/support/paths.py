"""Where things are: the checkout, the Zephyr workspace and the published test vectors."""

import configparser
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"

NO_WORKSPACE = "no Zephyr workspace: run `make workspace`, or set ZEPHYR_BASE"
NO_PQCLEAN = "no PQClean, which the Zephyr workspace holds: run `make workspace`"
NO_NTRU = "no PQClean with NTRU, which the Zephyr workspace holds: run `make workspace`"
NO_STM32 = "no hal_stm32: run `make workspace WITH=stm32`"
NO_INFINEON = "no hal_infineon: run `make workspace WITH=infineon`"
NO_MCUBOOT = "no MCUboot, which the Zephyr workspace holds: run `make workspace`"
NO_VECTORS = "no NIST vectors: set VECTORS to their folder"


class ToolError(Exception):
    """A failure whose message names the cause and the remedy."""


def _zephyr_in(workspace: Path) -> Path:
    config = configparser.ConfigParser(interpolation=None)
    config.read(workspace / ".west" / "config")
    return workspace / config.get("zephyr", "base", fallback="zephyr")


def zephyr_base() -> Path | None:
    """Zephyr's tree, from ZEPHYR_BASE or else from the enclosing west workspace."""
    candidates = [_zephyr_in(top) for top in ROOT.parents if (top / ".west").is_dir()]
    if from_environment := os.environ.get("ZEPHYR_BASE"):
        candidates.insert(0, Path(from_environment))
    return next((path.resolve() for path in candidates if (path / "VERSION").is_file()), None)


def _workspace_project(path: str) -> Path | None:
    base = zephyr_base()
    return base.parent / path if base and (base.parent / path).is_dir() else None


def pqclean() -> Path | None:
    """PQClean's tree, where west.yml puts it."""
    return _workspace_project("modules/crypto/pqclean")


def pqclean_round3() -> Path | None:
    """The last revision of PQClean that has NTRU, where west.yml puts it."""
    return _workspace_project("modules/crypto/pqclean-round3")


def mbedtls() -> Path | None:
    """The mbedTLS tree that Zephyr's manifest imports."""
    return _workspace_project("modules/crypto/mbedtls")


def mcuboot() -> Path | None:
    """The boot loader, as Zephyr's manifest imports it."""
    return _workspace_project("bootloader/mcuboot")


def peer(name: str) -> Path | None:
    """A project of west.yml's group `peers`."""
    return _workspace_project(f"modules/peers/{name}")


def hal_stm32() -> Path | None:
    """The STM32 drivers, where west.yml puts them."""
    return _workspace_project("modules/hal/stm32")


def hal_infineon() -> Path | None:
    """The driver for the Pico W's Wi-Fi, where west.yml puts it."""
    return _workspace_project("modules/hal/infineon")


def hal_rpi_pico() -> Path | None:
    """The Pico SDK, as Zephyr's manifest imports it."""
    return _workspace_project("modules/hal/rpi_pico")


def vectors() -> Path | None:
    """NIST's vectors: in VECTORS, or else in shared/vectors beside the checkout."""
    path = Path(os.environ.get("VECTORS") or ROOT.parent / "shared" / "vectors")
    return path.resolve() if path.is_dir() else None
