import json
import subprocess
import sys

import pytest

from tools import firmware
from tools.support import hostbuild, paths


@pytest.mark.parametrize(("scenario", "cases"), [("pqmqtt.unit", 12), ("pqmqtt.client", 6)])
@pytest.mark.timeout(1800)
def test_scenario(zephyr_base, scenario, cases):
    out = paths.BUILD / "twister" / scenario
    command = [sys.executable, zephyr_base / "scripts" / "twister", "-T", "tests/zephyr"]
    command += ["--test-config", "twister.yaml", "--level", "tests", "-p", "native_sim"]
    command += ["-s", scenario, "--outdir", out, "--no-clean", "--inline-logs"]
    with hostbuild.locked(out):
        done = subprocess.run(
            command,
            cwd=paths.ROOT,
            env=firmware.environment("native_sim"),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, (done.stdout + done.stderr)[-20000:]
        [suite] = json.loads((out / "twister.json").read_text())["testsuites"]
    results = {case["identifier"]: case["status"] for case in suite["testcases"]}
    assert set(results.values()) == {"passed"}, results
    assert len(results) >= cases, results
