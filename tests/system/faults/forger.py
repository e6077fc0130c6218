"""Frames made by a broker that has seen all the traffic, the public keys and a neighbour's key."""

import hashlib
import struct

from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from pqmqtt._protocol.model import Mode
from tests.support.device import number, plain, sample, tlv
from tests.system.faults.ends import NAME, NEIGHBOUR

PLAIN, SIGNED, SEALED, MESSAGE_1 = 0x00, 0x01, 0x02, 0x10


class Forger:
    """up() and down() take a real frame of each direction, and give one that must be refused."""

    def __init__(self, random, ends):
        self._random = random
        self._ends = ends
        self._provision = ends.provision

    def up(self, uplink, downlink):
        # Anyone may write a plain frame where the enrolment allows one.
        if self._provision.mode is Mode.PLAIN:
            ways = [self._cut, self._resealed] + [self._flipped] * (uplink[0] != PLAIN)
        else:
            ways = [self._cut, self._resealed, self._flipped, self._flipped, self._unsigned]
        ways += [self._by_the_neighbour, lambda _: downlink]
        return self._random.choice(ways)(uplink)

    def down(self, uplink, downlink):
        boot = self._ends.device.status.boot
        receipt = plain(tlv(0x05, struct.pack(">III", boot, 0, 2**32 - 1)))
        ways = [
            lambda: self._flipped(downlink),
            lambda: self._flipped(downlink),
            lambda: self._cut(downlink),
            lambda: receipt,
            lambda: self._sealed(bytes(8), receipt),
            lambda: self._sealed(downlink[3:11], receipt),
            lambda: uplink,
            lambda: None,
        ]
        return self._random.choice(ways)()

    def message_1(self):
        """A valid one, which needs only public keys. It earns an answer, and must do no more."""
        device = self._provision
        site, own = device.site_kem_key, device.kem_key.public
        secret, ciphertext = self._ends.encapsulate(site)
        identity = bytes([len(NAME)]) + NAME.encode() + own.digest
        fields = bytes([1, own.parameters.code, device.signing_key.parameters.code, device.hybrid])
        fields += site.digest[:4] + site.raw + self._random.randbytes(32 * device.hybrid)
        fields += ciphertext
        head = struct.pack(">BH", MESSAGE_1, len(fields) + len(identity) + 16) + fields
        th1 = hashlib.shake_256(b"pqmqtt/1/handshake" + site.digest + head).digest(32)
        key = HKDF(SHA256(), 32, th1, b"pqmqtt/1/identity").derive(secret)
        return head + ChaCha20Poly1305(key).encrypt(bytes(12), identity, None)

    def _sample(self):
        """Under the number that the device will use next, so that it would displace a real one."""
        status = self._ends.device.status
        return sample(status.count, number(0x10, -273_150_000), boot=status.boot)

    def _flipped(self, frame):
        changed = bytearray(frame)
        span = self._random.choice([min(len(frame), 40), len(frame)])
        changed[self._random.randrange(span)] ^= 1 << self._random.randrange(8)
        # With its type changed to plain, a frame is no forgery where plain ones are allowed.
        return bytes(changed) if changed[0] != PLAIN else self._cut(frame)

    def _cut(self, frame):
        return frame[: self._random.randrange(len(frame))]

    def _unsigned(self, _):
        return plain(self._random.choice([b"", tlv(0x02)]) + self._sample())

    def _resealed(self, frame):
        return self._sealed(frame[3:11], plain(self._sample()))

    def _sealed(self, session, inner):
        """Under a key of zeroes, which is what a wiped session holds. The counter is far ahead."""
        header = struct.pack(">BH8sQ", SEALED, 32 + len(inner), session, 2**40)
        return header + ChaCha20Poly1305(bytes(32)).encrypt(bytes(4) + header[11:], inner, header)

    def _by_the_neighbour(self, _):
        key = self._ends.neighbours_key
        message = tlv(SIGNED, self._sample())
        message += struct.pack(">BHIH", key.parameters.code, 1, 0, key.parameters.signature_bytes)
        name = self._random.choice([NAME, NEIGHBOUR])
        return message + key.sign(message, f"pqmqtt/1/up/{name}".encode())
