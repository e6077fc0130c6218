"""Reads a subscriber's metrics, itself or through a real Prometheus."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.subscriber import PATIENCE_S
from tools.support.mosquitto import HOST, free_port
from tools.support.paths import ROOT

MONITORING = ROOT / "monitoring"


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def get(port, path, host=HOST):
    connection = HTTPConnection(host, port, timeout=PATIENCE_S)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def failing(port):
    """The parts that /health says have failed."""
    status, text = get(port, "/health")
    answer = json.loads(text)
    parts = {part for part in ("broker", "store", "loop") if not answer[part]}
    assert (status, answer["ok"]) == ((503, False) if parts else (200, True))
    return parts


def scrape(port):
    """Tries again if the store was too slow for the subscriber."""
    return eventually(lambda: ("devices", "active") in (values := scrape_once(port)) and values)


def scrape_once(port):
    """Values by the name without `pqmqtt_`, or by that and the label's value."""
    values = {}
    for family in text_string_to_metric_families(get(port, "/metrics")[1]):
        for each in family.samples:
            name = each.name.removeprefix("pqmqtt_")
            values[(name, *each.labels.values()) if each.labels else name] = each.value
    return values


def promtool(*arguments, **options):
    command = [_program("promtool"), *arguments]
    done = subprocess.run(command, cwd=MONITORING, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def _program(name):
    path = shutil.which(name)
    assert path, f"{name} is not installed: run `make setup`"
    return path


@contextmanager
def prometheus(folder, target_port):
    """Runs the example configuration, only faster. Gives a function that calls the API."""
    config = yaml.safe_load((MONITORING / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(MONITORING / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"{HOST}:{target_port}"]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    port, log = free_port(), folder / "prometheus.log"
    command = [
        _program("prometheus"),
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/tsdb",
        f"--web.listen-address={HOST}:{port}",
    ]

    def api(path, **parameters):
        status, text = get(port, f"/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)["data"]

    with log.open("w") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            eventually(lambda: process.poll() is not None or "ready to receive" in log.read_text())
            assert process.poll() is None, log.read_text()
            yield api
        finally:
            process.kill()
