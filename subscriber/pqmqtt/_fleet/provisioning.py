"""Makes devices' images, logins and enrolments: all of them, or none."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from pqmqtt import _files, _interrupts
from pqmqtt._errors import Error
from pqmqtt._mqtt.link import Broker
from pqmqtt._protocol import crypto, image
from pqmqtt._protocol.model import LAST_KEY_ID, Enrolment, Mode, SiteKeys, SystemClock
from pqmqtt._protocol.rotation import NewKeys
from pqmqtt._protocol.settings import DEFAULTS
from pqmqtt._site import config, logins, rules
from pqmqtt._site.folder import CONFIG, Site
from pqmqtt._site.keyring import Keyring
from pqmqtt._site.toml_file import Table
from pqmqtt._store import Description
from pqmqtt._store.store import Store


@dataclass(frozen=True, repr=False)
class Order:
    """One device. With `make_login` it gets a login of the site's, in place of the broker's.

    `origin` starts any error about it, and `doubts` are warnings for when it is done.
    """

    name: str
    output: Path
    format: str
    broker: Broker
    make_login: bool = True
    signature: crypto.SignatureSet = crypto.ML_DSA_44
    kem: crypto.KemSet = crypto.ML_KEM_768
    hybrid: bool = False
    device_keys: bool = False
    modes: frozenset[Mode] = frozenset([Mode.SIGNED_SEALED])
    mode: Mode = Mode.SIGNED_SEALED
    ssid: str | None = None
    wifi_password: str | None = None
    settings: Mapping[str, int] = field(default_factory=dict)
    label: str | None = None
    location: str | None = None
    limits: Sequence[rules.Bounds] = ()
    origin: str = ""
    doubts: Sequence[str] = ()


def provision(site: Site, orders: Sequence[Order], *, replace: bool = False) -> list[Enrolment]:
    with site.locked(), site.open_store() as store, ExitStack() as undo:
        keyring, now_us = site.keyring(), SystemClock().unix_us()
        enrolments, images, held, passwords = [], [], {}, {}
        for order in orders:
            try:
                device = _device(order, site, keyring, _key_id(store, order.name, replace))
                images.append(_file(order, device, keyring, now_us))
            except Error as error:
                raise Error(f"{order.origin}{error}") from None
            enrolments.append(_enrolment(device))
            held[order.name] = SiteKeys(device.site_key_id, device.site_kem_key.site)
            if order.make_login:
                passwords[order.name] = device.broker_password
        # Images come first: an enrolment whose only private keys are lost would use up a name.
        for order, data in zip(orders, images, strict=True):
            _files.write_new(order.output, data, 0o600)
            undo.callback(order.output.unlink)
        # A signal during the commit would undo the images of devices that are enrolled.
        with _interrupts.ignored():
            with ExitStack() as broker_files:
                if passwords:
                    broker_files.enter_context(logins.changed(site, passwords))
                _add_limits(site, orders, undo)
                described = {order.name: _description(order) for order in orders}
                store.devices.enrol(
                    enrolments, now_us, replace=replace, provisioned=held, described=described
                )
            undo.pop_all()
    return enrolments


def _description(order: Order) -> Description:
    settings = DEFAULTS | dict(order.settings)
    return Description(order.label, order.location, settings["interval_ms"] * settings["batch"])


def _add_limits(site: Site, orders: Sequence[Order], undo: ExitStack) -> None:
    """Appends those that site.toml lacks, and keeps the rest of it as its owner wrote it."""
    now = config.load(path := site.folder / CONFIG)
    tags = {kind.name: tag for tag, kind in now.kinds.items()}
    names: dict[rules.Bounds, list[str]] = {}
    for order in orders:
        known = {limit[:3] for limit in now.rules.limits_of(order.name)}
        for bounds in order.limits:
            if (tags[bounds[0]], *(x if x is None else x * 10**6 for x in bounds[1:])) not in known:
                names.setdefault(bounds, []).append(order.name)
    if not names:
        return
    old, mode = path.read_bytes(), path.stat().st_mode & 0o777
    added = (rules.as_toml(*bounds, devices) for bounds, devices in names.items())
    text = "\n".join([(_files.decode(old) or "").rstrip() + "\n", *added])
    try:
        config.parse(Table.parse(path, text))
    except Error:
        raise Error(f"{path} cannot take more limits: write each under [[limits]]") from None
    _files.replace(path, text.encode(), mode)
    undo.callback(_files.replace, path, old, mode)


def _key_id(store: Store, name: str, replace: bool) -> int:
    if known := store.devices.get(name):
        if known.enrolment.revoked:
            raise Error(f"{name} was revoked: give the board another name")
        if not replace:
            raise Error(f"{name} is already enrolled: choose another name, or give --replace")
    if (key_id := store.devices.next_key_id(name)) > LAST_KEY_ID:
        raise Error(f"{name} has used its last key id: choose another name")
    return key_id


def _device(order: Order, site: Site, keyring: Keyring, key_id: int) -> image.Provision:
    site_key_id, site_key = keyring.newest_signing(order.signature)
    signing_key: crypto.SigningKey | crypto.SignatureSet = order.signature
    kem_key: crypto.DecapsulationKey | crypto.KemSet = order.kem
    if not order.device_keys:
        signing_key = crypto.SigningKey(order.signature, os.urandom(crypto.SIGNING_SEED_BYTES))
        kem_key = crypto.DecapsulationKey(order.kem, os.urandom(crypto.KEM_SEED_BYTES))
    return image.Provision(
        name=order.name,
        prefix=site.config.prefix,
        host=order.broker.host,
        port=order.broker.port,
        seed=os.urandom(32),
        signing_key=signing_key,
        key_id=key_id,
        kem_key=kem_key,
        site_kem_key=keyring.newest_kem(order.kem)[1].public,
        site_key=site_key.public,
        site_key_id=site_key_id,
        modes=order.modes,
        mode=order.mode,
        hybrid=order.hybrid,
        ssid=order.ssid,
        wifi_password=order.wifi_password,
        broker_user=order.name if order.make_login else order.broker.user,
        broker_password=logins.new_password() if order.make_login else order.broker.password,
        settings=dict(order.settings),
    )


def _file(order: Order, device: image.Provision, keyring: Keyring, now_us: int) -> bytes:
    if order.format == "hex":
        # An 8-bit node has no room for what only a device that takes commands can use.
        return image.intel_hex(image.encode(dataclasses.replace(device, site_key=None)))
    data = image.encode(_vouched(device, keyring, now_us))
    return image.uf2(data) if order.format == "uf2" else data


def _vouched(device: image.Provision, keyring: Keyring, now_us: int) -> image.Provision:
    enrolment = _enrolment(device)
    if enrolment.kem_key is None:
        return device
    keys = NewKeys(device.key_id, enrolment.keys[device.key_id], enrolment.kem_key)
    return dataclasses.replace(device, voucher=keyring.vouch(enrolment, keys, now_us))


def _enrolment(device: image.Provision) -> Enrolment:
    signing, kem = device.signing_key, device.kem_key
    return Enrolment(
        device.name,
        device.modes,
        {device.key_id: signing.public} if isinstance(signing, crypto.SigningKey) else {},
        kem.public if isinstance(kem, crypto.DecapsulationKey) else None,
        device.hybrid,
    )
