"""The seeded ML-KEM cases that the AVR's benchmark and constant-time check run."""

from collections.abc import Callable

from tools.emulators.avr.streamed import Streamed
from tools.emulators.cycles import MLKEM, Crypto, Target
from tools.emulators.cycles.workload import seeded


def operations(
    target: Target, maker: Target, scheme: str, index: int, forged: bool = False
) -> dict[str, Callable[[], object]]:
    """Each is one call into `target`. `maker` makes the keys and the ciphertext that they take."""
    crypto, streamed = Crypto(target), Streamed(target)
    seed, m = seeded(64, scheme, "seed", index), seeded(32, scheme, "m", index)
    ek, dk = Crypto(maker).mlkem_keygen(scheme, seed)
    ek_hash = dk[-64:-32]
    ct = seeded(MLKEM[scheme].ct, index) if forged else Crypto(maker).mlkem_encaps(scheme, ek, m)[0]
    return {
        "keygen": lambda: crypto.mlkem_keygen(scheme, seed),
        "encaps": lambda: crypto.mlkem_encaps(scheme, ek, m),
        "decaps": lambda: crypto.mlkem_decaps(scheme, dk, ct),
        "stream-keygen": lambda: streamed.keygen(scheme, seed),
        "stream-encaps": lambda: streamed.encaps(scheme, ek, ek_hash, m),
        "stream-decaps": lambda: streamed.decaps(scheme, seed, ek_hash, ct),
    }
