"""`subscribe --republish`, between two real Mosquittos."""

import json
import re
import signal
from contextlib import ExitStack, closing

import pytest

from pqmqtt._mqtt.link import Broker, LinkDown
from pqmqtt._republishing import outlet, republisher
from pqmqtt._republishing.addresses import same_broker
from pqmqtt._republishing.messages import Messages
from pqmqtt._site.folder import CONFIG, Site
from pqmqtt._store.feed import BATCH
from tests.subscriber.monitoring.watching import eventually, scrape
from tests.support.device import number, sample, tlv
from tests.support.subscriber import PATIENCE_S, Subscriber
from tests.support.wire import Wire
from tools.support import certificates
from tools.support.mosquitto import Mosquitto, free_port
from tools.support.paths import ROOT

TOPICS = "pqmqtt-verified/v1"
MANUAL = (ROOT / "docs/guide/integrations.md").read_text()
ACL = re.search(r"```\n(user pqmqtt\n.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def second():
    with Mosquitto(persistence=True) as running:
        yield running


class Consumer(Wire):
    def __init__(self, broker, *login):
        super().__init__(broker, *login)
        self.subscribe("#")

    def on(self, pattern):
        """Those payloads so far, with None for a removal."""
        found = (data for topic, data in self.messages if re.fullmatch(pattern, topic))
        return [json.loads(data or "null") for data in found]

    def wait_for(self, total, pattern):
        self.until(lambda: len(self.on(pattern)) >= total)
        return self.on(pattern)

    def first_counts(self, total, device="a"):
        """In the order of their first arrival, once so many have come."""

        def counts():
            return list(dict.fromkeys(each["count"] for each in self.on(f".*/{device}/sample")))

        self.until(lambda: len(counts()) >= total)
        return counts()


def retained(broker):
    with Consumer(broker) as consumer:
        consumer.publish("end", b"")
        consumer.wait_for(1, "end")
        return dict(consumer.messages[:-1])


def backlog(site):
    with Site(site).open_store() as store:
        return len(store.feed.oldest())


def send(wire, device, counts):
    """Returns once they are receipted."""
    for start in range(0, len(counts), 100):
        wire.send(device, "signed-sealed", b"".join(map(sample, counts[start : start + 100])))
    wire.until(lambda: {(1, count) for count in counts} <= device.receipted)


def test_the_manuals_examples_over_tls_with_its_acl(site, broker, provision, tmp_path):
    device, certificate = provision("shed"), certificates.issue(tmp_path)
    (acl := tmp_path / "acl").write_text(f"{ACL}user reader\ntopic read #\n")
    (password := tmp_path / "password").write_text("sesame\r\n")
    users = {"pqmqtt": "sesame", "reader": "x"}
    with ExitStack() as stack:
        enter = stack.enter_context
        second = enter(Mosquitto(users=users, tls=certificate, extra=[f"acl_file {acl}"]))
        consumer, wire = enter(Consumer(second, "reader", "x")), enter(Wire(broker))
        options = ["--republish", second.tls_url, "--republish-ca-file", certificate.ca_file]
        options += ["--republish-user", "pqmqtt", "--republish-password-file", password]
        subscriber = enter(Subscriber(site, broker, *options))
        wire.shake_hands(device)
        wire.send(device, "signed-sealed", sample(7, boot=1024, time_us=1798193465000000))
        consumer.wait_for(1, ".*/state/.*")
        eventually(lambda: backlog(site) == 0)
        assert subscriber.stop() == 0
        consumer.until(lambda: (f"{TOPICS}/status", b"offline") in consumer.messages)

    first, state = map(json.loads, re.findall(r"```json\n(.*?)```", MANUAL, re.DOTALL))
    [sent] = consumer.on(f"{TOPICS}/shed/sample")
    assert sent == first | {"received_us": sent["received_us"]}
    assert consumer.on(f"{TOPICS}/shed/state/temperature/0")[-1] == state
    assert consumer.on("homeassistant/.*")


def test_discovery_birth_late_samples_and_revocation(site, broker, second, provision, cli):
    name = 'CO₂ {{ 1/0 }} "+/#'
    with (site / CONFIG).open("a") as config:
        config.write(f"0x41 = {{ name = '{name}', unit = 'ppm' }}\n")
    device, other = provision("a"), provision("b")
    readings = number(0x10, 20_000_000) + number(0x41, 5, 2) + number(0x42, 1) + tlv(0x7F, b"\1")
    with (
        Consumer(second) as consumer,
        Subscriber(site, broker, "--republish", second.url),
        Wire(broker) as wire,
    ):
        for each, body in (other, sample(1)), (device, sample(9, readings)):
            wire.shake_hands(each)
            wire.send(each, "signed-sealed", body)
        consumer.first_counts(1)
        wire.send(device, "signed-sealed", sample(8))
        assert consumer.first_counts(2) == [9, 8]
        eventually(lambda: backlog(site) == 0)

        kept = retained(second)
        state = f"{TOPICS}/a/state/temperature/0"
        assert json.loads(kept[state])["value"] == 20
        configs = {t: json.loads(data) for t, data in kept.items() if t.endswith("/config")}
        assert all(each["state_topic"] in kept for each in configs.values())
        assert {(each["name"], each.get("unit_of_measurement")) for each in configs.values()} == {
            ("Temperature", "°C"),
            (f"{name} 2", "ppm"),
            ("Reading 0x42", None),
        }
        topic = "homeassistant/sensor/pqmqtt_cd33f8ba_a_temperature_0/config"
        assert configs[topic] == {
            "name": "Temperature",
            "unique_id": "pqmqtt_cd33f8ba_a_temperature_0",
            "state_topic": state,
            "value_template": "{{ value_json.value }}",
            "availability": [{"topic": f"{TOPICS}/status"}, {"topic": f"{TOPICS}/a/availability"}],
            "availability_mode": "all",
            "state_class": "measurement",
            "device_class": "temperature",
            "unit_of_measurement": "°C",
            "device": {"identifiers": ["pqmqtt_cd33f8ba_a"], "name": "a"},
            "origin": {"name": "pqmqtt"},
        }
        assert kept[f"{TOPICS}/status"] == b"online"

        consumer.publish(topic, b"", retain=True)
        consumer.publish("homeassistant/status", b"online")
        eventually(lambda: retained(second) == kept)
        second.restart(keep_state=False)
        eventually(lambda: retained(second) == kept)

        cli("revoke", "a", "--site", site)
        left = {key for key in kept if not re.search("[_/]a[_/]", key)}
        assert len(left) == 4
        eventually(lambda: retained(second).keys() == left)


def test_home_assistant_learns_of_classes_and_of_silence(site, broker, second, provision):
    with (site / CONFIG).open("a") as config:
        classes = 'device_class = "energy", state_class = "total_increasing"'
        config.write(f'0x41 = {{ name = "meter", unit = "kWh", {classes} }}\n')
        config.write('[alerts]\nsilent_after = "2s"\n')
    device = provision("a")
    with (
        Consumer(second) as consumer,
        Subscriber(site, broker, "--republish", second.url),
        Wire(broker) as wire,
    ):

        def says(word):
            said = [data for topic, data in consumer.messages if topic.endswith("/a/availability")]
            return said[-1:] == [word]

        wire.shake_hands(device)
        for count in range(2):
            wire.send(device, "signed-sealed", sample(count, number(0x41, 5)))
            consumer.until(lambda: says(b"online"))
            consumer.until(lambda: says(b"offline"))
        assert retained(second)[f"{TOPICS}/a/availability"] == b"offline"
    announced = consumer.on("homeassistant/.*")[0]
    assert (announced["device_class"], announced["state_class"]) == ("energy", "total_increasing")


def test_it_resumes_in_order_after_an_outage_and_a_kill(site, database, broker, second, provision):
    device, port, total = provision("a"), free_port(), BATCH + 200
    options = ["--republish", second.url, "--metrics", port]
    second.kill()
    with Subscriber(site, broker, *options) as subscriber, Wire(broker) as wire:
        assert "--republish" in subscriber.wait("republish", ok=False)["message"]
        wire.shake_hands(device)
        send(wire, device, range(total))
        subscriber.wait_for(total, "sample")
        values = scrape(port)
        assert (values["republish_connected"], values["republish_backlog_samples"]) == (0, total)
        assert values["republish_lag_seconds"] > 0
        subscriber.process.send_signal(signal.SIGSTOP)
        second.start()
        with Consumer(second) as consumer:
            subscriber.process.send_signal(signal.SIGCONT)
            consumer.first_counts(1)
            subscriber.kill()
            with Subscriber(site, broker, *options):
                assert consumer.first_counts(total) == list(range(total))
                eventually(lambda: scrape(port)["republish_backlog_samples"] == 0)
    states = [each["count"] for each in consumer.on(".*/state/.*")]
    assert states == sorted(states)


def test_a_frozen_broker_holds_up_no_receipt_and_loses_nothing(site, broker, second, provision):
    device = provision("a")
    with Subscriber(site, broker, "--republish", second.url) as subscriber, Wire(broker) as wire:
        wire.shake_hands(device)
        send(wire, device, [0])
        eventually(lambda: backlog(site) == 0)
        second._process.send_signal(signal.SIGSTOP)
        for count in range(1, 21):
            send(wire, device, [count])
        assert subscriber.stop() == 0
    assert backlog(site) == 20


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_one_of_several_subscribers_sends_for_all(site, database, broker, second, provision):
    devices = [provision(name, "--modes", "signed") for name in "abcd"]
    ports = [free_port(), free_port()]
    with ExitStack() as stack:
        enter = stack.enter_context
        consumer, wire = enter(Consumer(second)), enter(Wire(broker))

        def start(port):
            return enter(Subscriber(site, broker, "--republish", second.url, "--metrics", port))

        def send_signed(counts):
            for device in devices:
                for count in counts:
                    wire.send(device, "signed", sample(count))

        def sending(port):
            return scrape(port)["republish_connected"]

        first = start(ports[0])
        eventually(lambda: sending(ports[0]))
        other = start(ports[1])
        eventually(lambda: [scrape(port)["shares_served"] for port in ports] == [8, 8])
        send_signed(range(10))
        for device in devices:
            assert consumer.first_counts(10, device.name) == list(range(10))
        assert first.of("sample")
        assert other.of("sample")
        assert not sending(ports[1])
        first.kill()
        send_signed(range(10, 20))
        for device in devices:
            # New frames may pass those that waited in the dead subscriber's sessions.
            assert sorted(consumer.first_counts(20, device.name)) == list(range(20))


@pytest.mark.parametrize("fault", ["password", "authority"])
def test_a_refusal_is_one_line_and_samples_wait(
    site, broker, provision, tmp_path, monkeypatch, fault
):
    device, certificate = provision("a"), certificates.issue(tmp_path)
    monkeypatch.setenv("PQMQTT_REPUBLISH_USER", "pqmqtt")
    monkeypatch.setenv("PQMQTT_REPUBLISH_PASSWORD", "wrong" if fault == "password" else "sesame")
    trusted = certificates.issue(tmp_path) if fault == "authority" else certificate
    with Mosquitto(users={"pqmqtt": "sesame"}, tls=certificate) as second, Wire(broker) as wire:
        options = ["--republish", second.tls_url, "--republish-ca-file", trusted.ca_file]
        with Subscriber(site, broker, *options) as subscriber:
            subscriber.wait("republish", ok=False)
            wire.shake_hands(device)
            send(wire, device, [1])
    remedy = "--republish-user" if fault == "password" else "--republish-ca-file"
    assert subscriber.stderr.count(remedy) == 1
    assert backlog(site) == 1


def test_nothing_goes_to_a_broker_whose_acl_drops_it(tmp_path, monkeypatch):
    (acl := tmp_path / "acl").write_text("topic read #\nuser earlier\ntopic write #\n")
    with Mosquitto(extra=[f"acl_file {acl}"]) as second:
        with Wire(second, "earlier") as wire:
            wire.publish("mine/v1/status", b"online", retain=True)
        link = outlet.Outlet(Broker.parse(second.url), "id", Messages("mine", None, {}))
        monkeypatch.setattr(outlet, "PATIENCE_S", 0)

        def blames_the_acl():
            with pytest.raises(LinkDown) as failure:
                link.settle(1)
            return "allow mine/v1/#" in str(failure.value)

        with closing(link):
            for _ in range(3):
                eventually(blames_the_acl)


@pytest.mark.parametrize("host", ["127.0.0.1", "LOCALHOST", "127.1", "[::1]", "[::ffff:7f00:1]"])
def test_the_devices_broker_is_refused_however_spelled(site, broker, cli, host):
    options = ["--site", site, "--broker", broker.url, "--republish", f"{host}:{broker.port}"]
    assert "--republish-to-device-broker" in cli.fails("subscribe", *options)


def test_the_usual_two_ports_are_one_broker():
    plain = Broker.parse("localhost")
    assert same_broker(plain, Broker.parse("mqtts://127.0.0.1"))
    assert not same_broker(plain, Broker.parse("localhost:1884"))


def test_the_devices_broker_with_the_flag_gets_the_last_sample_of_a_run(
    site, broker, provision, cli, monkeypatch
):
    monkeypatch.setattr(republisher, "_LAST_SAMPLES_S", PATIENCE_S)
    device = provision("a", "--modes", "signed")
    options = ["--republish", broker.url, "--republish-to-device-broker"]
    options += ["--republish-prefix", "farm/barn", "--republish-no-discovery"]
    with Wire(broker) as wire:
        wire.publish(device.up, device.signed(sample(1)), retain=True)
        cli("subscribe", "--site", site, "--broker", broker.url, "--count", 1, *options)
        wire.publish(device.up, b"", retain=True)
    assert retained(broker).keys() == {"farm/barn/v1/status", "farm/barn/v1/a/state/temperature/0"}


@pytest.mark.parametrize(
    ("options", "remedy", "status"),
    [
        ("--republish-user me", "needs --republish", 2),
        ("--republish mqtt://me:secret@127.0.0.1", "--republish-password-file", 2),
        ("--republish {url} --republish-prefix a/#", "no +, #", 2),
        ("--republish {url} --republish-password-file {file}", "give --republish-user", 2),
        ("--republish {url} --republish-ca-file {file}", "write --republish as mqtts://", 2),
        ("--republish mqtts://{url} --republish-ca-file {file}x", "CA file", 1),
    ],
)
def test_bad_options_are_one_line(site, broker, cli, tmp_path, options, remedy, status):
    (file := tmp_path / "file").write_text("secret")
    words = options.format(url=f"{broker.host}:{free_port()}", file=file).split()
    error = cli.fails("subscribe", "--site", site, "--broker", broker.url, *words, status=status)
    assert remedy in error
    assert "secret" not in error
