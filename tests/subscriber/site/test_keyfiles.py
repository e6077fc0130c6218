import base64
import textwrap

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec, mldsa, mlkem
from hypothesis import given, settings
from hypothesis import strategies as st

from pqmqtt._errors import Error
from pqmqtt._protocol.crypto import KEM_SETS, ML_DSA_44, ML_KEM_768, SIGNATURE_SETS
from pqmqtt._site import keyfiles


def public(key, encoding=forms.Encoding.PEM):
    return key.public_key().public_bytes(encoding, forms.PublicFormat.SubjectPublicKeyInfo)


def private(key, encoding=forms.Encoding.PEM, encryption=None):
    return key.private_bytes(
        encoding, forms.PrivateFormat.PKCS8, encryption or forms.NoEncryption()
    )


SEED = bytes(range(32))
KEY = mldsa.MLDSA44PrivateKey.from_seed_bytes(SEED)
KEM = mlkem.MLKEM768PrivateKey.from_seed_bytes(bytes(64))
CURVE = ec.generate_private_key(ec.SECP256R1())
RAW, DER = KEY.public_key().public_bytes_raw(), public(KEY, forms.Encoding.DER)
PEM = public(KEY).decode()
WITH_NULL = bytes.fromhex("30820534 300d") + DER[6:17] + b"\x05\0" + DER[17:]

SAVED = {
    "pem": PEM,
    "crlf": PEM.replace("\n", "\r\n"),
    "cr": PEM.replace("\n", "\r"),
    "bom": PEM.encode("utf-8-sig"),
    "utf-16": PEM.encode("utf-16"),
    "utf-16-le": PEM.encode("utf-16-le"),
    "utf-16-be": PEM.encode("utf-16-be"),
    "indented": textwrap.indent(PEM, " \t"),
    "quoted": textwrap.indent(PEM, "> "),
    "one-line": PEM.replace("\n", " "),
    "json": '{"key": "' + PEM.replace("\n", "\\n") + '"}',
    "console": f"\x1b[1;32muart:~$ \x1b[mkeys\n{PEM}\n{public(KEM).decode()}uart:~$ ",
    "windows-1252": f"Clé publique\n{PEM}".encode("cp1252"),
    "twice": PEM + PEM,
    "der": DER,
    "raw": RAW,
    "base64": base64.encodebytes(DER),
    "hex": RAW.hex(),
    "hex-upper-wrapped": textwrap.fill(RAW.hex().upper(), 61) + "\r\n",
    "hex-spaced": RAW.hex(" ").encode("utf-16"),
    "hex-colons": "pub:\n" + textwrap.fill(RAW.hex(":"), 45),
    "hex-labelled": f"public key = {RAW.hex()}\n",
    "hex-c": ", ".join(f"0x{byte:02x}" for byte in RAW),
    "hex-der": DER.hex(),
}

REFUSED = {
    "empty": (" \n", "is empty"),
    "prose": ("no key here, sorry!", "no key that can be read"),
    "private-pem": (private(KEY), "private key"),
    "private-beside-public": (public(KEY) + private(KEY), "private key"),
    "private-der": (private(KEY, forms.Encoding.DER), "private key"),
    "private-seed": (SEED.hex(), "private key"),
    "private-expanded": (RAW + RAW[:1248], "private key"),
    "private-curve": (private(CURVE, forms.Encoding.DER), "private key"),
    "no-end": (PEM[:900], "cut"),
    "no-start": (PEM[900:], "cut"),
    "line-lost": (PEM[:92] + PEM[157:], "cut"),
    "der-cut-to-a-raw-length": (DER[: len(RAW)], "cut"),
    "raw-cut": (RAW[:-1], "1311 bytes"),
    "hex-cut": (RAW.hex()[:-1], "cut"),
    "kem": (public(KEM), "holds an ML-KEM-768 key, and an ML-DSA key is needed"),
    "null-der": (WITH_NULL, "ML-DSA-44 key whose algorithm has a NULL parameter"),
    "null-pem": (keyfiles._pem("PUBLIC KEY", WITH_NULL), "a NULL parameter"),
    "other-parameter": (WITH_NULL.replace(b"\x05\0", b"\x04\0", 1).hex(), "has a parameter"),
    "curve": (public(CURVE), "wrong algorithm"),
    "two": (public(KEY) + public(mldsa.MLDSA65PrivateKey.generate()), "2 different"),
}


def saved(folder, content):
    path = folder / "key"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("form", SAVED)
def test_a_key_loads_as_people_save_it(tmp_path, form):
    key = keyfiles.read_verifying_key(saved(tmp_path, SAVED[form]))
    assert (key.parameters, key.raw) == (ML_DSA_44, RAW)


@pytest.mark.parametrize("form", REFUSED)
def test_a_wrong_file_is_named_for_what_it_is(tmp_path, form):
    content, message = REFUSED[form]
    with pytest.raises(Error, match=message):
        keyfiles.read_verifying_key(saved(tmp_path, content))


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.sampled_from(sorted(SAVED)), st.integers(0, 5000), st.integers(1, 70))
def test_a_file_with_a_hole_gives_the_right_key_or_an_error(tmp_path_factory, form, at, size):
    folder = tmp_path_factory.getbasetemp()
    data = saved(folder, SAVED[form]).read_bytes()
    at %= len(data)
    try:
        key = keyfiles.read_verifying_key(saved(folder, data[:at] + data[at + size :]))
    except Error:
        return
    assert key.raw == RAW


def test_an_ml_kem_key_is_checked(tmp_path):
    with pytest.raises(Error, match="FIPS 203"):
        keyfiles.read_encapsulation_key(saved(tmp_path, "ff" * 1184))


@pytest.mark.parametrize("name", [*SIGNATURE_SETS, *KEM_SETS])
def test_the_published_examples_load_and_are_written_alike(vectors, name):
    path = vectors / "pem" / f"{name}.pub"
    read = keyfiles.read_encapsulation_key if name in KEM_SETS else keyfiles.read_verifying_key
    key = read(path)
    assert key.parameters.name == name
    assert keyfiles.public_pem(key).split() == path.read_bytes().split()


def test_private_keys_load_in_seed_form_only(tmp_path):
    assert keyfiles.read_seed(saved(tmp_path, private(KEY)), ML_DSA_44) == SEED
    expanded = bytes.fromhex("30820a18 020100 300b0609608648016503040311 04820a04 04820a00")
    with_null = bytes.fromhex("3036 020100 300d06096086480165030403110500 0422 8020") + SEED
    encrypted = private(KEY, encryption=forms.BestAvailableEncryption(b"secret"))
    for content, parameters, message in [
        (expanded + bytes(2560), ML_DSA_44, "not in seed form"),
        (with_null, ML_DSA_44, "a NULL parameter"),
        (encrypted, ML_DSA_44, "encrypted"),
        (private(KEY), ML_KEM_768, "no ML-KEM-768 private key"),
        (private(KEY)[:80], ML_DSA_44, "cut"),
    ]:
        with pytest.raises(Error, match=message):
            keyfiles.read_seed(saved(tmp_path, content), parameters)
