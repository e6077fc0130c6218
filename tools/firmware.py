"""Builds the Zephyr application, and runs it on native_sim or under QEMU.

image = build("rpi_pico", "pqclean", options={"CONFIG_APP_OPAQUE_BYTES": 50})
image.uf2, image.elf

write_flash(flash, provisioning_image)
with NativeSim(build("native_sim"), flash) as device:
    device.wait_for("session confirmed")
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tools.support import hostbuild, paths
from tools.support.paths import ToolError

APP = paths.ROOT / "app"
BOARDS = ("native_sim", "rpi_pico")
MPS2 = "mps2/an386"

# As in dts/pqmqtt/partitions-2m.dtsi.
FLASH_BYTES = 2 * 1024 * 1024
PROVISION_OFFSET = 0xD0000
PROVISION_BYTES = 16 * 1024
# As in dts/pqmqtt/mps2.dtsi.
MPS2_FLASH = 0x2100_0000


@dataclass(frozen=True)
class Image:
    folder: Path

    @property
    def elf(self) -> Path:
        return self.folder / "zephyr" / "zephyr.elf"

    @property
    def uf2(self) -> Path:
        """What `west flash` writes to a Pico."""
        return self.folder / "zephyr" / "zephyr.uf2"

    @property
    def signed(self) -> Path:
        """Of a sysbuild: what `pqmqtt update` sends."""
        return self.folder / "zephyr" / "zephyr.signed.bin"

    @property
    def exe(self) -> Path:
        """The native_sim program."""
        return self.folder / "zephyr" / "zephyr.exe"

    @property
    def config(self) -> dict[str, str]:
        """The Kconfig options that are set."""
        text = (self.folder / "zephyr" / ".config").read_text()
        return dict(re.findall(r"^(CONFIG_\w+)=(.*)$", text, re.MULTILINE))


def environment(board: str) -> dict[str, str]:
    """The environment for west and twister. With no toolchain chosen, it names the system's."""
    base = paths.zephyr_base()
    if base is None:
        raise ToolError(paths.NO_WORKSPACE)
    env = os.environ | {"ZEPHYR_BASE": str(base)}
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    # With these, ccache shares objects among build folders.
    env |= {"CCACHE_BASEDIR": str(paths.ROOT), "CCACHE_NOHASHDIR": "1"}
    if board == "native_sim":
        env["ZEPHYR_TOOLCHAIN_VARIANT"] = "host"
    elif not {"ZEPHYR_TOOLCHAIN_VARIANT", "ZEPHYR_SDK_INSTALL_DIR"} & env.keys() and (
        compiler := shutil.which("arm-none-eabi-gcc")
    ):
        env["ZEPHYR_TOOLCHAIN_VARIANT"] = "gnuarmemb"
        env["GNUARMEMB_TOOLCHAIN_PATH"] = str(Path(compiler).parent.parent)
    return env


def _cmake_arguments(variants: tuple[str, ...], options: Mapping[str, str | int]) -> list[str]:
    files: dict[str, list[str]] = {".conf": [], ".overlay": []}
    for variant in variants:
        found = [file for suffix in files if (file := APP / f"{variant}{suffix}").is_file()]
        if not found:
            stems = {file.stem for file in APP.iterdir() if file.suffix in files}
            known = sorted(stems - {"prj", "sysbuild"})
            raise ToolError(f"there is no variant {variant!r}: choose from {', '.join(known)}")
        for file in found:
            files[file.suffix].append(str(file))
    lists = {"EXTRA_CONF_FILE": files[".conf"], "EXTRA_DTC_OVERLAY_FILE": files[".overlay"]}
    settings = {name: ";".join(value) for name, value in lists.items() if value}
    return [f"-D{name}={value}" for name, value in (settings | dict(options)).items()]


def build(
    board: str,
    *variants: str,
    options: Mapping[str, str | int] | None = None,
    source: Path = APP,
    target: str = "all",
    keys: Path | None = None,
) -> Image:
    """Builds what has changed, in a folder of its own for each configuration.

    A variant names a .conf or .overlay file in app/. `options` are Kconfig or CMake settings.
    With firmware `keys` it is a sysbuild, which takes updates.
    """
    arguments = _cmake_arguments(variants, options or {})
    name = "+".join([board, *variants] if source == APP else [board, source.name, *variants])
    if options:
        name += "-" + hashlib.sha256(repr(sorted(options.items())).encode()).hexdigest()[:8]
    env, west = environment(board), [sys.executable, "-m", "west", "build", "--cmake-only"]
    if keys:
        if paths.mcuboot() is None:
            raise ToolError(paths.NO_MCUBOOT)
        name += f"@{keys.name}"
        env["PQMQTT_FIRMWARE_KEYS"] = str(keys)
        west.append("--sysbuild")
    folder = paths.BUILD / "firmware" / name.replace("/", "_")
    with hostbuild.locked(folder):
        if not (folder / "build.ninja").exists():
            shutil.rmtree(folder, ignore_errors=True)
            hostbuild.run([*west, "-b", board, "-d", folder, source, "--", *arguments], env)
        jobs = str(os.cpu_count() or 1)
        hostbuild.run(["cmake", "--build", folder, "-j", jobs, "--target", target], env)
    return Image(folder / source.name if keys else folder)


def emulator_keys() -> Path:
    """Firmware keys for emulated boards, made once for this checkout."""
    folder = paths.BUILD / "firmware" / "emulator-keys"
    with hostbuild.locked(folder):
        if not (folder / "mldsa.pub").exists():
            hostbuild.run([sys.executable, "-m", "pqmqtt", "firmware", "keygen", folder])
    return folder


def write_flash(flash: Path, provisioning: bytes) -> None:
    """Puts a provisioning image into an emulated board's flash file, and keeps the rest."""
    if len(provisioning) > PROVISION_BYTES:
        raise ToolError("that is too large for a provisioning image: give the raw one, not a UF2")
    if not flash.exists():
        flash.touch(mode=0o600)
        flash.write_bytes(b"\xff" * FLASH_BYTES)
    elif flash.stat().st_size != FLASH_BYTES:
        raise ToolError(f"{flash} is not a flash file: name another, or a new one")
    with flash.open("r+b") as file:
        file.seek(PROVISION_OFFSET)
        file.write(provisioning.ljust(PROVISION_BYTES, b"\xff"))


def mps2_command(image: Image, flash: Path) -> list[str]:
    """Boots an mps2/an386 image under QEMU, which only reads the flash file."""
    # QEMU's options take a doubled comma for a comma.
    loader = f"loader,file={str(flash).replace(',', ',,')},addr={MPS2_FLASH:#x},force-raw=on"
    return [
        *("qemu-system-arm", "-M", "mps2-an386", "-nodefaults", "-display", "none"),
        *("-serial", "stdio", "-nic", "user,model=lan9118,ipv6=off", "-semihosting"),
        # From the ELF file QEMU would also fill the flash's place with zeroes.
        *("-device", loader, "-kernel", str(image.elf.with_suffix(".bin"))),
    ]


class Running:
    """A running image and its console. Leaving the block cuts its power."""

    def __init__(self, command: list[str], echo: Callable[[str], None] | None = None) -> None:
        self._command = command
        self._echo = echo
        self._changed = threading.Condition()
        self._ended = False
        self.lines: list[str] = []

    def __enter__(self) -> Self:
        self.process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._reader.join()

    def _read(self) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as console:
            for line in console:
                if self._echo is not None:
                    self._echo(line.rstrip())
                with self._changed:
                    self.lines.append(line.rstrip())
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def matches(self, pattern: str) -> list[re.Match[str]]:
        """The console's lines so far that hold the regular expression."""
        return [found for line in self.lines if (found := re.search(pattern, line))]

    def wait_for(self, pattern: str, count: int = 1, timeout: float = 120) -> re.Match[str]:
        """Waits until `count` lines hold the regular expression, and returns the last of those."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._ended or len(self.matches(pattern)) >= count, timeout
            )
            if len(found := self.matches(pattern)) >= count:
                return found[count - 1]
            tail = "\n".join(self.lines[-30:])
        raise ToolError(f"the firmware did not say {pattern!r} {count} times. It said:\n{tail}")


class NativeSim(Running):
    """Its flash is a file, which stays."""

    def __init__(
        self, image: Image, flash: Path, *arguments: str, echo: Callable[[str], None] | None = None
    ) -> None:
        super().__init__([str(image.exe), f"--flash={flash}", *arguments], echo)


def _option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as CONFIG_NAME=VALUE")
    return name, value


def main() -> int:
    parser = argparse.ArgumentParser(description="Builds the firmware, and prints its path.")
    parser.add_argument("board", help=f"{' or '.join(BOARDS)}, or another Zephyr board")
    parser.add_argument("variants", nargs="*", help="names of .conf and .overlay files in app/")
    parser.add_argument("-D", dest="options", action="append", type=_option, default=[])
    parser.add_argument("--run", metavar="FLASH", type=Path, help="boot it, with this flash file")
    parser.add_argument("--provision", metavar="IMAGE", type=Path, help="first write this into it")
    arguments = parser.parse_args()
    if (arguments.run and arguments.board not in ("native_sim", MPS2)) or (
        arguments.provision and not arguments.run
    ):
        parser.error(f"--provision needs --run, which needs native_sim or {MPS2}")
    try:
        image = build(arguments.board, *arguments.variants, options=dict(arguments.options))
        if arguments.provision:
            write_flash(arguments.run, arguments.provision.read_bytes())
        if arguments.run and arguments.board == MPS2:
            command = mps2_command(image, arguments.run)
            if shutil.which(command[0]) is None:
                raise ToolError(f"{command[0]} is not installed: run `make setup`")
            if not arguments.run.is_file():
                raise ToolError(f"there is no {arguments.run}: give --provision to make it")
            os.execvp(command[0], command)
    except (ToolError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    if arguments.run:
        os.execv(image.exe, [str(image.exe), f"--flash={arguments.run}"])
    print(next(file for file in (image.uf2, image.exe, image.elf) if file.exists()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
