"""`pqmqtt firmware`, and what `pqmqtt update` makes of a file."""

import random
import re
import shutil
import stat

import pytest

from pqmqtt._firmware import images, keys
from pqmqtt._protocol import update
from pqmqtt._protocol.update import Fault, Version
from tests.support import images as samples
from tools.support.paths import ROOT


@pytest.fixture
def folder(cli, tmp_path):
    cli("firmware", "keygen", made := tmp_path / "keys")
    return made


@pytest.fixture
def sign(cli, folder, tmp_path):
    (code := tmp_path / "zephyr.bin").write_bytes(samples.code(5000))
    options = ["--keys", folder, "--board", "b", "--version", "1.2.3"]
    return ["firmware", "sign", code, *options, "--output", tmp_path / "signed.bin"]


def test_a_signed_image_passes_ours_and_imgtools_check(cli, folder, sign):
    from imgtool import image
    from imgtool import keys as their_keys

    cli(*sign)
    assert "version 1.2.3, for b" in cli("firmware", "verify", sign[-1], "--keys", folder)
    verdict, version, *_ = image.Image.verify(sign[-1], their_keys.load(folder / "ecdsa.key"))
    assert (verdict, version) == (image.VerifyResult.OK, (1, 2, 3, 0))
    assert cli("firmware", "fingerprint", folder).startswith("ML-DSA-65 ")


def test_private_keys_are_private_and_are_never_replaced(cli, folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*.key")] == [0o600] * 2
    assert "name another folder" in cli.fails("firmware", "keygen", folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_signing_needs_both_private_keys_and_their_own_public_ones(cli, folder, sign, tmp_path):
    cli("firmware", "keygen", other := tmp_path / "other")
    shutil.copy(other / "mldsa.key", folder)
    assert "not those of its .pub files" in cli.fails(*sign)
    (folder / "mldsa.key").unlink()
    assert "mldsa.key" in cli.fails(*sign, "--if-possible")
    (folder / "ecdsa.key").unlink()
    assert "not signed" in cli(*sign, "--if-possible")
    assert not sign[-1].exists()


def test_no_input_is_overwritten_or_signed_twice(cli, folder, sign):
    for output in (sign[2], folder / "ecdsa.key"):
        assert "name another" in cli.fails(*sign[:-1], output, status=2)
    cli(*sign)
    assert "no room" in cli.fails(*sign[:2], sign[-1], *sign[3:])


def test_each_bad_image_is_refused_with_its_cause(cli, folder, site, provision, tmp_path):
    provision("a")
    for name, (image, fault) in samples.bad(tmp_path, keys.read_private(folder), "2.0.0").items():
        (path := tmp_path / "bad.bin").write_bytes(image)
        assert update.cause(fault) in cli.fails("firmware", "verify", path, "--keys", folder), name
        if fault is not Fault.OTHER_KEYS:
            assert update.cause(fault) in cli.fails("update", "a", "--site", site, "--image", path)


def test_no_changed_or_cut_image_passes():
    private, rng = samples.new_keys(), random.Random(1)
    good = samples.signed(private, "1.0.0", body=samples.code(40))
    end = samples.protected_end(good)
    for at in [*range(32), *range(552, 570), *rng.sample(range(end), 200)]:
        for bad in (samples.flipped(good, at), good[:at]):
            with pytest.raises(images.Refused):
                images.check(bad, private.public)
    assert images.check(good + b"\xff" * 99).size == len(good)


@pytest.mark.parametrize(
    ("text", "version"),
    [("1", "1.0.0"), ("v1.2", "1.2.0"), ("255.255.65535+7", "255.255.65535")]
    + [(text, "None") for text in ("", "256.0.0", "1.256.0", "1.2.65536", "1.2.3.4", "1,2")],
)
def test_versions(text, version):
    assert str(Version.parse(text)) == version


def test_c_and_python_give_the_same_causes():
    folder = ROOT / "modules/pqmqtt"
    numbers = dict(
        re.findall(r"FAULT_(\w+) = (\d+)", (folder / "include/pqmqtt/update.h").read_text())
    )
    texts = dict(
        re.findall(r'FAULT_(\w+)\] = "(.*)"', (folder / "src/update/faults.c").read_text())
    )
    del numbers["NONE"]
    assert {name: (int(number), texts[name]) for name, number in numbers.items()} == {
        fault.name: (fault, update.cause(fault)) for fault in Fault
    }
