"""The C end of the serial link, under ASan and UBSan."""

import struct
import subprocess

# In the order of enum pqmqtt_serial_state.
STATES = (
    *("calling", "connecting", "open", "unreachable", "broker closed", "bytes lost"),
    *("forgotten", "no bridge", "other version"),
)
POLL_MS = 200


class Board:
    """Calls that make a packet return it."""

    def __init__(self, program):
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread_max = int.from_bytes(self._call("?"))

    def _call(self, name, number=0, data=b""):
        self.process.stdin.write(struct.pack(">cI", name.encode(), number) + data)
        self.process.stdin.flush()
        state, length = struct.unpack(">BH", self.process.stdout.read(3))
        self.state, self.ended = STATES[state], state > STATES.index("open")
        return self.process.stdout.read(length)

    def start(self, stream):
        self._call("s", stream)

    def set_offsets(self, offset):
        self._call("o", offset)

    def feed(self, data):
        self._call("f", len(data), data)

    def read(self, most=512):
        return self._call("r", most)

    def poll(self, now_ms):
        return self._call("p", now_ms % 2**32)

    def write(self, data):
        pieces = (data[at : at + 512] for at in range(0, len(data), 512))
        return b"".join(self._call("w", len(piece), piece) for piece in pieces)

    def close(self):
        return self._call("c")
