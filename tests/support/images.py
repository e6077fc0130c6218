"""Firmware images for tests: good ones, and one for each way of being bad."""

import random
import struct
from contextlib import redirect_stdout
from io import StringIO

from cryptography.hazmat.primitives.asymmetric import ec

from pqmqtt._firmware import images, keys
from pqmqtt._protocol import crypto
from pqmqtt._protocol.update import Fault, Version

ECDSA, MLDSA = 0x22, 0x50A2


def new_keys(parameters=crypto.ML_DSA_65):
    seed = random.SystemRandom().randbytes(32)
    return keys.PrivateKeys(
        ec.generate_private_key(ec.SECP256R1()), crypto.SigningKey(parameters, seed)
    )


def code(size, seed=1):
    return bytes(images.HEADER_ROOM) + random.Random(seed).randbytes(size)


def signed(private, version, board="harness", body=None):
    return images.sign(body or code(70_000), private, board, Version.parse(version))


def by_imgtool(folder, body, version, key=None):
    """As plain MCUboot would have it."""
    from imgtool.image import Image
    from imgtool.keys.ecdsa import ECDSA256P1
    from imgtool.version import decode_version

    (path := folder / "plain.bin").write_bytes(body)
    image = Image(decode_version(version), images.HEADER_ROOM)
    image.load(str(path))
    with redirect_stdout(StringIO()):
        image.create(key and ECDSA256P1(key), "hash", None)
    return bytes(image.payload)


def protected_end(image):
    return sum(struct.unpack_from("<HHI", image, 8))


def without_ecdsa(image):
    """It is the last TLV, after the hash and the key's hash."""
    at = protected_end(image)
    return image[:at] + struct.pack("<HH", 0x6907, 76) + image[at + 4 : at + 76]


def flipped(image, at):
    changed = bytearray(image)
    changed[at] ^= 1
    return bytes(changed)


def with_forged_mldsa(private, version, board, body):
    """What someone who has broken ECDSA could make."""

    class Forger:
        parameters, public = private.mldsa.parameters, private.mldsa.public
        sign = new_keys(parameters).mldsa.sign

    return signed(private._replace(mldsa=Forger), version, board, body)


def bad(folder, private, version, board="harness", body=None):
    """By name: the image, and the fault that a check of it finds."""
    body = body or code(9000)
    good = signed(private, version, board, body)
    return {
        "unsigned": (by_imgtool(folder, body, version), Fault.UNSIGNED),
        "ECDSA alone": (by_imgtool(folder, body, version, private.ecdsa), Fault.NO_MLDSA),
        "ML-DSA alone": (without_ecdsa(good), Fault.NO_ECDSA),
        "changed": (flipped(good, 2000), Fault.BAD_MLDSA),
        "forged ML-DSA": (with_forged_mldsa(private, version, board, body), Fault.BAD_MLDSA),
        "forged ECDSA": (flipped(good, -3), Fault.BAD_ECDSA),
        "cut": (good[:-4000], Fault.MALFORMED),
        "other keys": (signed(new_keys(), version, board, body), Fault.OTHER_KEYS),
    }
