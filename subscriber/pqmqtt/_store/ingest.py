"""Commits frames: a few statements for the whole batch, with the deciding done in between."""

import hashlib
import json
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pqmqtt._errors import CommitUncertain
from pqmqtt._protocol.body import Gap, Sample
from pqmqtt._protocol.model import Mode
from pqmqtt._protocol.receiver import Accepted
from pqmqtt._store import LATEST_TIME, Committed, Outcome, boots, feed, holes
from pqmqtt._store.commands import Commands
from pqmqtt._store.database import Values
from pqmqtt._store.devices import Devices
from pqmqtt._store.holes import Hole
from pqmqtt._store.judging import Judging
from pqmqtt._store.tables import Tables, not_enrolled
from pqmqtt._store.updates import Updates

_SAMPLE_IS = "device = ? AND boot = ? AND count = ?"
_RECEIVED, _MODE, _EVIDENCE, _DATA = 4, 5, 6, 7
# The samples, pruned ranges and holes within a run. It is one query, since each frame may need it.
_KNOWN = """SELECT * FROM samples WHERE device = ?1 AND boot = ?2 AND count BETWEEN ?3 AND ?4
    UNION ALL SELECT device, boot, last_count, first_count, NULL, ?3, ?4, NULL FROM pruned
        WHERE device = ?1 AND boot = ?2 AND last_count >= ?3 AND first_count <= ?4
    UNION ALL SELECT device, boot, last_count, first_count, received_us, ?3, ?4, NULL FROM holes
        WHERE device = ?1 AND boot = ?2 AND last_count >= ?3 AND first_count <= ?4"""

_Key = tuple[int, int, int]


@dataclass
class _Batch:
    """`known` has rows of `samples`, stored or still to be, and None for a pruned sample."""

    spare_ids: Iterator[int]
    known: dict[_Key, list[Any] | None] = field(default_factory=dict)
    holes: set[Hole] = field(default_factory=set)
    # The first sample of each run of consecutive ones.
    starts: list[_Key] = field(default_factory=list)
    samples: list[list[Any]] = field(default_factory=list)
    evidence: list[Values] = field(default_factory=list)
    attested: list[Values] = field(default_factory=list)
    # Rows whose bytes have given way to better-proved ones, and the id() of each such sample.
    replaced: dict[_Key, list[Any]] = field(default_factory=dict)
    promoted: set[int] = field(default_factory=set)


def _proof(mode: int, evidence: int | None) -> int:
    return 2 if evidence else int(mode != Mode.PLAIN)


def _new_samples(
    frames: Sequence[Accepted], results: Sequence[Committed]
) -> dict[str, list[Sample]]:
    new: dict[str, list[Sample]] = {}
    is_new = Outcome.NEW
    for frame, result in zip(frames, results, strict=True):
        samples: Sequence[Sample] = frame.body.samples
        if (outcomes := result.outcomes).count(is_new) != len(samples):
            samples = [each for each, seen in zip(samples, outcomes, strict=True) if seen is is_new]
        if samples:
            new.setdefault(frame.device, []).extend(samples)
    return new


class Ingest:
    def __init__(
        self,
        tables: Tables,
        devices: Devices,
        commands: Commands,
        judging: Judging,
        check_named: Callable[[], None],
    ) -> None:
        self._tables, self._db, self._judging = tables, tables.db, judging
        self._devices, self._commands, self._check_named = devices, commands, check_named
        self._updates = Updates(tables)
        # Whether commits also queue samples for republishing.
        self.feeding = False
        # What the last commit would have returned, if the connection broke before it was answered.
        self._uncertain: Sequence[tuple[Accepted, Committed]] = ()

    def commit(self, frames: Sequence[Accepted]) -> list[Committed]:
        """Keeps the best-proved bytes for each (device, boot, count), and others as conflicts."""
        results: list[Committed] = []
        self._check_named()
        try:
            with self._tables.writing():
                ids = self._tables.hold(frame.device for frame in frames)
                landed = self._landed()
                if unknown := next((f.device for f in frames if f.device not in ids), None):
                    raise not_enrolled(unknown)
                boots.note(self._db, frames, ids)
                results = self.add_frames(frames, ids)
                new = _new_samples(frames, results)
                # Even a commit of duplicates writes this, and so syncs the log. Their first copies
                # may be there unsynced, from a subscriber that was killed in mid-commit.
                self._note_activity(frames, ids, new)
                self._judging.judge(frames, results, ids, new)
                if landed:
                    pairs = zip(frames, results, strict=True)
                    results = [landed.get(id(frame), result) for frame, result in pairs]
        except CommitUncertain:
            self._uncertain = list(zip(frames, results, strict=True))
            raise
        self._uncertain = ()
        return results

    def _landed(self) -> dict[int, Committed]:
        """The results of an unanswered commit that was made after all, by each frame's identity.

        They only name events: the frames are committed again either way.
        """
        if not self._uncertain:
            return {}
        last, _ = self._uncertain[-1]
        seen = self._db.value("SELECT last_seen_us FROM devices WHERE name = ?", (last.device,))
        return {id(f): result for f, result in self._uncertain} if seen == last.received_us else {}

    def _note_activity(
        self, frames: Sequence[Accepted], ids: dict[str, int], sampled: Container[str]
    ) -> None:
        rows: dict[str, list[Any]] = {}
        for frame in frames:
            if (row := rows.get(frame.device)) is None:
                row = rows[frame.device] = [0, 0, 0, None, None, None, ids[frame.device]]
            row[0] = frame.received_us
            row[1] = row[2] = max(row[1], frame.highest_boot)
            if frame.body.samples:
                row[3] = int(frame.mode)
                if frame.device in sampled:
                    row[5] = frame.received_us
            if frame.body.health:
                row[4] = json.dumps(dict(frame.body.health))
        self._db.run_each(
            """UPDATE devices SET last_seen_us = ?,
                highest_boot = CASE WHEN highest_boot < ? THEN ? ELSE highest_boot END,
                last_mode = coalesce(?, last_mode), health = coalesce(?, health),
                sampled_us = coalesce(?, sampled_us) WHERE id = ?""",
            list(rows.values()),
        )

    def add_frames(self, frames: Sequence[Accepted], ids: dict[str, int]) -> list[Committed]:
        """Within a transaction: this part's own, or that of a restore."""
        signed = sum(1 for frame in frames if frame.evidence and frame.body.samples)
        spare_ids = self._db.new_ids("evidence", signed) if signed else ()
        batch = _Batch(iter(spare_ids))
        self._look_up(batch, frames, ids)
        results = [self._add_frame(batch, ids[frame.device], frame) for frame in frames]
        self._db.insert("evidence", batch.evidence)
        self._db.insert("samples", batch.samples)
        self._db.run_each(f"UPDATE samples SET evidence = ? WHERE {_SAMPLE_IS}", batch.attested)
        self._db.run_each(
            f"""UPDATE samples SET time_us = ?, received_us = ?, mode = ?, evidence = ?, data = ?
            WHERE {_SAMPLE_IS}""",
            [(*row[3:], *key) for key, row in batch.replaced.items()],
        )
        self._note_holes(batch)
        if self.feeding:
            feed.enqueue(self._db, frames, ids, results, batch.promoted)
        return results

    def _note_holes(self, batch: _Batch) -> None:
        known = batch.known
        alone = {key for key in batch.starts if key[2] > 1 and (*key[:2], key[2] - 1) not in known}
        if not alone and not batch.holes:
            return
        new = {tuple(row[:3]): row[_RECEIVED] for row in batch.samples}
        holes.fill(self._db, batch.holes, new)
        for key in alone & new.keys():
            if not any(key[:2] == h[:2] and h.first <= key[2] <= h.last for h in batch.holes):
                holes.open_before(self._db, *key, new[key])

    def _look_up(self, batch: _Batch, frames: Sequence[Accepted], ids: dict[str, int]) -> None:
        """Asks once for each run of consecutive samples, with the one before it."""
        runs: list[list[int]] = []
        for frame in frames:
            run = [0, -1, 0, 0]
            for boot, count, _, _, _ in frame.body.samples:
                if count == run[3] + 1 and boot == run[1]:
                    run[3] = count
                else:
                    runs.append(run := [ids[frame.device], boot, count - 1, count])
                    batch.starts.append((run[0], boot, count))
        known = batch.known
        for row in self._db.rows_of_each(_KNOWN, runs):
            device, boot, last, first, noticed_us, low, high, data = row
            if data is not None:
                known[row[:3]] = list(row)
            elif noticed_us is not None:
                batch.holes.add(Hole(device, boot, last, first, noticed_us))
            else:
                for count in range(max(first, low), min(last, high) + 1):
                    known.setdefault((device, boot, count))

    def _add_frame(self, batch: _Batch, device: int, frame: Accepted) -> Committed:
        name, now_us = frame.device, frame.received_us
        command, waiting, refusal, rotated_to = None, False, None, None
        if frame.next_kem_key:
            rotated_to = self._devices.retire_old_keys(name, frame.next_kem_key, now_us)
        if frame.announcement:
            refusal = self._devices.take_keys(name, frame.announcement, now_us)
        if frame.status:
            command, waiting = self._commands.take_status(device, frame.status, now_us)
            self._updates.take_status(device, frame.status, now_us)
        return Committed(
            self._add_samples(batch, device, frame) if frame.body.samples else [],
            [gap for gap in frame.body.gaps if self._add_gap(device, gap, now_us)],
            command,
            waiting,
            refusal,
            rotated_to,
            self._updates.take_pull(device, frame.body.pull) if frame.body.pull else None,
        )

    def _add_samples(self, batch: _Batch, device: int, frame: Accepted) -> list[Outcome]:
        known, received_us, mode = batch.known, frame.received_us, int(frame.mode)
        evidence = next(batch.spare_ids) if frame.evidence else None
        outcomes, needed = [], False
        # Looked up once, since the loop is a large part of what a batched sample costs.
        is_new, rows = Outcome.NEW, batch.samples
        for sample in frame.body.samples:
            boot, count, time_us, _, data = sample
            if (key := (device, boot, count)) not in known:
                if time_us > LATEST_TIME:
                    time_us = LATEST_TIME
                known[key] = new = [device, boot, count, time_us, received_us, mode, evidence, data]
                rows.append(new)
                outcomes.append(is_new)
                needed = True
            elif (row := known[key]) and row[_DATA] != data:
                outcomes.append(Outcome.CONFLICT)
                offered = [*key, min(time_us, LATEST_TIME), received_us, mode, evidence, data]
                if _proof(mode, evidence) > _proof(row[_MODE], row[_EVIDENCE]):
                    self._promote(row, offered)
                    batch.replaced[key] = row
                    batch.promoted.add(id(sample))
                    needed = True
                else:
                    needed |= self._add_conflict(offered)
            elif row and evidence and row[_EVIDENCE] is None:
                row[_EVIDENCE] = evidence
                batch.attested.append((evidence, *key))
                outcomes.append(Outcome.ATTESTED)
                needed = True
            else:
                outcomes.append(Outcome.DUPLICATE)
        # A signed frame is kept only if a sample needs it, so a resend adds nothing.
        if needed and (signed := frame.evidence):
            batch.evidence.append((evidence, device, signed.key_id, received_us, signed.frame))
        return outcomes

    def _promote(self, row: list[Any], better: list[Any]) -> None:
        """The row's bytes become the conflict."""
        self._add_conflict(row)
        digest = hashlib.sha256(better[_DATA]).digest()
        self._db.run(f"DELETE FROM conflicts WHERE {_SAMPLE_IS} AND digest = ?", (*row[:3], digest))
        row[:] = better

    def _add_conflict(self, row: list[Any]) -> bool:
        digest = hashlib.sha256(row[_DATA]).digest()
        changed = self._db.run(
            """INSERT INTO conflicts VALUES (?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (device, boot, count, digest) DO UPDATE SET mode = excluded.mode,
                received_us = excluded.received_us, evidence = excluded.evidence
            WHERE conflicts.evidence IS NULL AND excluded.evidence IS NOT NULL""",
            (*row[:3], digest, *row[_RECEIVED:]),
        )
        return changed > 0

    def _add_gap(self, device: int, gap: Gap, received_us: int) -> bool:
        if (gap.last_boot, gap.last_count) < (gap.first_boot, gap.first_count):
            return False
        changed = self._db.run(
            """INSERT INTO gaps VALUES (?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (device, first_boot, first_count) DO UPDATE
            SET last_boot = excluded.last_boot, last_count = excluded.last_count,
                dropped = excluded.dropped, received_us = excluded.received_us
            WHERE (excluded.last_boot, excluded.last_count, excluded.dropped)
                > (gaps.last_boot, gaps.last_count, gaps.dropped)""",
            (device, *gap, received_us),
        )
        return changed > 0
