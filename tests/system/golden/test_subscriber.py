"""The subscriber against the golden files."""

import struct

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

from pqmqtt._protocol import body, crypto, frames, handshake
from pqmqtt._protocol.model import Enrolment, Mode, PeerError, Randomness
from tests.system.golden import make

CONVERSATIONS = {
    "mldsa44-mlkem768.txt": ("ML-DSA-44", "ML-KEM-768"),
    "mldsa65-mlkem512.txt": ("ML-DSA-65", "ML-KEM-512"),
    "mldsa87-mlkem1024-hybrid.txt": ("ML-DSA-87", "ML-KEM-1024"),
}


def test_the_files_are_what_their_generator_writes():
    assert {file.name: file.read_text() for file in make.FOLDER.glob("m*-*.txt")} | {
        "frames.txt": (make.FOLDER / "frames.txt").read_text()
    } == make.files()


def test_frames_are_accepted_and_rejected():
    def is_good(frame):
        try:
            parsed = frames.parse(frame)
            if isinstance(parsed, frames.Plain | frames.Signed):
                body.parse(parsed.body, sealed=False)
        except PeerError:
            return False
        return True

    golden = make.read("frames.txt")
    verdicts = {name: is_good(frame) for name, frame in golden.items()}
    assert verdicts == {name: name.startswith("good_") for name in golden}


@pytest.mark.parametrize("file", CONVERSATIONS)
def test_conversation(file):
    golden = make.read(file)
    signature, kem = CONVERSATIONS[file]
    kem = crypto.KEM_SETS[kem]
    key = crypto.VerifyingKey(crypto.SIGNATURE_SETS[signature], golden["device_public_key"])
    device = Enrolment(
        make.NAME.decode(),
        frozenset(Mode),
        {make.KEY_ID: key},
        crypto.DecapsulationKey(kem, golden["device_mlkem_seed"]).public,
        hybrid="hybrid" in file,
    )
    site_key = crypto.DecapsulationKey(kem, golden["site_mlkem_seed"])
    coins = iter((golden["m_E"], golden["m_D"]))
    randomness = Randomness(
        token=lambda _: golden["x_S_secret"],
        encapsulate=lambda ek: make.MLKEM[kem.code]._encaps_internal(ek.raw, next(coins)),
    )

    hello = handshake.read_hello(golden["message_1"], device, [site_key])
    welcome = handshake.Welcome(*struct.unpack(">QII", golden["welcome"]))
    answer = handshake.answer(hello, welcome, randomness)
    assert answer.message == golden["message_2"]

    assert answer.session.open(frames.parse(golden["signed_sealed"])) == golden["signed"]
    assert answer.session.open(frames.parse(golden["sealed"])) == golden["plain"]
    signed = frames.parse(golden["signed"])
    assert key.verifies(signed.signature, signed.message, frames.context("up", device.name))
    (sample,) = body.parse(signed.body, sealed=True).samples
    assert (sample.boot, sample.number, sample.time_us) == (1024, 7, make.TIME_US)
    assert list(sample.readings) == [
        (0x10, 0, -18_250_000),
        (0x13, 1, 3_300_000),
        (0x7F, b"\0\xff"),
    ]
    (receipt,) = body.receipt_bodies([(1024, 7)])
    assert answer.session.seal(frames.plain(receipt)) == golden["sealed_receipt"]


def test_any_library_checks_a_signature_under_its_own_context_alone():
    golden = make.read("mldsa44-mlkem768.txt")
    key = MLDSA44PublicKey.from_public_bytes(golden["device_public_key"])
    message, signature = golden["signed"][:-2420], golden["signed"][-2420:]
    key.verify(signature, message, b"pqmqtt/1/up/cold-store_1")
    for context in (b"pqmqtt/1/down/cold-store_1", b"pqmqtt/1/up/cold-store_2", b""):
        with pytest.raises(InvalidSignature):
            key.verify(signature, message, context)
