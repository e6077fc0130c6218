"""The options of `pqmqtt report` that go with a comparison of schemes, and what they select."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pqmqtt._cli import options, sweeps
from pqmqtt._errors import Error, UsageError
from pqmqtt._lab import comparison
from pqmqtt._lab.comparison import Comparison, Scheme
from pqmqtt._lab.model.inputs import ABOUT, BY_CHIP, Inputs, flag
from pqmqtt._lab.report.document import Block, Text
from pqmqtt._protocol.crypto import ML_DSA_44, ML_KEM_768

_CHIP = "cortex-m0plus"
_BATCHES = (1, 5, 10, 50)
_CHOICES = ("schemes", "chip", "kem", "signature", "batch")


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("for the folder of `make compare`")
    group.add_argument(
        "--schemes",
        metavar="NAME[,...]",
        type=lambda text: text.replace(",", " ").split() or [text],
        help="to test and plot against each other (default: one of each post-quantum family)",
    )
    group.add_argument("--chip", metavar="NAME", help=f"of the models (default: {_CHIP})")
    group.add_argument("--kem", metavar="NAME", help=f"the device's (default: {ML_KEM_768.name})")
    group.add_argument("--signature", metavar="NAME", help=f"likewise (default: {ML_DSA_44.name})")
    group.add_argument(
        "--batch",
        metavar="N[,...]",
        type=lambda text: sweeps.values("batch", text),
        help=f"samples in a frame (default: {','.join(map(str, _BATCHES))})",
    )
    group = parser.add_argument_group("the models' inputs")
    for name, default in asdict(Inputs()).items():
        about = ABOUT[name]
        whole = options.number(int(about.least), about.most)
        others = [f"; {own[name][0]:g} on {chip}" for chip, own in BY_CHIP.items() if name in own]
        group.add_argument(
            flag(name),
            metavar="N",
            type=whole if about.whole else sweeps.decimal(str(about.least), about.most),
            help=f"{about.meaning} (default: {default:g}{''.join(others)})",
        )


def _find(schemes: Sequence[Scheme], option: str, name: str, backend: str) -> Scheme:
    if found := comparison.named(schemes, name.strip(), backend):
        return found
    names = ", ".join(dict.fromkeys(each.name for each in schemes))
    remedy = f"choose from {names}" if names else "leave the option out"
    raise UsageError(f"{option}: the comparison has no {name!r} for that: {remedy}")


def _chosen(found: Comparison, names: Sequence[str] | None) -> list[Scheme]:
    if names is None:
        return [s for chip in found.chips for s in comparison.one_of_each_family(found.on(chip))]
    known = dict.fromkeys(_find(found.schemes, "--schemes", name, "").name for name in names)
    each = (comparison.named(found.on(chip), n, "pqclean") for chip in found.chips for n in known)
    return list(filter(None, each))


def _device(schemes: Sequence[Scheme], kind: str, name: str | None, usual: str) -> Scheme | None:
    schemes = [each for each in schemes if each.kind == kind]
    if name is not None:
        return _find(schemes, flag(kind), name, "tuned")
    return comparison.named(schemes, usual, "tuned") or next(iter(schemes), None)


def _analyse(found: Comparison, arguments: Namespace, given: dict[str, Any]) -> list[Block]:
    from pqmqtt._lab.report import models, schemes

    if not found.schemes:
        why = f" ({found.skipped[0]})" if found.skipped else ""
        raise Error(f"{found.folder} holds no figures{why}: run `make compare` again")
    chip = arguments.chip
    if chip is None:
        chip = _CHIP if _CHIP in found.chips else found.chips[0]
    if not (here := found.on(chip.lower())):
        raise UsageError(f"{found.folder} has no chip {chip!r}: use {' or '.join(found.chips)}")
    inputs = Inputs.of(here[0].chip, given)
    if inputs.link_header >= inputs.mtu:
        raise UsageError("a link frame has no room for data: make --mtu more than --link-header")
    chosen = _chosen(found, arguments.schemes)
    kem = _device(here, "kem", arguments.kem, ML_KEM_768.name)
    signer = _device(here, "signature", arguments.signature, ML_DSA_44.name)
    counted = list(schemes.section(found, chosen))
    if kem is None:
        return [*counted, Text("The models of a link and a battery need a KEM, and none is here.")]
    plotted = [each for each in chosen if each.chip == kem.chip]
    setting = models.Setting(
        inputs, here, plotted, kem, signer, sorted(arguments.batch or _BATCHES)
    )
    return [*counted, *models.section(setting, given)]


def blocks(folders: Sequence[Path], arguments: Namespace) -> list[Block]:
    given = {name: value for name in ABOUT if (value := getattr(arguments, name)) is not None}
    used = [*given, *(name for name in _CHOICES if getattr(arguments, name) is not None)]
    if used and not folders:
        raise UsageError(f"{flag(used[0])} needs a comparison: name the folder of `make compare`")
    return [b for each in folders for b in _analyse(comparison.read(each), arguments, given)]
