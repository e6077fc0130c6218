"""Deletes old samples, and keeps their numbers so that they are never stored again."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from pqmqtt._store import Pruned
from pqmqtt._store.samples import signed_in
from pqmqtt._store.tables import Tables

# The samples of one transaction, during which a subscriber may have to wait.
CHUNK = 500

_OLD = """received_us < ? AND (SELECT 1 FROM conflicts c
    WHERE c.device = s.device AND c.boot = s.boot AND c.count = s.count LIMIT 1) IS NULL"""
_RUN_IS = "device = ? AND boot = ? AND count BETWEEN ? AND ?"

_Key = tuple[int, int, int]


def _joined(runs: Iterable[Sequence[int]]) -> list[list[int]]:
    """A run is a device, a boot, and the first and last count. These do not overlap."""
    joined: list[list[int]] = []
    for device, boot, first, last in sorted(map(tuple, runs)):
        if joined and joined[-1][:2] == [device, boot] and joined[-1][3] == first - 1:
            joined[-1][3] = last
        else:
            joined.append([device, boot, first, last])
    return joined


def _runs(keys: Iterable[_Key]) -> list[list[int]]:
    return _joined((*key, key[2]) for key in keys)


class Pruning:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._db = tables, tables.db

    def prunable(self, before_us: int) -> Pruned:
        """What prune() would delete."""
        count = f"SELECT count(*) FROM samples s WHERE device = ? AND {_OLD}"
        frames = f"""SELECT count(evidence) FROM (
            SELECT evidence FROM samples s WHERE device = ? AND {_OLD}
            EXCEPT SELECT evidence FROM samples s WHERE device = ? AND NOT ({_OLD})
            EXCEPT SELECT evidence FROM conflicts WHERE device = ?) freed"""
        total = Pruned()
        with self._db.snapshot():
            for (device,) in self._db.stream("SELECT id FROM devices"):
                if samples := self._db.value(count, values := (device, before_us)):
                    total = total.plus(samples, self._db.value(frames, (*values, *values, device)))
        return total

    def prune(self, before_us: int) -> Pruned:
        """Deletes the samples that arrived earlier, and the signed frames that only they needed.

        It takes many transactions, and may be interrupted. A sample with a conflict stays.
        """
        total, candidates = Pruned(), self._candidates(before_us)
        while chunk := list(islice(candidates, CHUNK)):
            with self._step():
                self._tables.hold(name for name, _ in chunk)
                total = total.plus(*self._delete([key for _, key in chunk], before_us))
        return total

    @contextmanager
    def _step(self) -> Iterator[None]:
        started = time.monotonic()
        with self._tables.writing():
            yield
        self._db.spare_log()
        # SQLite keeps no queue for its lock, so a subscriber gets it only in a pause.
        time.sleep(time.monotonic() - started)

    def _candidates(self, before_us: int) -> Iterator[tuple[str, _Key]]:
        """The search may be long, so it holds no lock, and no snapshot between its pages."""
        query = f"""SELECT device, boot, count FROM samples s
            WHERE device = ? AND (boot, count) > (?, ?) AND {_OLD}
            ORDER BY boot, count LIMIT {CHUNK}"""
        for name, device in self._db.rows("SELECT name, id FROM devices ORDER BY id"):
            after = (device, -1, -1)
            while True:
                with self._db.snapshot():
                    keys = self._db.rows(query, (*after, before_us))
                yield from ((name, key) for key in keys)
                if len(keys) < CHUNK:
                    break
                after = keys[-1]

    def _delete(self, candidates: list[_Key], before_us: int) -> tuple[int, int]:
        # Since the search, a conflict may have come, or a signature, or another prune.
        query = f"SELECT device, boot, count, evidence FROM samples s WHERE {_RUN_IS} AND {_OLD}"
        rows = self._db.rows_of_each(query, [[*run, before_us] for run in _runs(candidates)])
        doomed = {row[:3]: row[3] for row in rows}
        runs = _runs(doomed)
        self._db.run_each(f"DELETE FROM samples WHERE {_RUN_IS}", runs)
        self._remember(runs)
        unused = self._unused_frames(doomed)
        self._db.run_each("DELETE FROM evidence WHERE id = ?", [(each,) for each in unused])
        return len(doomed), len(unused)

    def _remember(self, runs: list[list[int]]) -> None:
        """Joins each run to the ranges on either side of it."""
        columns = "device, boot, first_count, last_count"
        query = f"""SELECT {columns} FROM pruned
            WHERE device = ? AND boot = ? AND last_count >= ? ORDER BY last_count LIMIT 2"""
        near = set(self._db.rows_of_each(query, [[*run[:2], run[2] - 1] for run in runs]))
        self._db.run_each(
            "DELETE FROM pruned WHERE device = ? AND boot = ? AND last_count = ?",
            [(device, boot, last) for device, boot, _, last in near],
        )
        self._db.insert("pruned", _joined([*runs, *near]), columns)

    def _unused_frames(self, deleted: dict[_Key, int | None]) -> set[int]:
        """Only a sample that a frame holds can refer to it, so that column needs no index."""
        frames = {each for each in deleted.values() if each is not None}
        query = "SELECT device, frame FROM evidence WHERE id = ?"
        held = {
            (device, sample.boot, sample.number)
            for device, frame in self._db.rows_of_each(query, [(each,) for each in frames])
            for sample in signed_in(self._tables, frame)
        }
        runs = _runs(held - deleted.keys())
        for table in ("samples", "conflicts"):
            query = f"SELECT evidence FROM {table} WHERE {_RUN_IS}"
            frames -= {each for (each,) in self._db.rows_of_each(query, runs)}
        return frames

    def unrepublished(self, before_us: int) -> int:
        """Counts the samples of that age in the republisher's queue, which prune() spares."""
        with self._db.snapshot():
            query = "SELECT count(*) FROM feed WHERE received_us < ?"
            return int(self._db.value(query, (before_us,)))

    def drop_unrepublished(self, before_us: int) -> int:
        total, query = 0, f"SELECT id FROM feed WHERE received_us < ? ORDER BY id LIMIT {CHUNK}"
        while True:
            with self._db.snapshot():
                ids = self._db.rows(query, (before_us,))
            if not ids:
                return total
            with self._step():
                statement = "DELETE FROM feed WHERE id BETWEEN ? AND ? AND received_us < ?"
                total += self._db.run(statement, (ids[0][0], ids[-1][0], before_us))
