"""Siddharth's table, ANOVA and simulation, beside `make compare` and the models of the report."""

from collections.abc import Iterator
from dataclasses import replace

from pqmqtt._lab.comparison import OPERATIONS, ROLES, Scheme
from pqmqtt._lab.model import energy, link
from pqmqtt._lab.model.inputs import RARE_UPKEEP, Inputs
from pqmqtt._lab.report import anova, schemes
from pqmqtt._lab.report.anova import Group
from pqmqtt._lab.report.models import inputs_table, percent
from pqmqtt._lab.report.sections import with_interval
from pqmqtt._protocol.model import Mode
from tools.studies.reproduce import figures
from tools.studies.reproduce.cells import kibibytes, number, ratio
from tools.studies.reproduce.sources import FAMILIES_CHIP, Sources
from tools.support.markdown import table

INPUTS = Inputs.of(FAMILIES_CHIP, {})
_NAMES = list(figures.SIDDHARTH_NAMES.values())


def _printed(quantity: str) -> Iterator[str]:
    return (f"{mean} ± {sd}" for mean, sd in figures.SIDDHARTH_TABLE[quantity])


def time(sources: Sources) -> str:
    rows = []
    for name, paper, scheme in zip(_NAMES, _printed("time"), sources.families, strict=True):
        groups = [Group.of(role.counts) for role in scheme.roles]
        times = [(g.mean / figures.SIDDHARTH_KHZ, g.variance**0.5 / g.mean) for g in groups]
        rows.append([name, paper, *(f"{ms:,.1f} ({cv:.1%})" for ms, cv in times)])
    return table(["ms (CV)", "paper, board", *(f"{role}, modelled" for role in ROLES)], rows, 1)


def memory(sources: Sources) -> str:
    rows = [
        [name, paper, *(kibibytes(max(role.rams)) for role in scheme.roles)]
        for name, paper, scheme in zip(_NAMES, _printed("RAM"), sources.families, strict=True)
    ]
    return table(["KB", "paper, board", *(f"{role}, emulated" for role in ROLES)], rows, 1)


def millijoules(sources: Sources) -> str:
    milliwatts = INPUTS.cpu_current * INPUTS.voltage
    rows = [
        [name, paper]
        + [number(milliwatts * INPUTS.seconds(scheme, each), 2) for each in OPERATIONS[scheme.kind]]
        for name, paper, scheme in zip(_NAMES, _printed("energy"), sources.families, strict=True)
    ]
    return table(["mJ", "paper, board", *(f"{role}, modelled" for role in ROLES)], rows, 1)


def from_the_table(quantity: str) -> anova.Test:
    """The ANOVA that table 1 implies, for the equal groups that its degrees of freedom do."""
    cells = figures.SIDDHARTH_TABLE[quantity]
    runs = figures.SIDDHARTH_ANOVA[quantity][1] // len(cells) + 1
    return anova.one_way([Group(runs, mean, sd**2) for mean, sd in cells])


def printed_anova(_: Sources) -> str:
    rows = []
    for quantity, (printed, freedom) in figures.SIDDHARTH_ANOVA.items():
        found = from_the_table(quantity)
        rows.append(
            [quantity, f"3, {freedom}", printed, number(found.f, 1), ratio(found.f, printed, 1)]
        )
    return table(["quantity", "freedom", "F, paper", "F, derived", "ratio"], rows, 1)


def our_anova(sources: Sources) -> str:
    by_role = list(zip(*(each.roles for each in sources.families), strict=True))
    rows = [
        [f"{quantity} of {role}", *schemes.analysis([Group.of(getattr(o, runs)) for o in each])]
        for quantity, runs in (("time", "counts"), ("RAM", "rams"))
        for role, each in zip(ROLES, by_role, strict=True)
    ]
    return table(["emulated", *schemes.ANOVA_HEAD], rows, 1)


def _devices(sources: Sources) -> Iterator[tuple[Scheme, Scheme | None]]:
    """A signature scheme cannot agree on a key, so it goes with the paper's ML-KEM."""
    _, kem, *_ = sources.families
    return ((each, None) if each.kind == "kem" else (kem, each) for each in sources.families)


def handshakes(sources: Sources) -> str:
    simulated = [link.simulate(*device, INPUTS) for device in _devices(sources)]
    base, rows = simulated[0], []
    papers = figures.SIDDHARTH_HANDSHAKE, figures.SIDDHARTH_RETRANSMISSIONS
    for name, trials, slower, repeats in zip(_NAMES, simulated, *papers, strict=True):
        own, ntru = (each.mean_ms.value if each.mean_ms else None for each in (trials, base))
        row = [name, with_interval(trials.mean_ms), slower or "comparable", ratio(own, ntru)]
        row += [repeats or "", ratio(trials.mean_repeats.value, base.mean_repeats.value)]
        rows.append([*row, with_interval(percent(trials.first_failures))])
    headers = ["modelled", "our ms", "over NTRU: paper", "ours", "repeats over NTRU: paper", "ours"]
    return table([*headers, "our first attempt fails, %"], rows, 1)


def battery(sources: Sources) -> str:
    rows, rare = [], replace(INPUTS, **RARE_UPKEEP)
    for name, days, (kem, signer) in zip(
        _NAMES, figures.SIDDHARTH_DAYS, _devices(sources), strict=True
    ):
        row: list[object] = [name, days]
        mode = Mode.SIGNED_SEALED if signer else Mode.SEALED
        for given, batch in ((INPUTS, 1), (rare, 1), (rare, 50)):
            try:
                row.append(number(energy.budget(mode, kem, signer, batch, given).days(given), 1))
            except energy.Impossible as reason:
                row.append(str(reason))
        rows.append(row)
    return table(
        ["days, modelled", "paper", "ours", "with rare upkeep", "and batches of 50"], rows, 1
    )


def inputs(_: Sources) -> str:
    head, rows, words = inputs_table(INPUTS, FAMILIES_CHIP)
    return table(head, [[f"`{option}`", *rest] for option, *rest in rows], words)
