"""The other suites build at -O1 and -O2, and a compiler warns of more at Release's -O3."""

from tools.support import hostbuild
from tools.support.paths import ROOT


def test_it_builds_as_the_manual_says(tmp_path):
    hostbuild.run(["cmake", "-S", ROOT, "-B", tmp_path, "-DCMAKE_BUILD_TYPE=Release"])
    hostbuild.run(["cmake", "--build", tmp_path])
    assert "--image" in hostbuild.run([tmp_path / "bin" / "pqmqtt-publisher", "--help"])
