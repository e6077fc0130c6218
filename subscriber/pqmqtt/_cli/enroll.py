"""Enrol a device that has its own keys.

pqmqtt enroll pump --site ~/greenhouse --public-key pump.pub --key-id 1 --modes signed
"""

from argparse import ArgumentParser, Namespace

from pqmqtt._cli import options
from pqmqtt._errors import UsageError
from pqmqtt._protocol.crypto import VerifyingKey
from pqmqtt._protocol.model import Enrolment, Mode, SystemClock
from pqmqtt._site import keyfiles
from pqmqtt._site.folder import Site


def add_arguments(parser: ArgumentParser) -> None:
    options.add_device(parser)
    parser.add_argument(
        "--public-key",
        metavar="FILE",
        type=options.path,
        required=True,
        help="its ML-DSA public key: PEM, DER, raw or hex",
    )
    parser.add_argument(
        "--kem-key",
        metavar="FILE",
        type=options.path,
        help="its ML-KEM public key, for sessions, sealing and receipts",
    )
    parser.add_argument(
        "--key-id",
        metavar="N",
        type=options.number(0, 0xFFFF),
        help="the key id in its signed frames (default after --device-keys: the image's)",
    )


def run(arguments: Namespace) -> None:
    site = Site(arguments.site, arguments.database)
    key = keyfiles.read_verifying_key(arguments.public_key)
    kem_key = keyfiles.read_encapsulation_key(arguments.kem_key) if arguments.kem_key else None
    modes, hybrid, key_id = arguments.modes, arguments.hybrid, arguments.key_id
    with site.open_store() as store:
        known = store.devices.get(arguments.name)
        if known and _is_completed_by(known.enrolment, key, key_id):
            # The image fixed the rest, and the device prints both of its keys together.
            old = known.enrolment
            modes, hybrid = modes or old.modes, hybrid or old.hybrid
            kem_key = kem_key or keyfiles.read_encapsulation_key(arguments.public_key)
            if key_id is None:
                key_id = max(old.keys, default=store.devices.next_key_id(old.name))
        if key_id is None:
            raise UsageError("the key id is missing: give --key-id, as in the device's frames")
        modes = modes or frozenset([Mode.SIGNED_SEALED])
        if kem_key is None and (sealed := [m.label for m in sorted(modes) if m.needs_session]):
            raise UsageError(f"{sealed[0]} needs a session: give --kem-key, or --modes signed")
        if kem_key is None and hybrid:
            raise UsageError("--hybrid is about sessions: give --kem-key too")
        device = Enrolment(arguments.name, modes, {key_id: key}, kem_key, hybrid)
        store.devices.enrol([device], SystemClock().unix_us(), replace=arguments.replace)
    print(f"Enrolled {describe(device)}.")


def _is_completed_by(device: Enrolment, key: VerifyingKey, key_id: int | None) -> bool:
    """It was provisioned with --device-keys, or this repeats the command that completed that."""
    repeat = key_id is None and device.kem_key is not None and list(device.keys.values()) == [key]
    return device.awaits_keys or repeat


def describe(device: Enrolment) -> str:
    parts = [f"{key.parameters.name} key {key_id}" for key_id, key in device.keys.items()]
    if device.kem_key:
        parts.append(device.kem_key.parameters.name + (" with X25519" if device.hybrid else ""))
    modes = ", ".join(mode.label for mode in sorted(device.modes))
    return f"{device.name}: {' and '.join(parts)}; {modes}"
