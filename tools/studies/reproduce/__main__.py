"""Sets four papers' tables beside ours, in build/reproduce/papers.md and on the terminal."""

import argparse
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pqmqtt._errors import Error
from tools.emulators.cycles import Refused
from tools.studies.reproduce import (
    additions,
    chhetri,
    kim_seo,
    messages,
    siddharth,
    signing,
    specifications,
    sweeps,
    xiang_li,
)
from tools.studies.reproduce.counting import OUTPUT, Skipped
from tools.studies.reproduce.sources import Sources
from tools.support import paths
from tools.support.markdown import splice
from tools.support.paths import ToolError

INDEX = paths.ROOT / "docs/results/papers.md"
REPORT = OUTPUT / "papers.md"
# By paper, and by the name of the table's markers in the page.
TABLES: dict[str, dict[str, Callable[[Sources], str]]] = {
    "chhetri": {
        "time": chhetri.time,
        "attempts": signing.attempts,
        "signing": signing.distribution,
        "classical": chhetri.classical,
        "energy": chhetri.energy,
        "memory": chhetri.memory,
        "m4": chhetri.cortex_m4,
        "flags": additions.flags,
        "optimisations": additions.optimisations,
        "firmware": additions.firmware,
    },
    "kim-seo": {
        "avr": kim_seo.avr,
        "kem": kim_seo.kem,
        "handshake": kim_seo.totals,
        "steps": kim_seo.steps,
        "bytes": kim_seo.sizes,
    },
    "xiang-li": {
        "floor": xiang_li.floor,
        "ntt": xiang_li.ntt,
        "operations": xiang_li.operations,
        "footprint": xiang_li.memory,
        "ratios": xiang_li.ratios,
        "runs": messages.provenance,
        "sizes": messages.sizes,
        "latency": messages.latency,
        "throughput": messages.throughput,
        "qos": messages.qos,
        "batching": messages.batching,
    },
    "siddharth": {
        "metadata": specifications.metadata,
        "times": siddharth.time,
        "ram": siddharth.memory,
        "millijoules": siddharth.millijoules,
        "freedom": siddharth.printed_anova,
        "anova": siddharth.our_anova,
        "link": siddharth.handshakes,
        "battery": siddharth.battery,
        "arithmetic": specifications.arithmetic,
        "inputs": siddharth.inputs,
    },
}
PAGES = {paper: INDEX.with_suffix("") / f"{paper}.md" for paper in TABLES}
MAKERS = {name: make for tables in TABLES.values() for name, make in tables.items()}


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.studies.reproduce", description=__doc__)
    names = "; ".join(f"{paper} ({', '.join(tables)})" for paper, tables in TABLES.items())
    parser.add_argument("only", nargs="*", type=str.lower, help=f"papers or tables: {names}")
    parser.add_argument(
        "--docs", action="store_true", help="also rewrite them in docs/results/papers/"
    )
    parser.add_argument(
        "--runs",
        metavar="DIR",
        nargs="+",
        type=Path,
        default=[],
        help="use these, and run no sweep",
    )
    parser.add_argument("--rsa-keys", metavar="N", type=int, default=1, help="RSA keys to make")
    parser.add_argument("--fresh", action="store_true", help="first discard the kept sweeps")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="processes to use")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.only if name not in TABLES and name not in MAKERS]:
        parser.error(f"there is no paper or table {unknown[0]!r}: choose from {names}")
    if min(options.jobs, options.rsa_keys) < 1:
        parser.error("--jobs and --rsa-keys must be at least 1")
    if options.fresh and options.runs:
        parser.error("--fresh measures again and --runs does not: drop one")
    return options


def _reproduce(options: argparse.Namespace) -> None:
    if options.docs and not (paths.pqclean() and paths.mbedtls()):
        raise ToolError(f"--docs needs every row, and there is {paths.NO_WORKSPACE}")
    sweeps.read(options.runs)
    if options.fresh:
        shutil.rmtree(sweeps.RUNS, ignore_errors=True)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    sources = Sources(options.jobs, options.rsa_keys, options.runs)
    wanted = {each for name in options.only or TABLES for each in TABLES.get(name, [name])}
    texts, skipped = {}, 0
    for paper, tables in TABLES.items():
        for name in filter(wanted.__contains__, tables):
            print(f"\n{paper}: {name}\n", flush=True)
            try:
                texts[name] = tables[name](sources)
            except Skipped as reason:
                if options.docs:
                    raise ToolError(f"--docs needs every row: {reason}") from None
                texts[name], skipped = f"Skipped: {reason}.", skipped + 1
            print(texts[name], flush=True)

    _write(texts, options.docs)
    print(f"\n{REPORT} has the tables with their units, methods and reasons.")
    print(f"tables: {len(texts) - skipped} made, {skipped} skipped")


def _write(texts: Mapping[str, str], docs: bool) -> None:
    """The report is the index and the papers' pages in one."""
    pages = [INDEX.read_text()]
    for paper, tables in TABLES.items():
        own = {name: texts[name] for name in tables if name in texts}
        pages.append(splice(PAGES[paper].read_text(), own, "reproduce"))
        if docs:
            PAGES[paper].write_text(pages[-1])
    page = "\n".join(pages)
    # The pages' other tables were not made here, so the report must not pass them off as new.
    others = {name: "Not asked for in this run." for name in MAKERS if name not in texts}
    if paths.zephyr_base() is None:
        note = f"Rows of `pqclean`, mbedTLS and the virtual Pico are skipped: {paths.NO_WORKSPACE}."
        page = page.replace("\n\n", f"\n\n**{note}**\n\n", 1)
        print(f"\n{note}")
    REPORT.write_text(splice(page, others, "reproduce"))


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _reproduce(_parse(arguments))
    except (ToolError, Refused, Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted: the finished counts are kept, so run it again", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
