"""Checks one scheme on one chip, and then measures it."""

from dataclasses import dataclass, field
from itertools import cycle

from tools.emulators.cycles.workload import MESSAGE_BYTES, seeded
from tools.studies.compare import answers, nistkat
from tools.studies.compare.answers import Wrong
from tools.studies.compare.calls import Case, Run
from tools.studies.compare.chips import Chip
from tools.studies.compare.peers import Missing
from tools.studies.compare.schemes import ONCE, Runs, Scheme
from tools.studies.compare.subject import Footprint, Subject
from tools.support.paths import ToolError


@dataclass(frozen=True)
class Operation:
    runs: list[Run]
    footprint: Footprint

    def ram(self, run: Run) -> int:
        return run.stack + run.heap + self.footprint.static + run.buffers


@dataclass(frozen=True)
class Outcome:
    """Has either operations or a reason."""

    chip: Chip
    scheme: Scheme
    operations: dict[str, Operation] = field(default_factory=dict)
    checked: list[str] = field(default_factory=list)
    reason: str = ""
    # The reason is a fault, and not something absent.
    failed: bool = False


def _inputs(scheme: Scheme, runs: Runs) -> tuple[list[bytes], list[tuple[bytes, bytes]]]:
    """The coins of each key, and the coins and message of each use."""
    if runs == ONCE:
        first = nistkat.coins(scheme)
        return [first.keygen], [(first.use, nistkat.MESSAGE)]

    def coins(lengths: tuple[int, ...], purpose: str, count: int) -> list[bytes]:
        # By family, so that backends get the same cases, and RSA's two schemes share their keys.
        return [seeded(sum(lengths), scheme.family, purpose, index) for index in range(count)]

    messages = [seeded(MESSAGE_BYTES, "message", index) for index in range(runs.uses)]
    uses = zip(coins(scheme.draws.use, "use", runs.uses), messages, strict=True)
    return coins(scheme.draws.keygen, "key", runs.keys), list(uses)


def _operations(subject: Subject, runs: Runs) -> dict[str, Operation]:
    """Each operation takes the outputs of the one before, and the last must agree with them."""
    _, forward, back = subject.scheme.operations
    found: dict[str, Operation] = {}

    def step(operation: str, cases: list[Case]) -> list[tuple[bytes, ...]]:
        found[operation] = Operation(subject.run(operation, cases), subject.footprint(operation))
        return answers.outputs_of(operation, found[operation].runs)

    seeds, uses = _inputs(subject.scheme, runs)
    keys = step("keygen", [Case(coins=seed) for seed in seeds])
    sending, receiving = [], []
    for (coins, message), (seed, (public_key, secret_key)) in zip(
        uses, cycle(zip(seeds, keys, strict=True))
    ):
        if subject.scheme.kind == "kem":
            sending.append(Case(public_key, coins))
            receiving.append(Case(secret_key, seed if subject.scheme.loaded else b""))
        else:
            sending.append(Case(secret_key, coins, message=message))
            receiving.append(Case(public_key, message=message))
    sent = step(forward, sending)
    cases = [case._replace(received=out[0]) for case, out in zip(receiving, sent, strict=True)]
    if step(back, cases) != [outputs[1:] for outputs in sent]:
        raise Wrong(f"{back} does not give the secret of {forward}")
    return found


def measure(chip: Chip, scheme: Scheme, runs: Runs, fresh: bool = False) -> Outcome:
    stage = "did not build"
    try:
        subject = Subject(chip, scheme, fresh)
        stage = "failed its known-answer check"
        checked = answers.check(subject)
        print(f"{chip.cpu} {scheme}: its known answers are right", flush=True)
        stage = "failed while it was measured"
        return Outcome(chip, scheme, _operations(subject, runs), checked)
    except Missing as error:
        return Outcome(chip, scheme, reason=str(error))
    except ToolError as error:
        return Outcome(chip, scheme, reason=f"{stage}: {error}", failed=True)
