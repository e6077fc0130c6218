"""A rotation, as the tests' own device performs it."""

import struct

from pqmqtt._protocol import commands
from tests.subscriber.rig import names
from tests.support.device import probe, tlv


def new_keys(device):
    head = struct.pack(">BH", device.alg, device.key_id)
    return tlv(0x0B, head + device.public_key + bytes([device.kem]) + device.static.public)


def order(rig, name="a"):
    """As `pqmqtt rotate` leaves it, once the device has answered."""
    now_us = rig.clock.unix_us()
    [queued] = rig.store.commands.queue([(name, commands.rotate())], now_us)
    rig.store.commands.end(queued, commands.State.DONE, now_us)


def announce(rig, device, *signers, body):
    """Sends `body` in the device's session, once for each signer."""
    return rig.deliver(device, *(device.sealed(each.signed(body)) for each in signers))


def rotate(rig, device):
    successor = rig.device(device.name, key_id=device.key_id + 1)
    order(rig, device.name)
    assert announce(rig, device, device, successor, body=new_keys(successor)) == []
    rig.deliver(successor, successor.hello())
    assert names(rig.send(successor, "sealed", probe())) == ["session", "rotated"]
    return successor
