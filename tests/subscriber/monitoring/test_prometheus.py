"""The files in monitoring/, under promtool and a real Prometheus that scrapes the subscriber."""

import json
import math
import re
from functools import partial
from itertools import count

import pytest

from pqmqtt._site.folder import Site
from tests.subscriber.monitoring.watching import MONITORING, eventually, get, prometheus, promtool
from tests.subscriber.rig import enrolment, flip
from tests.support.device import Device, gap, now_us, sample
from tests.support.subscriber import Subscriber
from tests.support.wire import Wire
from tools.support.mosquitto import HOST, free_port

DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())


@pytest.mark.parametrize(
    "command",
    [
        "check config prometheus.yml",
        "check rules --lint=all --lint-fatal alerts.yml",
        "test rules alerts.test.yml",
    ],
)
def test_promtool(command):
    promtool(*command.split())


def test_every_alert_has_a_case_and_is_in_the_manual():
    alerts = re.findall(r"alert: (\w+)", (MONITORING / "alerts.yml").read_text())
    assert alerts
    for page in MONITORING / "alerts.test.yml", MONITORING.parent / "docs/guide/integrations.md":
        assert [each for each in alerts if each not in page.read_text()] == []


def test_alerts_rise_and_every_panel_has_data(site, broker, provision, tmp_path):
    device = provision("shed")
    with Site(site).open_store() as store:
        store.devices.enrol([enrolment(Device(name)) for name in ("never-heard", "revoked")], 0)
        store.devices.revoke("revoked", 0)
    port, counts = free_port(), count(10)
    options = ["--metrics", port, "--republish", f"{HOST}:{free_port()}"]
    with (
        prometheus(tmp_path, port) as api,
        Subscriber(site, broker, *options) as subscriber,
        Wire(broker) as wire,
    ):
        wire.shake_hands(device)
        for body in sample(1), sample(1, b""), gap((1, 2), (1, 4), 3):
            wire.send(device, "signed-sealed", body)
        wire.publish(device.up, device.sealed(flip(device.signed(sample(5)), 12)))
        subscriber.wait("rejected")
        promtool("check", "metrics", input=get(port, "/metrics")[1])

        def alerts():
            found = (each["labels"] for each in api("alerts")["alerts"])
            return {(each["alertname"], each.get("device", each.get("reason"))) for each in found}

        expected = {
            ("PqmqttDeviceSilent", "never-heard"),
            ("PqmqttGap", "shed"),
            ("PqmqttConflict", "shed"),
            ("PqmqttUnauthenticFrames", "bad-signature"),
        }
        eventually(lambda: {each for each in alerts() if each[1]} == expected)

        def values(query):
            query = query.replace("$job", "pqmqtt").replace("$__rate_interval", "1m")
            return [float(each["value"][1]) for each in api("query", query=query)["result"]]

        def has_data(query):
            if (found := values(query)) and not any(map(math.isnan, found)):
                return found
            wire.send(device, "signed-sealed", sample(next(counts), time_us=now_us()))
            return None

        panels = {p["title"]: [t["expr"] for t in p["targets"]] for p in DASHBOARD["panels"]}
        for queries in panels.values():
            assert queries
            for query in queries:
                eventually(partial(has_data, query))

        def shows(title, value):
            eventually(lambda: values(*panels[title]) == [value])

        shows("Subscribers working", 1)
        shows("Subscribers down or unhealthy", 0)
        shows("Devices", 2)
        shows("Silent for 10 minutes", 1)

        _, variable = DASHBOARD["templating"]["list"]
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert api(f"label/{label}/values", **{"match[]": metric}) == ["pqmqtt"]

        broker.kill()
        eventually(lambda: ("PqmqttSubscriberUnhealthy", None) in alerts())
        subscriber.kill()
        eventually(lambda: ("PqmqttSubscriberDown", None) in alerts())
        shows("Subscribers working", 0)
        shows("Subscribers down or unhealthy", 1)
