"""A board that lacks something gets one message, which says what."""

import re
import subprocess

import pytest

from tools import firmware
from tools.support import paths

PUBLISHER = paths.ROOT / "samples" / "publisher"
PARTITIONS = ["provision_partition", "state_partition", "outbox_partition", "settings_partition"]
NEEDS = ["flash with a driver", "zephyr,entropy", *PARTITIONS]
PICO = "#include <pqmqtt/rpi_pico.dtsi>\n"


@pytest.mark.parametrize(
    ("board", "overlay", "lacks"),
    [
        ("rpi_pico", '&ssi { status = "disabled"; };', NEEDS),
        ("rpi_pico", PICO + '&rosc_entropy { status = "disabled"; };', ["zephyr,entropy"]),
        ("native_sim", "", PARTITIONS),
    ],
    ids=["everything", "entropy", "partitions"],
)
def test_one_message(zephyr_base, tmp_path, board, overlay, lacks):
    (tmp_path / "board.overlay").write_text(overlay + "\n")
    command = ["cmake", "-GNinja", "-S", PUBLISHER, "-B", tmp_path / "build", f"-DBOARD={board}"]
    command += [f"-DDTC_OVERLAY_FILE={tmp_path}/board.overlay"]
    command += [f"-DEXTRA_ZEPHYR_MODULES={paths.ROOT}"]
    done = subprocess.run(command, env=firmware.environment(board), capture_output=True, text=True)
    assert done.returncode != 0
    said = done.stdout + done.stderr
    # With no noise source, mbedTLS turns on Zephyr's test generator, and Zephyr warns of that.
    complaints = r"CMake Error|CMake Warning(?! at \S+/(?:random|mbedtls)/)|warning:|error:"
    assert re.findall(complaints, said) == ["CMake Error"], said
    assert [need for need in NEEDS if need in done.stderr] == lacks, said
