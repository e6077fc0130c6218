"""Runs the benchmark firmware on the virtual Pico, and sets its rows beside the interpreter's."""

import csv
import hashlib
from collections.abc import Iterator, Mapping

from tools import firmware
from tools.bench.crypto import builds
from tools.bench.crypto.measure import Job, Samples, measure
from tools.emulators.cycles import MLDSA, MLKEM
from tools.emulators.vpico import VirtualPico
from tools.studies.reproduce.counting import OUTPUT, Skipped
from tools.support import paths
from tools.support.paths import ToolError

SOURCE = paths.ROOT / "tools" / "bench" / "firmware"
CAPTURE = OUTPUT / "virtual-pico.txt"
# The virtual Pico is slow, and both emulators run the same cases, so a few are enough.
OPTIONS = {"CONFIG_BENCH_RUNS": 1, "CONFIG_BENCH_SIGN_RUNS": 2}
OPENING = "# pqmqtt-bench "


def capture(backend: str = "tuned") -> str:
    """What the console printed, marked as emulated. It is kept until the image changes."""
    if paths.zephyr_base() is None:
        raise Skipped(paths.NO_WORKSPACE)
    options: dict[str, str | int] = {**OPTIONS}
    if backend == "pqclean":
        options |= {"CONFIG_PQCRYPTO_BACKEND_PQCLEAN": "y", "CONFIG_PQCRYPTO_MLDSA_ONLINE": "n"}
    uf2 = firmware.build("rpi_pico", options=options, source=SOURCE).uf2
    key = hashlib.sha256(uf2.read_bytes())
    for source in sorted((paths.ROOT / "tools/emulators/vpico/src/chip").glob("*.ts")):
        key.update(source.read_bytes())
    saved = OUTPUT / "cache" / f"{key.hexdigest()[:32]}.txt"
    if not saved.exists():
        # The interpreter, with which it is compared, has no wait states.
        with VirtualPico(uf2, "--no-cache") as pico:
            try:
                last = pico.until("console", text="^# (end|error)")["text"]
            except TimeoutError as error:
                raise ToolError(f"the benchmark firmware did not finish: {error}") from None
            lines = [event["text"] for event in pico.seen("console")]
        if last != "# end":
            raise ToolError(f"the benchmark firmware said `{last}`: run `make kat`")
        marked = [f"{each} time_base=emulated" if OPENING in each else each for each in lines]
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.with_suffix(".new").write_text("\n".join(marked) + "\n")
        saved.with_suffix(".new").replace(saved)
    return saved.read_text()


def rows(console: str) -> list[dict[str, str]]:
    _, *lines, _ = console[console.index(OPENING) :].splitlines()
    return list(csv.DictReader(lines))


def beside_the_interpreter(console: str) -> Iterator[tuple[Mapping[str, str], Samples]]:
    """Each row, with the interpreter's count of the same cases in a build of all six sets."""
    printed = rows(console)
    backend = printed[0]["backend"]
    image = builds.build(backend, [*MLDSA, *MLKEM], "PQC_KERNELS_IN_RAM=1").link()
    for row in printed:
        pool = [int(row["pool"]) // int(row["commitment"])] if row["commitment"] else []
        job = Job(image, backend, row["scheme"], row["operation"], int(row["runs"]), *pool)
        yield row, measure(job)
