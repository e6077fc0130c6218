"""Times `pqmqtt provision --csv` for 100 and 1,000 devices: python -m tools.bench.fleet"""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tools.support import hostbuild, paths
from tools.support.markdown import splice

SIZES = (100, 1000)
RUNS = 3
PAGE = paths.ROOT / "docs/results/load.md"

_PQMQTT = (sys.executable, "-m", "pqmqtt")


def _cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(devices: int) -> tuple[float, float]:
    """The whole command's CPU and wall seconds, on the checkout's disk and not in memory."""
    paths.BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=paths.BUILD) as name:
        site, sheet, images = (Path(name) / each for each in ("site", "fleet.csv", "images"))
        rows = "".join(f"d{n},garden,password\n" for n in range(devices))
        sheet.write_text(f"name,ssid,wifi_password\n{rows}")
        hostbuild.run([*_PQMQTT, "init", "--site", site])
        files: list[str | Path] = ["--site", site, "--csv", sheet, "--output", images]
        cpu, wall = _cpu_s(), time.monotonic()
        hostbuild.run([*_PQMQTT, "provision", *files, "--broker", "127.0.0.1"])
        spent = _cpu_s() - cpu, time.monotonic() - wall
        if len(list(images.glob("*.uf2"))) != devices:
            raise paths.ToolError("images are missing: run the tests")
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docs", action="store_true", help=f"rewrite the table in {PAGE.name}")
    arguments = parser.parse_args()
    rounds = [[measure(size) for size in SIZES] for _ in range(RUNS)]
    small, large = (
        [statistics.median(times) for times in zip(*runs, strict=True)]
        for runs in zip(*rounds, strict=True)
    )
    ratios = [b / a for a, b in zip(small, large, strict=True)]
    rows = zip((*(f"{size:,}" for size in SIZES), "ratio"), (small, large, ratios), strict=True)
    table = "| devices | CPU seconds | wall seconds |\n|---|---:|---:|\n"
    table += "".join(f"| {label} | {cpu:.1f} | {wall:.1f} |\n" for label, (cpu, wall) in rows)
    print(table, end="")
    if arguments.docs:
        PAGE.write_text(splice(PAGE.read_text(), {"fleet": table}))


if __name__ == "__main__":
    main()
