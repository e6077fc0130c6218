"""Checks Siddharth's figures against the schemes' specifications, and against each other."""

import textwrap
from collections.abc import Iterator

import yaml

from tools.studies.compare import sources as upstream
from tools.studies.compare.peers import Missing
from tools.studies.compare.schemes import SCHEMES
from tools.studies.reproduce import figures
from tools.studies.reproduce.counting import Skipped
from tools.studies.reproduce.siddharth import INPUTS
from tools.studies.reproduce.sources import Sources
from tools.support.markdown import table

_COMPARED = {each.name: each for each in SCHEMES if each.backend == "pqclean"}
NTRU, ML_KEM, FALCON, SPHINCS = range(4)


def metadata(_: Sources) -> str:
    rows = []
    for name, theirs in figures.SIDDHARTH_NAMES.items():
        scheme = _COMPARED[name]
        try:
            meta = yaml.safe_load((upstream.pqclean_folder(scheme) / "META.yml").read_bytes())
        except Missing as reason:
            raise Skipped(str(reason)) from None
        output = "ciphertext" if scheme.kind == "kem" else "signature"
        sizes = tuple(meta[f"length-{each}"] for each in ("public-key", "secret-key", output))
        same = "the same" if sizes == scheme.sizes else f"**differ**: {sizes}"
        rows.append([theirs, name, meta["type"], same, meta["claimed-nist-level"]])
    headers = ["paper", "ours", "PQClean's type", "its sizes and ours", "its NIST level"]
    return table(headers, rows, 4)


def sphincs_hashes() -> tuple[int, int]:
    """The hash calls of 128s to make a key and to sign, from its parameters, but for a few."""
    layers, height, fors_trees, fors_height, chains, w = 7, 9, 14, 12, 35, 16
    # A leaf draws each chain's secret, walks w - 1 steps, and hashes the ends together.
    tree = 2**height * (chains * w + 1) + 2**height - 1
    # A leaf is drawn and hashed.
    fors = fors_trees * (3 * 2**fors_height - 1)
    return tree, layers * tree + fors


def _findings() -> Iterator[tuple[str, str]]:
    times, energies = (
        [mean for mean, _ in figures.SIDDHARTH_TABLE[name]] for name in ("time", "energy")
    )
    cycles = [each * figures.SIDDHARTH_KHZ for each in times]
    keygen, sign = sphincs_hashes()
    yield (
        "SPHINCS+ cannot sign or make a key in that time.",
        f"{times[SPHINCS]} ms are {cycles[SPHINCS] / 1e6:.1f} million cycles. The parameters of "
        f"128s take {sign:,} hash calls for a signature and {keygen:,} for a key, which leaves "
        f"{cycles[SPHINCS] / sign:.0f} and {cycles[SPHINCS] / keygen:.0f} cycles for the 64 rounds "
        "of each SHA-256. Only verification fits.",
    )
    yield (
        "FALCON's time is unlikely for signing, though not impossible.",
        f"It is {cycles[FALCON] / 1e6:.1f} million cycles. pqm4's assembly took "
        f"{figures.PQM4_FALCON_SIGN / 1e6:.1f} million with the key expanded ahead (its "
        "`benchmarks.csv` at `6841a6bc`), and the paper starts from the reference code.",
    )
    sizes = [_COMPARED[name].sizes for name in figures.SIDDHARTH_NAMES]
    ntru, sphincs = sizes[NTRU].public_key + sizes[NTRU].output, sizes[SPHINCS].output
    yield (
        "The handshake's ratios are close to those of computing alone.",
        f"Table 1 gives {times[ML_KEM] / times[NTRU]:.2f} and {times[SPHINCS] / times[NTRU]:.2f} "
        "for Ring-LWE and SPHINCS+ over NTRU. Yet a SPHINCS+ signature is on the air for at least "
        f"{8 * sphincs / INPUTS.link_rate:.0f} ms a hop, and NTRU's key and ciphertext for "
        f"{8 * ntru / INPUTS.link_rate:.0f}. The paper has no absolute times to check.",
    )
    days_a_volt = INPUTS.battery * 3600 / energies[SPHINCS] * INPUTS.interval / 86_400
    yield (
        "The battery lives leave no room for an operation with each message.",
        f"With no radio at all, SPHINCS+'s {energies[SPHINCS]} mJ a minute would empty the battery "
        f"in {3.3 * days_a_volt:.0f} days at 3.3 V, or {3.7 * days_a_volt:.0f} at 3.7 V. The paper "
        f"has {figures.SIDDHARTH_DAYS[SPHINCS]}. It names only the radio's currents, and does not "
        "say how often a node shakes hands.",
    )
    watts = [1000 * energy / time for energy, time in zip(energies, times, strict=True)]
    yield (
        "Time and energy agree with each other.",
        f"They give {min(watts):.0f} to {max(watts):.0f} mW for all four.",
    )


def arithmetic(_: Sources) -> str:
    items = (f"- **{verdict}** {reason}" for verdict, reason in _findings())
    return "\n".join(textwrap.fill(item, 104, subsequent_indent="  ") for item in items)
