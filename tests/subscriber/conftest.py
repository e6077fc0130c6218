import shutil
from contextlib import ExitStack

import pytest

from pqmqtt._cli import main
from pqmqtt._site.folder import CONFIG, DATABASE, Site
from tests.subscriber.clinic import Clinic
from tests.subscriber.managed import Managed
from tests.subscriber.rig import Rig
from tests.support.device import Device
from tools.support.mosquitto import DEPLOYMENT, Mosquitto


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in ("SITE", "BROKER_USER", "BROKER_PASSWORD", "REPUBLISH_USER", "REPUBLISH_PASSWORD"):
        monkeypatch.delenv(f"PQMQTT_{name}", raising=False)


@pytest.fixture(scope="session")
def blank_site(tmp_path_factory):
    return Site.create(tmp_path_factory.mktemp("blank") / "site")


@pytest.fixture(scope="session")
def site_keys(blank_site):
    return blank_site.kem_keys()


@pytest.fixture
def site(blank_site, tmp_path, request):
    """On SQLite, unless the test also uses `database`."""
    folder = shutil.copytree(blank_site.folder, tmp_path / "site")
    if url := _postgresql_url(request):
        config = folder / CONFIG
        config.write_text(config.read_text().replace('= "sqlite"', f'= "{url}"'))
        (folder / DATABASE).unlink()
        Site(folder).open_database(create=True).close()
    return folder


def _postgresql_url(request):
    if (
        "database" in request.fixturenames
        and (url := request.getfixturevalue("database")) != "sqlite"
    ):
        return url
    return None


@pytest.fixture
def rig(site, site_keys):
    with Site(site).open_store(patience_s=0) as store:
        yield Rig(store, site_keys)


@pytest.fixture
def clinic(rig, site):
    return Clinic(rig, site)


@pytest.fixture
def broker():
    with Mosquitto() as running:
        yield running


class Command:
    """Runs `pqmqtt` in this process, which is far quicker than starting one."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments):
        status = main([str(each) for each in arguments])
        out, err = self._capsys.readouterr()
        assert status == 0, err
        return out

    def fails(self, *arguments, status=1):
        """Returns the error, having checked that it is one line."""
        assert main([str(each) for each in arguments]) == status
        out, err = self._capsys.readouterr()
        assert out == ""
        assert err.startswith("pqmqtt: ")
        assert err.count("\n") == 1
        return err


@pytest.fixture
def cli(capsys):
    return Command(capsys)


@pytest.fixture
def provision(cli, site, tmp_path):
    def run(name, *options):
        image = tmp_path / f"{name}.bin"
        cli("provision", name, "--site", site, "--broker", "127.0.0.1", "--output", image, *options)
        return Device.from_image(image.read_bytes())

    return run


@pytest.fixture
def managed(tmp_path_factory, capsys, request):
    """Takes the options of `pqmqtt provision`, and gives a C device that has a session."""

    def make(*options):
        with pytest.MonkeyPatch.context() as patch:
            if _postgresql_url(request):
                patch.setenv("PQMQTT_DATABASE", request.getfixturevalue("postgres").new_schema())
            pair = stack.enter_context(Managed(tmp_path_factory.mktemp("managed"), *options))
        capsys.readouterr()
        return pair.start()

    with ExitStack() as stack:
        yield make


@pytest.fixture
def site_broker(site):
    """Starts the deployment configuration with the site's own logins, as they are by then."""

    def start(*extra):
        files = [f"password_file {site}/mosquitto/passwords", f"acl_file {site}/mosquitto/acl"]
        return stack.enter_context(Mosquitto(config=DEPLOYMENT, extra=[*files, *extra]))

    with ExitStack() as stack:
        yield start
