"""Tells whether two spellings name one broker."""

import socket
from ipaddress import IPv6Address, ip_address

from pqmqtt._mqtt.link import Broker

_THIS_MACHINE = "this machine"
# Without TLS and with it.
_USUAL_PORTS = {1883, 8883}


def same_broker(one: Broker, other: Broker) -> bool:
    """It cannot see through a proxy or a bridge, nor know a broker's unusual ports."""
    same_port = one.port == other.port or {one.port, other.port} == _USUAL_PORTS
    return same_port and not _machines(one.host).isdisjoint(_machines(other.host))


def _machines(host: str) -> set[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        found = []
    return {host.lower().rstrip("."), *(_machine(str(each[4][0])) for each in found)}


def _machine(text: str) -> str:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    if address.is_loopback:
        return _THIS_MACHINE
    # Only an address of this machine can be bound. Nothing is sent.
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((str(address), 0))
    except OSError:
        return str(address)
    return _THIS_MACHINE
