"""A device written from docs/reference/protocol.md alone: it shares no code with the package.

It does no I/O. Methods return frames to publish, and receive() takes what came down.
"""

import hashlib
import os
import struct
import time
import zlib

from cryptography.hazmat.primitives.asymmetric import mldsa, mlkem, x25519
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from kyber_py.ml_kem import ML_KEM_512

SIGNERS = {
    0x44: (mldsa.MLDSA44PrivateKey, 2420),
    0x65: (mldsa.MLDSA65PrivateKey, 3309),
    0x87: (mldsa.MLDSA87PrivateKey, 4627),
}
NO_BOUND = 0xFFFFFFFF


def tlv(tag, value=b""):
    return struct.pack(">BH", tag, len(value)) + value


def tlvs(data):
    while data:
        tag, length = struct.unpack_from(">BH", data)
        assert len(data) >= 3 + length
        yield tag, data[3 : 3 + length]
        data = data[3 + length :]


def number(tag, millionths, index=0):
    return tlv(tag, struct.pack(">Bq", index, millionths))


def sample(count, readings=None, *, boot=1, time_us=1000):
    readings = number(0x10, 21_500_000) if readings is None else readings
    return tlv(0x01, struct.pack(">IIQ", boot, count, time_us) + readings)


def probe(t1=0, *, boot=1, error=NO_BOUND, growth=0):
    return tlv(0x03, struct.pack(">QIIIi", t1, boot, error, growth, 0))


def gap(first, last, dropped):
    return tlv(0x06, struct.pack(">5I", *first, *last, dropped))


def timing(count, queue, sign, seal, send, *, qos=1):
    return tlv(0x07, struct.pack(">IIHHBBB4I", 1, count, 1, 99, 0, qos, 3, queue, sign, seal, send))


def health(fields):
    return tlv(0x08, b"".join(struct.pack(">BI", k, v % 2**32) for k, v in fields.items()))


def plain(body):
    return tlv(0x00, body)


def now_us():
    return time.time_ns() // 1000


def read_image(image):
    """The provisioning image's values, by tag."""
    magic, version, length = struct.unpack_from(">4sBH", image)
    assert (magic, version) == (b"PQMP", 1)
    assert image[7 + length : 11 + length] == zlib.crc32(image[: 7 + length]).to_bytes(4)
    return dict(tlvs(image[7 : 7 + length]))


class Kem:
    def __init__(self, code, seed):
        if code == 2:
            self.public, private = ML_KEM_512.key_derive(seed)
            self.decapsulate = lambda ciphertext: ML_KEM_512.decaps(private, ciphertext)
        else:
            kind = {3: mlkem.MLKEM768PrivateKey, 4: mlkem.MLKEM1024PrivateKey}[code]
            key = kind.from_seed_bytes(seed)
            self.public, self.decapsulate = key.public_key().public_bytes_raw(), key.decapsulate


def encapsulate(code, public):
    if code == 2:
        return ML_KEM_512.encaps(public)
    kind = {3: mlkem.MLKEM768PublicKey, 4: mlkem.MLKEM1024PublicKey}[code]
    return kind.from_public_bytes(public).encapsulate()


def _h(data):
    return hashlib.sha3_256(data).digest()


def _x(data):
    return hashlib.shake_256(data).digest(32)


def _hkdf(salt, secret, info, length):
    return HKDF(SHA256(), length, salt, info).derive(secret)


class Device:
    def __init__(self, name, site_key=None, *, alg=0x44, kem=3, hybrid=False, key_id=1, seeds=None):
        self.name, self.site_key, self.key_id = name, site_key, key_id
        self.alg, self.kem, self.hybrid = alg, kem, hybrid
        signing_seed, kem_seed = seeds or (os.urandom(32), os.urandom(64))
        self.signer = SIGNERS[alg][0].from_seed_bytes(signing_seed)
        self.static = Kem(kem, kem_seed)
        self.up, self.down = f"pqmqtt/{name}/up", f"pqmqtt/{name}/down"
        self.session = self.welcome = None
        self.receipts, self.replies, self.echoes = [], [], []

    @classmethod
    def from_image(cls, image):
        values = read_image(image)
        device = cls(
            values[0x01].decode(),
            values[0x0C],
            alg=values[0x0A][0],
            key_id=int.from_bytes(values[0x0A][1:3]),
            kem=values[0x0B][0],
            hybrid=values.get(0x11) == b"\1",
            seeds=(values[0x0A][3:], values[0x0B][1:]),
        )
        stem = f"{values.get(0x02, b'pqmqtt').decode()}/{device.name}"
        device.up, device.down = f"{stem}/up", f"{stem}/down"
        return device

    @property
    def public_key(self):
        return self.signer.public_key().public_bytes_raw()

    @property
    def receipted(self):
        return {(boot, n) for boot, first, last in self.receipts for n in range(first, last + 1)}

    def signed(self, body, *, context=None):
        message = tlv(0x01, body) + struct.pack(
            ">BHIH", self.alg, self.key_id, 0, SIGNERS[self.alg][1]
        )
        context = f"pqmqtt/1/up/{self.name}" if context is None else context
        return message + self.signer.sign(message, context.encode())

    def sealed(self, frame, *, counter=None):
        if counter is None:
            counter, self.counter = self.counter, self.counter + 1
        header = struct.pack(">BH8sQ", 0x02, 32 + len(frame), self.session, counter)
        return header + self._up.encrypt(bytes(4) + header[11:], frame, header)

    def frame(self, mode, body):
        """`body` in a mode. "attest" is the signed half of sign-later."""
        if mode in ("sign-later", "attest"):
            body = tlv(0x02) + body
        inner = self.signed(body) if mode in ("signed", "signed-sealed", "attest") else plain(body)
        return inner if mode in ("signed", "plain") else self.sealed(inner)

    def hello(self, *, ek_e=None, x_d=None):
        """A fresh message 1. The arguments stand in for the honest ephemeral keys."""
        ephemeral = Kem(self.kem, os.urandom(64))
        curve = x25519.X25519PrivateKey.generate()
        x_d = x_d or (curve.public_key().public_bytes_raw() if self.hybrid else b"")
        ss_s, ct_s = encapsulate(self.kem, self.site_key)
        identity = bytes([len(self.name)]) + self.name.encode() + _h(self.static.public)
        fields = bytes([1, self.kem, self.alg, self.hybrid]) + _h(self.site_key)[:4]
        fields += (ek_e or ephemeral.public) + x_d + ct_s
        head = struct.pack(">BH", 0x10, len(fields) + len(identity) + 16) + fields
        th1 = _x(b"pqmqtt/1/handshake" + _h(self.site_key) + head)
        self._attempt = th1, identity, ss_s, ephemeral, curve, len(ct_s)
        cipher = ChaCha20Poly1305(_hkdf(th1, ss_s, b"pqmqtt/1/identity", 32))
        return head + cipher.encrypt(bytes(12), identity, None)

    def receive(self, frame):
        """Takes a downlink frame, and ignores one for another handshake or session."""
        assert int.from_bytes(frame[1:3]) == len(frame) - 3
        if frame[0] == 0x11:
            self._finish(frame)
        elif frame[3:11] == self.session:
            assert frame[11:19] not in self._seen, "the subscriber used a nonce twice"
            self._seen.add(frame[11:19])
            [(kind, body)] = tlvs(
                self._down.decrypt(bytes(4) + frame[11:19], frame[19:], frame[:19])
            )
            assert kind == 0x00
            for tag, value in tlvs(body):
                if tag == 0x04:
                    self.replies.append(struct.unpack(">3Q", value))
                elif tag == 0x05:
                    assert len(value) <= 32 * 12
                    self.receipts += struct.iter_unpack(">3I", value)
                elif tag == 0x06:
                    self.echoes.append(struct.unpack(">5I", value))

    def _finish(self, message):
        if self._attempt is None or message[3:11] != self._attempt[0][:8]:
            return
        th1, identity, ss_s, ephemeral, curve, size = self._attempt
        head = message[:-32]
        secret = ss_s + ephemeral.decapsulate(head[11 : 11 + size])
        secret += self.static.decapsulate(head[-size:])
        if self.hybrid:
            x_s = x25519.X25519PublicKey.from_public_bytes(head[11 + size : -size])
            secret += curve.exchange(x_s)
        keys = _hkdf(_x(th1 + identity + head), secret, b"pqmqtt/1/session", 136)
        text = ChaCha20Poly1305(keys[:32]).decrypt(bytes(12), message[-32:], None)
        self.welcome = struct.unpack(">QII", text)
        self._up, self._down = ChaCha20Poly1305(keys[32:64]), ChaCha20Poly1305(keys[64:96])
        self.session, self.counter, self._seen, self._attempt = keys[96:104], 0, set(), None
