"""Makes pytest the one runner: it collects the C tests too, and prints the closing line."""

import os
import subprocess

import pytest

from tools.emulators.avr import toolchain
from tools.support import hostbuild, paths

# No test may reach a database of the developer's own.
os.environ.pop("PQMQTT_DATABASE", None)


def _present(path, reason):
    if path is None:
        pytest.skip(reason)
    return path


@pytest.fixture(scope="session")
def zephyr_base():
    return _present(paths.zephyr_base(), paths.NO_WORKSPACE)


@pytest.fixture(scope="session")
def pqclean():
    return _present(paths.pqclean(), paths.NO_PQCLEAN)


@pytest.fixture(scope="session")
def vectors():
    return _present(paths.vectors(), paths.NO_VECTORS)


@pytest.fixture(scope="session")
def postgres():
    """Shared, so a test that stops the server starts it again."""
    from tools.support.postgres import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """A value for --database. A test that uses it runs on both, and so does its `site`."""
    return (
        "sqlite" if request.param == "sqlite" else request.getfixturevalue("postgres").new_schema()
    )


@pytest.fixture(scope="session")
def avr():
    if obstacle := toolchain.obstacle():
        pytest.skip(obstacle)


class CmockaProgram(pytest.Item):
    def runtest(self):
        program = hostbuild.build(f"{self.path.parent.name}_{self.path.stem}")
        done = subprocess.run([program], cwd=paths.ROOT, capture_output=True, text=True)
        if done.returncode != 0:
            pytest.fail(done.stdout + done.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


class CmockaFile(pytest.File):
    def collect(self):
        yield CmockaProgram.from_parent(self, name=self.path.stem)


def pytest_collect_file(parent, file_path):
    if file_path.match("test_*.c"):
        return CmockaFile.from_parent(parent, path=file_path)
    return None


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput") or config.option.collectonly:
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    reporter.write_line(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
