"""ML-KEM on bad keys, forged ciphertexts and missing parameter sets, and its use of the stack."""

import hashlib
import random
from pathlib import Path

import pytest
from kyber_py.ml_kem import ML_KEM_768

from tools.emulators.cycles import MLDSA, MLKEM, Build, Refused, Secret, leaks, load
from tools.emulators.cycles.workload import secret_dk

Q = 3329
SEED = bytes(range(64))
M = bytes(range(32))
DEEPER = Path(__file__).with_name("deeper.S")


@pytest.fixture(scope="module", params=["tuned", "pqclean"])
def backend(request):
    if request.param == "pqclean":
        request.getfixturevalue("pqclean")
    return request.param


@pytest.fixture(scope="module")
def crypto(backend):
    return load(Build(cpu="host", backend=backend))


def with_coefficient(key, index, value):
    number = int.from_bytes(key, "little") & ~(0xFFF << 12 * index) | value << 12 * index
    return number.to_bytes(len(key), "little")


def error_of(crypto, function, *arguments):
    return crypto.target.errors.get(-crypto.target.call(f"pqc_mlkem_{function}", *arguments))


@pytest.mark.parametrize("scheme", MLKEM)
def test_every_coefficient_of_ek_is_checked(crypto, scheme):
    ek, _ = crypto.mlkem_keygen(scheme, SEED)
    for index in range(256 * MLKEM[scheme].id):
        assert crypto.mlkem_check_ek(scheme, with_coefficient(ek, index, Q - 1))
        assert not crypto.mlkem_check_ek(scheme, with_coefficient(ek, index, Q))
    assert crypto.mlkem_check_ek(scheme, ek[:-32] + b"\xff" * 32)


@pytest.mark.parametrize("scheme", MLKEM)
def test_a_key_of_another_length_fails(crypto, scheme):
    ek, dk = crypto.mlkem_keygen(scheme, SEED)
    for check, key in (crypto.mlkem_check_ek, ek), (crypto.mlkem_check_dk, dk):
        assert check(scheme, key)
        assert not any(check(scheme, other) for other in (b"", key[:-1], key + b"\0"))


@pytest.mark.parametrize("scheme", MLKEM)
def test_a_bad_key_is_refused_and_nothing_is_written(crypto, scheme):
    sizes = MLKEM[scheme]
    ek, dk = crypto.mlkem_keygen(scheme, SEED)
    ct, secret = bytearray(sizes.ct), bytearray(32)
    bad_ek = with_coefficient(ek, 256 * sizes.id - 1, 4095)
    assert error_of(crypto, "encaps", sizes.id, ct, secret, bad_ek, M) == "EINVAL"
    for at in (384 * sizes.id, -65, -64, -33):
        bad_dk = bytearray(dk)
        bad_dk[at] ^= 1
        assert error_of(crypto, "decaps", sizes.id, secret, ct, bad_dk) == "EINVAL"
    assert not any(ct + secret)


@pytest.mark.parametrize("scheme", MLKEM)
def test_a_change_to_any_byte_of_a_ciphertext_is_rejected_implicitly(crypto, scheme):
    ek, dk = crypto.mlkem_keygen(scheme, SEED)
    ct, _ = crypto.mlkem_encaps(scheme, ek, M)
    changed = [ct[:at] + bytes([ct[at] ^ 1 << at % 8]) + ct[at + 1 :] for at in range(len(ct))]
    for forged in [bytes(len(ct)), b"\xff" * len(ct), *changed]:
        expected = hashlib.shake_256(dk[-32:] + forged).digest(32)
        assert crypto.mlkem_decaps(scheme, dk, forged) == expected


def test_extreme_keys_agree_with_kyber_py(crypto):
    for value in (0, Q - 1):
        ek = sum(value << 12 * index for index in range(768)).to_bytes(1152, "little") + M
        ct, secret = crypto.mlkem_encaps("ML-KEM-768", ek, M)
        assert (secret, ct) == ML_KEM_768._encaps_internal(ek, M)


def test_coefficients_of_dk_count_modulo_q(crypto):
    """FIPS 203 does not check them, and ByteDecode reduces them."""
    ek, dk = crypto.mlkem_keygen("ML-KEM-768", SEED)
    ct, secret = crypto.mlkem_encaps("ML-KEM-768", ek, M)
    raised = dk
    for index in range(768):
        value = int.from_bytes(dk, "little") >> 12 * index & 0xFFF
        if value + Q < 4096:
            raised = with_coefficient(raised, index, value + Q)
    assert raised != dk
    assert crypto.mlkem_decaps("ML-KEM-768", raised, ct) == secret


@pytest.mark.parametrize("unknown", [0, 1, 5, 0x44])
def test_an_unknown_set_is_refused(crypto, unknown):
    for function in ("keygen", "encaps", "decaps", "check_ek", "check_dk"):
        assert error_of(crypto, function, unknown, None, None, None, None) == "ENOTSUP"


@pytest.mark.parametrize("scheme", MLKEM)
def test_a_build_with_one_set_runs_it_and_refuses_the_others(scheme):
    others = [name for name in [*MLKEM, *MLDSA] if name != scheme]
    switches = [f"PQC_WITH_{name.replace('-', '', 1).replace('-', '_')}=0" for name in others]
    alone, whole = load(Build(defines=tuple(switches))), load(Build(cpu="host"))
    ek, dk = alone.mlkem_keygen(scheme, SEED)
    ct, secret = alone.mlkem_encaps(scheme, ek, M)
    assert (ek, dk) == whole.mlkem_keygen(scheme, SEED)
    assert (ct, secret) == whole.mlkem_encaps(scheme, ek, M)
    assert alone.mlkem_decaps(scheme, dk, ct) == secret
    for other in set(MLKEM) - {scheme}:
        with pytest.raises(Refused, match="ENOTSUP"):
            alone.mlkem_keygen(other, SEED)


def test_pqclean_has_no_cache_or_pool(pqclean):
    target = load(Build(cpu="host", backend="pqclean")).target
    for function in ("cache_init", "sign_cached", "pool_init", "pool_add", "sign_online"):
        assert target.errors[-target.call(f"pqc_mldsa_{function}", 0x44, *[None] * 6)] == "ENOTSUP"


@pytest.mark.parametrize("level", leaks.LEVELS)
def test_the_wipe_is_deep_enough_at_every_alignment_of_the_stack(level):
    """The permutation aligns its frame, so its depth varies with the caller's."""
    build = Build(optimisation=level, defines=leaks.build(level).defines, sources=(DEEPER,))
    machine = leaks.Watched(build.link())
    sizes = MLKEM["ML-KEM-1024"]
    ek, dk = load(Build(cpu="host")).mlkem_keygen("ML-KEM-1024", SEED)
    ct = random.Random(0).randbytes(sizes.ct)
    calls = {
        "keygen": (bytearray(sizes.ek), bytearray(sizes.dk), Secret(SEED), None),
        "encaps": (bytearray(sizes.ct), bytearray(32), ek, Secret(M)),
        "decaps": (bytearray(32), ct, secret_dk("ML-KEM-1024", dk), None),
    }
    for name, arguments in calls.items():
        function = machine.image.symbols[f"pqc_mlkem_{name}"].address | 1
        for depth in range(0, 32, 8):
            assert machine.call("call_deeper", sizes.id, *arguments, function, depth) == 0
    assert machine.findings() == []
