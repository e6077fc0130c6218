"""The pages in Chromium. With SCREENSHOTS=FOLDER it also keeps a picture of each."""

import math
import os
import shutil
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect, sync_playwright

from pqmqtt._views import pages
from tests.subscriber.clinic import MINUTE
from tests.subscriber.rig import SECOND

ZONE = "Asia/Kathmandu"
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page():
    trouble = []
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        opened = browser.new_page(timezone_id=ZONE)
        opened.set_default_timeout(120_000)
        opened.on("pageerror", trouble.append)
        opened.on(
            "console", lambda said: "ERR_CONNECTION" in said.text or trouble.append(said.text)
        )
        yield opened
    assert trouble == []


def look(page, name):
    """On a desk and on a phone, where nothing may stick out."""
    for width in (1100, 360):
        page.set_viewport_size({"width": width, "height": 440})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)


def test_a_day_with_a_warm_fridge(clinic, serve, page, cli, site, tmp_path):
    rig, url = clinic.rig, serve()
    rig.store.claim()
    page.goto(url)
    expect(page.locator("nav").first).to_contain_text("mandu")
    expect(page.locator("main")).to_contain_text("pqmqtt provision")
    look(page, "empty")

    fridges = [rig.enrol(f"fridge-{n}") for n in (1, 2, 3, 4, 7, 9, 10, 11)]
    for n, fridge in enumerate(fridges):
        place = ["Pharmacy", "Cold room A", "Ward 3"][n % 3]
        cli(
            "label",
            fridge.name,
            fridge.name.replace("f", "F").replace("-", " "),
            "--location",
            place,
            "--site",
            site,
        )
        rig.clock.now -= (late := 2400 * SECOND * (n == 2))
        if n not in (4, 7):
            clinic.send(fridge, [round(4 + math.sin(n), 1)], 600 - late // MINUTE)
        rig.clock.now += late
    values = [round(5 + math.sin(n / 7) + max(0, min(9.5, (n - 545) / 3)), 1) for n in range(601)]
    for first in range(0, 601, 20):
        if first != 200:
            clinic.send(
                fridges[4],
                values[first : first + 20],
                first,
                "plain" if first in (100, 120) else "signed",
            )
    expect(page.locator(".card .state")).to_have_text(
        ["ok", "ok", "silent", "ok", "alerting", "ok", "ok", "no-samples"]
    )
    look(page, "fleet")

    cli("label", "fridge-1", HOSTILE, "--site", site)
    clinic.send(fridges[0], [6.125], 601)
    expect(page.locator(".card").first).to_contain_text("6.125 °C")
    expect(page.locator(".card strong").first).to_have_text(HOSTILE)

    page.get_by_text("Fridge 7").click()
    start = pages.when(clinic.start, ZoneInfo(ZONE))
    page.get_by_role("textbox", name="From").fill(start[:16].replace(" ", "T"))
    page.get_by_role("button", name="Show").click()
    page.wait_for_url("**until=")
    expect(page.locator("figcaption")).to_contain_text("581 samples, 40 unsigned")
    expect(page.locator("rect.hole")).to_have_count(1)
    expect(page.locator("text.limit")).to_have_text(["min 2", "max 8"])
    look(page, "device")
    with page.expect_download() as download:
        page.get_by_text("a spreadsheet").click()
    rows = download.value.path().read_text().splitlines()
    assert (len(rows), f"{start.replace(' ', 'T')}.000000+05:45" in rows[1]) == (582, True)

    rig.service.finish()
    page.get_by_text("Traffic").click()
    expect(page.locator("thead")).to_contain_text("QoS 1")
    look(page, "traffic")
    serve.process.terminate()
    expect(page.get_by_role("alert")).to_be_visible()

    (file := tmp_path / "e").write_text(
        cli("export", "--site", site, "--what", "evidence", "--device", "fridge-7")
    )
    options = ["--allow-unsigned", "--limits", site / "site.toml", "--timezone", ZONE]
    cli("verify", file, "--report", tmp_path / "report.html", *options)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".notice")).to_contain_text("Excursions beyond the limits: 1.")
    look(page, "report")
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1
