"""Runs `pqmqtt bridge`, and follows what it says."""

import queue
import subprocess
import threading

from tests.support.subscriber import COMMAND, PATIENCE_S


class Bridge:
    def __init__(self, port, url, *options, command=COMMAND):
        words = [*command, "bridge", port, "--broker", url, *options]
        self.process = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
        self._lines = queue.Queue()
        self._reader = threading.Thread(target=lambda: [*map(self._lines.put, self.process.stderr)])
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.kill()
        self._reader.join()
        self.process.__exit__(*failure)

    def says(self, text):
        """Its very next line must hold this."""
        assert text in self._lines.get(timeout=PATIENCE_S)

    def stop(self, number):
        """Returns its status, and the lines that says() has not taken."""
        self.process.send_signal(number)
        self._reader.join(PATIENCE_S)
        return self.process.wait(PATIENCE_S), list(self._lines.queue)
