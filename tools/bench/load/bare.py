"""A client that only receives and acknowledges: bare paho|link HOST PORT FILTER COUNT

It prints a line once it has subscribed, and the monotonic time once it has COUNT messages.
"""

import itertools
import socket
import sys
import time
from contextlib import closing

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from pqmqtt._mqtt.link import Broker
from tools.bench.load.traffic import connect


def paho(broker: Broker, topic_filter: str, count: int) -> None:
    numbers = itertools.count(1)

    def on_message(*_: object) -> None:
        if next(numbers) == count:
            print(time.monotonic(), flush=True)
            client.disconnect()

    client = Client(CallbackAPIVersion.VERSION2, "bare", reconnect_on_failure=False)
    client.on_subscribe = lambda *_: print("subscribed", flush=True)
    client.on_message = on_message
    client.connect(broker.host, broker.port)
    if isinstance(stream := client.socket(), socket.socket):
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.subscribe(topic_filter, qos=1)
    client.loop_forever()


def link(broker: Broker, topic_filter: str, count: int) -> None:
    with closing(connect(broker, [topic_filter])) as ours:
        print("subscribed", flush=True)
        while count:
            if message := ours.receive(1):
                ours.acknowledge(message.packet_id, message.qos)
                count -= 1
        print(time.monotonic(), flush=True)


if __name__ == "__main__":
    which, host, port, topic_filter, count = sys.argv[1:]
    {"paho": paho, "link": link}[which](Broker(host, int(port)), topic_filter, int(count))
