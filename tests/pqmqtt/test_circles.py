"""No C file depends on itself by way of others. tests/zephyr/test_rpi_pico.py has Zephyr's port."""

import pytest

from tests.support import circles
from tools.support import hostbuild, paths

MODULES = paths.ROOT / "modules"

# The targets of each. A measuring program is left out, since the core calls a function of its.
BUILDS = {
    "gateway": ["pqcrypto", "pqmqtt", "pqmqtt_psa", "pqmqtt-publisher"],
    "measuring": ["pqmqtt_measure"],
    "tiny": ["pqmqtt_tiny", "avr_node_sources"],
}


def objects(build):
    found = {}
    for target in BUILDS[build]:
        hostbuild.build(target)
        found |= circles.objects(hostbuild.configure("sanitized"), MODULES, target)
    return found


@pytest.mark.parametrize("build", BUILDS)
def test_there_is_no_circle(build):
    assert circles.find(objects(build)) == []


def test_a_planted_circle_is_found(tmp_path):
    source, planted = tmp_path / "crc32.c", tmp_path / "crc32.o"
    source.write_text(
        f'#include "{MODULES}/pqmqtt/src/crc32.c"\n'
        "void pqmqtt_state_store(void);\n"
        "void planted(void) { pqmqtt_state_store(); }\n"
    )
    hostbuild.run(["cc", "-c", f"-I{MODULES}/pqmqtt/include", source, "-o", planted])
    steps = circles.find(objects("gateway") | {"pqmqtt/src/crc32.c": planted})
    assert "pqmqtt/src/crc32.c uses pqmqtt_state_store of pqmqtt/src/state.c" in steps
    assert "pqmqtt/src/ring.c uses pqmqtt_crc32 of pqmqtt/src/crc32.c" in steps
