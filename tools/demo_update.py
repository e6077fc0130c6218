"""The demo of updates: a good image on the virtual Pico, and then one that hangs."""

from pathlib import Path

from pqmqtt._views import records
from tools.emulators.vpico import updating
from tools.emulators.vpico.stack import Stack
from tools.support.paths import ToolError

_WORDS = ("firmware ", "restarting", "Starting swap", "Swap type: revert", "Image version")


class _Story:
    def __init__(self, stack: Stack) -> None:
        self._stack, self._told = stack, 0

    def tell(self) -> None:
        lines = self._stack.pico.seen("console")
        for line in lines[self._told :]:
            if any(word in line["text"] for word in _WORDS):
                text = line["text"].rpartition("pqmqtt: ")[2].replace("I: ", "MCUboot: ")
                print(f"  {line['time_us'] / 1e6:6.1f} s  {text.strip()}", flush=True)
        self._told = len(lines)

    def update(self, data: bytes, wanted: str) -> None:
        stack = self._stack
        updating.order(stack, data)
        with stack.open_store() as store:

            def ended() -> bool:
                self.tell()
                return store.updates.latest()[stack.device].finished

            stack.run_until(ended, 600)
        device = updating.device(stack)
        print(f"{records.update_text(device['update'])}. The board runs {device['version']}.")
        if device["update"]["state"] != wanted:
            raise ToolError(f"the update should have ended as {wanted}")


def run(folder: Path) -> None:
    print("Building MCUboot and the Pico's firmware. The times below are emulated.", flush=True)
    image = updating.build()
    good, bad = updating.later(image, 1), updating.later(image, 2)
    with Stack(image, folder) as stack:
        story = _Story(stack)
        stack.provision()
        stack.run_until(lambda: stack.heard("sample"))
        story.tell()
        print(f"Sending {good}.", flush=True)
        story.update(updating.signed(image, good), "updated")
        print(f"Sending {bad}, which hangs at its first sample.", flush=True)
        hanging = updating.code_of(image, hanging_in="sensors_read")
        story.update(updating.signed(image, bad, hanging), "reverted")
        before = len(stack.heard("sample"))
        stack.run_until(lambda: len(stack.heard("sample")) > before + 2)
        samples, faults = stack.export(), stack.heard("conflict") + stack.heard("gap")
        if (
            faults
            or not all(each["signed"] for each in samples)
            or updating.device(stack)["missing"]
        ):
            raise ToolError("some samples are missing, or were not verified")
    boots = len({each["boot"] for each in samples})
    print(f"All {len(samples)} samples of {boots} boots were verified.")
