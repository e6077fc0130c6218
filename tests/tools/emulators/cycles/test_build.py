"""A build folder outlasts a change of toolchain."""

import os
import shutil

from tools.emulators.cycles import Build
from tools.support import hostbuild, paths


def test_a_compiler_that_has_moved_keeps_the_options(monkeypatch, tmp_path):
    def configure_only(command, run=hostbuild.run):
        return "" if "--build" in command else run(command)

    monkeypatch.setattr(paths, "BUILD", tmp_path)
    monkeypatch.setattr(hostbuild, "run", configure_only)
    build = Build(cpu="host", defines=("PQC_WITH_MLKEM_768=0",))
    build.library()
    (tmp_path / "cc").symlink_to(shutil.which("cc"))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (build.folder / "options").unlink()
    build.library()
    assert "PQC_WITH_MLKEM_768=0" in (build.folder / "CMakeCache.txt").read_text()
