import json
import socket

import requests

from tests.subscriber import stores

TOKEN = "correct horse battery"


def test_every_address_answers_while_nothing_can_be_written(
    database, clinic, serve, site, cli, tmp_path
):
    fridge = clinic.rig.enrol("fridge-1")
    clinic.rig.enrol("fridge-2")
    clinic.send(fridge, [5, 14.5])
    clinic.rig.send(fridge, "signed", clinic.body([6], 2), qos=2)
    clinic.rig.service.finish()
    url = serve()
    with stores.locked(site):
        devices = requests.get(f"{url}/api/devices").json()
        assert devices == list(
            map(json.loads, cli("watch", "--once", "--json", "--site", site).splitlines())
        )
        assert [each["value"] for each in devices[0]["readings"]] == [6]
        for path, status, said in [
            ("/", 200, "No subscriber is running"),
            ("/devices/fridge-1?since=1y", 200, "5 to 14.5 °C in 3 samples"),
            ("/devices/fridge-1?since=1970-01-01&until=9999-01-01", 200, "3 samples"),
            ("/devices/fridge-2", 200, "no reading"),
            ("/devices/fridge-1/samples.csv?since=1y", 200, ",14.5\n"),
            ("/traffic", 200, "<tr><th>Samples</th><td>2</td><td>1</td></tr>"),
            ("/devices/fridge-1?since=<b>", 400, "&lt;b&gt;"),
            ("/devices/fridge-1?since=1h&until=2h", 400, "ends before"),
            ("/devices/nobody", 404, "enrolled"),
            ("/devices/a%00", 404, "enrolled"),
            ("/static/base.html", 404, "Not Found"),
        ]:
            answer = requests.get(url + path, cookies={"pqmqtt_zone": "../x"})
            assert (answer.status_code, said in answer.text) == (status, True), path
        assert requests.post(url).status_code == 405
        (file := tmp_path / "e").write_text(
            requests.get(f"{url}/devices/fridge-1/evidence.jsonl").text
        )
    assert "3 verified" in cli("verify", file)


def test_only_our_own_names_are_answered(serve):
    url = serve("--allow-host", "Pi.lan")
    for host, status in [
        ("localhost:1", 200),
        ("[::1]:9880", 200),
        ("pi.lan", 200),
        ("example.org", 400),
        ("localhost.example.org", 400),
        ("127.0.0.1.example.org:80", 400),
        ("192.0.2.1", 400),
        ("", 400),
    ]:
        assert requests.get(f"{url}/api/devices", headers={"Host": host}).status_code == status, (
            host
        )


def test_a_token_guards_everything(serve, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    url = serve("--token-file", tmp_path / "token")
    for path in ("/", "/api/devices", "/static/page.js"):
        for wrong in ("", "Bearer", f"Bearer {TOKEN}x", "Basic é", "Bearer é"):
            assert requests.get(url + path, headers={"Authorization": wrong}).status_code == 401
        assert requests.get(url + path, auth=("anyone", TOKEN)).ok
        assert requests.get(url + path, headers={"Authorization": f"Bearer {TOKEN}"}).ok


def test_what_cannot_be_served_is_one_line(cli, site, monkeypatch):
    assert "token" in cli.fails("web", "--site", site, "--listen", "0.0.0.0:9880", status=2)
    assert "--listen" in cli.fails("web", "--site", site, "--listen", "http://a", status=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in cli.fails("web", "--site", site, "--listen", taken.getsockname()[1])
    monkeypatch.setenv("PQMQTT_WEB_TOKEN", "short")
    assert "guessed" in cli.fails("web", "--site", site, status=2)
