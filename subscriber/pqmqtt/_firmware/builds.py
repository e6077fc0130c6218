"""Signs the application in a sysbuild's folder, and joins it with its boot loader for flashing."""

import re
from io import StringIO
from pathlib import Path

from pqmqtt import _files
from pqmqtt._errors import Error
from pqmqtt._firmware import images
from pqmqtt._firmware.keys import PrivateKeys
from pqmqtt._protocol import image as rp2040
from pqmqtt._protocol.update import Fault, Version, cause

_SETTING = re.compile(r'^CONFIG_(\w+)="?(.*?)"?$', re.MULTILINE)


class Build:
    """The folder is the sysbuild's, or the application's within it."""

    def __init__(self, folder: Path) -> None:
        for path in [folder / "zephyr/.config", *sorted(folder.glob("*/zephyr/.config"))]:
            self._config = dict(_SETTING.findall(path.read_text())) if path.is_file() else {}
            if "PQMQTT_UPDATE" in self._config:
                self._stem = path.with_name(self._config["KERNEL_BIN_NAME"])
                return
        raise Error(f"{folder} holds no firmware that takes updates: build it with --sysbuild")

    def file(self, suffix: str) -> Path:
        return self._stem.with_name(self._stem.name + suffix)

    def _number(self, name: str) -> int:
        return int(self._config[name], 0)

    def sign(self, keys: PrivateKeys, version: Version | None) -> bytes:
        if keys.public.fingerprint.hex() != self._config["PQMQTT_FIRMWARE_FINGERPRINT"]:
            raise Error("the firmware was built for other keys: give those, or build it again")
        version = version or Version.parse(self._config["MCUBOOT_IMGTOOL_SIGN_VERSION"])
        if version is None:
            raise Error("the application's version is out of range: mend its VERSION file")
        code, board = self.file(".bin").read_bytes(), self._config["BOARD_TARGET"]
        image = images.sign(code, keys, board, version, self._number("ROM_START_OFFSET"))
        if len(image) > (room := self._number("FLASH_LOAD_SIZE") - self._number("ROM_END_OFFSET")):
            why = f"{cause(Fault.TOO_LARGE)}: {len(image):,} bytes, and {room:,} fit"
            raise Error(f"the signed image is refused, as {why}; leave out some options")
        return image

    def write_for_flashing(self, image: bytes) -> None:
        from intelhex import IntelHex

        both = IntelHex(str(self._stem.parents[2] / "mcuboot/zephyr/zephyr.hex"))
        base = self._number("FLASH_BASE_ADDRESS")
        both.puts(slot := base + self._number("FLASH_LOAD_OFFSET"), image)
        if "SOC_SERIES_RP2040" in self._config:
            # The flags of an update that was under way would bring back what this replaces.
            for start in (slot, base + self._number("PQMQTT_SPARE_SLOT_OFFSET")):
                last = start + self._number("FLASH_LOAD_SIZE") - rp2040.SECTOR
                both.puts(last, b"\xff" * rp2040.SECTOR)
            boot = both.tobinstr(base, max(end for _, end in both[:slot].segments()) - 1)
            rest = {start: both.gets(start, end - start) for start, end in both[slot:].segments()}
            _files.replace(self.file(".uf2"), rp2040.uf2_of({base: boot, **rest}), 0o644)
        both.write_hex_file(text := StringIO())
        _files.replace(self.file(".signed.hex"), text.getvalue().encode(), 0o644)
