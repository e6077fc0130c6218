"""The Linux publisher outlives its site, through Mosquitto."""

import shutil

from tests.support.subscriber import Site, Subscriber, pqmqtt
from tools.support.mosquitto import Mosquitto


def test_a_backup_made_while_running_is_all_that_is_left(gateway, postgres, tmp_path):
    site, backup = Site(tmp_path / "site"), tmp_path / "backup.zip"
    with Mosquitto() as broker:
        image = site.provision("a", broker, "--interval", 0.2, "--timeout", 0.3)
        device = gateway.start(image, "--simulate")
        try:
            with Subscriber(site, broker) as subscriber:
                first = subscriber.wait("sample")
                pqmqtt("backup", "--site", site, "--output", backup)
                refused = pqmqtt("restore", backup, "--site", site, "--replace", check=False)
                assert "stop it first" in refused.stderr
                pqmqtt("rotate", "--site", site, "--site-keys")
                for summary in ("site key ML-DSA-44 2", "site key ML-KEM-768 2"):
                    subscriber.wait("command", command=summary, state="done")
                for _ in range(2):
                    pqmqtt("rotate", "a", "--site", site)
            for qos, database in ((0, postgres.new_schema()), (2, "sqlite")):
                shutil.rmtree(site)
                pqmqtt("restore", backup, "--site", site, "--database", database)
                with Subscriber(site, broker) as subscriber:
                    assert subscriber.wait("recovered")["key_id"] == 3
                    pqmqtt("send", "a", "--site", site, "--qos", qos)
                    subscriber.wait("sample")
                    assert not subscriber.of("conflict")
                rows = site.export()
                assert (rows[0]["count"], rows[-1]["key_id"]) == (first["count"], 3)
        finally:
            device.kill()
            device.communicate()
