"""Each suite must fail, and for the right reason, when a guard that it tests is broken."""

import os
import re
import subprocess
import sys

import pytest

from pqmqtt._protocol.model import Mode
from tests.support.harness import build
from tests.system.faults import mutants, network, power, processes
from tests.system.faults.scale import Broken
from tools.support import paths

LOST = "a sample was lost"
WENT_BACK = "the state went back"
FORGED = "a forgery was accepted"
FREES_AT_ONCE = (
    "sender.c",
    ".samples = batch->samples,",
    ".samples = batch->samples, .covered = batch->samples,",
)

# The file, its guard, what replaces that, and the failure.
STORAGE = {
    "checksum": ("ring.c", "get32(chunk) == crc", "1", "changed|mixture|mount failed"),
    "read-back": ("ring.c", " || !holds(ring, at, data, len)", "", f"{LOST}|{WENT_BACK}"),
    "filler": ("ring.c", "ring->doubtful = true;", "", f"written twice|{LOST}"),
    "closing-a-torn-sector": (
        "ring.c",
        "\tclose_if_torn(ring);\n\treturn 0;",
        "return 0;",
        "twice",
    ),
    "repair-of-a-lone-header": (
        "ring.c",
        "bool alone = true;",
        "bool alone = false;",
        f"{LOST}|{WENT_BACK}",
    ),
    "erase-of-a-blank-looking-sector": (
        "ring.c",
        "ring->erased != sequence &&",
        "!holds(ring, at, NULL, flash->sector_size) &&",
        "written twice",
    ),
    "sweep-of-stale-headers": ("state.c", "pqmqtt_ring_sweep(ring);", "", WENT_BACK),
    "spare-sector": ("outbox.c", "? head + 2 - count", "? head + 1 - count", LOST),
    "gap-in-the-header": (
        "outbox.c",
        "write_note(outbox, note, tail, &gap)",
        "write_note(outbox, note, tail, &outbox->gap)",
        f"{LOST}|too few",
    ),
}

# The same, after the mode to run in.
DEVICE = {
    "wait-for-a-receipt": (Mode.SEALED, *FREES_AT_ONCE, "freed before its commit"),
    "range-of-a-receipt": (
        Mode.SEALED,
        "sender.c",
        "first <= owed &&",
        "",
        "freed before its commit",
    ),
    "deadline-with-no-free-flight": (
        Mode.SEALED,
        "sender.c",
        "if (has_free_flight(sender))",
        "if (true)",
        "spins",
    ),
    "closing-a-gap": (
        Mode.SEALED,
        "outbox.c",
        "*gap = (struct pqmqtt_gap){0};",
        "",
        "does not drain",
    ),
    "fresh-nonce": (Mode.SEALED, "session.c", "next_counter++", "next_counter++ / 2", "nonce"),
    "replay-window": (
        Mode.SEALED,
        "session.c",
        "if (!is_fresh(session, counter))",
        "if (false)",
        "a replay was accepted by the device",
    ),
    "no-session-no-key": (
        Mode.SEALED,
        "downlink.c",
        "if (publisher->contact.phase == PHASE_NONE)",
        "if (false)",
        f"{FORGED} by the device",
    ),
    "next-boot": (
        Mode.SEALED,
        "core.c",
        "publisher->outbox.highest_boot) + 1",
        "publisher->outbox.highest_boot)",
        "count. was used twice",
    ),
    "boot-of-an-erased-device": (
        Mode.SEALED,
        "downlink.c",
        "highest_seen + BOOT_MARGIN",
        "BOOT_MARGIN",
        "count. was used twice",
    ),
}

SUBSCRIBER = {
    "signature": (
        Mode.SIGNED,
        "_protocol/receiver.py",
        "if not self._key.verifies(",
        "if False and not self._key.verifies(",
        FORGED,
    ),
    "list-of-modes": (
        Mode.SEALED,
        "_protocol/receiver.py",
        "if mode not in device.modes:",
        "if False:",
        FORGED,
    ),
    "replay-window": (
        Mode.SEALED,
        "_protocol/session.py",
        "elif self._seen >> behind & 1:",
        "elif False:",
        "a replay was accepted by the subscriber",
    ),
    "duplicates": (
        Mode.PLAIN,
        "_store/ingest.py",
        "append(Outcome.DUPLICATE)",
        "append(Outcome.NEW)",
        "stored twice",
    ),
    "commit": (
        Mode.SEALED,
        "_store/sqlite.py",
        'self.sql.execute("COMMIT")',
        'self.sql.execute("ROLLBACK" if self.sql.total_changes % 13 == 12 else "COMMIT")',
        f"{LOST}|stored twice",
    ),
}

TICKS = 200


def seeds(mode):
    """Far more than a flaw needs, so that a change to the product leaves these tests alone."""
    return range(mode, mode + 200, len(Mode))


@pytest.mark.parametrize("guard", STORAGE)
def test_power_cuts_need(guard):
    *patch, failure = STORAGE[guard]
    program = mutants.program(guard, "power_cuts", *patch)
    with pytest.raises(Broken, match=failure):
        power.run(program, "random", 1, 300_000)


def test_cuts_at_every_operation_need_the_spare_sector():
    *patch, failure = STORAGE["spare-sector"]
    program = mutants.program("spare-sector-again", "power_cuts", *patch)
    with pytest.raises(Broken, match=failure):
        power.run(program, "every", 1, 0, 1)


@pytest.mark.parametrize("guard", DEVICE)
def test_the_network_needs_the_devices(guard):
    mode, *patch, failure = DEVICE[guard]
    program = mutants.program(guard, "harness", *patch)
    with pytest.raises(Broken, match=failure):
        all(network.run(seed, TICKS, program) for seed in seeds(mode))


@pytest.mark.parametrize("guard", SUBSCRIBER)
def test_the_network_needs_the_subscribers(guard):
    mode, *patch, failure = SUBSCRIBER[guard]
    environment = os.environ | {"PYTHONPATH": str(mutants.package(f"subscriber-{guard}", *patch))}
    for seed in seeds(mode):
        arguments = map(str, ["-m", network.__name__, seed, TICKS, build("release")])
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=paths.ROOT,
            env=environment,
            capture_output=True,
            text=True,
        )
        if done.returncode != 0:
            break
    assert re.search(f"Broken: .*({failure})", done.stderr), done.stderr


def test_killed_processes_need_receipts_and_not_only_mqtts_acknowledgements(tmp_path):
    program = mutants.program("publisher-with-no-receipts", "pqmqtt-publisher", *FREES_AT_ONCE)
    with pytest.raises(Broken, match=LOST):
        processes.run(tmp_path, program, 1, 1)
