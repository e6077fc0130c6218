import json

import pytest

from pqmqtt._errors import Error
from pqmqtt._lab import runs
from pqmqtt._lab.runs import Cell, Figure, Manifest, Result, Row

CELLS = (Cell("plain", rate=0.0625), Cell("signed", "ML-DSA-44"))
MANIFEST = Manifest("host", "host", 7, "2026-01-01T00:00:00Z", CELLS, {"samples": 2}, notes=("a",))
ROWS = [Row(0, 0.0, 35, 1, 0, 1.25, attempts=3), Row(2, 2.5, 35, 1, 0, 0.0, network_ms=-0.125)]


def done(number):
    figures = {"latency.mean": Figure(1.5, "ms", "host", 1.0, None, 2)}
    return Result(number, CELLS[number], "done", figures=figures, warnings=("few",))


def test_what_is_written_is_read(tmp_path):
    failed = Result(0, CELLS[0], "failed", "silent")
    with runs.Writer(tmp_path, MANIFEST) as writer:
        writer.add(done(1), ROWS)
        writer.add(failed)
    run = runs.read(tmp_path)
    assert (run.manifest, run.results) == (MANIFEST, (failed, done(1)))
    assert list(run.rows()) == [(1, row) for row in ROWS]


def test_a_cut_at_any_byte_keeps_the_finished_cell_and_resumes(tmp_path):
    paths = [tmp_path / runs.SAMPLES, tmp_path / runs.CELLS]
    with runs.Writer(tmp_path, MANIFEST) as writer:
        writer.add(done(0), ROWS)
        first = [path.read_bytes() for path in paths]
        writer.add(done(1), ROWS)
    both = [path.read_bytes() for path in paths]
    cuts = [(both[0][:end], first[1]) for end in range(len(first[0]), len(both[0]))]
    cuts += [(both[0], both[1][:end]) for end in range(len(first[1]), len(both[1]))]
    for step, cut in enumerate(cuts):
        for path, content in zip(paths, cut, strict=True):
            path.write_bytes(content)
        assert list(runs.read(tmp_path).rows()) == [(0, row) for row in ROWS]
        if step % 50 == 1:
            with runs.Writer(tmp_path, MANIFEST) as writer:
                assert list(writer.results) == [0]
                writer.add(done(1), ROWS)
            assert [path.read_bytes() for path in paths] == both


def test_a_newer_version_is_refused_and_a_new_field_is_not(tmp_path):
    runs.Writer(tmp_path, MANIFEST).close()
    path = tmp_path / runs.MANIFEST
    known = json.loads(path.read_text())
    path.write_text(json.dumps(known | {"colour": "red"}))
    assert runs.read(tmp_path).manifest == MANIFEST
    path.write_text(json.dumps(known | {"version": 2}))
    with pytest.raises(Error, match="upgrade"):
        runs.Writer(tmp_path, MANIFEST)


def test_other_files_and_other_writers_are_left_alone(tmp_path):
    (tmp_path / runs.SAMPLES).write_text("mine")
    with pytest.raises(Error, match="belongs to no run"):
        runs.Writer(tmp_path, MANIFEST)
    assert (tmp_path / runs.SAMPLES).read_text() == "mine"
    with runs.Writer(tmp_path / "run", MANIFEST), pytest.raises(Error, match="another sweep"):
        runs.Writer(tmp_path / "run", MANIFEST)
