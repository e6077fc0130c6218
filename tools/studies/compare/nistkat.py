"""The first case of NIST's known-answer generator, whose SHA-256 is in PQClean's META.yml."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tools.studies.compare.schemes import Scheme

_SEED_BYTES = 48
_MESSAGE_BYTES = 33
_FALCON_NONCE_BYTES = 40


def _draw(seed: bytes, lengths: Sequence[int]) -> list[bytes]:
    """CTR_DRBG of SP 800-90A, with AES-256 and no derivation function."""

    def stream(state: bytes, length: int) -> bytes:
        counter = (int.from_bytes(state[32:]) + 1) % 2**128
        cipher = Cipher(algorithms.AES(state[:32]), modes.CTR(counter.to_bytes(16)))
        return cipher.encryptor().update(bytes(length))

    state = bytes(a ^ b for a, b in zip(stream(bytes(_SEED_BYTES), _SEED_BYTES), seed, strict=True))
    drawn = []
    for length in lengths:
        # The blocks that follow the output are the next state.
        blocks = stream(state, length + -length % 16 + _SEED_BYTES)
        drawn.append(blocks[:length])
        state = blocks[-_SEED_BYTES:]
    return drawn


SEED, MESSAGE = _draw(bytes(range(_SEED_BYTES)), [_SEED_BYTES, _MESSAGE_BYTES])


class Coins(NamedTuple):
    keygen: bytes
    use: bytes


def coins(scheme: Scheme) -> Coins:
    drawn = _draw(SEED, [*scheme.draws.keygen, *scheme.draws.use])
    split = len(scheme.draws.keygen)
    return Coins(b"".join(drawn[:split]), b"".join(drawn[split:]))


def _signed_message(scheme: Scheme, signature: bytes) -> bytes:
    if scheme.family != "Falcon":
        return signature + MESSAGE
    # Falcon's specification, section 3.11.6. The header byte goes from 0x3n to 0x2n.
    nonce, rest = signature[1:][:_FALCON_NONCE_BYTES], signature[1 + _FALCON_NONCE_BYTES :]
    return (1 + len(rest)).to_bytes(2) + nonce + MESSAGE + bytes([signature[0] ^ 0x10]) + rest


def digest(scheme: Scheme, keys: Sequence[bytes], outputs: Sequence[bytes]) -> str:
    """`outputs` are those of encapsulation, or of signing MESSAGE."""
    fields: Mapping[str, int | bytes]
    if scheme.kind == "kem":
        fields = {"pk": keys[0], "sk": keys[1], "ct": outputs[0], "ss": outputs[1]}
    else:
        signed = _signed_message(scheme, outputs[0])
        fields = {"mlen": len(MESSAGE), "msg": MESSAGE, "pk": keys[0], "sk": keys[1]}
        fields = {**fields, "smlen": len(signed), "sm": signed}
    lines = [
        f"{name} = {value.hex().upper() if isinstance(value, bytes) else value}\n"
        for name, value in {"count": 0, "seed": SEED, **fields}.items()
    ]
    return hashlib.sha256("".join(lines).encode()).hexdigest()
