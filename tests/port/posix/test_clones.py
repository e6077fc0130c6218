"""Two Linux publishers with one image, which Mosquitto makes evict each other."""

import json
import shutil
from contextlib import ExitStack

from tests.port.posix.test_released import provision
from tests.support.subscriber import COMMAND, Subscriber, pqmqtt


def test_the_subscriber_names_the_cause(gateway, broker, tmp_path):
    image = provision(COMMAND, site := tmp_path / "site", broker)
    with Subscriber(site, broker) as subscriber, ExitStack() as stack:
        for each in (image, shutil.copy(image, tmp_path / "twin.bin")):
            stack.callback(stack.enter_context(gateway.start(each)).kill)
        subscriber.wait_for(1, "cloned")
    assert json.loads(pqmqtt("devices", "--site", site, "--json").stdout)["state"] == "cloned"
