"""Builds the fuzzers and the oracle, with or without a planted flaw, and runs them."""

import functools
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.system.fuzz.recipes import SEEDS
from tools.support import hostbuild, paths

SOAK = os.environ.get("SOAK") == "1"
SEED = int(os.environ.get("SEED", "1"))
SHORT_RUNS = 20_000
LONG_RUNS = 10_000_000
# Hypothesis takes milliseconds for an example, where the others take microseconds.
EXAMPLES = 5000 if SOAK else 200
CORE = paths.ROOT / "modules" / "pqmqtt"
FOLDER = paths.BUILD / "fuzz"

# Recipes are short, so a small quarantine still covers many runs.
ENVIRONMENT = {
    "ASAN_OPTIONS": "quarantine_size_mb=1:malloc_context_size=0:detect_leaks=0",
    "LLVM_PROFILE_FILE": os.devnull,
}


@functools.cache
def _configure():
    options = ["-DCMAKE_C_COMPILER=clang", "-DCMAKE_C_FLAGS=-O2 -gline-tables-only"]
    options += ["-DPQMQTT_TESTS=ON", "-DPQMQTT_FUZZ=ON"]
    hostbuild.run(["cmake", "-S", paths.ROOT, "-B", FOLDER, "-GNinja", *options])


def build(program):
    with hostbuild.locked(FOLDER):
        _configure()
        hostbuild.run(["cmake", "--build", FOLDER, "--target", program])
    return FOLDER / "bin" / program


def build_flawed(program, source, guard, replacement):
    """Builds HARNESS-FLAW from a copy of one source file, in which a guard is replaced."""
    text = (CORE / source).read_text()
    assert text.count(guard) == 1, f"{source} has changed: plant {program} anew"
    text = text.replace(guard, replacement)
    copy = FOLDER / "planted" / program / Path(source).name
    with hostbuild.locked(FOLDER):
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            _configure.cache_clear()
        if not copy.exists() or copy.read_text() != text:
            copy.write_text(text)
    return build(program)


@dataclass
class Outcome:
    program: Path
    folder: Path
    failed: bool
    log: str

    @property
    def runs(self):
        return int(re.search(r"stat::number_of_executed_units: (\d+)", self.log)[1])

    @property
    def corpus(self):
        return [path.read_bytes() for path in sorted((self.folder / "corpus").iterdir())]

    def regions_missed(self):
        """For each function of the core, the lines with code that this run never reached."""
        profdata, cov = (
            hostbuild.run(["clang", f"-print-prog-name={tool}"]).strip()
            for tool in ("llvm-profdata", "llvm-cov")
        )
        merged = self.folder / "profile"
        hostbuild.run([profdata, "merge", self.folder / "profile.raw", "-o", merged])
        export = [cov, "export", "-skip-expansions", f"-instr-profile={merged}", self.program]
        report = json.loads(subprocess.run(export, capture_output=True, check=True).stdout)
        return {
            function["name"].rpartition(":")[2]: sorted(
                # A region is its start, its end, its count, its file, a macro's file and its kind.
                {line for line, _, _, _, *rest in function["regions"] if rest == [0, 0, 0, 0]}
            )
            for function in report["data"][0]["functions"]
        }


def fuzz(program, target, runs):
    """Starts from the target's seeds alone. A failing input is left in the outcome's folder."""
    folder = FOLDER / "runs" / f"{program.name}-{runs}"
    with hostbuild.locked(folder):
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "corpus").mkdir(parents=True)
        for number, seed in enumerate(SEEDS[target]()):
            (folder / "corpus" / f"seed-{number:03}").write_bytes(seed)
        options = [f"-runs={runs}", f"-seed={SEED}", "-max_len=256", "-len_control=0"]
        options += ["-reload=0", "-timeout=120", "-print_final_stats=1", "-verbosity=0"]
        # Favouring quick inputs makes a run depend on the clock, so only the long form does.
        options += [f"-entropic_scale_per_exec_time={int(runs >= LONG_RUNS)}"]
        done = subprocess.run(
            [program, *options, f"-artifact_prefix={folder}/", folder / "corpus"],
            env=os.environ | ENVIRONMENT | {"LLVM_PROFILE_FILE": str(folder / "profile.raw")},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    return Outcome(program, folder, done.returncode != 0, done.stderr)


@functools.cache
def fuzz_once(target):
    """A target's short or long run, which the parity tests share for its corpus."""
    return fuzz(build(f"fuzz_{target}"), target, LONG_RUNS if SOAK else SHORT_RUNS)


def sharing(target, parameter):
    """A test's parameter that keeps it in the process which has that target's run."""
    return pytest.param(parameter, marks=pytest.mark.xdist_group(target))
