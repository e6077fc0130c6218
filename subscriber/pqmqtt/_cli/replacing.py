"""What `provision --replace` carries over from a device to the board that takes its name."""

from argparse import Namespace

from pqmqtt._cli import options
from pqmqtt._fleet.provisioning import Order
from pqmqtt._protocol.commands import Operation, State
from pqmqtt._protocol.model import Enrolment, Mode
from pqmqtt._protocol.settings import SETTINGS
from pqmqtt._store import Overview
from pqmqtt._store.store import Store

_ALL = 2**31 - 1


def _known(store: Store, old: Overview) -> tuple[Mode | None, dict[str, int]]:
    """The device's mode and settings, as far as the site can tell. It keeps no image."""
    words: dict[str, str] = {}
    for command in store.commands.latest(old.name, _ALL):
        if command.operation == Operation.SET and command.state is State.DONE:
            for name, _, value in (word.partition("=") for word in command.summary.split()[1:]):
                # The network's settings come last, and may hold any text.
                if name != "mode" and name not in SETTINGS:
                    break
                words[name] = value
    mode = options.MODES.get(words.pop("mode", ""))
    numbers = {name: int(value) for name, value in words.items() if value.isdecimal()}
    if status := old.status:
        mode = next((each for each in Mode if each == status.mode), None)
        numbers |= {"qos": status.qos, "interval_ms": status.interval_ms, "batch": status.batch}
    return mode, numbers


def keep(store: Store, device: Namespace, *, node: bool) -> list[str]:
    """Fills in the arguments that were not given, and returns them as options."""
    [old] = store.reports.overview(device.name)
    mode, numbers = _known(store, old)
    kept = []
    # An 8-bit node has only one mode.
    if not node and device.mode is None:
        if device.modes is None and old.modes != {Mode.SIGNED_SEALED}:
            device.modes = old.modes
            kept.append(f"--modes {','.join(each.label for each in sorted(old.modes))}")
        if mode is not None and mode in (device.modes or ()) and mode != min(device.modes):
            device.mode = mode
            kept.append(f"--mode {mode.label}")
    for name, setting in SETTINGS.items():
        number = numbers.get(name, setting.default)
        usable = setting.least <= number <= setting.most
        if usable and number != setting.default and getattr(device, name) is None:
            setattr(device, name, number)
            kept.append(f"{setting.option} {setting.as_typed(number)}")
    return kept


def doubts(old: Enrolment, order: Order) -> list[str]:
    """Algorithms are not carried over, since they depend on the new board's firmware."""
    lost = {f"--signature {key.parameters.name}" for key in old.keys.values()}
    lost |= {f"--kem {key.parameters.name}" for key in old.kem_keys}
    lost -= {f"--signature {order.signature.name}", f"--kem {order.kem.name}"}
    lost |= {"--hybrid"} if old.hybrid and not order.hybrid else set()
    if not lost:
        return []
    return [f"the old board had {' '.join(sorted(lost))}: to keep that, give it and replace again"]
