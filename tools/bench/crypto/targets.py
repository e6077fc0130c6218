"""The project's speed and memory targets, and how a run compares with them."""

from collections.abc import Iterator
from dataclasses import dataclass

from tools.bench.crypto.builds import BUDGETED
from tools.bench.crypto.results import Key, Results
from tools.emulators.cycles import MLKEM

KB = 1024
FLASH_BUDGET = 40 * KB
KERNEL_BUDGET = 12 * KB
_SIGN_STACK = {"ML-DSA-44": 8 * KB, "ML-DSA-65": 11 * KB, "ML-DSA-87": 14 * KB}

# The most cycles on average and at the 99th percentile, and the most bytes of cache and stack.
_LIMITS = {
    Key("tuned", "ML-KEM-768", "decaps-cached"): (700_000, None, 10 * KB),
    Key("tuned", "ML-DSA-44", "verify-cached"): (750_000, None, 24 * KB),
    Key("tuned", "ML-DSA-44", "sign-cached"): (3_700_000, None, None),
    Key("tuned", "ML-DSA-44", "sign-dual"): (2_350_000, 8_500_000, None),
}


@dataclass(frozen=True)
class Target:
    subject: str
    quantity: str
    # None when the baseline was not run.
    value: float | None
    limit: float | None

    @property
    def is_speed(self) -> bool:
        return self.quantity.startswith("speed-up")

    @property
    def verdict(self) -> str:
        if self.value is None or self.limit is None:
            return "skipped"
        met = self.value >= self.limit if self.is_speed else self.value <= self.limit
        return "met" if met else "missed"


def _speed_up(key: Key) -> float:
    if key.scheme in MLKEM:
        return 2.2
    if key.operation == "sign":
        return 1.7 if key.scheme == "ML-DSA-87" else 2.0
    return {"keygen": 2.4, "verify": 2.4, "sign-cached": 6.0, "sign-online": 20.0}[key.operation]


def evaluate(results: Results) -> Iterator[Target]:
    for key in results.code:
        if key.backend != "tuned":
            continue
        subject = f"{key.scheme} {key.operation}"
        ours, theirs = results.samples[key], results.baseline(key)
        memory = results.cache_bytes.get(key, 0) + ours.stack
        figures = {
            "mean cycles": round(ours.mean),
            "p99 cycles": ours.percentile(99),
            "cache and stack": memory,
        }
        for (quantity, value), most in zip(figures.items(), _LIMITS.get(key, ()), strict=False):
            if most:
                yield Target(subject, quantity, value, most)
        if key.operation in ("decaps-cached", "verify-cached", "sign-dual"):
            continue
        ratio = theirs.mean / ours.mean if theirs else None
        yield Target(subject, "speed-up", ratio, _speed_up(key))
        if key.scheme in MLKEM:
            yield Target(subject, "stack", ours.stack, 4 * KB)
        elif key.operation in ("keygen", "verify"):
            yield Target(subject, "stack", ours.stack, 6 * KB)
        elif key.operation == "sign":
            yield Target(subject, "stack", ours.stack, _SIGN_STACK[key.scheme])
        elif key.operation == "sign-cached":
            limit = theirs.stack * 3 // 4 if theirs else None
            yield Target(subject, "cache and stack", memory, limit)
    if cached := results.samples.get(Key("tuned", "ML-DSA-44", "sign-cached")):
        ecdsa = results.samples.get(Key("mbedtls", "ECDSA-P256", "sign"))
        ratio = ecdsa.mean / cached.mean if ecdsa else None
        yield Target("ML-DSA-44 sign-cached", "speed-up over ECDSA P-256", ratio, 1.0)
    if size := results.sizes.get(BUDGETED):
        yield Target(BUDGETED, "flash", size.flash, FLASH_BUDGET)
        yield Target(BUDGETED, "hot kernels", size.kernels, KERNEL_BUDGET)
