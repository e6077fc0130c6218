"""The bytes of MQTT packets, as paho writes them, for tests that stand for a board or a broker."""

from pqmqtt._mqtt.client import Client

PING = b"\xc0\0"


def connect(client_id, user=None, password=None):
    """With a clean session, and no keep-alive."""
    return bytes(_connected(client_id, user, password).buffers.unsent)


def subscribe(topic_filter):
    return _written(lambda client: client.subscribe(topic_filter, 2))


def publish(topic, payload, qos=0):
    """Its packet id, if it has one, is 1."""
    return _written(lambda client: client.publish(topic, payload, qos))


def _connected(client_id, user=None, password=None):
    client = Client(client_id, clean=True)
    client.username_pw_set(user, password)
    client.connect("localhost", keepalive=0)
    return client


def _written(act):
    client = _connected("a")
    client.buffers.unsent.clear()
    act(client)
    return bytes(client.buffers.unsent)
