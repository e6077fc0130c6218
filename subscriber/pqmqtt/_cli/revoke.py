"""Shut a device out for good, or one of its keys.

pqmqtt revoke shed --site ~/greenhouse
pqmqtt revoke shed --site ~/greenhouse --key-id 2
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from pqmqtt._cli import options
from pqmqtt._protocol.model import LAST_KEY_ID, Enrolment, Mode, SystemClock
from pqmqtt._site import logins
from pqmqtt._site.folder import Site


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", type=options.device_name, help="the device's name")
    options.add_site(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--key-id",
        metavar="N",
        type=options.number(0, LAST_KEY_ID),
        help="only this key, so that the name can be provisioned again",
    )
    which.add_argument(
        "--unenrolled",
        action="store_true",
        help="even a name that the site does not know, as after restoring an older backup",
    )


def _keys(ids: Sequence[int]) -> str:
    return " and ".join(f"key {each}" for each in ids)


def run(arguments: Namespace) -> None:
    site, name, key_id = Site(arguments.site, arguments.database), arguments.name, arguments.key_id
    with site.open_store() as store:
        now_us = SystemClock().unix_us()
        if arguments.unenrolled and store.devices.get(name) is None:
            store.devices.enrol([Enrolment(name, frozenset([Mode.SIGNED_SEALED]), {})], now_us)
        successors = store.devices.revoke(name, now_us, key_id)
        [device] = store.reports.overview(name)
    print(f"Revoked {name if key_id is None else f'key {key_id} of {name}'}. Its samples stay.")
    if successors:
        print(f"Also revoked {_keys(successors)}, which came by a rotation that nobody ordered.")
    if key_id is not None and device.key_ids and device.revoked_us is None:
        print(
            f"Still in use: {_keys(device.key_ids)}. A thief may have taken an order to rotate, "
            f"so if in doubt run `pqmqtt provision {name} --replace`."
        )
    if key_id is None and (folder := site.folder / logins.FOLDER).exists():
        with site.locked(), logins.changed(site, {name: None}):
            print(f"It has no login in {folder}: make Mosquitto read its files again.")
