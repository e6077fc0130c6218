"""A device's life, through the commands alone: the Linux publisher, Mosquitto and a subscriber."""

import json
import subprocess

import pytest

from tests.support.subscriber import PATIENCE_S, Subscriber
from tools.support import hostbuild


@pytest.mark.usefixtures("database")
def test_from_provisioning_to_revocation(cli, site, site_broker, tmp_path):
    def run(*arguments):
        return cli(*arguments, "--site", site)

    def publish(text):
        publisher.stdin.write(f"{text}\n")
        publisher.stdin.flush()

    image, keys = tmp_path / "a.bin", tmp_path / "keys.json"
    run("provision", "first", "--broker", "127.0.0.1", "--output", tmp_path / "first.bin")
    broker = site_broker()
    run("provision", "a", "--broker", broker.url, "--output", image, "--device-keys")
    run("revoke", "first")
    broker.restart()
    command = [hostbuild.build("pqmqtt-publisher"), "--image", image, "--storage", tmp_path / "s"]
    keys.write_bytes(subprocess.check_output([*command, "--public-keys"], timeout=PATIENCE_S))
    run("enroll", "a", "--public-key", keys)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        Subscriber(site, broker) as subscriber,
        subprocess.Popen([*command, "--json"], **pipes) as publisher,
    ):
        try:
            publish("temperature=1")
            assert subscriber.wait("sample")["qos"] == 1
            assert run("send", "a", "--qos", 2) == "a: set qos=2: done\n"
            assert json.loads(run("send", "--all", "--text", "hi", "--json"))["state"] == "done"
            assert run("send", "a", "--broker", broker.url).endswith(": done\n")
            assert run("rotate", "a") == "a: rotate: done (it now uses key 2)\n"
            run("rotate", "--site-keys")
            subscriber.wait("command", command="site key ML-KEM-768 2", state="done")
            run("rotate", "--drop-old-site-keys")
            publish("temperature=2")
            assert subscriber.wait_for(2, "sample")[1]["qos"] == 2
            shown = json.loads(run("devices", "a", "--json"))
            assert (shown["key_ids"], shown["site_keys"], shown["qos"]) == ([2], "newest", 2)
            run("revoke", "a")
            publish("temperature=3")
            subscriber.wait("rejected", reason="revoked")
        finally:
            publisher.terminate()
        assert {"event": "command", "hex": "6869"} in map(json.loads, publisher.stdout)
    (evidence := tmp_path / "evidence").write_text(run("export", "--what", "evidence"))
    assert cli("verify", evidence, "--key", f"a={keys}").startswith("2 verified, 0 unsigned.\n2 ")
