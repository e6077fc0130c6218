import pytest

from tools.emulators.cycles import Build
from tools.emulators.cycles.build import link


@pytest.fixture(scope="session")
def assemble(tmp_path_factory):
    """Makes an image of Thumb functions, given their bodies by name."""

    def make(data="", **bodies):
        folder = tmp_path_factory.mktemp("thumb")
        lines = [".syntax unified", ".thumb", ".data", data, ".text"]
        for name, body in bodies.items():
            lines += [f".global {name}", f".type {name}, %function", ".align 2", f"{name}:"]
            lines += [body, ".ltorg", f".size {name}, . - {name}"]
        (folder / "code.s").write_text("\n".join(lines) + "\n")
        return link("cortex-m0plus", Build().compiler, [folder / "code.s"], folder / "out")

    return make
