"""mqtts:// against Mosquitto: what is trusted, and the one line when it is not."""

import ssl
import subprocess

import pytest

import pqmqtt
from tests.support.subscriber import COMMAND, Subscriber
from tools.support import certificates
from tools.support.mosquitto import DEPLOYMENT, Mosquitto

ACL = f"acl_file {DEPLOYMENT.with_suffix('.acl')}"


@pytest.fixture
def certificate(tmp_path):
    return certificates.issue(tmp_path)


@pytest.fixture
def subscribe(site):
    return ["subscribe", "--site", site, "--duration", 0.001, "--broker"]


def test_a_login_goes_over_tls(cli, subscribe, certificate, monkeypatch):
    with Mosquitto(
        config=DEPLOYMENT, tls=certificate, users={"me": "right"}, extra=[ACL]
    ) as broker:
        command = [*subscribe, broker.tls_url, "--broker-ca-file", certificate.ca_file]
        monkeypatch.setenv("PQMQTT_BROKER_PASSWORD", "wrong")
        assert "refused the login" in cli.fails(*command, "--broker-user", "me")
        monkeypatch.setenv("PQMQTT_BROKER_PASSWORD", "right")
        assert "ready" in cli(*command, "--broker-user", "me")
        assert " as me " in broker.log


def test_the_systems_roots_serve_unless_a_file_replaces_them(
    cli, subscribe, certificate, tmp_path, monkeypatch
):
    with Mosquitto(tls=certificate) as broker:
        assert "--broker-ca-file" in cli.fails(*subscribe, broker.tls_url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.ca_file))
        assert "ready" in cli(*subscribe, broker.tls_url)
        other = certificates.issue(tmp_path).ca_file
        assert "not trusted" in cli.fails(*subscribe, broker.tls_url, "--broker-ca-file", other)


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ({"host": "broker.invalid"}, "lacks 127.0.0.1 in its subjectAltName"),
        ({"host": "127.0.0.2"}, "lacks 127.0.0.1 in its subjectAltName"),
        ({"alt_name": False}, "lacks 127.0.0.1 in its subjectAltName"),
        ({"days_left": -1}, "expired): renew it"),
    ],
)
def test_a_bad_certificate_is_one_line(cli, subscribe, tmp_path, fault, remedy):
    bad = certificates.issue(tmp_path, **fault)
    with Mosquitto(tls=bad) as broker:
        assert remedy in cli.fails(*subscribe, broker.tls_url, "--broker-ca-file", bad.ca_file)
        assert "New client connected" not in broker.log


def test_the_wrong_kind_of_port_is_one_line(cli, subscribe, certificate):
    with Mosquitto(tls=certificate) as broker:
        assert "write mqtts://" in cli.fails(*subscribe, f"mqtt://127.0.0.1:{broker.tls_port}")
        assert "write mqtt://" in cli.fails(*subscribe, f"mqtts://127.0.0.1:{broker.port}")
        with_ca = [*subscribe, broker.url, "--broker-ca-file", certificate.ca_file]
        assert "needs TLS" in cli.fails(*with_ca, status=2)


def test_a_ca_file_is_read_as_tools_save_it(cli, subscribe, certificate, tmp_path):
    pem, other = certificate.ca_file.read_text(), certificates.issue(tmp_path).ca_file.read_text()
    file = tmp_path / "ca"
    with Mosquitto(tls=certificate) as broker:
        command = [*subscribe, broker.tls_url, "--broker-ca-file", file]
        assert "no CA file" in cli.fails(*command)
        for content in (
            ssl.PEM_cert_to_DER_cert(pem),
            pem.replace("\n", "\r\n").encode("utf-16"),
            f"# Café\n{other}{pem}".encode("utf-8-sig"),
            certificate.file.read_bytes(),
        ):
            file.write_bytes(content)
            assert "ready" in cli(*command)
        for content in (b"", pem[:200].encode(), certificate.key_file.read_bytes()):
            file.write_bytes(content)
            assert "holds no certificate" in cli.fails(*command)


def test_a_ca_file_is_read_again_at_each_connection(site, certificate, tmp_path):
    renewed = certificates.issue(tmp_path)
    with (
        Mosquitto(tls=certificate) as broker,
        Subscriber(site, broker.tls_url, "--broker-ca-file", certificate.ca_file) as subscriber,
    ):
        renewed.file.replace(certificate.file)
        renewed.key_file.replace(certificate.key_file)
        broker.restart()
        subscriber.until(
            lambda: any("not trusted" in e["message"] for e in subscriber.of("broker"))
        )
        renewed.ca_file.replace(certificate.ca_file)
        subscriber.wait("broker", ok=True)


def test_a_device_is_given_no_tls_address(cli, site):
    for command in ("provision", "send"):
        error = cli.fails(command, "a", "--site", site, "--broker", "mqtts://127.0.0.1", status=2)
        assert "devices have no TLS" in error


def test_publish_and_the_api_use_tls_too(site, provision, certificate, tmp_path):
    provision("a")
    with Mosquitto(tls=certificate) as broker:
        with pytest.raises(pqmqtt.Error, match="not trusted"):
            next(pqmqtt.subscribe(site, broker.tls_url))
        assert not [
            *pqmqtt.subscribe(site, broker.tls_url, ca_file=certificate.ca_file, duration=1)
        ]
        tls = ["--broker", broker.tls_url, "--broker-ca-file", certificate.ca_file]
        with Subscriber(site, broker, *tls) as subscriber:
            command = [*COMMAND, "publish", "--image", tmp_path / "a.bin", *tls]
            subprocess.run(command, input=b"temperature=1\n" * 200, check=True)
            subscriber.wait_for(200, "sample")
        assert f"on port {broker.port}.\n" not in broker.log.partition(" running\n")[2]
