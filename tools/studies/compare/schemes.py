"""The schemes that are compared, with their sizes and the runs that each is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tools.emulators.cycles import MLDSA, MLKEM

SECRET_BYTES = 32
OPERATIONS = {"kem": ("keygen", "encaps", "decaps"), "signature": ("keygen", "sign", "verify")}


class Sizes(NamedTuple):
    public_key: int
    secret_key: int
    # A ciphertext, or the longest signature.
    output: int


class Runs(NamedTuple):
    keys: int
    # Of each of the other two operations.
    uses: int


class Draws(NamedTuple):
    """The length of each request for randomness, on which NIST's generator's output depends."""

    keygen: tuple[int, ...]
    use: tuple[int, ...]


@dataclass(frozen=True)
class Scheme:
    family: str
    name: str
    backend: str
    kind: str
    # NIST's security category, or 0 for a scheme that a quantum computer breaks.
    level: int
    sizes: Sizes
    draws: Draws
    runs: Runs
    # Its folder in PQClean, or the switch of mbedtls.c.
    source: str
    # Fewer runs where cycles are counted, which is several times slower.
    cycle_runs: Runs | None = None
    # The operations that find their key loaded, and its caches filled.
    loaded: tuple[str, ...] = ()
    # The one chip that it is written for.
    cpu: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.backend})"

    def runs_in(self, unit: str) -> Runs:
        return self.cycle_runs if unit == "cycles" and self.cycle_runs else self.runs

    @property
    def operations(self) -> tuple[str, ...]:
        return OPERATIONS[self.kind]


# Siddharth's numbers of runs. The slow schemes get fewer.
PAPER = Runs(20, 50)
FEW = Runs(5, 10)
# The known-answer case serves as the only run.
ONCE = Runs(1, 1)


def _kems() -> Iterator[Scheme]:
    for backend in ("tuned", "pqclean"):
        for level, (name, (_, *sizes)) in zip((1, 3, 5), MLKEM.items(), strict=True):
            draws = Draws((64,), (32,))
            yield Scheme(
                "ML-KEM", name, backend, "kem", level, Sizes(*sizes), draws, PAPER, name.lower()
            )
    for name, level, n, public_key, secret_key in (
        ("NTRU-HPS-2048-509", 1, 509, 699, 935),
        ("NTRU-HPS-2048-677", 3, 677, 930, 1234),
        ("NTRU-HRSS-701", 3, 701, 1138, 1450),
        ("NTRU-HPS-4096-821", 5, 821, 1230, 1590),
    ):
        # A byte for each free coefficient of two polynomials, or 30 bits in one of fixed weight.
        sample = n - 1 + (n - 1 if "HRSS" in name else (30 * (n - 1) + 7) // 8)
        details = Sizes(public_key, secret_key, public_key), Draws((sample, 32), (sample,))
        runs, folder = PAPER if level == 1 else FEW, name.lower().replace("-", "")
        yield Scheme("NTRU", name, "pqclean", "kem", level, *details, runs, folder)


def _signatures() -> Iterator[Scheme]:
    for backend in ("tuned", "pqclean"):
        for level, (name, (_, *sizes)) in zip((2, 3, 5), MLDSA.items(), strict=True):
            # The number of attempts makes signing vary by about its own mean.
            details = Sizes(*sizes), Draws((32,), (32,)), Runs(20, 100)
            yield Scheme("ML-DSA", name, backend, "signature", level, *details, name.lower())
    draws = Draws((48,), (40, 48))
    for name, level, size, runs in (
        ("Falcon-512", 1, Sizes(897, 1281, 752), PAPER),
        ("Falcon-1024", 5, Sizes(1793, 2305, 1462), Runs(3, 5)),
    ):
        yield Scheme("Falcon", name, "pqclean", "signature", level, size, draws, runs, name.lower())
    for variant, signature, fewer in (("128s", 7856, ONCE), ("128f", 17088, None)):
        details = Sizes(32, 64, signature), Draws((48,), (16,)), Runs(3, 3)
        name, folder = f"SPHINCS+-SHA2-{variant}", f"sphincs-sha2-{variant}-simple"
        yield Scheme("SPHINCS+", name, "pqclean", "signature", 1, *details, folder, fewer)


def _baselines() -> Iterator[Scheme]:
    for family, name, kind, sizes, switch in (
        ("ECC", "X25519", "kem", Sizes(32, 32, 32), "WITH_X25519"),
        ("ECC", "ECDH-P256", "kem", Sizes(65, 32, 65), "WITH_P256"),
        ("ECC", "ECDSA-P256", "signature", Sizes(65, 32, 64), "WITH_P256"),
        ("RSA", "RSA-2048-KEM", "kem", Sizes(259, 515, 256), "WITH_RSA"),
        ("RSA", "RSA-2048-SIG", "signature", Sizes(259, 515, 256), "WITH_RSA"),
    ):
        runs, fewer = (Runs(3, 5), Runs(2, 3)) if family == "RSA" else (FEW, None)
        details = sizes, Draws((32,), (32,)), runs
        yield Scheme(family, name, "mbedtls", kind, 0, *details, switch, fewer)


def _peers(others: Sequence[Scheme]) -> Iterator[Scheme]:
    """Each has the cases of the scheme that it is made from."""
    named = {scheme.name: scheme for scheme in others}
    for name, loaded in ("ML-KEM-768", ("decaps",)), ("ML-DSA-44", ("sign", "verify")):
        scheme = named[name]
        yield replace(scheme, backend="tuned-cached", loaded=loaded)
        yield replace(scheme, backend=f"{scheme.family.replace('-', '').lower()}-native")
        yield replace(scheme, backend="wolfssl", loaded=loaded)
        yield replace(scheme, backend="pqm4", cpu="cortex-m4")
    yield replace(named["ECDH-P256"], backend="p256-cortex")
    edwards = replace(named["ECDSA-P256"], name="Ed25519", sizes=Sizes(32, 64, 64))
    yield replace(edwards, backend="wolfssl", loaded=("sign", "verify"))


_FAMILIES = (*_kems(), *_signatures(), *_baselines())
SCHEMES = (*_FAMILIES, *_peers(_FAMILIES))
