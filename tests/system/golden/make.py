"""Writes the golden files from docs/reference/protocol.md alone, with none of pqmqtt's own code.

Run `python -m tests.system.golden.make`. A released file must never change: add another instead.
"""

import hashlib
import struct
import zlib
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from dilithium_py.ml_dsa import ML_DSA_44, ML_DSA_65, ML_DSA_87
from kyber_py.ml_kem import ML_KEM_512, ML_KEM_768, ML_KEM_1024

FOLDER = Path(__file__).parent
MLDSA = {0x44: ML_DSA_44, 0x65: ML_DSA_65, 0x87: ML_DSA_87}
MLKEM = {2: ML_KEM_512, 3: ML_KEM_768, 4: ML_KEM_1024}
NAME = b"cold-store_1"
TIME_US = 1_798_193_465_000_000
KEY_ID = 7


def tlv(tag, value):
    return struct.pack(">BH", tag, len(value)) + value


def number(tag, index, millionths):
    return tlv(tag, struct.pack(">Bq", index, millionths))


def sample(readings):
    return tlv(0x01, struct.pack(">IIQ", 1024, 7, TIME_US) + readings)


def fixed(label, length):
    return hashlib.shake_128(label.encode()).digest(length)


def hkdf(salt, secret, info, length):
    return HKDF(SHA256(), length, salt, info).derive(secret)


def sealed(key, session, counter, inner):
    head = struct.pack(">BH8sQ", 0x02, 32 + len(inner), session, counter)
    return head + ChaCha20Poly1305(key).encrypt(bytes(4) + head[11:], inner, head)


def handshake(alg, kem, hybrid):
    mlkem = MLKEM[kem]
    sizes = {"device_mldsa_seed": 32, "device_mlkem_seed": 64, "site_mlkem_seed": 64}
    sizes |= {"ephemeral_seed": 64, "m_S": 32, "x_D_secret": 32}
    sizes |= {"m_E": 32, "m_D": 32, "x_S_secret": 32}
    v = {name: fixed(name, size) for name, size in sizes.items()}
    site_ek, _ = mlkem.key_derive(v["site_mlkem_seed"])
    device_ek, _ = mlkem.key_derive(v["device_mlkem_seed"])
    ephemeral_ek, _ = mlkem.key_derive(v["ephemeral_seed"])

    fields = {
        0x01: NAME,
        0x05: b"127.0.0.1",
        0x09: fixed("seed", 32),
        0x0A: struct.pack(">BH", alg, KEY_ID) + v["device_mldsa_seed"],
        0x0B: bytes([kem]) + v["device_mlkem_seed"],
        0x0C: site_ek,
        0x0E: b"\x1f",
        0x11: bytes([hybrid]),
    }
    image = b"PQMP" + tlv(1, b"".join(tlv(*field) for field in fields.items()))
    v["image"] = image + struct.pack(">I", zlib.crc32(image))

    x_d = x_s = ss_x = b""
    if hybrid:
        device, site = (X25519PrivateKey.from_private_bytes(v[f"x_{end}_secret"]) for end in "DS")
        x_d, x_s = (key.public_key().public_bytes_raw() for key in (device, site))
        ss_x = device.exchange(site.public_key())

    ss_s, ct_s = mlkem._encaps_internal(site_ek, v["m_S"])
    site_hash = hashlib.sha3_256(site_ek).digest()
    identity = bytes([len(NAME)]) + NAME + hashlib.sha3_256(device_ek).digest()
    rest = bytes([1, kem, alg, hybrid]) + site_hash[:4] + ephemeral_ek + x_d + ct_s
    head = struct.pack(">BH", 0x10, len(rest) + len(identity) + 16) + rest
    v["th1"] = hashlib.shake_256(b"pqmqtt/1/handshake" + site_hash + head).digest(32)
    key = hkdf(v["th1"], ss_s, b"pqmqtt/1/identity", 32)
    v["message_1"] = head + ChaCha20Poly1305(key).encrypt(bytes(12), identity, None)

    ss_e, ct_e = mlkem._encaps_internal(ephemeral_ek, v["m_E"])
    ss_d, ct_d = mlkem._encaps_internal(device_ek, v["m_D"])
    rest = v["th1"][:8] + ct_e + x_s + ct_d
    head = struct.pack(">BH", 0x11, len(rest) + 32) + rest
    v["th2"] = hashlib.shake_256(v["th1"] + identity + head).digest(32)
    keys = hkdf(v["th2"], ss_s + ss_e + ss_d + ss_x, b"pqmqtt/1/session", 136)
    names = ("k_reply", "k_up", "k_down", "session", "export")
    v |= zip(names, struct.unpack("32s32s32s8s32s", keys), strict=True)
    v["welcome"] = struct.pack(">QII", TIME_US, 0, 0)
    v["message_2"] = head + ChaCha20Poly1305(v["k_reply"]).encrypt(bytes(12), v["welcome"], None)
    return v


def conversation(alg, kem, hybrid):
    v = handshake(alg, kem, hybrid)
    v["readings"] = number(0x10, 0, -18_250_000) + number(0x13, 1, 3_300_000) + tlv(0x7F, b"\0\xff")
    v["plain"] = tlv(0x00, sample(v["readings"]))

    # The first output of the device's random generator, from a key of zeroes.
    v["rnd"] = hashlib.shake_256(b"pqmqtt/1/drbg\x01" + bytes(32)).digest(64)[32:]
    v["device_public_key"], secret_key = MLDSA[alg].key_derive(v["device_mldsa_seed"])
    length = {0x44: 2420, 0x65: 3309, 0x87: 4627}[alg]
    covered = b"\x01" + v["plain"][1:] + struct.pack(">BHIH", alg, KEY_ID, TIME_US // 10**6, length)
    context = b"pqmqtt/1/up/" + NAME
    message = bytes([0, len(context)]) + context + covered
    v["signed"] = covered + MLDSA[alg]._sign_internal(secret_key, message, v["rnd"])

    v["signed_sealed"] = sealed(v["k_up"], v["session"], 0, v["signed"])
    v["sealed"] = sealed(v["k_up"], v["session"], 1, v["plain"])
    v["receipt"] = tlv(0x00, tlv(0x05, struct.pack(">III", 1024, 7, 7)))
    v["sealed_receipt"] = sealed(v["k_down"], v["session"], 0, v["receipt"])
    return v


def frames():
    def plain(readings):
        return tlv(0x00, sample(readings))

    def signed(alg, said, length):
        return tlv(0x01, sample(b"")) + struct.pack(">BHIH", alg, 1, 0, said) + bytes(length)

    warm = number(0x10, 0, 21_500_000)
    return {
        "good_empty_body": tlv(0x00, b""),
        "good_no_readings": plain(b""),
        "good_batch": tlv(0x00, sample(warm) * 2),
        "good_two_indexes": plain(warm + number(0x10, 1, 0)),
        "good_extreme_numbers": plain(number(0x40, 255, -(2**63)) + number(0x5F, 0, 2**63 - 1)),
        "good_unknown_reading": plain(tlv(0x60, b"x") + tlv(0x0F, b"")),
        "good_two_opaque": plain(tlv(0x7F, b"a") * 2),
        "good_unknown_body_tlv": tlv(0x00, tlv(0x10, b"x") + sample(warm)),
        "good_signed_form": signed(0x44, 2420, 2420),
        "good_shortest_sealed": tlv(0x02, bytes(35)),
        "bad_nothing": b"",
        "bad_cut_header": b"\0\0",
        "bad_cut_body": plain(warm)[:-1],
        "bad_trailing_byte": plain(warm) + b"\0",
        "bad_type": tlv(0x03, b""),
        "bad_handshake_type": tlv(0x1F, b""),
        "bad_body_overrun": tlv(0x00, sample(warm)[:-1]),
        "bad_short_sample": tlv(0x00, tlv(0x01, bytes(15))),
        "bad_reading_overrun": plain(warm[:-1]),
        "bad_short_number": plain(tlv(0x10, bytes(8))),
        "bad_long_number": plain(tlv(0x5F, bytes(10))),
        "bad_repeated_number": plain(warm + tlv(0x7F, b"") + warm),
        "bad_algorithm": signed(0x45, 64, 64),
        "bad_signature_length": signed(0x44, 64, 64),
        "bad_cut_signature": signed(0x44, 2420, 100),
        "bad_short_sealed": tlv(0x02, bytes(34)),
    }


def files():
    """Each file's text: a line of `name = hex` for each value."""
    contents = {
        "frames.txt": frames(),
        "mldsa44-mlkem768.txt": conversation(0x44, 3, hybrid=False),
        "mldsa65-mlkem512.txt": conversation(0x65, 2, hybrid=False),
        "mldsa87-mlkem1024-hybrid.txt": conversation(0x87, 4, hybrid=True),
    }
    return {
        file: "".join(f"{name} = {value.hex()}".rstrip() + "\n" for name, value in values.items())
        for file, values in contents.items()
    }


def read(file):
    lines = (line.partition(" =") for line in (FOLDER / file).read_text().splitlines())
    return {name: bytes.fromhex(value) for name, _, value in lines}


if __name__ == "__main__":
    for file, text in files().items():
        (FOLDER / file).write_text(text)
