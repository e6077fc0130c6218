"""Xiang and Li's tables of cycles and memory, beside ours, and their link's floor."""

from tools.bench.crypto import builds, classical
from tools.emulators.cycles import MLDSA, MLKEM, Build, Crypto, Machine
from tools.emulators.cycles.build import keeping, link
from tools.emulators.cycles.image import Image
from tools.emulators.cycles.workload import CONTEXT, MESSAGE_BYTES, Workload, host, seeded
from tools.studies.reproduce import figures, variants
from tools.studies.reproduce.cells import kibibytes, kilo, milliseconds, number, ratio
from tools.studies.reproduce.counting import remembered, require
from tools.studies.reproduce.sources import Sources
from tools.support.markdown import table

ECDSA = "ECDSA-P256"
# 8N1 sends a start bit and a stop bit with each byte.
BITS_PER_BYTE = 10
_DSA_API = [f"pqc_mldsa_{name}" for name in ("keygen", "sign", "verify")]


def floor_ms(size: float, baud: int = figures.XIANG_LI_BAUD) -> float:
    return 1000 * size * BITS_PER_BYTE / baud


def floor(_: Sources) -> str:
    rows = []
    for scheme, (_sign, network, _verify, total) in figures.XIANG_LI_LATENCY.items():
        size, rate = figures.XIANG_LI_BYTES[scheme][1], figures.XIANG_LI_RATE[scheme][1]
        least = floor_ms(size)
        times = [network, number(least, 1), number(total - network + max(network, least), 1)]
        beyond = [("network time", network < least), ("rate", rate > 1000 / least)]
        verdict = " and ".join(name for name, is_beyond in beyond if is_beyond)
        rows.append([scheme, verdict or "neither", size, *times, rate, number(1000 / least, 1)])
    headers = [
        "scheme",
        "beyond the link",
        "paper's bytes",
        "paper's network ms",
        "floor, modelled",
    ]
    return table([*headers, "least total ms", "paper's rate", "ceiling, modelled"], rows, 2)


def ntt(_: Sources) -> str:
    rows = []
    for (name, assembly), paper in zip(
        {"C": False, "assembly": True}.items(), figures.XIANG_LI_NTT, strict=True
    ):
        machine = Machine(variants.unchanged(variants.default(assembly=assembly)))
        # It runs in constant time, so any polynomial will do.
        machine.call("pqc_mldsa_ntt", bytearray(4 * 256))
        rows.append([name, paper, machine.cost.cycles, ratio(paper, machine.cost.cycles, 1)])
    return table(["cycles of an NTT", "paper, board", "`tuned`, emulated", "ratio"], rows, 1)


def payload_costs(backend: str, scheme: str) -> dict[int, int]:
    """The cycles that a payload adds to the benchmark's message, counted in verification."""
    machine = Machine(builds.build_for(backend, scheme).link())
    sizes = (MESSAGE_BYTES, *figures.PAYLOADS)

    def verify(size: int) -> int:
        pk, sk, _, rnd = Workload(host(), scheme).signing_inputs(0)
        message = seeded(size, scheme, "payload")
        sig = host().mldsa_sign(scheme, sk, message, CONTEXT, rnd)
        require(Crypto(machine).mldsa_verify(scheme, pk, message, CONTEXT, sig), "verification")
        return machine.cost.cycles

    usual, *others = remembered(machine, [scheme, sizes], lambda: list(map(verify, sizes)))
    return {size: cycles - usual for size, cycles in zip(figures.PAYLOADS, others, strict=True)}


def _cycles(sources: Sources, backend: str, scheme: str, operation: str) -> list[float | None]:
    """For each payload."""
    mean = sources.mean("mbedtls" if scheme == ECDSA else backend, scheme, operation)
    if mean is None or scheme == ECDSA or operation == "keygen":
        return [mean] * len(figures.PAYLOADS)
    return [mean + cost for cost in payload_costs(backend, scheme).values()]


def operations(sources: Sources) -> str:
    rows = []
    for operation in ("keygen", "sign", "verify"):
        ecdsa = sources.mean("mbedtls", ECDSA, operation)
        for scheme, papers in figures.XIANG_LI_TIME.items():
            clean, tuned = (_cycles(sources, b, scheme, operation) for b in ("pqclean", "tuned"))
            for index, paper in enumerate(papers[operation]):
                cycles, ours = paper * figures.XIANG_LI_KHZ, tuned[index]
                payload = "" if operation == "keygen" else figures.PAYLOADS[index]
                counts = [kilo(cycles), "" if scheme == ECDSA else kilo(clean[index]), kilo(ours)]
                times = [ratio(cycles, ours), number(paper, 1), milliseconds(ours)]
                paper_ecdsa = figures.XIANG_LI_TIME[ECDSA][operation][index]
                overheads = [ratio(paper, paper_ecdsa, 1), ratio(ours, ecdsa)]
                rows.append([operation, scheme, payload, *counts, *times, *overheads])
    headers = ["operation", "scheme", "payload", "paper, board", "`pqclean`, emulated"]
    headers += ["ours, emulated", "paper / ours", "ms: paper", "ours", "over ECDSA: paper", "ours"]
    return table(headers, rows, 2)


def _signer_bytes(build: Build) -> int:
    return Image(build.link(only=_DSA_API)).flash_bytes


def _memory(sources: Sources, scheme: str) -> list[int | None]:
    """Flash, stack, keys, buffers and their sum in RAM, as in the paper's tables 6 and 7."""
    samples = sources.samples("mbedtls" if scheme == ECDSA else "tuned", scheme, "sign")
    if samples is None:
        return [None] * 5
    if scheme == ECDSA:
        objects, kept = classical.objects(), keeping(list(classical.OPERATIONS[ECDSA].values()))
        image = link("cortex-m0plus", Build().compiler, [*objects, *kept], objects[0].parent)
        flash, keys, signature = Image(image).flash_bytes, 32 + 64, 64
    else:
        flash = _signer_bytes(builds.build_for("tuned", scheme))
        keys, signature = MLDSA[scheme].pk + MLDSA[scheme].sk, MLDSA[scheme].sig
    return [flash, samples.stack, keys, signature, samples.stack + keys + signature]


def memory(sources: Sources) -> str:
    rows = []
    for scheme, papers in figures.XIANG_LI_MEMORY.items():
        pairs = zip(papers, _memory(sources, scheme), strict=True)
        rows.append([scheme, *(f"{paper}, {kibibytes(ours)}" for paper, ours in pairs)])
    every = _signer_bytes(builds.build("tuned", [*MLDSA, *MLKEM], "PQC_KERNELS_IN_RAM=1"))
    rows.append(["all three sets", f"{figures.XIANG_LI_ALL_SETS_FLASH}, {kibibytes(every)}"])
    rows[-1] += [""] * 4
    headers = ["KB: paper's board, ours emulated", "flash", "stack", "keys", "buffers"]
    return table([*headers, "RAM in all"], rows, 1)


def ratios(sources: Sources) -> str:
    ours = []
    for scheme, sizes in MLDSA.items():
        flash, *_, ram = _memory(sources, scheme)
        times = [sources.mean("tuned", scheme, operation) for operation in ("sign", "verify")]
        ours.append([*times, sizes.sig, ram, flash])
    rows = []
    for (name, papers), base, *others in zip(figures.XIANG_LI_RATIOS.items(), *ours, strict=True):
        pairs = zip(papers, others, strict=True)
        rows.append([name, *(f"{paper:.2f}, {ratio(value, base)}" for paper, value in pairs)])
    return table(["over ML-DSA-44: paper's board, ours emulated", *list(MLDSA)[1:]], rows, 1)
