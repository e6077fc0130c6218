"""The device's half of the handshake. Names follow docs/reference/protocol.md."""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from pqmqtt._protocol import frames, handshake
from pqmqtt._protocol.crypto import KEM_SEED_BYTES, DecapsulationKey, EncapsulationKey, SignatureSet
from pqmqtt._protocol.handshake import WELCOME, ZERO_NONCE, Welcome
from pqmqtt._protocol.session import Session


class Attempt:
    """`message` is a fresh message 1."""

    def __init__(
        self,
        name: str,
        signature: SignatureSet,
        dk_d: DecapsulationKey,
        ek_s: EncapsulationKey,
        hybrid: bool,
    ) -> None:
        kem = dk_d.parameters
        self._dk_d = dk_d
        self._dk_e = DecapsulationKey(kem, os.urandom(KEM_SEED_BYTES))
        self._x = X25519PrivateKey.generate() if hybrid else None
        self._ss_s, ct_s = ek_s.encapsulate()
        self._identity = bytes([len(name)]) + name.encode() + dk_d.public.digest
        x_d = self._x.public_key().public_bytes_raw() if self._x else b""
        fields = bytes([handshake.VERSION, kem.code, signature.code, hybrid]) + ek_s.site
        fields += self._dk_e.public.raw + x_d + ct_s
        length = len(fields) + len(self._identity) + frames.TAG_BYTES
        head1 = frames.HEADER.pack(frames.MESSAGE_1, length) + fields
        self._th1 = handshake.first_hash(ek_s, head1)
        cipher = handshake.identity_cipher(self._th1, self._ss_s)
        self.message = head1 + cipher.encrypt(ZERO_NONCE, self._identity, None)

    def finish(self, message: bytes) -> tuple[Session, Welcome] | None:
        """None unless it is the valid message 2 for this attempt."""
        size = self._dk_d.parameters.ciphertext_bytes
        head2 = message[: -WELCOME.size - frames.TAG_BYTES]
        echo, rest = head2[3:11], head2[11:]
        if echo != self._th1[:8] or len(rest) != 2 * size + (32 if self._x else 0):
            return None
        secret = self._ss_s + self._dk_e.decapsulate(rest[:size])
        secret += self._dk_d.decapsulate(rest[-size:])
        try:
            if self._x:
                secret += self._x.exchange(X25519PublicKey.from_public_bytes(rest[size:-size]))
            keys = handshake.session_keys(self._th1, self._identity, head2, secret)
            text = ChaCha20Poly1305(keys.reply).decrypt(ZERO_NONCE, message[len(head2) :], None)
        except (InvalidTag, ValueError):
            return None
        session = Session(keys.session, receive_key=keys.down, send_key=keys.up)
        return session, Welcome(*WELCOME.unpack(text))
