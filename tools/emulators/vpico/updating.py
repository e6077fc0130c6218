"""Updates for the virtual Pico: later versions of a sysbuild's application, and their delivery."""

import json
import random

from pqmqtt._firmware import images, keys
from pqmqtt._protocol.image import XIP_BASE
from pqmqtt._protocol.update import Version
from tools import firmware
from tools.emulators.vpico.remote import Event
from tools.emulators.vpico.stack import PQMQTT, Stack
from tools.emulators.vpico.symbols import Symbols
from tools.support import hostbuild

# As in dts/pqmqtt/slots-2m.dtsi.
SLOTS, SLOT_BYTES = (0x10000, 0x70000), 384 * 1024

_CPSID_AND_SPIN = bytes.fromhex("72b6fee7")
_SIGNATURES_BYTES = 5600


def build(*variants: str) -> firmware.Image:
    return firmware.build("rpi_pico", *variants, keys=firmware.emulator_keys())


def code_of(image: firmware.Image, *, size: int = 0, hanging_in: str | None = None) -> bytes:
    """Filled so that the signed image has about `size` bytes, or with a function that hangs."""
    code = bytearray(image.elf.with_suffix(".bin").read_bytes())
    if hanging_in:
        at = Symbols(image.elf)[hanging_in].address - XIP_BASE - SLOTS[0]
        code[at : at + len(_CPSID_AND_SPIN)] = _CPSID_AND_SPIN
    return bytes(code) + random.Random(0).randbytes(max(0, size - _SIGNATURES_BYTES - len(code)))


def signed(image: firmware.Image, version: Version, code: bytes | None = None) -> bytes:
    private, board = (
        keys.read_private(firmware.emulator_keys()),
        image.config["CONFIG_BOARD_TARGET"],
    )
    return images.sign(code or code_of(image), private, board.strip('"'), version)


def later(image: firmware.Image, steps: int) -> Version:
    built = images.check(image.signed.read_bytes()).version
    return Version(built.major, built.minor + steps, 0)


def order(stack: Stack, data: bytes) -> None:
    (path := stack.flash.with_name("update.bin")).write_bytes(data)
    hostbuild.run([*PQMQTT, "update", stack.device, *stack.site, "--image", path, "--wait", "0"])


def device(stack: Stack) -> Event:
    record: Event = json.loads(hostbuild.run([*PQMQTT, "devices", *stack.site, "--json"]))
    return record


def outcome(stack: Stack, within: float = 600) -> Event:
    """Runs until the subscriber knows how the update ended."""
    with stack.open_store() as store:
        stack.run_until(lambda: store.updates.latest()[stack.device].finished, within)
    return device(stack)
