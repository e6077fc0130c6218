"""The command, with the Linux publisher and Mosquitto. No test limits how long anything takes."""

import csv
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from pqmqtt._cli import main
from pqmqtt._lab import driver, runs
from pqmqtt._lab.observer import Observer
from pqmqtt._lab.proxy import HOST, Proxy
from pqmqtt._site.folder import Site
from tools import measure
from tools.bench.launchers import Launchers
from tools.support import hostbuild, paths
from tools.support.mosquitto import Mosquitto

QUICK = "--samples 20 --warm-up 2 --handshakes 1 --qos 1 --payload 10 --patience 120"


def flags(folder, text):
    """Later flags replace those of QUICK."""
    words = text.split()
    quick = dict(zip(QUICK.split()[::2], QUICK.split()[1::2], strict=True))
    kept = [word for pair in quick.items() if pair[0] not in words for word in pair]
    return ["--output", str(folder), *kept, *words]


def sweep(folder, text, status=0):
    assert main(["measure", *flags(folder, text)], Launchers()) == status
    return runs.read(folder)


@pytest.fixture(autouse=True)
def _sanitized(monkeypatch):
    build = hostbuild.build
    monkeypatch.setattr(hostbuild, "build", lambda target, _=None: build(target))


def test_a_sweep_leaves_its_rows_and_goes_past_impossible_cells(tmp_path):
    chosen = "--mode plain,signed-sealed --signature ML-DSA-65,ECDSA-P256 --batch 1,600"
    results = sweep(tmp_path, chosen).results
    with (tmp_path / "samples.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 3 * 20
    assert {(row["mode"], row["qos"], row["bytes"], row["time_base"]) for row in rows} == {
        ("plain", "1", "35", "host"),
        ("signed-sealed", "1", str(35 + 35 + 9 + 3309), "host"),
        ("signed-sealed", "1", str(35 + 35 + 9 + 64), "host"),
    }
    assert all(float(row["latency_ms"]) > -float(row["clock_error_ms"]) for row in rows)
    assert [each.status for each in results] == ["done", "impossible"] * 3
    assert all(each.figures["rate.sustained"].value > 0 for each in results[::2])


def test_make_measure_adds_the_page_and_replaces_a_finished_run(tmp_path, monkeypatch):
    monkeypatch.setattr(measure, "OUTPUT", tmp_path)
    for mode in "plain", "sealed":
        _, _, *others = flags(tmp_path, f"--mode {mode} --no-sustained")
        monkeypatch.setattr(sys, "argv", ["measure", *others])
        assert measure.main() == 0
    assert [each.cell.mode for each in runs.read(tmp_path).results] == ["sealed"]
    assert "sealed" in (tmp_path / "report.html").read_text()


def test_in_a_checkout_the_command_builds_its_own_device_from_any_folder(tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "__init__.py").write_text("raise SystemExit('the wrong tools')")
    words = flags("run", "--mode plain --no-sustained")
    subprocess.run([sys.executable, "-m", "pqmqtt", "measure", *words], cwd=tmp_path, check=True)
    assert [each.status for each in runs.read(tmp_path / "run").results] == ["done"]
    assert not (tmp_path / "run" / "report.html").exists()


def test_the_proxys_delay_and_loss_are_found(tmp_path):
    faults = "--mode sealed --no-sustained --no-resend --delay 20 --loss 25 --timeout 2"
    run = sweep(tmp_path, f"{faults} --samples 200 --rate 200 --handshakes 0")
    rows = [row for _, row in run.rows()]
    assert min(row.latency_ms + row.clock_error_ms for row in rows) >= 20
    assert min(row.clock_error_ms for row in rows) >= 20
    loss = run.results[0].figures["loss"]
    assert loss.value == (200 - len(rows)) / 200
    # Five standard deviations, since a busy machine changes which frames meet the losses.
    assert loss.value == pytest.approx(0.25, abs=0.15)


def test_wire_bytes_are_those_that_a_proxy_counts(tmp_path, monkeypatch):
    seen, counted = [0, 0], []
    news, impair = Observer.news, Proxy.impair

    def add_up(observer):
        fresh = news(observer)
        seen[0] += fresh.up
        seen[1] += fresh.down
        return fresh

    monkeypatch.setattr(Observer, "news", add_up)
    monkeypatch.setattr(Proxy, "impair", lambda *given: counted.append(impair(*given)))
    run = sweep(tmp_path, "--mode sealed --qos 2 --samples 100 --no-sustained --delay 0.1")
    # The proxy also sees the connection, the subscription and the status; and a last reply may
    # be on its way. Leaving out one acknowledgement would make a difference of 400.
    assert counted[-1]["up"] - seen[0] in range(150)
    assert counted[-1]["down"] - seen[1] in range(-250, 150)
    assert 70 + 17 + 4 < run.results[0].figures["bytes.up"].value < seen[0] / 100


def test_disconnections_lose_nothing_while_the_device_resends(tmp_path):
    run = sweep(tmp_path, "--mode sealed --qos 0 --samples 100 --disconnect 0.4 --timeout 1")
    assert run.results[0].figures["samples.delivered"].value == 100


def test_an_interrupted_sweep_resumes(tmp_path, monkeypatch, capsys):
    chosen, add = "--mode plain,sealed --no-sustained", runs.Writer.add

    def add_and_stop(*arguments):
        add(*arguments)
        os.kill(os.getpid(), signal.SIGTERM)

    with monkeypatch.context() as patch:
        patch.setattr(runs.Writer, "add", add_and_stop)
        [first] = sweep(tmp_path, chosen, 1).results
    assert "keeps the finished cells" in capsys.readouterr().err
    assert sweep(tmp_path, f"{chosen} --samples 21", 1).results == (first,)
    assert "differs in its options" in capsys.readouterr().err
    run = sweep(tmp_path, chosen)
    assert first in run.results
    assert sum(1 for _ in run.rows()) == 40


def test_a_device_that_dies_costs_one_cell_which_the_next_run_retries(tmp_path, monkeypatch):
    chosen, build = "--mode plain,sealed --no-sustained", Launchers.build
    dead = [["sh", "-c", "echo no power; exit 3"]]

    def dies_once(*arguments):
        launch = build(*arguments)
        return lambda *where: dead.pop() if dead else launch(*where)

    monkeypatch.setattr(Launchers, "build", dies_once)
    assert {(each.status, each.reason) for each in sweep(tmp_path, chosen, 1).results} == {
        ("failed", "the device ended with status 3 (no power)"),
        ("done", ""),
    }
    assert [each.status for each in sweep(tmp_path, chosen).results] == ["done"] * 2


@pytest.fixture
def board(tmp_path):
    """Starts a publisher that stands for a board, and gives the flags that name it."""
    with ExitStack() as stack:

        def start(program):
            broker = stack.enter_context(Mosquitto())
            site, image = tmp_path / "site", tmp_path / "shed.bin"
            where = ["--site", str(site), "--broker", f"mqtt://{HOST}:{broker.port}"]
            assert main(["init", "--site", str(site)]) == 0
            options = ["--modes", "signed-sealed,plain", "--timeout", "1", "--output", str(image)]
            assert main(["provision", "shed", *where, *options]) == 0
            command = [hostbuild.build(program), "--image", image, "--storage", tmp_path / "flash"]
            device = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
            stack.callback(device.kill)
            return f"--device shed {' '.join(where)}"

        yield start


def test_a_copy_outside_the_checkout_measures_a_board_and_puts_it_back(tmp_path, board):
    installed = tmp_path / "lib" / "site-packages"
    shutil.copytree(paths.ROOT / "subscriber" / "pqmqtt", installed / "pqmqtt")
    chosen = "--mode plain,sealed,signed-sealed --signature ML-DSA-44,ML-DSA-87 --no-sustained"
    arguments = flags("run", f"{board('pqmqtt-measure-tuned')} {chosen} --signing packed,online")
    command = [sys.executable, "-m", "pqmqtt", "measure", *arguments]
    subprocess.run(command, cwd=installed, check=True)

    run = runs.read(installed / "run")
    assert run.manifest.time_base == "board"
    assert [each.reason.partition(":")[0] for each in run.results] == [
        "",
        "the enrolment does not list sealed",
        "",
        "signing is a build option, and the firmware has packed",
        *["the enrolment fixes signature as ML-DSA-44"] * 2,
    ]
    with Site(tmp_path / "site").open_store() as store:
        assert store.reports.overview("shed")[0].status.mode == 0
        assert store.commands.latest("shed", 1)[0].summary.startswith(
            "set mode=signed-sealed qos=1"
        )


def test_an_interrupted_board_is_stopped_and_not_left_in_plain(tmp_path, board, monkeypatch):
    receive, interruptions = Observer.receive, [KeyboardInterrupt]

    def interrupt(observer, topic, payload, qos):
        if payload[0] == 0 and interruptions:
            raise interruptions.pop()
        receive(observer, topic, payload, qos)

    monkeypatch.setattr(Observer, "receive", interrupt)
    monkeypatch.setattr(driver, "_LEAVING_S", 120)
    chosen = f"{board('pqmqtt-measure-tuned')} --mode plain --samples 1000000 --rate 20"
    assert sweep(tmp_path / "run", chosen, 1).results == ()
    with Site(tmp_path / "site").open_store() as store:
        assert store.reports.overview("shed")[0].status.mode == 0


def test_ordinary_firmware_is_told_apart(tmp_path, board, capsys):
    assert main(["measure", *flags(tmp_path / "run", board("pqmqtt-publisher"))]) == 1
    assert "takes no measurement commands" in capsys.readouterr().err


@pytest.mark.usefixtures("pqclean")
def test_the_other_backend_is_built_for_its_cells(tmp_path):
    chosen = "--mode signed --signature ML-DSA-44 --backend pqclean --signing packed,cached"
    results = sweep(tmp_path, f"{chosen} --no-sustained").results
    assert [each.status for each in results] == ["done", "impossible"]
