"""The functions of pqcrypto/mlkem_stream.h, on any target that has buffered.c linked in."""

from pathlib import Path

from tools.emulators.cycles import MLKEM, Build, Refused, Target
from tools.emulators.cycles.target import Argument

SOURCE = Path(__file__).with_name("buffered.c")
ON_HOST = Build(cpu="host", sources=(SOURCE,))


class Streamed:
    def __init__(self, target: Target) -> None:
        self.target = target

    def _call(self, function: str, scheme: str, *arguments: Argument) -> None:
        if result := self.target.call(f"buffered_{function}", MLKEM[scheme].id, *arguments):
            error = self.target.errors.get(-result, str(-result))
            raise Refused(f"pqc_mlkem_stream_{function}", error)

    def keygen(self, scheme: str, seed: bytes, room: int | None = None) -> tuple[bytes, bytes]:
        """Returns ek and its hash. The sink fails after `room` bytes."""
        ek, ek_hash = bytearray(MLKEM[scheme].ek if room is None else room), bytearray(32)
        self._call("keygen", scheme, (ek, len(ek)), ek_hash, seed)
        return bytes(ek), bytes(ek_hash)

    def check_ek(self, scheme: str, ek: bytes) -> bytes:
        """Returns the hash."""
        ek_hash = bytearray(32)
        self._call("check_ek", scheme, ek_hash, (ek, len(ek)))
        return bytes(ek_hash)

    def encaps(
        self, scheme: str, ek: bytes, ek_hash: bytes, m: bytes, room: int | None = None
    ) -> tuple[bytes, bytes]:
        """Returns the ciphertext and the secret."""
        ct, secret = bytearray(MLKEM[scheme].ct if room is None else room), bytearray(32)
        self._call("encaps", scheme, (ct, len(ct)), secret, (ek, len(ek)), ek_hash, m)
        return bytes(ct), bytes(secret)

    def decaps(self, scheme: str, seed: bytes, ek_hash: bytes, ct: bytes) -> bytes:
        secret = bytearray(32)
        self._call("decaps", scheme, secret, (ct, len(ct)), seed, ek_hash)
        return bytes(secret)
