import pytest

from tests.support.subscriber import Site
from tools.support.mosquitto import Mosquitto


@pytest.fixture
def site(zephyr_base, tmp_path):
    return Site(tmp_path / "site")


@pytest.fixture
def broker(zephyr_base):
    with Mosquitto() as broker:
        yield broker
