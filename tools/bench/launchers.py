"""Builds and starts the devices of `pqmqtt measure`.

As a program it is the `pqmqtt` command with these launchers, and that command hands over to it.
"""

import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pqmqtt import _cli
from pqmqtt._errors import Error
from pqmqtt._lab import sweep
from pqmqtt._lab.rigs import Launcher
from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import image
from tools import firmware
from tools.emulators import vpico
from tools.support import hostbuild, paths
from tools.support.mosquitto import Mosquitto, find_tool
from tools.support.paths import ToolError

BUILD_LOG = paths.BUILD / "measure-build.log"


@contextmanager
def _as_one_line() -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        if "\n" not in str(error):
            raise Error(str(error)) from None
        BUILD_LOG.write_text(str(error))
        full = re.search(r"region `(\w+)' overflowed by (\d+) bytes", str(error))
        cause = f"it lacks {full[2]} bytes of {full[1]}" if full else "the build failed"
        raise Error(f"{cause}: see {BUILD_LOG.relative_to(paths.ROOT)}") from None


def _first_line(*command: str | Path) -> str:
    with suppress(OSError):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.stdout.partition("\n")[0] or "unknown"
    return "unknown"


def _secret_file(path: Path, data: bytes) -> Path:
    path.touch(mode=0o600)
    path.write_bytes(data)
    return path


def _host(device: sweep.Device) -> Launcher:
    if device.backend == "pqclean" and paths.pqclean() is None:
        raise ToolError(paths.NO_PQCLEAN)
    program = hostbuild.build(f"pqmqtt-measure-{device.backend}", "release")

    def launch(provisioning: bytes, folder: Path) -> Sequence[str | Path]:
        file = _secret_file(folder / "image.bin", provisioning)
        return [
            program,
            "--image",
            file,
            "--storage",
            folder / "storage",
            "--signing",
            device.signing,
        ]

    return launch


def _firmware(board: str, device: sweep.Device) -> firmware.Image:
    """One image serves every parameter set, unless a Pico would lack the RAM for that."""
    variants = ["measure"]
    options: dict[str, str | int] = {}
    if device.backend == "pqclean":
        variants.append("pqclean")
    elif device.signing == "online":
        variants.append("online")
    elif device.signing == "packed":
        options["CONFIG_PQMQTT_SIGN_PACKED"] = "y"
    if board == "rpi_pico" and len(variants) > 1:
        sets = {"MLDSA_44": "n", "MLKEM_768": "n"}
        sets |= {name.replace("-", "", 1).replace("-", "_"): "y" for name in device[:2]}
        options |= {f"CONFIG_PQCRYPTO_{name}": value for name, value in sets.items()}
    else:
        variants.append("all-sets")
    if device.baud != sweep.TARGETS[board].baud:
        options["DTS_EXTRA_CPPFLAGS"] = f"-DMEASURE_BAUD={device.baud}"
    return firmware.build(board, *variants, options=options)


def _zephyr(board: str, device: sweep.Device, seed: int) -> Launcher:
    built = _firmware(board, device)
    emulator = vpico.command("--seed", str(seed), built.uf2) if board == "rpi_pico" else None

    def launch(provisioning: bytes, folder: Path) -> Sequence[str | Path]:
        if emulator:
            return [*emulator, _secret_file(folder / "image.uf2", image.uf2(provisioning))]
        firmware.write_flash(folder / "flash", provisioning)
        return [built.exe, f"--flash={folder / 'flash'}"]

    return launch


class Launchers:
    """Implements pqmqtt._lab.rigs.Launchers."""

    def versions(self, target: str) -> Mapping[str, str]:
        with _as_one_line():
            versions = {
                "source": _first_line("git", "-C", paths.ROOT, "describe", "--always", "--dirty"),
                "mosquitto": _first_line(find_tool("mosquitto"), "-h"),
                "compiler": _first_line(
                    "arm-none-eabi-gcc" if target == "rpi_pico" else "cc", "--version"
                ),
            }
        if target != "host":
            if (base := paths.zephyr_base()) is None:
                raise Error(paths.NO_WORKSPACE)
            numbers = re.findall(r"= *(\d+)", (base / "VERSION").read_text())
            versions["zephyr"] = ".".join(numbers[:3])
        return versions

    def build(self, target: str, device: sweep.Device, seed: int) -> Launcher:
        with _as_one_line():
            return _host(device) if target == "host" else _zephyr(target, device, seed)

    @contextmanager
    def broker(self) -> Iterator[Broker]:
        with _as_one_line(), Mosquitto() as running:
            yield Broker(running.host, running.port)


def main() -> int:
    try:
        # The command has held Ctrl-C back, for the time that the imports take.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        return _cli.main(launchers=Launchers())
    except KeyboardInterrupt:
        return _cli.fail("interrupted")
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


if __name__ == "__main__":
    sys.exit(main())
