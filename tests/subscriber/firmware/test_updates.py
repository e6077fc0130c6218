"""The C core's updates, against the real service. tests/system/vpico has the real boot loader."""

import random
from collections import Counter

import pytest

from pqmqtt._protocol import commands, crypto, update
from pqmqtt._protocol.status import details
from pqmqtt._protocol.update import Fault, Phase
from tests.subscriber.updating import SECTOR, SPARE_SECTORS, WATCHDOG, Updating
from tests.support import images

PIECE = 2048 + 49


@pytest.fixture
def rig(tmp_path):
    with Updating(tmp_path) as made:
        yield made.start()


def pieces(rig):
    return sum(len(frame) == PIECE for frame in rig.down)


def until_trial(rig):
    rig.order(images.signed(rig.keys, "1.1.0"))
    rig.until(lambda: rig.row.stage == "trial")
    assert (rig.version, rig.on_trial) == ("1.1.0", True)


@pytest.mark.parametrize("parameters", crypto.SIGNATURE_SETS.values(), ids=lambda each: each.name)
def test_an_update_ends_confirmed_and_outlasts_a_reset(tmp_path, parameters):
    with Updating(tmp_path, keys=images.new_keys(parameters), write_size=8) as rig:
        rig.start().order(image := images.signed(rig.keys, "1.1.0"))
        assert rig.finish() == ("updated", None)
        assert pieces(rig) == len(image) // 2048
        rig.start().sample(20)
        assert (rig.running, rig.on_trial) == (image, False)
        assert rig.of("health")[-1]["version"] == "1.1.0"
        assert rig.store.rollouts._active() == []
        rig.check_record()


def test_samples_are_delivered_between_pieces(rig):
    rig.order(images.signed(rig.keys, "1.1.0"))
    lost = iter(range(10**6))
    rig.fault = lambda _, frame: None if len(frame) == PIECE and next(lost) % 8 == 7 else frame
    rig.sample(12)
    assert rig.row.stage == "downloading"
    assert 0 < rig.row.received < rig.row.size
    assert len(rig.of("sample")) == 12
    assert rig.finish() == ("updated", None)


def test_a_reset_costs_the_download_only_its_last_part(rig):
    rig.order(image := images.signed(rig.keys, "1.1.0"))
    rig.fault = lambda _, frame: None if len(frame) == PIECE and pieces(rig) > 20 else frame
    rig.run(3)
    rig.fault, rig.down = lambda _, frame: frame, []
    rig.start()
    assert rig.finish() == ("updated", None)
    assert pieces(rig) == len(image) // 2048 - 16


def test_only_a_receipt_of_its_own_sample_confirms(rig):
    rig.device.link(False)
    rig.submit(3)
    rig.fault = lambda _, frame: (
        None if any(e.samples and e.payload == frame for e in rig.up) else frame
    )
    rig.device.link(True)
    until_trial(rig)
    rig.fault = lambda _, frame: frame
    rig.run(120)
    assert len(rig.of("sample")) == 3
    assert (rig.row.stage, rig.device.requests) == ("trial", [])
    rig.sample(1)
    assert (rig.row.stage, rig.device.requests) == ("updated", ["confirm"])


@pytest.mark.parametrize("options", [["--batch", 50], ["--modes", "sign-later"]])
def test_the_first_sample_on_trial_waits_for_no_batch(tmp_path, options):
    with Updating(tmp_path, *options) as rig:
        until_trial(rig.start())
        rig.sample(1)
        assert rig.row.stage == "updated"


@pytest.mark.parametrize("fault", [Fault.NO_RECEIPT, Fault.CRASHED, Fault.RESET])
def test_the_old_image_returns_says_why_and_sends_what_the_new_one_stored(rig, fault):
    until_trial(rig)
    rig.fault = lambda *_: None
    rig.sample(5)
    if fault is Fault.NO_RECEIPT:
        rig.run(280)
        assert rig.version == "1.1.0"
        rig.run(20)
    else:
        rig.reboot(WATCHDOG if fault is Fault.CRASHED else None)
    assert rig.version == "1.0.0"
    # The reason must outlast the next reset, whose cause is another.
    rig.run(1)
    rig.fault = lambda _, frame: frame
    rig.start()
    assert rig.finish() == ("reverted", update.cause(fault))
    rig.check_record()


def test_the_boot_loaders_refusal_is_reported(rig):
    rig.boot_loader_refuses = True
    rig.order(images.signed(rig.keys, "1.1.0"))
    assert rig.finish() == ("refused", "the boot loader refused it")


def test_whoever_has_the_site_cannot_install_a_bad_image(rig, tmp_path):
    small = images.code(3000)
    cases = images.bad(tmp_path, rig.keys, "1.1.0") | {
        "other board": (images.signed(rig.keys, "1.1.0", "harness2", small), Fault.OTHER_BOARD),
        "older": (images.signed(rig.keys, "0.9.0", body=small), Fault.NOT_NEWER),
        "empty": (b"", Fault.MALFORMED),
    }
    for name, (image, fault) in cases.items():
        rig.order(image, "1.1.0")
        assert rig.finish() == ("refused", update.cause(fault)), name
    assert (rig.power_cuts, rig.device.requests) == (0, [])


@pytest.mark.parametrize(
    ("version", "size", "fault"),
    [("1.0.0", 9000, Fault.NOT_NEWER), ("2.0.0", SPARE_SECTORS * SECTOR + 1, Fault.TOO_LARGE)],
)
def test_an_order_that_cannot_work_is_refused_at_once(rig, version, size, fault):
    sent = rig.queue(commands.update(update.Facts(update.Version.parse(version), "", size, b"")))
    rig.run(0)
    report = details(rig.overview.status).firmware
    assert (rig.state(sent), report.phase, report.fault) == ("refused", Phase.REFUSED, fault)


def test_on_trial_no_order_may_overwrite_the_image_to_go_back_to(rig):
    until_trial(rig)
    old = rig.device.read_flash()[-SPARE_SECTORS * SECTOR :]
    rig.order(images.signed(rig.keys, "1.2.0"))
    rig.run(60)
    assert rig.device.read_flash().endswith(old)
    assert rig.finish() == ("updated", None)
    assert rig.version == "1.2.0"


def test_the_application_puts_the_restart_off(rig):
    rig.device.put_off_restarts(True)
    rig.order(images.signed(rig.keys, "1.1.0"))
    rig.sample(30)
    assert (rig.row.stage, rig.device.requests) == ("restarting", [])
    rig.start().sample(10)
    assert rig.version == "1.0.0"
    rig.device.put_off_restarts(False)
    assert rig.finish() == ("updated", None)


def test_a_cancelled_download_stops(rig):
    rig.order(images.signed(rig.keys, "1.1.0"))
    rig.fault = lambda _, frame: None if len(frame) == PIECE and pieces(rig) > 3 else frame
    rig.run(2)
    rig.store.rollouts.cancel(["a"], rig.unix_us())
    rig.run(60)
    assert details(rig.overview.status).firmware.fault == Fault.WITHDRAWN
    assert (rig.row.stage, rig.version) == ("cancelled", "1.0.0")


def test_a_flash_that_fails_is_named(rig):
    rig.device.set_health(2 + 16 + 4 + 3, "refuses")
    rig.order(images.signed(rig.keys, "1.1.0"))
    assert rig.finish() == ("refused", "the flash failed")


def test_power_cuts_anywhere_lose_nothing_and_end_on_a_good_image(rig):
    rng = random.Random(1)
    reboot, ends = rig.reboot, Counter()

    def reboot_and_arm():
        reboot()
        if rng.random() < 0.7:
            rig.device.cut_power_after(rng.randrange(rng.choice([4, 12, 50])))

    rig.reboot = reboot_and_arm
    for minor in range(1, 16):
        before, version = rig.version, f"1.{minor}.0"
        rig.order(images.signed(rig.keys, version, body=images.code(36_000, minor)))
        rig.device.cut_power_after(rng.randrange(50))
        ends[stage := rig.finish()[0]] += 1
        assert (stage, rig.version) in (("updated", version), ("reverted", before))
    rig.reboot = reboot
    rig.start().check_record()
    assert len(ends) == 2
