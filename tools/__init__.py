"""Development tools. The modules here are commands; CONTRIBUTING.md has the map of the rest."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

# Names that a released manual gave to `python -m`, and the file that each one runs.
FORMER_NAMES = {
    "tools.avr.leaks": "emulators/avr/leaks.py",
    "tools.avr.node": "emulators/avr/node.py",
    "tools.avr.node_bench": "bench/avr/node_bench.py",
    "tools.choices": "studies/choices.py",
    "tools.cycles.__main__": "emulators/cycles/__main__.py",
    "tools.cycles.leaks": "emulators/cycles/leaks.py",
    "tools.fleet_bench": "bench/fleet.py",
    "tools.footprint": "bench/footprint.py",
    "tools.kernels.keccak": "generate/keccak.py",
    "tools.kernels.keccak_avr": "generate/keccak_avr.py",
    "tools.storage_bench": "bench/storage.py",
}


class _FormerNames:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name in FORMER_NAMES:
            return spec_from_file_location(name, Path(__file__).parent / FORMER_NAMES[name])
        if any(former.startswith(f"{name}.") for former in FORMER_NAMES):
            return ModuleSpec(name, None, is_package=True)
        return None


sys.meta_path.append(_FormerNames())
