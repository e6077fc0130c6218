import random
import re
import shutil
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats

from pqmqtt._cli import main
from pqmqtt._lab import runs
from pqmqtt._lab.report import anova, compare, plots, series

HOSTILE = '<script>alert(1)</script> "$\\frac$" | [x](y) \x1b[2J'
CYCLES = "backend,scheme,operation,runs,mean,min,max,sd,p95,p99,stack,code\r\n"
ROW = "tuned,ML-DSA-44,sign,200,2500000,1,2,3,4,5,7816,\r\n"
START = "# pqmqtt-bench version=1 board=rpi_pico clock_hz=250000000\r\n"


def make_run(folder, *, delay=0.0, base="host", samples=100, backend="tuned", seed=1):
    """Signing takes 4 ms, and all else about 1 ms and `delay`."""
    draw = random.Random(seed)
    cells = [
        runs.Cell(mode, signature, backend=backend, batch=batch)
        for mode, signature in (("plain", ""), ("signed", "ML-DSA-44"), (HOSTILE, ""))
        for batch in (1, 10)
    ]
    manifest = runs.Manifest("host", base, seed, "today", tuple(cells), notes=(HOSTILE,))
    with runs.Writer(folder, manifest) as writer:
        for at, cell in enumerate(cells[:-1]):
            sign = 4.0 * bool(cell.signature)
            times = [sign + delay + draw.expovariate(1) for _ in range(samples)]
            mean = sum(times) / samples
            figures = {
                "latency.mean": runs.Figure(mean, "ms", base, mean - 0.2, mean + 0.2),
                "latency.p99": runs.Figure(max(times), "ms", base, mean, None),
                "stage.sign": runs.Figure(sign, "ms", base),
                "stage.send": runs.Figure(mean - sign, "ms", base),
                "stage.verify": runs.Figure(0.1, "ms", "host"),
                "bytes.frame": runs.Figure(600 * sign + 30 * cell.batch, "B"),
                "rate.sustained": runs.Figure(90.0 * cell.batch, "1/s", base),
            }
            rows = (runs.Row(n, n, 1, 1, 0, latency_ms=each) for n, each in enumerate(times))
            writer.add(runs.Result(at, cell, "done", figures=figures), rows)
        writer.add(runs.Result(len(cells) - 1, cells[-1], "failed", "the device is silent"))
    return folder


def default_sweep(folder):
    """Near sizes, one batch size, and every stage. Protection costs 3 ms, but for 100 B 0.1 ms."""
    cells = [
        runs.Cell(mode, signature, payload=payload)
        for mode, signature in (("plain", ""), ("signed-sealed", "ML-DSA-44"))
        for payload in (10, 50, 100)
    ]
    with runs.Writer(folder, runs.Manifest("host", "host", 1, "today", tuple(cells))) as writer:
        for at, cell in enumerate(cells):
            mean = 1 + bool(cell.signature) * (0.1 if cell.payload == 100 else 3)
            small = runs.Figure(0.00253, "ms", "host", -0.00225, 0.00623)
            figures = {f"stage.{name}": small for name in runs.STAGES} | {
                "stage.send": runs.Figure(0.9, "ms", "host"),
                "latency.mean": runs.Figure(mean, "ms", "host"),
                "clock.error": runs.Figure(0.2, "ms", "host"),
                "bytes.frame": runs.Figure(25 + cell.payload + 2464 * bool(cell.signature), "B"),
                "rate.sustained": runs.Figure(90, "1/s", "host"),
                "samples.lost": runs.Figure(at, ""),
            }
            rows = (runs.Row(n, n, 1, 1, 0, latency_ms=mean + (n - 10) / 1e3) for n in range(21))
            writer.add(runs.Result(at, cell, "done", figures=figures), rows)
    return folder


def report(output, *inputs):
    assert main(["report", *map(str, inputs), "--output", str(output)]) == 0
    return output.read_text()


def test_the_statistics_agree_with_scipy_and_find_a_known_delay(tmp_path):
    first, second = (
        series.load(runs.read(make_run(tmp_path / str(delay), delay=delay, seed=seed)))[0]
        for seed, delay in enumerate((0, 0.7))
    )
    assert first.blocks == pytest.approx(np.reshape(first.latencies, (20, 5)).mean(axis=1))
    found = compare.effect(first, second)
    welch = stats.ttest_ind(second.blocks, first.blocks, equal_var=False).confidence_interval()
    assert found.difference[1:] == pytest.approx(tuple(welch))
    assert 0 < found.difference.low < 0.7 < found.difference.high
    u = stats.mannwhitneyu(second.latencies, first.latencies).statistic
    assert found.cliffs_delta == pytest.approx(2 * u / 100**2 - 1)
    f, p = stats.f_oneway(first.blocks, second.blocks)
    assert compare.verdict([first, second]).anova_p == pytest.approx(p)
    assert compare.verdict([first, second]).eta_squared == pytest.approx(f / (f + 38))
    assert compare.verdict([first, first])[:2] == pytest.approx((1, 1))
    assert anova.holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_cells_with_no_spread_get_no_test(tmp_path):
    cell = series.load(runs.read(make_run(tmp_path, samples=1)))[0]
    assert compare.verdict([cell, cell]) is None
    assert compare.effect(cell, cell) == ((0, None, None), 1, 0)


def test_a_long_cell_is_thinned_but_its_blocks_hold_every_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(series, "KEPT", 30)
    cell = series.load(runs.read(make_run(tmp_path)))[0]
    assert len(cell.latencies) == 25
    assert np.mean(cell.blocks) == pytest.approx(cell.figure("latency.mean").value, abs=0.001)


def test_markdown_compares_like_with_like_and_keeps_text_as_text(tmp_path):
    inputs = [
        make_run(tmp_path / "a"),
        make_run(tmp_path / "b", delay=10, backend="pqclean"),
        make_run(tmp_path / "c", base="emulated"),
    ]
    text = report(tmp_path / "my report.md", *inputs)
    assert len(re.findall(r"/b against \S+/a \| 10 \\\[", text)) == 5
    assert "Of 5 comparisons, the later run is slower in 5 and faster in 0" in text
    assert "/c against" not in text
    assert "/c is alone in this time base" in text
    assert text.count("| \\< 0.001 | \\< 0.001 |") == 5
    assert "send, ms (emulated) | verify, ms (host)" in text
    assert "failed: the device is silent" in text
    assert not re.search(r"(?<!\\)<|\[x\]\(|\x1b", text)
    names = re.findall(r"\]\((my%20report-\d+\.svg)\)", text)
    drawn = [(tmp_path / name.replace("%20", " ")).read_text() for name in names]
    assert [">verify<" in svg for svg in drawn[::4]] == [True, True, False]


def test_a_conclusion_comes_first_and_no_plot_has_one_batch_size(tmp_path):
    top, _, rest = report(tmp_path / "report.md", default_sweep(tmp_path / "a")).partition("![")
    assert "latency is 1 to 4 ms (host). The longest stage is send, at 0.9 ms" in top
    assert "Samples lost: 15." in top
    assert "| signed-sealed, ML-DSA-44 | 1.1 to 4 | 2,499 to 2,589 | 2.03 | 2 of 3 |" in top
    assert "Size against latency" in rest
    assert "against batch size" not in rest


def test_plots_keep_their_labels_and_their_payloads_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "svg", lambda canvas: canvas)
    cells = series.load(runs.read(default_sweep(tmp_path)))
    panels = plots.distributions(cells, "host").axes
    assert [axes.get_title() for axes in panels] == [f"QoS 1, {n} B" for n in (10, 50, 100)]
    assert [len({line.get_color() for line in axes.lines}) for axes in panels] == [2, 2, 2]
    (canvas := plots.size_against_latency(cells, "host")).draw_without_rendering()
    boxes = [label.get_window_extent() for label in canvas.axes[0].get_xticklabels()]
    assert len(boxes) == 4
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
    assert {line.get_marker() for line in canvas.axes[0].lines} >= set("os^")


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium: run `make setup`")
def test_the_page_in_a_browser(tmp_path):
    page_file = tmp_path / "report.html"
    report(page_file, make_run(tmp_path / "a"), make_run(tmp_path / "b", delay=1))
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        page = browser.new_page(viewport={"width": 420, "height": 800}, offline=True)
        page.set_default_timeout(120_000)
        page.on("console", trouble.append)
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.goto(page_file.as_uri())
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert [width > 500 for width in widths] == [True] * 8
        assert page.evaluate("document.documentElement.scrollWidth") <= 420
        assert page.locator("script").count() == 0
        assert page.get_by_text("<script>alert(1)</script>").first.is_visible()
        assert page.get_by_role("columnheader", name="Kruskal-Wallis p").is_visible()
        report(page_file, default_sweep(tmp_path / "c"))
        page.set_viewport_size({"width": 1200, "height": 800})
        page.reload()
        hidden = "[...document.querySelectorAll('.table')].map(t => t.scrollWidth - t.clientWidth)"
        assert set(page.evaluate(hidden)) == {0}
        browser.close()
    assert trouble == []


@pytest.mark.parametrize(
    ("data", "label", "milliseconds", "cut"),
    [
        ((CYCLES + ROW).encode(), "emulated", "20.00", False),
        ((CYCLES + "\r\n" + ROW).encode("utf-16"), "emulated", "20.00", False),
        (
            b"\0\xff*** Booting" + f"{START}{CYCLES}{ROW}# end\r\n{START}".encode(),
            "board",
            "10.00",
            False,
        ),
        (f"{START}{CYCLES}{ROW}{ROW[:-5]}".encode("utf-16"), "board", "10.00", True),
    ],
    ids=["csv", "utf-16", "console", "cut-console"],
)
def test_cycles(tmp_path, data, label, milliseconds, cut):
    (path := tmp_path / "cycles.txt").write_bytes(data)
    text = report(tmp_path / "report.md", path)
    assert f"({label})" in text
    assert (
        text.count(f"| tuned ML-DSA-44 sign | 200 | 2,500 | 0 | 0 | 0 | 0 | {milliseconds} | 7,816")
        == 1
    )
    assert (text.count("| tuned"), "cut short" in text) == (1, cut)


def test_an_avrs_cycles_are_not_a_picos(tmp_path):
    (path := tmp_path / "copy.csv").write_text(CYCLES + ROW.replace("sign", "stream-encaps"))
    text = report(tmp_path / "report.md", path)
    assert ("on an 8-bit AVR at 7.3728 MHz" in text, "| 339.08 |" in text) == (True, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "is not a run"),
        ("", "not a whole table"),
        (CYCLES + ROW[:30], "not a whole table"),
        (START + "# error: wrong\n", "a wrong result"),
        (START.replace("=1", "=2"), "upgrade pqmqtt"),
    ],
)
def test_bad_input_is_one_line_and_leaves_the_old_report(tmp_path, capsys, text, words):
    path, output = tmp_path / "input", tmp_path / "report.html"
    output.write_text("old")
    if text is not None:
        path.write_text(text)
    assert main(["report", str(path), "--output", str(output)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert (words in line, output.read_text()) == (True, "old")
