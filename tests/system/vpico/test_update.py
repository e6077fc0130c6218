"""Updates with the real MCUboot: its own refusals, a board's move to it, reverts and power cuts."""

import os
import random
import re
import shutil
import subprocess
import sys

import pytest

from pqmqtt._firmware import images, keys
from pqmqtt._protocol import update
from pqmqtt._protocol.update import Fault
from tests.support import images as samples
from tools import firmware
from tools.emulators.vpico import VirtualPico, updating
from tools.emulators.vpico.stack import PQMQTT, Stack
from tools.emulators.vpico.updating import SLOT_BYTES, SLOTS
from tools.support import hostbuild

SOAK = os.environ.get("SOAK") == "1"
# MCUboot's request for a trial, at the end of the second slot.
TRIAL = bytes.fromhex("77c295f360d2ef7f3552500f2cb67980")
BOARD = "rpi_pico/rp2040"


@pytest.fixture(scope="session")
def image(mcuboot):
    return updating.build(*os.environ.get("FIRMWARE", "").split())


@pytest.fixture
def run(scenario):
    with scenario() as started:
        started.resets.add("watchdog")
        started.recover()
        yield started


def running(run):
    slot = run.stack.flash.read_bytes()[SLOTS[0] :][:SLOT_BYTES]
    return images.check(slot, keys.read_public(firmware.emulator_keys())).version


def test_west_flashes_one_file_that_holds_both_images(image):
    assert (image.folder.parent / "domains.yaml").read_text().endswith("flash_order:\n  - app")
    runners = (image.folder / "zephyr/runners.yaml").read_text()
    assert "flash-runner: uf2" in runners
    assert "uf2_file: zephyr.uf2" in runners
    with VirtualPico(image.uf2) as pico:
        pico.until("console", text="Starting bootloader")
        pico.until("console", text="no provisioning image")


def test_a_build_refuses_the_sample_key(mcuboot, tmp_path):
    env = firmware.environment("rpi_pico")
    env.pop("PQMQTT_FIRMWARE_KEYS", None)
    west = [sys.executable, "-m", "west", "build", "--sysbuild", "-b", "rpi_pico", "-d", tmp_path]
    done = subprocess.run([*west, firmware.APP], env=env, capture_output=True, text=True)
    assert done.returncode != 0
    assert "pqmqtt firmware keygen" in " ".join(done.stderr.split())

    sample = mcuboot / "root-ec-p256.pem"
    keys.generate(folder := tmp_path / "keys", samples.crypto.ML_DSA_65)
    hostbuild.run(["openssl", "pkey", "-in", sample, "-pubout", "-out", folder / "ecdsa.pub"])
    with pytest.raises(keys.Error, match="sample key"):
        keys.read_public(folder)


def test_the_boot_loader_refuses_each_bad_image_on_its_own(image, tmp_path):
    private, body = keys.read_private(firmware.emulator_keys()), samples.code(9000)
    newer = str(updating.later(image, 1))
    cases = {
        name: (data, f"slot 1 is refused, as {update.cause(fault)}")
        for name, (data, fault) in samples.bad(tmp_path, private, newer, BOARD, body).items()
    }
    cases["forged ECDSA"] = cases["forged ECDSA"][0], "secondary slot is not valid"
    cases["other board"] = (
        samples.signed(private, newer, "x", body),
        update.cause(Fault.OTHER_BOARD),
    )
    cases["older"] = samples.signed(private, "0.0.1", BOARD, body), "downgrade prevention"
    large = samples.signed(private, newer, BOARD, samples.code(SLOT_BYTES - 13_000))
    cases["too large"] = large, update.cause(Fault.TOO_LARGE)
    with VirtualPico(image.uf2, "--flash", flash := tmp_path / "flash.bin") as pico:
        pico.run(0)
    flashed = flash.read_bytes()
    for name, (data, said) in cases.items():
        slot = data.ljust(SLOT_BYTES - len(TRIAL), b"\xff") + TRIAL
        flash.write_bytes(flashed[: SLOTS[1]] + slot + flashed[SLOTS[1] + SLOT_BYTES :])
        with VirtualPico("--flash", flash) as pico:
            pico.until("console", text=re.escape(said))
            # Checking the first slot again is the same each time, and takes long to emulate.
            if name in ("changed", "older"):
                pico.until("console", text="Booting Zephyr")
        assert flash.read_bytes()[: SLOTS[1]] == flashed[: SLOTS[1]], name


def test_a_plain_board_moves_over_with_its_keys_and_outbox(image, tmp_path):
    with Stack(firmware.build("rpi_pico"), tmp_path) as stack:
        stack.provision()
        stack.run_until(lambda: stack.heard("sample"))
        hostbuild.run([*PQMQTT, "rotate", stack.device, *stack.site, "--wait", "0"])
        stack.run_until(lambda: stack.heard("rotated"))
        stack.pico.do("access-point", up=False)
        stack.pico.run(5)
        last = stack.pico.until("console", text=r"stored \d+:\d+")["text"]
        owed = tuple(map(int, re.search(r"stored (\d+):(\d+)", last).groups()))
        stack.reflash(image)
        stack.run_until(lambda: owed in [(e["boot"], e["count"]) for e in stack.heard("sample")])
        device = updating.device(stack)
        assert (device["key_ids"], device["missing"]) == ([2], 0)
        assert device["version"] == str(updating.later(image, 0))


@pytest.mark.parametrize("dialect", ["1.6", "1.7"])
def test_an_older_modem_carries_it_while_samples_go_on(run):
    version = updating.later(run.image, 1)
    updating.order(run.stack, updating.signed(run.image, version))
    run.pico.until("console", 300, text="downloading")
    before = len(run.said("delivered"))
    run.pico.until("console", 300, text="ready for a restart")
    assert len(run.said("delivered")) > before + 2
    assert updating.outcome(run.stack)["version"] == str(version)


def test_signing_later_gives_the_files_for_flashing(image, tmp_path):
    """As with keys that are offline, in a copy of the little that it needs of the build."""
    for name in ("app/zephyr/.config", "app/zephyr/zephyr.bin", "mcuboot/zephyr/zephyr.hex"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(image.folder.parent / name, tmp_path / name)
    options = ["--keys", firmware.emulator_keys(), "--version", "3.2.1"]
    hostbuild.run([*PQMQTT, "firmware", "sign", tmp_path, *options])
    with VirtualPico(tmp_path / "app/zephyr/zephyr.uf2") as pico:
        pico.until("console", text="Image version: v3.2.1")


def test_a_restart_by_command(run):
    hostbuild.run([*PQMQTT, "send", "pico", *run.stack.site, "--restart", "--wait", "0"])
    run.pico.until("boot")
    assert run.stack.heard("command")[-1]["state"] == "done"
    run.stack.run_until(
        lambda: ["software"] in [e["reset_cause"] for e in run.stack.heard("health")]
    )


def test_the_device_refuses_an_image_with_a_forged_ecdsa_signature(run):
    good = updating.signed(run.image, updating.later(run.image, 1), samples.code(3000))
    with run.stack.open_store() as store:
        store.rollouts.start(samples.flipped(good, -3), images.check(good), ["pico"], 0)
    assert updating.outcome(run.stack)["update"]["detail"] == update.cause(Fault.BAD_ECDSA)
    assert len(run.pico.seen("boot")) == 1


@pytest.mark.skipif(not SOAK, reason="for `make soak`")
@pytest.mark.parametrize("fault", ["hangs as it starts", "cannot reach the subscriber"])
def test_a_bad_image_reverts_with_the_slowest_flash(run, fault):
    """The demo's test has one that hangs later."""
    hanging_in = "z_cstart" if "hangs" in fault else None
    code = updating.code_of(run.image, hanging_in=hanging_in)
    updating.order(run.stack, updating.signed(run.image, updating.later(run.image, 1), code))
    run.pico.until("console", 300, text="restarting")
    run.pico.do("flash-times", times="worst")
    run.pico.do("access-point", up=False)
    run.pico.until("console", 900, text="Swap type: revert")
    run.pico.until("console", 300, text="Booting Zephyr")
    run.pico.do("flash-times", times="typical")
    run.pico.do("access-point", up=True)
    ended = updating.outcome(run.stack)["update"]
    assert ended["state"] == "reverted"
    assert hanging_in or ended["detail"] == update.cause(Fault.NO_RECEIPT)
    assert len(run.said("Starting bootloader")) == 3, "the watchdog cut a swap short"


def cut_in_flash(run, rng, within_s):
    """In the first write or erase after a random time."""
    run.pico.run(rng.uniform(0, within_s))
    run.pico.until(rng.choice(["flash-write", "flash-erase"]), 300)
    run.pico.do("power-cut")
    run.pico.until("boot")
    run.faults += 1


@pytest.mark.parametrize("part", range(4) if SOAK else [0])
def test_power_cuts_in_download_swap_first_boot_and_revert(run, part, record_property):
    rng, rounds = random.Random(f"{os.environ.get('SEED', '1')}/{part}"), 0
    each = 3 if SOAK else 1
    while run.faults < (50 if SOAK else 1):
        rounds += 1
        before, version = running(run), updating.later(run.image, rounds)
        updating.order(run.stack, updating.signed(run.image, version))
        for _ in range(each):
            run.pico.until("console", 300, text="firmware .*: downloading")
            run.pico.until("flash-erase", 300)
            cut_in_flash(run, rng, 1)
        run.pico.until("console", 300, text="Starting swap")
        for _ in range(each):
            cut_in_flash(run, rng, 2.5)
        run.pico.until("console", 300, text="Booting Zephyr")
        # A cut before the receipt brings a revert. One in the confirmation may end either way.
        if rounds % 3:
            cut_in_flash(run, rng, 0.2)
            for _ in range(each):
                cut_in_flash(run, rng, 2.5)
        else:
            while run.pico.until("flash-write")["offset"] >= SLOTS[1]:
                pass
            run.pico.do("power-cut")
            run.faults += 1
        state = updating.outcome(run.stack)["update"]["state"]
        assert (state, running(run)) in (("updated", version), ("reverted", before))
    assert not run.said("Unable to find bootable|not valid|refused")
    record_property("power cuts in updates of the virtual Pico", run.faults)
