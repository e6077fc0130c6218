"""paho's client, changed where its public API does not reach. No other file uses its private names.

A broker forgets a message at PUBACK or PUBREC. Even with manual acknowledgement paho sends PUBREC
unasked, so a crash before the commit would lose a message at QoS 2. Here PUBREC is the manual
acknowledgement: a crash gives a duplicate, which the store knows, and never a loss.

Before pyproject.toml allows a newer paho, run tests/subscriber/mqtt with it.
"""

import io
from collections import deque

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.exception import MalformedPacket

from pqmqtt._mqtt.buffers import Buffers

# Of a longer packet only this much is kept: any topic, and more payload than a frame may have.
LONGEST_KEPT = 1 << 17
# More than answers any request of ours. paho makes a large object of each byte.
_LONGEST_SUBACK = 64
_OK = MQTTErrorCode.MQTT_ERR_SUCCESS


class Client(paho.Client):
    """It serves one connection, and does no I/O. `return_code` is the CONNACK's, once it came."""

    def __init__(self, client_id: str, *, clean: bool) -> None:
        version = CallbackAPIVersion.VERSION2
        super().__init__(version, client_id, clean, reconnect_on_failure=False, manual_ack=True)
        self.max_inflight_messages = 0
        self.buffers = Buffers()
        self.messages: deque[paho.MQTTMessage] = deque()
        self.return_code: int | None = None

    @property
    def unconfirmed(self) -> int:
        return len(self._out_messages)

    def feed(self, data: bytes) -> bool:
        """Handles bytes from the broker. False if they are not MQTT, or are a refusal."""
        unread = self.buffers.unread = io.BytesIO(data)
        while unread.tell() < len(data):
            if self.loop_read():
                return False
        del self._in_packet["packet"][LONGEST_KEPT:]
        return True

    def forget_payload(self, mid: int) -> None:
        """paho keeps it for a next connection, however long the broker withholds its answer."""
        self._out_messages[mid].payload = b""

    def _create_socket(self) -> Buffers:
        return self.buffers

    def _handle_connack(self) -> MQTTErrorCode:
        """on_connect is not told when the broker refuses the protocol's version."""
        self.return_code = self._two_bytes() & 0xFF
        return super()._handle_connack()

    def _handle_suback(self) -> None:
        del self._in_packet["packet"][_LONGEST_SUBACK:]
        super()._handle_suback()

    def _two_bytes(self) -> int:
        if len(packet := self._in_packet["packet"]) != 2:
            raise MalformedPacket
        return int.from_bytes(packet)

    # Acknowledgement after the commit.

    def ack(self, mid: int, qos: int) -> MQTTErrorCode:
        return super()._send_pubrec(mid) if qos == 2 else super().ack(mid, qos)

    def _send_pubrec(self, mid: int) -> MQTTErrorCode:
        """paho calls it as a message arrives, which is too early."""
        return _OK

    def _handle_publish(self) -> MQTTErrorCode:
        del self._in_packet["packet"][LONGEST_KEPT:]
        result = super()._handle_publish()
        # paho would hold a message at QoS 2 until PUBREL, which comes only after PUBREC.
        if self._in_messages:
            self.messages.append(self._in_messages.popitem()[1])
        return result

    def _handle_pubrel(self) -> MQTTErrorCode:
        """Answers for any id: after a restart, each would otherwise keep a slot at the broker."""
        return self._send_pubcomp(self._two_bytes())

    # For speed alone: each leaves out work for a feature that is not used.

    def _packet_queue(
        self, command: int, packet: bytes | bytearray, mid: int, qos: int, info: object = None
    ) -> MQTTErrorCode:
        """The buffers take any packet whole, so paho needs no queue of its own."""
        self.buffers.send(packet)
        return _OK

    def _handle_on_message(self, message: paho.MQTTMessage) -> None:
        """No topic has a callback of its own to be matched."""
        self.messages.append(message)

    def _handle_pubackcomp(self, cmd: str) -> MQTTErrorCode:
        """MQTT 3.1.1 has no reason and no properties, for which paho would build tables."""
        self._out_messages.pop(self._two_bytes(), None)
        return _OK
