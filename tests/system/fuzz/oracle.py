"""Talks to oracle.c, and gives Python's answers in the same form."""

import os
import struct
import subprocess
from contextlib import contextmanager, suppress

from pqmqtt._protocol import body, frames
from pqmqtt._protocol.model import PeerError
from tests.system.fuzz import engine

_LENGTHS = struct.Struct(">II")
_HEADER = struct.Struct(">BH")
_ONLY_UP = {body.PROBE, body.TIMING, body.HEALTH, body.STATUS}


class Oracle:
    def __init__(self, process):
        self._process = process

    def ask(self, data):
        """What C makes of `data`, which is empty if it rejects it."""
        self._send(data)
        self._process.stdin.flush()
        return self._receive()[1]

    def answers(self, recipes, mutants):
        """Yields each input and C's answer: first the recipes', then their mutants'."""
        for recipe in recipes:
            self._send(recipe)
        self._process.stdin.close()
        for _ in range(len(recipes) + mutants):
            yield self._receive()

    def _send(self, data):
        self._process.stdin.write(len(data).to_bytes(4) + data)

    def _receive(self):
        read = self._process.stdout.read
        lengths = read(_LENGTHS.size)
        if not lengths:
            raise ChildProcessError("the oracle died: see its standard error")
        input_length, answer_length = _LENGTHS.unpack(lengths)
        return read(input_length), read(answer_length)


@contextmanager
def running(program, *arguments):
    with subprocess.Popen(
        [program, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=1 << 16,
        env=os.environ | engine.ENVIRONMENT,
    ) as process:
        try:
            yield Oracle(process)
        finally:
            process.kill()


def _frame(data):
    frame = frames.parse(data)
    if isinstance(frame, frames.Handshake):
        return _HEADER.pack(frame.kind, len(frame.frame) - _HEADER.size)
    if isinstance(frame, frames.Sealed):
        return _HEADER.pack(frames.SEALED, len(frame.header + frame.ciphertext) - _HEADER.size)
    body.parse(frame.body, sealed=False)
    kind = frames.SIGNED if isinstance(frame, frames.Signed) else frames.PLAIN
    return _HEADER.pack(kind, len(frame.body))


def _outline(parts):
    return b"\x01" + b"".join([_HEADER.pack(tag, len(value)) for tag, value in parts])


def _body(data):
    body.parse(data, sealed=False)
    return _outline(body.split(data))


def _control(data):
    """Python's one parser knows both ways' TLVs. A device skips those that only go up."""
    parts = list(body.split(data))
    # Python writes key receipts and never reads one, so this rule is the protocol's own.
    if any(tag == body.KEY_RECEIPT and len(value) < 2 for tag, value in parts):
        return b""
    if any(tag in _ONLY_UP for tag, _ in parts):
        with suppress(PeerError):
            body.parse(data, sealed=True)
        data = b"".join([body.tlv(*part) for part in parts if part[0] not in _ONLY_UP])
    body.parse(data, sealed=True)
    return _outline(parts)


_PARSERS = {"frame": _frame, "body": _body, "control": _control}


def python_answer(parser, data):
    """Any exception but PeerError is a finding."""
    try:
        return _PARSERS[parser](data)
    except PeerError:
        return b""
