"""Checks an evidence file, a line at a time, with no site and no private key."""

import base64
import hashlib
import io
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pqmqtt._errors import Error
from pqmqtt._evidence import evidence_file
from pqmqtt._evidence.coverage import ANY_TIME, Coverage, Period
from pqmqtt._protocol import body, frames, rotation
from pqmqtt._protocol.crypto import SIGNATURE_SETS, VerifyingKey
from pqmqtt._protocol.kinds import KINDS, Kind
from pqmqtt._protocol.model import DEVICE_NAME, PeerError
from pqmqtt._views.records import Record

# What a line that was edited by hand can raise.
_BAD = (KeyError, TypeError, ValueError, AttributeError, RecursionError, PeerError)
_CHUNK = 1024


class Problem(NamedTuple):
    kind: str
    detail: str
    line: int | None = None
    device: str | None = None
    boot: int | None = None
    number: int | None = None


class Key(NamedTuple):
    """A bare public key has no id."""

    key: VerifyingKey
    key_id: int | None = None
    retired: bool = False
    revoked: bool = False


# Keys from a trusted source, by device.
Trusted = dict[str, list[Key]]


def _unique(pairs: list[tuple[str, Any]]) -> Record:
    """With a field given twice, another reader might see the value that was not checked."""
    if len(record := dict(pairs)) != len(pairs):
        raise ValueError
    return record


class _Tapped(io.RawIOBase):
    def __init__(self, file: io.BufferedReader, tap: Callable[[bytes], object]) -> None:
        self._file, self._tap = file, tap

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        self._tap(buffer[:size])
        return size


def _lines(path: Path, tap: Callable[[bytes], object] = len) -> Iterator[tuple[int, Record | None]]:
    """The first is a start record. None stands for a line that is no JSON object."""
    with path.open("rb") as raw:
        started = False
        text = io.TextIOWrapper(
            io.BufferedReader(_Tapped(raw, tap)),
            json.detect_encoding(raw.peek(4)),
            errors="replace",
        )
        for number, line in enumerate(text, 1):
            if not line.strip():
                continue
            try:
                value = json.loads(line, object_pairs_hook=_unique)
            except (ValueError, RecursionError):
                value = None
            record = value if isinstance(value, dict) else None
            if not started and (record or {}).get("format") != evidence_file.FORMAT:
                break
            if not started and (record or {}).get("version") != evidence_file.VERSION:
                raise Error(f"{path} is of a version that this pqmqtt does not know: upgrade it")
            started = True
            yield number, record
    if not started:
        raise Error(f"{path} is no evidence file: make one with `pqmqtt export --what evidence`")


def _bytes(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def _device(record: Record) -> str:
    if not DEVICE_NAME.fullmatch(name := record["device"]):
        raise ValueError
    return str(name)


def _key(record: Record) -> Key:
    parameters, raw = SIGNATURE_SETS[record["algorithm"]], _bytes(record["public_key"])
    if len(raw) != parameters.public_bytes or type(record["key_id"]) is not int:
        raise ValueError
    retired, revoked = (record[name] is not None for name in ("retired_us", "revoked_us"))
    return Key(VerifyingKey(parameters, raw), record["key_id"], retired, revoked)


def read_keys(path: Path) -> Trusted:
    trusted: Trusted = defaultdict(list)
    for line, record in _lines(path):
        try:
            if record is None:
                raise ValueError
            if record["record"] == "key":
                trusted[_device(record)].append(_key(record))
        except _BAD:
            raise Error(f"{path}, line {line} is damaged: get the keys again") from None
    return trusted


def _settles(known: Key, key_id: int, key: VerifyingKey) -> bool:
    """Whether a list that holds `known` would hold this key under this id too, were it true."""
    if known.key_id is None:
        return False
    return known.key == key or key_id <= known.key_id + known.retired


def _signed_by(key: VerifyingKey, device: str, data: bytes) -> frames.Signed | None:
    frame = frames.parse(data)
    if not isinstance(frame, frames.Signed) or frame.algorithm != key.parameters.code:
        return None
    good = key.verifies(frame.signature, frame.message, frames.context("up", device))
    return frame if good else None


class _Set:
    """Samples' names, at about a bit each."""

    def __init__(self) -> None:
        self.bits: defaultdict[tuple[str, int, int], int] = defaultdict(int)

    def add(self, device: str, boot: int, count: int) -> bool:
        """False if it was there already."""
        chunk, bit = (device, boot, count // _CHUNK), 1 << count % _CHUNK
        before = self.bits[chunk]
        self.bits[chunk] |= bit
        return not before & bit

    def select(self, other: "_Set", *, inside: bool) -> Iterator[tuple[str, int, int]]:
        for (device, boot, chunk), bits in self.bits.items():
            theirs = other.bits.get((device, boot, chunk), 0)
            chosen = bits & (theirs if inside else ~theirs)
            for at in range(chosen.bit_length()):
                if chosen >> at & 1:
                    yield device, boot, chunk * _CHUNK + at


class Audit:
    """Without `trusted`, the file's own keys are believed.

    `counts` has the samples that are `verified`, those of them under a `revoked` key or else
    a `retired` one, and the `unsigned`. Each verified one goes to `keep`, and into `devices`.
    The `period` and the `expected` devices are the file's own, where none are given.
    """

    def __init__(
        self,
        trusted: Trusted | None,
        *,
        allow_unsigned: bool = False,
        period: Period = ANY_TIME,
        expected: Collection[str] = (),
        keep: Callable[[str, body.Sample], None] = lambda *_: None,
    ) -> None:
        self.period, self._expected, self._keep = period, expected, keep
        self.devices: dict[str, Coverage] = {}
        self.digest = hashlib.sha256()
        self.used_keys: dict[tuple[str, int], Key] = {}
        self.counts: Counter[str] = Counter()
        self._trusted = trusted
        self._allow_unsigned = allow_unsigned
        self.kinds = dict(KINDS)
        self._keys: dict[tuple[str, int], Key] = {}
        self._listed, self._unsigned, self._signed = _Set(), _Set(), _Set()
        # What the last frame vouches for, or why it vouches for nothing.
        self._frame: dict[tuple[str, int, int], list[tuple[Record, body.Sample]]] = {}
        self._frame_doubt: str | None = None
        self._frame_fault: tuple[str, str] | None = None

    def check(self, path: Path) -> Iterator[Problem]:
        ended = False
        for at, (line, record) in enumerate(_lines(path, self.digest.update)):
            try:
                if record is None or ended:
                    raise ValueError
                ended = record["record"] == "end"
                if at == 0:
                    self._take_start(record)
                elif not ended and (problem := self._take(record)):
                    yield problem._replace(line=line)
            except _BAD:
                yield Problem("damaged", "the line cannot be read, or is out of place", line)
        for device in self._expected:
            self._coverage(device)
        if not ended:
            yield Problem("cut", "the file lacks its last line")
        for name in self._signed.select(self._listed, inside=False):
            yield Problem("missing", "a signed frame holds it, but it is not listed", None, *name)
        for name in self._signed.select(self._unsigned, inside=True):
            yield Problem("changed", "it is listed as unsigned, but a frame holds it", None, *name)

    def _coverage(self, device: str) -> Coverage:
        if device not in self.devices:
            self.devices[device] = Coverage(self.period)
        return self.devices[device]

    def _take_start(self, record: Record) -> None:
        claimed = record.get("since_us"), record.get("until_us")
        if any(end is not None and type(end) is not int for end in claimed):
            raise ValueError
        pairs = zip(self.period, claimed, strict=True)
        self.period = Period(*(theirs if ours is None else ours for ours, theirs in pairs))
        names = [_device({"device": name}) for name in record.get("devices") or ()]
        self._expected = self._expected or names
        for text, name in record["kinds"].items():
            taken = any(name == kind.name for kind in self.kinds.values())
            if int(text) not in body.USER_TAGS or taken or not isinstance(name, str):
                raise ValueError
            self.kinds[int(text)] = Kind(name)

    def _take(self, record: Record) -> Problem | None:
        take = {"key": self._take_key, "frame": self._take_frame, "sample": self._take_sample}
        return take[record["record"]](record)

    def _take_key(self, record: Record) -> Problem | None:
        device, key_id, given = _device(record), record["key_id"], _key(record)
        if (device, key_id) in self._keys:
            raise ValueError
        known = [given] if self._trusted is None else self._trusted.get(device, [])
        same = [each for each in known if each.key == given.key]
        # Whoever holds an old key could sign under a later id, or announce a successor of their
        # own. So the file adds nothing to the part of a device's history that is known already.
        if any(_settles(each, key_id, given.key) for each in known):
            sources = [each for each in same if each.key_id == key_id]
        else:
            sources = same or self._predecessor(device, key_id, given.key, record)
        if sources:
            self._keys[device, key_id] = given._replace(
                retired=given.retired or any(each.retired for each in sources if each in same),
                revoked=any(each.revoked for each in (given, *same, *sources)),
            )
        return None

    def _predecessor(
        self, device: str, key_id: int, key: VerifyingKey, record: Record
    ) -> list[Key]:
        """The trusted key that handed over to this one in a rotation."""
        old = self._keys.get((device, key_id - 1))
        if old is None or record["by_old"] is None:
            return []
        by_old = _signed_by(old.key, device, _bytes(record["by_old"]))
        by_new = _signed_by(key, device, _bytes(record["by_new"]))
        if by_old is None or by_new is None or by_old.body != by_new.body:
            return []
        announced = rotation.parse(by_old.body)
        return [old] if (announced.key_id, announced.key) == (key_id, key) else []

    def _take_frame(self, record: Record) -> Problem | None:
        self._frame, self._frame_fault = {}, ("changed", "its frame is damaged")
        device, data = _device(record), _bytes(record["frame"])
        if not isinstance(frame := frames.parse(data), frames.Signed):
            raise ValueError
        if (key := self._keys.get((device, frame.key_id))) is None:
            self._frame_fault = "unknown-key", f"key {frame.key_id} is absent, or not trusted"
        elif _signed_by(key.key, device, data) is None:
            self._frame_fault = "changed", "the signature of its frame fails"
        else:
            for each in body.parse(frame.body, sealed=False).samples:
                self._signed.add(*(name := (device, each.boot, each.number)))
                listing = evidence_file.sample(device, each, frame.key_id, self.kinds)
                self._frame.setdefault(name, []).append((listing, each))
            for statement in body.statements(frame.body):
                self._coverage(device).state(statement)
            self.used_keys[device, frame.key_id] = key
            self._frame_fault = None
            self._frame_doubt = "revoked" if key.revoked else "retired" if key.retired else None
        return None

    def _take_sample(self, record: Record) -> Problem | None:
        name = _device(record), record["boot"], record["count"]
        if type(name[1]) is not int or type(name[2]) is not int:
            raise ValueError
        if not self._listed.add(*name):
            return Problem("repeated", "it is listed twice", None, *name)
        if record["signed"] is False:
            self._unsigned.add(*name)
            self.counts["unsigned"] += 1
            unproven = Problem("unsigned", "nothing proves it", None, *name)
            return None if self._allow_unsigned else unproven
        if self._frame_fault:
            return Problem(self._frame_fault[0], self._frame_fault[1], None, *name)
        if name not in self._frame:
            return Problem("changed", "the signed frame before it does not hold it", None, *name)
        sample = next((each for listing, each in self._frame[name] if listing == record), None)
        if sample is None:
            signed = self._frame[name][0][0]
            fields = [k for k in signed | record if k not in signed or signed[k] != record.get(k)]
            detail = f"it differs from what was signed, in {', '.join(fields) or 'its fields'}"
            return Problem("changed", detail, None, *name)
        self.counts["verified"] += 1
        self._coverage(name[0]).add(sample)
        self._keep(name[0], sample)
        if self._frame_doubt:
            self.counts[self._frame_doubt] += 1
        return None
