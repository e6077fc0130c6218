"""Replace devices' keys, or the site's own.

pqmqtt rotate shed --site ~/greenhouse
pqmqtt rotate --site-keys --site ~/greenhouse
"""

import time
from argparse import ArgumentParser, Namespace

from pqmqtt import _files
from pqmqtt._cli import delivery
from pqmqtt._errors import Error, UsageError
from pqmqtt._fleet import remote
from pqmqtt._protocol import commands
from pqmqtt._site.folder import KEYS, Site
from pqmqtt._store.store import Store

_NAMES_SHOWN = 5


def add_arguments(parser: ArgumentParser) -> None:
    delivery.add_arguments(parser)
    group = parser.add_argument_group("the site's keys, in place of devices'")
    step = group.add_mutually_exclusive_group()
    step.add_argument(
        "--site-keys", action="store_true", help="make new ones, which the subscriber hands out"
    )
    step.add_argument(
        "--drop-old-site-keys",
        action="store_true",
        help="delete the old ones, if every device has the new",
    )
    group.add_argument(
        "--fresh", action="store_true", help="make keys that no earlier backup can catch up with"
    )
    group.add_argument(
        "--force", action="store_true", help="delete them even if that locks devices out"
    )


def run(arguments: Namespace) -> None:
    for_site = arguments.site_keys or arguments.drop_old_site_keys
    if for_site and (arguments.names or arguments.all or arguments.json):
        raise UsageError("the site's keys are rotated by themselves: leave out devices and --json")
    if arguments.force and not arguments.drop_old_site_keys:
        raise UsageError("--force is only for --drop-old-site-keys: leave it out")
    if arguments.fresh and not arguments.site_keys:
        raise UsageError("--fresh is only for --site-keys: leave it out")
    site = Site(arguments.site, arguments.database)
    with site.open_store() as store:
        if arguments.site_keys:
            _add(site, store, arguments.fresh)
        elif arguments.drop_old_site_keys:
            _drop(site, store, arguments.force)
        else:
            _rotate_devices(arguments, site, store)


def _rotate_devices(arguments: Namespace, site: Site, store: Store) -> None:
    deadline = time.monotonic() + arguments.wait_ms / 1000
    names = delivery.chosen(arguments, store, remote.obstacle)
    before = {name: min(_key_ids(store, name), default=0) for name in names}
    ids = remote.queue(site, store, names, commands.rotate())
    results = delivery.outcomes(arguments, store, ids)
    unfinished = []
    for each in results:
        key_id, detail = None, delivery.detail(arguments, store, each)
        if each.state is commands.State.DONE:
            key_id = _new_key_id(store, each.device, before[each.device], deadline)
            detail = f"it now uses key {key_id}" if key_id else "its new keys are not in use yet"
            unfinished += [] if key_id else [each.device]
        delivery.show(arguments, each, detail, key_id=key_id)
    delivery.conclude(arguments, store, results)
    if unfinished and arguments.wait_ms:
        raise Error(f"{_some(unfinished)} will finish unaided: watch `pqmqtt devices`")


def _key_ids(store: Store, name: str) -> list[int]:
    found = store.devices.get(name)
    return list(found.enrolment.keys) if found else []


def _new_key_id(store: Store, name: str, old: int, deadline: float) -> int | None:
    while (key_id := min(_key_ids(store, name), default=0)) <= old:
        if time.monotonic() >= deadline:
            return None
        time.sleep(remote.POLL_S)
    return key_id


def _add(site: Site, store: Store, fresh: bool) -> None:
    held = (each.site_keys.key_id for each in store.reports.overview() if each.site_keys)
    print(f"Made site keys {site.add_keys(max(held, default=0), fresh=fresh)}.")
    print("The subscriber gives them to each device, as `pqmqtt devices` will show.")
    if fresh:
        print("Earlier backups would now lock devices out: run `pqmqtt backup`.")


def _drop(site: Site, store: Store, force: bool) -> None:
    with site.locked():
        if not (old := site.old_key_files()):
            print("The site has no old keys.")
            return
        keyring = site.keyring()
        devices = [each for each in store.reports.overview() if not each.revoked_us]
        behind = [
            each.name
            for each in devices
            if (not keyring.are_newest(each.site_keys) if each.site_keys else each.kem)
        ]
        if behind and not force:
            raise Error(
                f"{_some(behind)} may still hold old site keys, and would be locked out: "
                "wait for them, revoke them or provision them again, or give --force"
            )
        if not force and (busy := [each.name for each in devices if each.commands]):
            raise Error(
                f"commands for {_some(busy)} may need the old keys: "
                "wait for them, or end them with `pqmqtt send --cancel`"
            )
        for path in old:
            path.unlink()
        _files.sync_folder(site.folder / KEYS)
    print(f"Deleted {len(old)} old private keys. Earlier backups still hold them.")
    if behind:
        print(f"Provision {_some(behind)} again.")


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
