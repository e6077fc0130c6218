"""The arithmetic, builds and page of `make reproduce`. No test here holds the code to a figure."""

import random
import re

import pytest
from scipy import stats

from pqmqtt._lab import comparison, runs
from pqmqtt._lab.runs import Cell, Figure, Manifest, Result
from tests.subscriber.lab import compared
from tools.bench.avr import bench as avr_bench
from tools.bench.crypto import measure
from tools.bench.crypto.measure import Job, Samples
from tools.bench.crypto.results import COLUMNS
from tools.emulators.cycles import Machine
from tools.studies.reproduce import __main__ as reproduce
from tools.studies.reproduce import (
    baselines,
    chhetri,
    counting,
    figures,
    handshake,
    kim_seo,
    messages,
    pico,
    siddharth,
    signing,
    specifications,
    variants,
    xiang_li,
)
from tools.studies.reproduce.sources import Sources
from tools.support import paths
from tools.support.paths import ToolError


def cells(table):
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()[2:]]


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.setattr(reproduce, "REPORT", tmp_path / "papers.md")
    return reproduce.REPORT


@pytest.fixture
def no_workspace(monkeypatch):
    monkeypatch.setattr(paths, "zephyr_base", lambda: None)


def test_the_papers_figures_agree_among_themselves():
    """Catches a figure that was copied wrongly."""
    for scheme, energy in figures.CHHETRI_ENERGY.items():
        times = [mean for mean, _ in figures.CHHETRI_TIME[scheme].values()]
        cycles = 125_000 * sum(times[scheme == "RSA-2048" :])
        assert chhetri.millijoules(cycles) == pytest.approx(energy, rel=0.002)
    for scheme, (sign, network, verify, total) in figures.XIANG_LI_LATENCY.items():
        times = figures.XIANG_LI_TIME[scheme]
        assert (sign, verify) == (times["sign"][1], times["verify"][1])
        assert sign + network + verify == pytest.approx(total, abs=0.05)
        rates = [1000 / each for each in times["sign"]]
        assert figures.XIANG_LI_RATE[scheme] == pytest.approx(rates, rel=0.01)
        assert sum(figures.XIANG_LI_MEMORY[scheme][1:4]) == pytest.approx(
            figures.XIANG_LI_MEMORY[scheme][4]
        )
    for cycles, seconds, _ in figures.KIM_SEO_HANDSHAKE.values():
        assert cycles / 7370 == pytest.approx(seconds, abs=0.005)


def test_the_geometric_fit_agrees_with_scipy():
    attempts = stats.geom.rvs(1 / 4.25, size=2000, random_state=1).tolist()
    fit = signing.fit(attempts)
    law = stats.geom(1 / fit.law.mean)
    assert sum(fit.observed) == len(attempts)
    assert fit.law.classes()[-1] == pytest.approx(law.sf(signing.CLASSES[-1] - 1))
    expected = [len(attempts) * share for share in fit.law.classes()]
    assert fit.p_value == pytest.approx(stats.chisquare(fit.observed, expected, ddof=1).pvalue)
    assert fit.margin == pytest.approx(1.96 * law.std() / len(attempts) ** 0.5)
    for share in (0.01, 0.5, 0.99, 0.9999):
        assert fit.law.quantile(share) == law.ppf(share)


def test_the_fit_rejects_another_law():
    assert signing.fit(random.Random(1).choices(range(1, 9), k=2000)).p_value < 1e-6


def test_an_attempts_cost_is_the_slope():
    assert signing.line(Samples([800, 1300, 2800], [1, 2, 5])) == pytest.approx((500, 300))


def test_a_gap_is_explained_only_within_chance():
    assert chhetri.remainder(100.5, 100) == "agrees"
    assert chhetri.remainder(90, 100, 0.15).startswith("within chance")
    assert chhetri.remainder(80, 100, 0.15) == chhetri.remainder(102, 100) == "not explained"


def test_the_floor_is_ten_bits_a_byte():
    assert xiang_li.floor_ms(11_520) == 1000
    row = next(row for row in cells(xiang_li.floor(Sources())) if row[0] == "ML-DSA-44")
    assert row[1:6] == ["network time", "2,478", "31.2", "215.1", "1,298.1"]


def test_a_printed_table_gives_the_f_of_any_runs_that_match_it():
    spread = stats.zscore(range(50), ddof=1)
    groups = [mean + sd * spread for mean, sd in figures.SIDDHARTH_TABLE["time"]]
    found = siddharth.from_the_table("time")
    assert (found.f, found.freedom) == (pytest.approx(stats.f_oneway(*groups).statistic), (3, 196))


def test_the_four_families_tables(tmp_path, monkeypatch):
    folder = compared.write(tmp_path, sorted(figures.SIDDHARTH_NAMES), ["cortex-m4"])
    monkeypatch.setattr(paths, "pqclean", lambda: tmp_path)
    monkeypatch.setattr(Sources, "compared", comparison.read(folder))
    tables = reproduce.TABLES["siddharth"]
    made = {name: cells(make(Sources())) for name, make in tables.items() if name != "metadata"}
    # 100 million instructions at 120 MHz, and at 13.5 mA and 3.3 V.
    assert made["times"][0][:3] == ["NTRU", "120.5 ± 10.2", "833.3 (0.0%)"]
    assert float(made["millijoules"][0][2]) == pytest.approx(37.125, abs=0.01)
    assert made["link"][0][2:6] == ["1", "1.00", "1", "1.00"]
    for _, _, *days in made["battery"]:
        assert float(days[0]) < float(days[1]) < float(days[2])


def test_sphincs_hashes_follow_pqcleans_parameters(pqclean):
    text = (pqclean / "crypto_sign/sphincs-sha2-128s-simple/clean/params.h").read_text()
    spx = {name: int(value) for name, value in re.findall(r"#define SPX_(\w+) (\d+)\n", text)}
    leaves = 2 ** (spx["FULL_HEIGHT"] // spx["D"])
    chains = 8 * spx["N"] // spx["WOTS_LOGW"] + spx["WOTS_LEN2"]
    tree = leaves * (chains * spx["WOTS_W"] + 2)
    sign = spx["D"] * tree + spx["FORS_TREES"] * 3 * 2 ** spx["FORS_HEIGHT"]
    assert specifications.sphincs_hashes() == pytest.approx((tree, sign), abs=30)


def test_the_avr_table_needs_a_whole_csv(tmp_path, monkeypatch):
    monkeypatch.setattr(avr_bench, "CSV", tmp_path / "avr.csv")
    with pytest.raises(counting.Skipped, match="make bench-avr"):
        kim_seo.avr(Sources())
    text = "scheme,operation,mean,stack\nML-KEM-512,keygen,2645000,2442\n"
    avr_bench.CSV.write_text(text)
    assert cells(kim_seo.avr(Sources())) == [["ML-KEM-512", "keygen", "-50.0%", "+10.0%"]]
    avr_bench.CSV.write_text(text[:-7])
    with pytest.raises(ToolError, match="is damaged"):
        kim_seo.avr(Sources())


def write_run(folder, target, base, baud, results):
    planned = tuple(Cell("signed", signature, payload=50, baud=baud) for signature in results)
    with runs.Writer(folder, Manifest(target, base, 1, "", planned)) as writer:
        for number, (cell, latency) in enumerate(zip(planned, results.values(), strict=True)):
            if isinstance(latency, str):
                writer.add(Result(number, cell, "impossible", latency))
                continue
            found = {
                "latency.mean": Figure(latency, "ms", base, latency - 1, latency + 1, 20),
                "stage.verify": Figure(0.25, "ms", "host"),
                "bytes.frame": Figure(2304, "B"),
            }
            writer.add(Result(number, cell, "done", figures=found))
    return folder


def test_time_bases_stay_apart_and_missing_cells_say_why(tmp_path):
    host = write_run(tmp_path / "a", "host", "host", 0, {"ML-DSA-44": 3})
    results = {"ML-DSA-44": 300, "ML-DSA-87": "no | room"}
    sources = Sources(
        folders=[host, write_run(tmp_path / "b", "rpi_pico", "emulated", 115_200, results)]
    )
    ours = [row for row in cells(messages.latency(sources)) if row[1] != "paper, board"]
    assert [[row[1], *row[-3:]] for row in ours] == [
        ["host", "0.25", "3.00 (2.00 to 4.00)", ""],
        ["rpi_pico, emulated, 115,200 baud", "[0.25, host]", "300 (299 to 301)", "200"],
    ]
    assert messages.provenance(sources).endswith("baud, impossible: no room (1 of its cells)")
    assert ["ML-DSA-44", "50", "2,478", "2,304", "-174", "", "host"] in cells(
        messages.sizes(sources)
    )


def test_without_a_workspace_tables_are_skipped_with_the_reason(no_workspace, report, capsys):
    assert reproduce.main(["classical", "firmware", "floor", "times", "metadata", "freedom"]) == 0
    assert capsys.readouterr().out.endswith("tables: 2 made, 4 skipped\n")
    text = report.read_text()
    assert f"Skipped: {paths.NO_WORKSPACE}." in text
    assert text.count("Not asked for in this run.") == len(reproduce.MAKERS) - 6
    assert reproduce.main(["--docs", "floor"]) == 1


@pytest.mark.parametrize("paper", reproduce.TABLES)
def test_a_page_has_every_table(paper):
    found = re.findall(r"<!-- reproduce:(\w+) -->\n(?=[^<])", reproduce.PAGES[paper].read_text())
    assert found == list(reproduce.TABLES[paper])


@pytest.mark.parametrize("arguments", ["smith", "--rsa-keys 0", "--fresh --runs a"])
def test_wrong_usage_is_refused(arguments):
    with pytest.raises(SystemExit, match="2"):
        reproduce.main(arguments.split())


def test_a_folder_that_is_no_run_is_refused_before_any_work(tmp_path, report, capsys):
    assert reproduce.main(["--runs", str(tmp_path)]) == 1
    assert capsys.readouterr() == (
        "",
        f"error: {tmp_path} is not a run: name a folder that `pqmqtt measure` wrote\n",
    )


def test_every_switch_still_fits_the_source():
    for edit in variants.EDITS.values():
        assert edit.apply() != (variants.SOURCE / edit.file).read_text()
    with pytest.raises(ToolError, match="has changed"):
        variants.Edit("wipe.c", {"no such text": ""}).apply()
    assembly = {
        file for pattern, _ in variants.KERNELS.values() for file in variants.SOURCE.glob(pattern)
    }
    assert assembly == set(variants.SOURCE.rglob("*_armv6m.S"))


def test_a_switch_costs_cycles_only_where_it_applies(tmp_path, monkeypatch):
    monkeypatch.setattr(measure, "CACHE", tmp_path)

    def cycles(image):
        cases = ((variants.KEM, "keygen"), (variants.DSA, "sign-cached"))
        return [measure.measure(Job(image, "tuned", *case, 1)).mean for case in cases]

    kem, sign = cycles(variants.unchanged(variants.default()))
    same, slower = cycles(variants.without("early rejection"))
    assert (same, slower > sign) == (kem, True)
    slower, same = cycles(variants.without("ML-KEM's NTT assembly"))
    assert (slower > kem, same) == (True, sign)


def test_a_count_is_kept_until_its_inputs_change(tmp_path, monkeypatch):
    machine = Machine(variants.unchanged(variants.default()))
    monkeypatch.setattr(counting, "OUTPUT", tmp_path)
    counts = iter(range(3))
    found = [counting.remembered(machine, [key], lambda: next(counts)) for key in "aab"]
    assert found == [0, 0, 1]


def test_the_device_shakes_hands_with_the_subscriber(zephyr_base):
    phases = handshake.run("ML-KEM-768")
    # From docs/reference/protocol.md.
    sizes = [11 + 1184 + 1088 + 49 + len(handshake.NAME), 11 + 2 * 1088 + 32, 38 + 32]
    assert [phases[name].frame_bytes for name in handshake.STEPS] == sizes
    for name in handshake.STEPS:
        assert 0.95 * phases[name].cycles < sum(phases[name].steps.values()) < phases[name].cycles


def test_ecdh_agrees_with_cryptography(zephyr_base):
    machine = baselines.load()
    assert baselines.ecdh(machine, 0) > 2 * baselines.ecdsa(machine, "keygen", 0)


def test_the_firmware_prints_the_interpreters_rows(zephyr_base):
    compared = list(pico.beside_the_interpreter(pico.capture()))
    assert len(compared) == 3 * 3 + 3 * 5
    for row, ours in compared:
        assert tuple(row) == COLUMNS
        printed = [int(row[name]) for name in ("mean", "min", "max", "sd", "p95", "p99")]
        counted = [ours.mean, min(ours.cycles), max(ours.cycles), ours.sd]
        # The two link different C libraries, and only the firmware takes interrupts.
        assert printed == pytest.approx([*counted, *map(ours.percentile, (95, 99))], rel=0.05)
        assert int(row["stack"]) == pytest.approx(ours.stack, abs=64)
        if row["attempts"]:
            assert float(row["attempts"]) == sum(ours.attempts) / len(ours.attempts)
