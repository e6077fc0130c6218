"""A device whose image has no seeds makes its own keys."""

import errno
import hashlib
import zlib
from itertools import count

import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from tests.support.device import read_image, tlv
from tests.support.harness import PowerCut
from tests.system.golden.make import hkdf


def without_seeds(device):
    fields = read_image(device.image)
    fields |= {0x0A: fields[0x0A][:3], 0x0B: fields[0x0B][:1]}
    image = b"PQMP" + tlv(1, b"".join(tlv(*field) for field in fields.items()))
    device.image = image + zlib.crc32(image).to_bytes(4)
    return device


def identity(pair):
    """The hash of the device's ML-KEM key, as message 1 gives it."""
    assert pair.device.boot() == 0
    pair.device.link(True)
    (hello,) = pair.device.pump()
    head, sealed = hello.payload[:-50], hello.payload[-50:]
    key = next(key for key in pair.site.kem_keys() if key.public.digest[:4] == head[7:11])
    th1 = hashlib.shake_256(b"pqmqtt/1/handshake" + key.public.digest + head).digest(32)
    cipher = ChaCha20Poly1305(hkdf(th1, key.decapsulate(head[-1088:]), b"pqmqtt/1/identity", 32))
    return cipher.decrypt(bytes(12), sealed, None)[2:]


def test_keys_are_made_once_wherever_the_power_fails_and_differ_each_time(make_pair):
    pair = make_pair(managed=True)
    blank, made = without_seeds(pair.device).read_flash(), []
    for operations in count():
        pair.device.write_flash(blank)
        try:
            pair.device.boot(cut_after=operations)
            break
        except PowerCut:
            made.append(identity(pair))
            assert identity(pair) == made[-1]
    assert len(set(made)) == len(made) > 4


@pytest.mark.parametrize(
    ("managed", "noise", "error"), [(False, "seeded", errno.ENOSYS), (True, "stuck", errno.ENODATA)]
)
def test_it_needs_management_and_good_noise(make_pair, managed, noise, error):
    device = make_pair(managed=managed).device
    assert device.boot() == 0
    without_seeds(device).set_noise(noise)
    assert device.boot() == -error
