"""Lets a restored site enrol again the keys that it vouched for after its backup was made."""

from pqmqtt._protocol import bounds, voucher
from pqmqtt._protocol.model import DEVICE_NAME, Enrolment, PeerError, Reason
from pqmqtt._protocol.receiver import Rejected
from pqmqtt._protocol.rotation import NewKeys
from pqmqtt._site.recovery import Recovery
from pqmqtt._store.devices import Devices
from pqmqtt._subscriber.events import Recovered

_VOID = "the device was enrolled anew after this voucher was made"


def take(
    devices: Devices,
    recovery: Recovery | None,
    name: str,
    known: Enrolment | None,
    frame: bytes,
    now_us: int,
) -> list[Recovered | Rejected]:
    """Devices send these after any outage, so one that brings no news brings no event either."""
    try:
        _check_not_revoked(known)
        # Elsewhere even the thief of a backup, who can make vouchers, must gain nothing by them.
        restored = recovery if recovery and recovery.restored_s else None
        if known is None and not (restored and DEVICE_NAME.fullmatch(name)):
            raise PeerError(Reason.UNKNOWN_DEVICE, "no device of that name is enrolled")
        introduction = voucher.parse(frame)
        if known and introduction.keys.are_enrolled(known):
            return []
        if restored is None:
            raise PeerError(Reason.UNKNOWN_KEY, "only a restored site takes introduced keys")
        restored_us = restored.restored_s * 10**6
        if now_us >= restored_us + bounds.CATCH_UP_US:
            detail = "the restore was too long ago for vouchers: provision the device again"
            raise PeerError(Reason.UNKNOWN_KEY, detail)
        device, issued_us = voucher.redeem(restored.voucher_key, name, introduction)
        # `known` may be a moment old.
        _check_not_revoked(found.enrolment if (found := devices.get(name)) else None)
        if found and found.decided_us > issued_us:
            raise PeerError(Reason.UNKNOWN_KEY, _VOID)
        _check_is_news(devices, name, introduction.keys, issued_us, now_us)
        if not devices.recover(device, issued_us, restored_us):
            raise PeerError(Reason.UNKNOWN_KEY, _VOID)
    except PeerError as error:
        return [Rejected(name, error.reason, error.detail)]
    return [Recovered(name, introduction.keys.key_id)]


def _check_not_revoked(device: Enrolment | None) -> None:
    if device and device.revoked:
        raise PeerError(Reason.REVOKED, "the device was revoked")


def _check_is_news(devices: Devices, name: str, new: NewKeys, issued_us: int, now_us: int) -> None:
    """The voucher must be later, by id and by time, than all that the store knows."""
    keys = list(devices.signing_keys(name))
    later = [each for each in keys if each.enrolled_us > issued_us]
    if (
        later
        and all(each.by_old for each in later)
        and later[0].key_id <= new.key_id
        and all(each.key != new.key for each in keys)
    ):
        # The voucher shows that the key which announced these had been retired by then.
        for each in keys:
            if each.key_id >= later[0].key_id - 1 and each.revoked_us is None:
                devices.revoke(name, now_us, each.key_id)
        raise PeerError(Reason.REVOKED, "a retired key was used: provision the device again")
    if later or any(each.key_id >= new.key_id for each in keys):
        raise PeerError(Reason.UNKNOWN_KEY, f"key {new.key_id} has been replaced")
    if keys and (keys[-1].revoked_us or 0) > issued_us:
        raise PeerError(Reason.REVOKED, f"key {keys[-1].key_id} was revoked after this was made")
