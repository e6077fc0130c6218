"""Runs a folder of known-answer vectors through every build of the crypto module."""

import argparse
import hashlib
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.emulators.avr.build import AvrBuild, only_for
from tools.emulators.avr.simulator import Simulator
from tools.emulators.avr.streamed import Streamed
from tools.emulators.cycles import MLDSA, MLKEM, Build, Crypto, Refused, load
from tools.emulators.cycles.pair import SIGN_DUAL, with_second_core
from tools.support import paths
from tools.support.paths import ToolError

BUILDS = (
    Build(cpu="host"),
    with_second_core(Build()),
    Build(assembly=False),
    Build(cpu="cortex-m4"),
    Build(cpu="cortex-m33"),
    Build(cpu="rv32"),
    Build(cpu="host", backend="pqclean"),
    Build(backend="pqclean", optimisation="-O3"),
)
# ML-DSA is the same C in both, and would take far longer on the portable Keccak.
AVR_BUILDS = (AvrBuild(), only_for(*MLKEM, assembly=False))
# The other sets have caches of over 32,767 bytes, the largest object that avr-gcc allows.
AVR_CACHES = ("ML-DSA-44",)

# The hex fields of each file's cases. "valid" is a Boolean, and "kind" is "ek" or "dk".
FIELDS = {
    "ml-kem-keygen": ("d", "z", "ek", "dk"),
    "ml-kem-encaps": ("ek", "m", "c", "k"),
    "ml-kem-decaps": ("dk", "c", "k"),
    "ml-kem-keycheck": ("key", "kind", "valid"),
    "ml-dsa-keygen": ("seed", "pk", "sk"),
    "ml-dsa-sign": ("sk", "message", "context", "rnd", "signature"),
    "ml-dsa-verify": ("pk", "message", "context", "signature", "valid"),
}


@dataclass(frozen=True)
class Case:
    file: str
    scheme: str
    id: str
    fields: Mapping[str, Any]

    def __str__(self) -> str:
        return f"{self.file}.json {self.scheme} tcId {self.id}"


def _field(name: str, value: object) -> object:
    if name == "valid":
        if not isinstance(value, bool):
            raise ValueError('"valid" must be true or false')
    elif name == "kind":
        if value not in ("ek", "dk"):
            raise ValueError('"kind" must be "ek" or "dk"')
    else:
        try:
            return bytes.fromhex(value)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            raise ValueError(f'"{name}" must be a string of hex byte pairs') from None
    return value


def _case(file: str, entry: object) -> Case:
    if not isinstance(entry, dict):
        raise ValueError("it must be an object")
    if missing := [name for name in ("set", "tcId", *FIELDS[file]) if name not in entry]:
        raise ValueError(f'it needs the field "{missing[0]}"')
    schemes = list(MLKEM if file.startswith("ml-kem") else MLDSA)
    if entry["set"] not in schemes:
        raise ValueError(f'"set" must be one of {", ".join(schemes)}')
    fields = {name: _field(name, entry[name]) for name in FIELDS[file]}
    return Case(file, entry["set"], json.dumps(entry["tcId"]), fields)


def _read_file(path: Path) -> Iterator[Case]:
    try:
        # Given bytes, json detects UTF-16 and byte-order marks.
        entries = json.loads(path.read_bytes())
    except OSError as error:
        raise ToolError(f"cannot read {path} ({error.strerror}): make it a readable file") from None
    except (ValueError, RecursionError) as error:
        raise ToolError(f"{path} is not JSON ({error}): restore the file") from None
    if not isinstance(entries, list):
        raise ToolError(f"{path} is not a JSON list of cases: see docs/design/cryptography.md")
    for number, entry in enumerate(entries, 1):
        try:
            yield _case(path.stem, entry)
        except ValueError as error:
            raise ToolError(
                f"{path}, case {number}: {error} (see docs/design/cryptography.md)"
            ) from None


def read(folder: Path) -> list[Case]:
    """The cases of every file that the folder has."""
    if not folder.is_dir():
        raise ToolError(f"{folder} is not a folder: set VECTORS to the folder of vectors")
    files = [folder / f"{name}.json" for name in FIELDS]
    cases = [case for path in files if path.exists() for case in _read_file(path)]
    if not cases:
        raise ToolError(f"{folder} has no cases in files such as {files[0].name}: check VECTORS")
    return cases


def start(build: Build) -> Crypto:
    return Crypto(Simulator(build.link())) if isinstance(build, AvrBuild) else load(build)


def applies(build: Build, case: Case) -> bool:
    return case.scheme in MLKEM or build != AVR_BUILDS[1]


def _lacks_cache(crypto: Crypto, case: Case) -> bool:
    on_avr = isinstance(crypto.target, Simulator)
    return (
        on_avr and case.file in ("ml-dsa-sign", "ml-dsa-verify") and case.scheme not in AVR_CACHES
    )


def _streamed_answers(streamed: Streamed, case: Case) -> Iterator[tuple[str, object]]:
    """A decapsulation case has no seed, so it cannot be streamed."""
    scheme, fields = case.scheme, case.fields
    if case.file == "ml-kem-keygen":
        ek, ek_hash = streamed.keygen(scheme, fields["d"] + fields["z"])
        yield "ek", ek if ek_hash == hashlib.sha3_256(ek).digest() else None
    elif case.file == "ml-kem-encaps":
        ek_hash = streamed.check_ek(scheme, fields["ek"])
        outputs = streamed.encaps(scheme, fields["ek"], ek_hash, fields["m"])
        yield from zip(("c", "k"), outputs, strict=True)


def _answers(crypto: Crypto, backend: str, case: Case) -> Iterator[tuple[str, object]]:
    """What the module computes for a case, each beside the name of the field that expects it."""
    scheme = case.scheme
    get: Callable[[str], Any] = case.fields.__getitem__
    cached = backend == "tuned" and not _lacks_cache(crypto, case)

    def sized(name: str, size: int) -> bytes:
        """The API takes no length for these, and would read past a short one."""
        if len(get(name)) != size:
            raise ToolError(f'"{name}" has {len(get(name))} bytes, and must have {size}')
        return bytes(get(name))

    match case.file:
        case "ml-kem-keygen":
            keys = crypto.mlkem_keygen(scheme, sized("d", 32) + sized("z", 32))
            yield from zip(("ek", "dk"), keys, strict=True)
        case "ml-kem-encaps":
            outputs = crypto.mlkem_encaps(scheme, sized("ek", MLKEM[scheme].ek), sized("m", 32))
            yield from zip(("c", "k"), outputs, strict=True)
        case "ml-kem-decaps":
            dk, ct = sized("dk", MLKEM[scheme].dk), sized("c", MLKEM[scheme].ct)
            yield "k", crypto.mlkem_decaps(scheme, dk, ct)
            if cached:
                with crypto.target.scope():
                    cache = crypto.mlkem_cache_init(scheme, dk)
                    yield "k", crypto.mlkem_decaps_cached(scheme, cache, ct)
        case "ml-kem-keycheck":
            check_key = crypto.mlkem_check_ek if get("kind") == "ek" else crypto.mlkem_check_dk
            yield "valid", check_key(scheme, get("key"))
        case "ml-dsa-keygen":
            yield from zip(
                ("pk", "sk"), crypto.mldsa_keygen(scheme, sized("seed", 32)), strict=True
            )
        case "ml-dsa-verify":
            signed = get("message"), get("context"), get("signature")
            yield "valid", crypto.mldsa_verify(scheme, sized("pk", MLDSA[scheme].pk), *signed)
            if cached:
                with crypto.target.scope():
                    cache = crypto.mldsa_verify_cache_init(scheme, get("pk"))
                    yield "valid", crypto.mldsa_verify_cached(scheme, cache, *signed)
        case "ml-dsa-sign":
            sk = sized("sk", MLDSA[scheme].sk)
            inputs = get("message"), get("context"), sized("rnd", 32)
            yield "signature", crypto.mldsa_sign(scheme, sk, *inputs)
            if cached:
                with crypto.target.scope():
                    cache = crypto.mldsa_cache_init(scheme, sk)
                    yield "signature", crypto.mldsa_sign_cached(scheme, cache, *inputs)[0]
                    if crypto.target.has(SIGN_DUAL):
                        yield "signature", crypto.mldsa_sign_dual(scheme, cache, *inputs)[0]
    if isinstance(crypto.target, Simulator):
        yield from _streamed_answers(Streamed(crypto.target), case)


def failure(crypto: Crypto, backend: str, case: Case) -> str | None:
    """Why a case fails, or None if it passes."""
    try:
        answers = _answers(crypto, backend, case)
        wrong = [name for name, answer in answers if answer != case.fields[name]]
    except (ToolError, Refused) as error:
        return str(error)
    return f'"{wrong[0]}" differs' if wrong else None


def run(folder: Path, builds: Sequence[Build]) -> int:
    """Prints a line for each build and each failure, and returns the exit status."""
    every_case = read(folder)
    passed = failed = skipped = 0
    for name in FIELDS:
        if not any(case.file == name for case in every_case):
            print(f"{name}.json: skipped: the file is absent or has no cases")
            skipped += 1
    for path in sorted(folder.glob("*.[jJ][sS][oO][nN]")):
        if path.name not in [f"{name}.json" for name in FIELDS]:
            print(
                f"{path.name!r}: skipped: docs/design/cryptography.md lists the names that are read"
            )
            skipped += 1
    for build in builds:
        cases = [case for case in every_case if applies(build, case)]
        if obstacle := build.obstacle():
            print(f"{build.name}: {len(cases)} skipped: {obstacle}")
            skipped += len(cases)
            continue
        try:
            crypto = start(build)
        except ToolError as error:
            print(f"{build.name}: {len(cases)} failed: {error}")
            failed += len(cases)
            continue
        failures = [
            f"{case}: {why}" for case in cases if (why := failure(crypto, build.backend, case))
        ]
        for line in failures:
            print(f"FAILED {build.name} {line}")
        print(f"{build.name}: {len(cases) - len(failures)} of {len(cases)} right", flush=True)
        if uncached := sum(_lacks_cache(crypto, case) for case in cases):
            print(f"{build.name}: {uncached} uses of a cache skipped: it is too large")
            skipped += uncached
        passed += len(cases) - len(failures)
        failed += len(failures)
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 0 if passed and not failed else 1


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.kat", description=__doc__)
    parser.add_argument("folder", nargs="?", help="the vectors; see docs/design/cryptography.md")
    parser.add_argument("--only", default="", metavar="TEXT", help="builds whose name has TEXT")
    options = parser.parse_args(arguments)
    known = (*BUILDS, *AVR_BUILDS)
    builds = [build for build in known if options.only in build.name]
    if not builds:
        parser.error(f"no such build: choose from {', '.join(build.name for build in known)}")
    try:
        folder = Path(options.folder).expanduser() if options.folder else paths.vectors()
        if folder is None:
            raise ToolError(paths.NO_VECTORS)
        return run(folder, builds)
    except ToolError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
