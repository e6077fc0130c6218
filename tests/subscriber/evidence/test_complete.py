"""Whatever is cut out of evidence shows."""

import hashlib
import json
import random

import pytest

from pqmqtt._cli import main
from pqmqtt._evidence.coverage import ANY_TIME, Coverage
from pqmqtt._protocol import body
from pqmqtt._views import times
from tests.pqmqtt.pair import Pair
from tests.subscriber.clinic import LIMITS, MINUTE
from tests.support.device import tlv


@pytest.fixture
def evidence(capsys):
    """The lines before the first frame, each frame with its samples, and the last line."""

    def export(site, *options):
        capsys.readouterr()
        assert main(["export", "--site", str(site), "--what", "evidence", *options]) == 0
        parts = [[]]
        for line in capsys.readouterr().out.splitlines():
            if json.loads(line)["record"] in ("frame", "end"):
                parts.append([])
            parts[-1].append(line)
        return parts

    return export


@pytest.fixture
def verify(tmp_path, capsys):
    """Gives the kinds of the warnings, and the summary."""

    def run(parts, *options):
        (file := tmp_path / "evidence").write_text("".join(f"{x}\n" for p in parts for x in p))
        status = main(["verify", str(file), "--json", "--complete", *map(str, options)])
        summary = json.loads(capsys.readouterr().out.splitlines()[-1])
        assert (
            status == (not summary["complete"]) == bool(summary["warnings"] or summary["problems"])
        )
        return [each["kind"] for each in summary["warnings"]], summary

    return run


def test_no_run_of_frames_can_be_cut_from_a_period(database, clinic, site, evidence, verify):
    fridge = clinic.rig.enrol("fridge-1")
    for first in range(0, 40, 4):
        clinic.send(fridge, [5, 6, 14.5 if first == 20 else 7, 4], first)
    ends = [times.text(clinic.start + n * MINUTE) for n in (12, 28)]
    period = ["--since", ends[0], "--until", ends[1]]
    parts = evidence(site, *period, "--device", "fridge-1")
    warnings, summary = verify(parts)
    assert (warnings, summary["verified"]) == ([], 24)
    [device] = summary["devices"]
    assert (device["samples"], device["longest_silence_us"]) == (16, MINUTE)
    assert device["readings"] == [{"kind": "temperature", "index": 0, "min": 4, "max": 14.5}]
    for start in range(1, len(parts) - 1):
        for end in range(start + 1, len(parts)):
            assert verify(parts[:start] + parts[end:])[0]
    warnings, summary = verify(parts[:4] + parts[5:])
    assert (warnings, summary["devices"][0]["missing"]) == (["hole"], 4)
    # The file's own claim is not signed, so the auditor states the period.
    shortened = evidence(
        site, "--since", ends[0], "--until", times.text(clinic.start + 15 * MINUTE)
    )
    assert (verify(shortened)[0], verify(shortened, *period)[0]) == ([], ["open-end"])
    assert verify(parts, "--device", "fridge-1,fridge-2")[0] == ["empty"]


@pytest.mark.parametrize(
    ("name", "said"), [("empty", "warning: empty"), ("excursion-removed", "hole (5 missing")]
)
def test_the_shared_cases(cases, cli, name, said):
    words = ["verify", cases / f"evidence-{name}.jsonl", "--keys", cases / "keys.jsonl"]
    assert said in cli(*words)
    assert main([*map(str, words), "--complete"]) == 1


def test_without_complete_it_only_warns(clinic, site, cli, tmp_path):
    fridge = clinic.rig.enrol("fridge-1")
    file = tmp_path / "evidence"
    for first, said in (None, "warning: empty"), (0, "holes            none"), (9, "8 missing"):
        if first is not None:
            clinic.send(fridge, [5], first)
        file.write_text(cli("export", "--site", site, "--what", "evidence"))
        assert said in cli("verify", file)


@pytest.mark.parametrize("mode", ["signed-sealed", "signed", "sign-later"])
def test_the_c_publisher_signs_its_resets_and_losses(tmp_path, evidence, verify, mode):
    options = ("--mode", mode, "--sign-later-age", "1", "--batch-max", "3")
    with Pair(tmp_path, *options, sector_size=1024, outbox_sectors=4) as pair:
        pair.start()
        for online, samples in (True, 4), (True, 0), (False, 5), (True, 3), (False, 150), (True, 3):
            # The outbox overflows in mid-boot, so that every boot's first sample arrives.
            assert samples == 150 or pair.device.boot() == 0
            pair.device.link(online)
            pair.submit(samples, every=2)
            pair.run(120)
        pair.run(600)
        [gap] = {each["last_count"]: each for each in pair.of("gap")}.values()
    parts = evidence(tmp_path / "site", "--since", "2000-01")
    warnings, summary = verify(parts)
    [device] = summary["devices"]
    assert (warnings, device["gaps"]) == ([], 1)
    assert 0 < 165 - device["samples"] <= device["dropped"] <= gap["dropped"]
    for at in range(1, len(parts) - 2):
        # A reset can make a device drop samples that it had delivered.
        first = json.loads(parts[at][1])
        name = first["boot"], first["count"]
        excused = (
            (gap["first_boot"], gap["first_count"]) <= name <= (gap["last_boot"], gap["last_count"])
        )
        assert excused or verify(parts[:at] + parts[at + 1 :])[0], at


def test_a_reset_that_nobody_signed_for_is_open(clinic, site, evidence, verify):
    fridge = clinic.rig.enrol("fridge-1")
    clinic.send(fridge, [5, 5])
    # A short statement is skipped like any unknown TLV.
    clinic.rig.send(fridge, "signed", clinic.body([5], boot=2) + tlv(body.PREVIOUS, b"short"))
    assert verify(evidence(site))[0] == ["open-boot"]


@pytest.mark.parametrize("seed", range(200))
def test_a_record_is_whole_exactly_if_nothing_was_cut(seed):
    rng, frames, last, owed = random.Random(seed), [], (0, 0), []
    for boot in range(1, 9, 2):
        for count in range(rng.randint(1, 6)):
            if frames and rng.random() < 0.25:
                owed.append((boot, count))
            else:
                said = [body.Previous(boot, *last)] if count == 0 else []
                said += [body.Gap(*owed[0], *owed[-1], len(owed))] if owed else []
                frames.append((body.Sample(boot, count, 0, (), b""), said, owed))
                owed = []
            last = boot, count
    cut = {at for at in range(1, len(frames) - 1) if seed % 2 and rng.random() < 0.2}
    coverage = Coverage(ANY_TIME)
    for at in rng.sample(range(len(frames)), len(frames)):
        if at not in cut:
            coverage.add(frames[at][0])
            for each in frames[at][1]:
                coverage.state(each)
    doubted = any(each.missing or each.unproved for each in coverage.breaks())
    # A loss that starts with a boot leaves the end of the boot before it unsigned.
    unsigned_end = any(owed and owed[0][1] == 0 for _, _, owed in frames)
    assert doubted == bool(cut or unsigned_end)


def test_the_report_has_only_what_was_verified(clinic, site, evidence, verify, tmp_path):
    clinic.configure(f'0x40 = "<script>"\n{LIMITS}')
    fridge = clinic.rig.enrol("fridge-1")
    clinic.send(fridge, [5, 9.25, 5, *[14.5] * 35, 5])
    clinic.send(fridge, [77.123456], 39, "plain")
    page, parts = tmp_path / "report.html", evidence(site)
    options = ("--report", page, "--limits", site / "site.toml", "--allow-unsigned")
    assert verify(parts, *options)[0] == []
    text = page.read_text()
    for wanted in ("no sample was left out", "limits: 1.", "too brief", "14.5 °C", "<svg"):
        assert wanted in text
    assert hashlib.sha256(fridge.public_key).hexdigest() in text
    assert hashlib.sha256((tmp_path / "evidence").read_bytes()).hexdigest() in text
    assert "77.123456" not in text
    parts[1][2] = parts[1][2].replace("9.25", "4.123456").replace('"boot"', '"<script>": 1, "boot"')
    verify(parts, *options)
    text = page.read_text()
    assert "the evidence fails" in text
    assert not any(word in text for word in ("4.123456", "<script>"))


def test_the_report_never_replaces_an_input(cli, tmp_path):
    file = tmp_path / "evidence"
    assert "another file" in cli.fails("verify", file, "--report", file, status=2)
