import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import pqmqtt
from pqmqtt._alerts.couriers import Couriers
from pqmqtt._site.folder import Site
from tests.subscriber.clinic import LIMITS
from tools.support.server import free_port


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.tried.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.headers = self.headers
        server.open.wait()
        self.send_response(server.statuses.pop(0) if server.statuses else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(clinic):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.tried, server.statuses, server.open = [], [], threading.Event()
        server.open.set()
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        clinic.configure(f'{LIMITS}[alerts]\nwebhook = "http://me:s%40cret@{server.address}/key"')
        clinic.restart()
        yield server
        server.open.set()
        server.shutdown()


def until(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def test_each_goes_in_order_whatever_fails(database, clinic, hook, site, cli):
    fridge = clinic.rig.enrol("fridge-1")
    cli("label", "fridge-1", '"},<b>=1', "--site", site)
    clinic.send(fridge, [*[9] * 11, 5, *[1] * 11])
    assert "webhook address: 3" in cli("alerts", "--site", site)
    hook.statuses = [302, 200, 500]
    with Couriers(Site(site)) as couriers:
        until(lambda: not clinic.rig.store.alerts.untold())
    assert hook.tried == [clinic.alerts[at] for at in (0, 0, 1, 1, 2)]
    assert hook.tried[0]["label"] == '"},<b>=1'
    assert hook.headers["Authorization"] == "Basic bWU6c0BjcmV0"
    news = couriers.news()
    assert [each.ok for each in news] == [False, True, False, True]
    assert not any(word in each.message for each in news for word in ("cret", "/key"))


def test_a_hook_that_hangs_holds_up_no_commit(database, clinic, hook, site):
    fridge = clinic.rig.enrol("fridge-1")
    hook.open.clear()
    with Couriers(Site(site)):
        clinic.send(fridge, [9] * 11)
        until(lambda: hook.tried)
        assert clinic.send(fridge, [5], 11) == ["limit cleared"]
        assert len(hook.tried) == 1
        hook.open.set()
        until(lambda: len(hook.tried) == 2)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_one_of_two_subscribers_delivers(clinic, hook, site, database):
    with Couriers(Site(site)), Couriers(Site(site)):
        clinic.send(clinic.rig.enrol("fridge-1"), [*[9] * 11, 5] * 5)
        until(lambda: not clinic.rig.store.alerts.untold())
    assert hook.tried == clinic.alerts


def test_the_api_delivers_too(clinic, hook, site, broker):
    clinic.send(clinic.rig.enrol("fridge-1"), [9] * 11)
    assert list(pqmqtt.subscribe(site, broker.url, duration=1)) == []
    until(lambda: hook.tried == clinic.alerts)


def test_a_test_goes_to_the_webhook_and_through_apprise(clinic, hook, site, cli):
    where = f'webhook = "http://{hook.address}"\napprise = ["json://{hook.address}"]'
    clinic.configure(f"[alerts]\n{where}")
    cli("alerts", "--test", "--site", site)
    assert [each["message"] for each in hook.tried] == ["This is a test of pqmqtt's alerts."] * 2
    for text, said in [
        (f'webhook = "http://127.0.0.1:{free_port()}/s3cret"', "refused"),
        ('apprise = "nothing://s3cret"', "address 1"),
        ("", "nobody"),
    ]:
        clinic.configure(f"[alerts]\n{text}")
        assert said in (error := cli.fails("alerts", "--test", "--site", site))
        assert "s3cret" not in error
