"""Python's side of operations.h."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

from tools.emulators.cycles import Machine, Qemu
from tools.emulators.cycles.target import Argument, Fault
from tools.studies.compare.chips import cost
from tools.studies.compare.schemes import SECRET_BYTES, Sizes


class Case(NamedTuple):
    """An operation's inputs. Those that it does not take stay empty."""

    key: bytes = b""
    # For decapsulation, those that made the key, if they are known.
    coins: bytes = b""
    # A ciphertext or a signature.
    received: bytes = b""
    message: bytes = b""
    context: bytes = b""


class Run(NamedTuple):
    # In the order of operations.h. None if the operation failed, or refused a signature.
    outputs: tuple[bytes, ...] | None
    counted: int
    stack: int
    # The peak since the reset.
    heap: int
    # The key, the message, the ciphertext or signature, and the outputs.
    buffers: int

    def to_json(self) -> list[object]:
        return [self.outputs and [each.hex() for each in self.outputs], *self[1:]]

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Self:
        outputs = None if fields[0] is None else tuple(map(bytes.fromhex, fields[0]))
        return cls(outputs, *fields[1:])


def run_cases(
    target: Machine | Qemu, sizes: Sizes, operation: str, cases: Sequence[Case]
) -> Iterator[Run]:
    for case in cases:
        message = (case.message, len(case.message), case.context, len(case.context))
        signatures: dict[str, tuple[list[int], list[Argument]]] = {
            "keygen": ([sizes.public_key, sizes.secret_key], [case.coins]),
            "encaps": ([sizes.output, SECRET_BYTES], [case.key, case.coins]),
            "decaps": ([SECRET_BYTES], [case.key, case.received]),
            "sign": ([sizes.output], [case.key, message, case.coins]),
            "verify": ([], [case.key, message, case.received, len(case.received)]),
        }
        lengths, inputs = signatures[operation]
        outputs = [bytearray(length) for length in lengths]
        if target.has(load := f"compare_load_{operation}"):
            seed = case.coins if operation == "decaps" else b""
            if target.call(load, case.key, seed or None) != 0:
                raise Fault(f"{load} refused a key")
            target.call(f"compare_{operation}", *outputs, *inputs)
        result = target.call(f"compare_{operation}", *outputs, *inputs)
        counted, stack = cost(target)
        heap = target.call("heap_peak") if target.has("heap_peak") else 0
        if operation == "sign":
            del outputs[0][result:]
        buffers = sum(lengths) + len(case.key + case.received + case.message)
        yield Run(None if result < 0 else tuple(map(bytes, outputs)), counted, stack, heap, buffers)
