"""Makes pytest the one runner: it collects the C tests too, and prints the closing line."""

import os
import subprocess

import pytest

from tools.emulators.avr import toolchain
from tools.support import hostbuild, paths

# No test may reach a database of the developer's own.
os.environ.pop("PQMQTT_DATABASE", None)

# --quick leaves these out.
_SLOW_FIXTURES = {"zephyr_base", "pqclean", "avr", "postgres"}
_SLOW_NAMES = ("postgresql", "prometheus", "browser", "armv6m", "avr")
_SLOW_PATHS = (
    "tests/pqcrypto/*.py",
    "tests/port/posix/test_both.py",
    "tests/port/posix/test_build.py",
    "tests/port/posix/test_released.py",
    "tests/subscriber/deployment/test_install.py",
    "tests/system",
    "tests/tools",
    "tests/zephyr",
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests of `make check`")


def pytest_ignore_collect(collection_path, config):
    return (config.option.quick and any(map(collection_path.match, _SLOW_PATHS))) or None


def pytest_collection_modifyitems(config, items):
    if config.option.quick:
        items[:] = [
            item
            for item in items
            if _SLOW_FIXTURES.isdisjoint(getattr(item, "fixturenames", ()))
            and not any(name in item.nodeid for name in _SLOW_NAMES)
        ]


def _present(path, reason):
    if path is None:
        pytest.skip(reason)
    return path


@pytest.fixture(scope="session")
def zephyr_base():
    return _present(paths.zephyr_base(), paths.NO_WORKSPACE)


@pytest.fixture(scope="session")
def mcuboot(zephyr_base):
    return _present(paths.mcuboot(), paths.NO_MCUBOOT)


@pytest.fixture(scope="session")
def pqclean():
    return _present(paths.pqclean(), paths.NO_PQCLEAN)


@pytest.fixture(scope="session")
def vectors():
    return _present(paths.vectors(), paths.NO_VECTORS)


@pytest.fixture(scope="session")
def cases():
    folder = paths.ROOT.parent / "shared" / "cases"
    return _present(folder if folder.is_dir() else None, "there is no ../shared/cases")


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
