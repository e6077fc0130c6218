"""The module on the AVR, where int has 16 bits, and the tools that check it there."""

import hashlib
import random
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from dilithium_py.ml_dsa import ML_DSA_44

from tools import kat
from tools.bench.avr import bench, reductions
from tools.emulators.avr import leaks, toolchain
from tools.emulators.avr.build import AvrBuild, only_for
from tools.emulators.avr.simulator import Cost, Simulator
from tools.emulators.avr.streamed import ON_HOST
from tools.emulators.avr.workload import operations
from tools.emulators.cycles import MLKEM, Fault, Refused
from tools.support.mosquitto import find_tool

SMALLEST = "ML-KEM-512"
PLANTED = replace(
    only_for(SMALLEST),
    sources=(Path(__file__).with_name("planted_avr.S"),),
    link_flags=("-Wl,--wrap=pqc_wipe_stack",),
)
needs_avr = pytest.mark.skipif(bool(toolchain.obstacle()), reason=str(toolchain.obstacle()))


@pytest.mark.parametrize(
    ("build", "scheme", "count"),
    [
        *((AvrBuild(), scheme, 2) for scheme in MLKEM),
        (replace(only_for(SMALLEST), optimisation=leaks.LEVELS[-1]), SMALLEST, 2),
        (kat.AVR_BUILDS[1], SMALLEST, 1),
    ],
)
def test_ml_kem_agrees_with_the_host(start, build, scheme, count):
    avr, host = start(build).target, start(ON_HOST).target
    for index in range(count):
        ours, theirs = (operations(each, host, scheme, index, index == 1) for each in (avr, host))
        for name, call in ours.items():
            assert call() == theirs[name](), name


def test_ml_dsa_agrees_with_dilithium_py(start):
    crypto, scheme = start(AvrBuild()), "ML-DSA-44"
    pk, sk = crypto.mldsa_keygen(scheme, bytes(32))
    assert (pk, sk) == ML_DSA_44.key_derive(bytes(32))
    cache = crypto.mldsa_cache_init(scheme, sk)
    signature, _ = crypto.mldsa_sign_cached(scheme, cache, b"reading", b"up", bytes(32))
    assert signature == ML_DSA_44.sign(sk, b"reading", b"up", deterministic=True)
    assert crypto.mldsa_verify(scheme, pk, b"reading", b"up", signature)
    assert not crypto.mldsa_verify(scheme, pk, b"reading", b"down", signature)

    pool = crypto.mldsa_pool_init(scheme, 2)
    for number in range(2):
        crypto.mldsa_pool_add(scheme, pool, cache, bytes([number]) * 32)
    signature, _ = crypto.mldsa_sign_online(scheme, cache, pool, b"reading", b"up", bytes(32))
    assert ML_DSA_44.verify(pk, b"reading", signature, b"up")


def test_a_sample_of_nists_vectors(start, vectors):
    """One for each file and set, but for ML-DSA's signing, which takes seconds."""
    crypto = start(AvrBuild())
    sample = {(case.file, case.scheme): case for case in kat.read(vectors)}
    quick = [case for case in sample.values() if case.file != "ml-dsa-sign"]
    assert [kat.failure(crypto, "tuned", case) for case in quick] == [None] * len(quick)


def test_the_portable_sha3_across_a_block(start):
    message, digest = bytes(range(75)), bytearray(64)
    start(kat.AVR_BUILDS[1]).target.call("pqc_sha3_512", digest, message, len(message))
    assert digest == hashlib.sha3_512(message).digest()


def test_errors_have_numbers_of_their_own(start):
    crypto = start(only_for(SMALLEST))
    with pytest.raises(Refused, match="EINVAL"):
        crypto.mlkem_encaps(SMALLEST, b"\xff" * 800, bytes(32))
    with pytest.raises(Refused, match="ENOTSUP"):
        crypto.mlkem_keygen("ML-KEM-768", bytes(64))


@needs_avr
@pytest.mark.parametrize("level", leaks.LEVELS)
def test_no_secret_leaks_or_stays(level):
    simulator = leaks.watched(replace(only_for(SMALLEST), optimisation=level))
    assert list(leaks.findings(simulator, SMALLEST, 2)) == []


@needs_avr
@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("skip", "a branch depends on a secret: planted_skip"),
        ("ram_index", "an address depends on a secret: planted_ram_index"),
        ("flash_index", "an address depends on a secret: planted_flash_index"),
        ("residue", "a secret stays on the stack, 3 bytes deep"),
    ],
)
def test_a_planted_leak_is_found(fault, finding):
    simulator = Simulator(PLANTED.link())
    calls = [partial(simulator.call, f"planted_{fault}", secret) for secret in (0, 1)]
    assert leaks.compare(simulator, calls).startswith(finding)
    assert leaks.compare(simulator, calls[:1] * 2) is None


@needs_avr
def test_a_shallow_wipe_is_found_in_every_operation():
    found = list(leaks.findings(leaks.watched(PLANTED), SMALLEST, 2))
    assert ["stays on the stack" in line for line in found] == [True] * 6


@needs_avr
def test_the_simulator_counts_and_guards_a_call():
    simulator = Simulator(PLANTED.link())
    simulator.call("known_cost")
    assert simulator.cost == Cost(cycles=20, stack=5)
    with pytest.raises(Fault, match="changed a register"):
        simulator.call("planted_clobber", 255)


@needs_avr
@pytest.mark.parametrize("reduction", reductions.REDUCTIONS, ids=lambda each: each.symbol)
def test_a_reduction_keeps_its_promise(reduction):
    simulator, inputs = reductions.start(), reduction.inputs
    for value in (inputs[0], inputs[-1], 0, *random.Random(0).choices(inputs, k=3000)):
        result = reductions.apply(simulator, reduction, value)
        assert (result * reduction.divisor - value) % reductions.Q == 0
        assert result in reduction.outputs


def test_a_target_can_be_missed():
    row = {"scheme": SMALLEST, "operation": "keygen", "max": 5_289_999, "stack": 2220}
    assert [met for met, _ in bench.verdicts([row])] == [True, True]
    worse = {**row, "max": 5_290_000, "stack": 2221}
    assert [met for met, _ in bench.verdicts([worse])] == [False, False]


@needs_avr
def test_without_a_broker_the_rest_of_the_table_is_made(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(bench, "find_tool", lambda name: find_tool(f"no-{name}"))
    monkeypatch.setattr(bench, "MLKEM", [SMALLEST])
    monkeypatch.setattr(bench, "CSV", tmp_path / "avr.csv")
    monkeypatch.setattr(bench, "PAGE", tmp_path / "untouched.md")
    monkeypatch.setattr(bench, "RUNS", 1)
    assert bench.main([]) == 0
    assert "skipped the handshake and its target: no-mosquitto is not" in capsys.readouterr().out
    assert "stream-decaps" in bench.CSV.read_text()
    assert bench.main(["--docs"]) == 1
    assert "--docs needs every row" in capsys.readouterr().err
    assert not bench.PAGE.exists()


def test_a_missing_toolchain_names_what_to_install(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(toolchain, "COMPILER", ("no-avr-gcc",))
    case = '[{"set": "ML-KEM-512", "tcId": 1, "kind": "ek", "key": "00", "valid": false}]'
    (tmp_path / "ml-kem-keycheck.json").write_text(case)
    assert kat.run(tmp_path, [AvrBuild(), ON_HOST]) == 0
    assert "1 skipped: no-avr-gcc is not installed: install gcc-avr" in capsys.readouterr().out
    assert bench.main([]) == 1
    assert "install gcc-avr" in capsys.readouterr().err
