"""The provisioning image, and the files that carry it to a Pico or an AVR."""

import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from pqmqtt._errors import Error
from pqmqtt._protocol.body import split, tlv
from pqmqtt._protocol.crypto import (
    KEM_SETS,
    SIGNATURE_SETS,
    DecapsulationKey,
    EncapsulationKey,
    KemSet,
    SignatureSet,
    SigningKey,
    VerifyingKey,
)
from pqmqtt._protocol.model import DEFAULT_PREFIX, DEVICE_NAME, Mode, PeerError, mask_of, modes_of
from pqmqtt._protocol.settings import SETTINGS

VERSION = 1
FLASH_OFFSET = 0xD0000
LARGEST = 8192
# As in modules/pqmqtt/port/avr/layout.h. The longest texts and every setting fit.
AVR_OFFSET, AVR_LARGEST = 0xBA00, 1536

SITE_KEM_KEY = 0x0C
SITE_KEY = 0x0D
MODE = 0x0F

# RP2040 datasheet, section 2.8.4.2, and the UF2 specification.
XIP_BASE = 0x1000_0000
SECTOR = 4096
_PAGE = 256
_UF2_BLOCK = struct.Struct("<8I476sI")
_UF2_START = (0x0A324655, 0x9E5D5157)
_UF2_END = 0x0AB16F30
_UF2_HAS_FAMILY = 0x2000
_RP2040_FAMILY = 0xE48BFF56

# The tag, what to call it, and its most bytes.
NETWORK = {
    "ssid": (0x03, "Wi-Fi name", 32),
    "wifi_password": (0x04, "Wi-Fi password", 64),
    "host": (0x05, "broker's host name", 128),
    "port": (0x06, "broker's port", 2),
    "broker_user": (0x07, "broker user", 64),
    "broker_password": (0x08, "broker password", 64),
}


@dataclass(frozen=True, repr=False)
class Provision:
    """Text that is None, and a setting that is absent, are left to the device's defaults.

    A parameter set in place of a key leaves it to the device to make that key.
    """

    name: str
    prefix: str
    host: str
    port: int
    seed: bytes
    signing_key: SigningKey | SignatureSet
    key_id: int
    kem_key: DecapsulationKey | KemSet
    site_kem_key: EncapsulationKey
    site_key: VerifyingKey | None
    site_key_id: int
    modes: frozenset[Mode]
    mode: Mode
    hybrid: bool = False
    ssid: str | None = None
    wifi_password: str | None = None
    broker_user: str | None = None
    broker_password: str | None = None
    settings: dict[str, int] = field(default_factory=dict)
    voucher: bytes = b""


def _text(value: str | None, what: str, most: int) -> bytes:
    if value is None:
        return b""
    try:
        data = value.encode()
    except UnicodeError:
        raise Error(f"the {what} is not UTF-8 text: check it, and the locale") from None
    if not 1 <= len(data) <= most:
        raise Error(f"the {what} has {len(data)} bytes: a device takes 1 to {most}")
    if any(byte < 0x20 or byte == 0x7F for byte in data):
        raise Error(f"the {what} holds a control character, such as a tab: remove it")
    return data


def network_values(network: Mapping[str, str | int | None]) -> dict[int, bytes]:
    values = {}
    for name, value in network.items():
        tag, what, most = NETWORK[name]
        values[tag] = value.to_bytes(most) if isinstance(value, int) else _text(value, what, most)
    return values


def setting_values(settings: Mapping[str, int | None]) -> dict[int, bytes]:
    values = {}
    for name, number in settings.items():
        setting = SETTINGS[name]
        if number is not None and not setting.least <= number <= setting.most:
            raise Error(f"{name} is {number}: a device takes {setting.least} to {setting.most}")
        values[setting.tag] = b"" if number is None else number.to_bytes(setting.size)
    return values


def key_value(parameters: SignatureSet, key_id: int, key: bytes) -> bytes:
    return struct.pack(">BH", parameters.code, key_id) + key


def _values(device: Provision) -> dict[int, bytes]:
    """Each tag's value, which is empty if the image leaves the tag out."""
    signing, kem, site = device.signing_key, device.kem_key, device.site_key
    signing_set, signing_seed = (
        (signing.parameters, signing.seed) if isinstance(signing, SigningKey) else (signing, b"")
    )
    kem_set, kem_seed = (kem, b"") if isinstance(kem, KemSet) else (kem.parameters, kem.seed)
    values = {
        0x01: device.name.encode("ascii"),
        0x02: _text(device.prefix, "topic prefix", 64),
        0x09: device.seed,
        0x0A: key_value(signing_set, device.key_id, signing_seed),
        0x0B: bytes([kem_set.code]) + kem_seed,
        SITE_KEM_KEY: device.site_kem_key.raw,
        SITE_KEY: key_value(site.parameters, device.site_key_id, site.raw) if site else b"",
        0x0E: bytes([mask_of(device.modes)]),
        MODE: bytes([device.mode]),
        0x11: bytes([device.hybrid]),
        0x1D: device.voucher,
    }
    values |= network_values({name: getattr(device, name) for name in NETWORK})
    return values | setting_values(device.settings)


def encode(device: Provision) -> bytes:
    content = b"".join(tlv(tag, value) for tag, value in sorted(_values(device).items()) if value)
    image = b"PQMP" + struct.pack(">BH", VERSION, len(content)) + content
    return image + zlib.crc32(image).to_bytes(4)


def decode(data: bytes) -> Provision:
    """Takes an image or its UF2. A ValueError's message follows the file's name."""
    if data.startswith(struct.pack("<2I", *_UF2_START)) and len(data) % _UF2_BLOCK.size == 0:
        data = b"".join(block[8][:_PAGE] for block in _UF2_BLOCK.iter_unpack(data))
    if not data.startswith(b"PQMP"):
        raise ValueError("is no provisioning image: make one with `pqmqtt provision`")
    end = 7 + int.from_bytes(data[5:7])
    if end + 4 > LARGEST or data[end : end + 4] != zlib.crc32(data[:end]).to_bytes(4):
        raise ValueError("is cut or damaged: copy it again, or provision the device again")
    if data[4] != VERSION:
        raise ValueError(f"is of version {data[4]}: upgrade pqmqtt")
    try:
        fields = list(split(data[7:end]))
        device = _provision(dict(fields))
        # Writing checks each range, and a value of the wrong form comes out as other bytes.
        again = _values(device)
        if len(dict(fields)) < len(fields) or any(again.get(tag, v) != v for tag, v in fields):
            raise ValueError
    except (LookupError, ValueError, OverflowError, PeerError, Error):
        raise ValueError("lacks a value, or holds a bad one: provision the device again") from None
    return device


def _provision(values: dict[int, bytes]) -> Provision:
    def text(tag: int) -> str | None:
        return values[tag].decode() if tag in values else None

    signatures = {each.code: each for each in SIGNATURE_SETS.values()}
    signing, secret, site = values[0x0A], values[0x0B], values.get(SITE_KEY, b"")
    signature = signatures[signing[0]]
    kem = {each.code: each for each in KEM_SETS.values()}[secret[0]]
    modes = modes_of(values.get(0x0E, b"\1")[0])
    device = Provision(
        name=values[0x01].decode(),
        prefix=text(0x02) or DEFAULT_PREFIX,
        host=values[0x05].decode(),
        port=int.from_bytes(values.get(0x06, b"")) or 1883,
        seed=values[0x09],
        signing_key=SigningKey(signature, signing[3:]) if signing[3:] else signature,
        key_id=int.from_bytes(signing[1:3]),
        kem_key=DecapsulationKey(kem, secret[1:]) if secret[1:] else kem,
        site_kem_key=EncapsulationKey(kem, values[SITE_KEM_KEY]),
        site_key=VerifyingKey(signatures[site[0]], site[3:]) if SITE_KEY in values else None,
        site_key_id=int.from_bytes(site[1:3]),
        modes=modes,
        mode=Mode(values[MODE][0]) if MODE in values else min(modes),
        hybrid=values.get(0x11) == b"\1",
        ssid=text(0x03),
        wifi_password=text(0x04),
        broker_user=text(0x07),
        broker_password=text(0x08),
        settings={n: int.from_bytes(values[s.tag]) for n, s in SETTINGS.items() if s.tag in values},
        voucher=values.get(0x1D, b""),
    )
    if not (
        DEVICE_NAME.fullmatch(device.name)
        and not {"+", "#"} & set(device.prefix)
        and len(device.seed) == 32
        and (len(signing), len(secret)) in ((3, 1), (35, 65))
        and device.mode in modes
        and device.site_kem_key.is_valid()
        and (device.site_key is None or len(site) == 3 + device.site_key.parameters.public_bytes)
    ):
        raise ValueError
    return device


def uf2(image: bytes) -> bytes:
    return uf2_of({XIP_BASE + FLASH_OFFSET: image})


def uf2_of(parts: Mapping[int, bytes]) -> bytes:
    """By address, each at the start of a sector.

    Sectors are filled, since the boot ROM mishandles one that is not (RP2040-E14).
    """
    pages = [
        (address + at, data[at : at + _PAGE].ljust(_PAGE, b"\xff"))
        for address, data in sorted(parts.items())
        for at in range(0, len(data) + -len(data) % SECTOR, _PAGE)
    ]
    return b"".join(
        _UF2_BLOCK.pack(
            *_UF2_START,
            _UF2_HAS_FAMILY,
            at,
            _PAGE,
            block,
            len(pages),
            _RP2040_FAMILY,
            page,
            _UF2_END,
        )
        for block, (at, page) in enumerate(pages)
    )


def intel_hex(image: bytes) -> bytes:
    def record(address: int, kind: int, data: bytes) -> str:
        fields = struct.pack(">BHB", len(data), address, kind) + data
        return f":{fields.hex()}{-sum(fields) % 256:02x}\n".upper()

    padded = image.ljust(AVR_LARGEST, b"\xff")
    lines = [record(AVR_OFFSET + at, 0, padded[at : at + 16]) for at in range(0, len(padded), 16)]
    return "".join([*lines, record(0, 1, b"")]).encode()
