"""Writes a folder like that of `make compare`, with made-up counts."""

import csv
import random

# Family, kind, level, public key, ciphertext or signature, and each operation's mean and spread.
SCHEMES = {
    "ML-KEM-512": ("ML-KEM", "kem", 1, 800, 768, [(10**6, 500), (2 * 10**6, 500), (10**6, 0)]),
    "ML-KEM-768": ("ML-KEM", "kem", 3, 1184, 1088, [(2 * 10**6, 0)] * 3),
    "NTRU-HPS-2048-509": ("NTRU", "kem", 1, 699, 699, [(10**8, 0), (10**6, 0), (3 * 10**6, 0)]),
    "ML-DSA-44": ("ML-DSA", "signature", 2, 1312, 2420, [(10**6, 90), (10**7, 10**6), (10**6, 0)]),
    "Falcon-512": ("Falcon", "signature", 1, 897, 752, [(10**8, 10**7), (10**7, 900), (10**5, 0)]),
    "SPHINCS+-SHA2-128s": ("SPHINCS+", "signature", 1, 32, 7856, [(10**9, None)] * 3),
    "ECDSA-P256": ("ECC", "signature", 0, 64, 64, [(10**7, 1000)] * 3),
}
CHIPS = {"cortex-m0plus": "cycles", "cortex-m4": "instructions"}
OPERATIONS = {"kem": ("keygen", "encaps", "decaps"), "signature": ("keygen", "sign", "verify")}
RUNS = 6


def _write(path, head, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["version", *head.split()], extrasaction="ignore")
        writer.writeheader()
        writer.writerows({"version": 1} | row for row in rows)


def write(folder, names=SCHEMES, chips=CHIPS, backend="pqclean", skipped=()):
    """A spread of None means a single run. Falcon's signatures have 650 bytes."""
    draw, summary, runs = random.Random(1), [], []
    for chip in chips:
        for name in names:
            family, kind, level, public_key, output, costs = SCHEMES[name]
            for operation, (mean, spread) in zip(OPERATIONS[kind], costs, strict=True):
                row = {"chip": chip, "unit": CHIPS[chip], "scheme": name, "backend": backend}
                row |= {"operation": operation, "ram": 300 * public_key, "stack": 9, "code": 8}
                row["ciphertext" if kind == "kem" else "signature"] = output
                count = 1 if spread is None else RUNS
                facts = {"family": family, "kind": kind, "level": level, "runs": count}
                facts |= {"public_key": public_key, "secret_key": 64, "chip_ram": 270_336}
                facts["fits"] = "yes" if row["ram"] <= facts["chip_ram"] else "no"
                summary.append(row | facts)
                row |= {"signature": 650} if family == "Falcon" else {}
                runs += [
                    row | {"count": round(draw.gauss(mean, spread or 0))} for _ in range(count)
                ]
    folder.mkdir(exist_ok=True)
    key = "chip unit scheme backend operation"
    sizes = "public_key secret_key ciphertext signature stack chip_ram fits code"
    _write(folder / "summary.csv", f"{key} family kind level runs {sizes}", summary)
    _write(folder / "runs.csv", f"{key} count ram signature", runs)
    _write(folder / "skipped.csv", "chip scheme backend reason", skipped)
    return folder
