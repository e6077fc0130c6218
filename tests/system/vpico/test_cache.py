"""The flash cache under the real firmware, as its own second-stage loader sets the flash up."""

from tools.emulators.vpico import VirtualPico
from tools.emulators.vpico.symbols import Symbols


def start(image, *options):
    with VirtualPico(image.uf2, *options) as pico:
        pico.do("profile")
        pico.until("console", text="no provisioning image")
        return pico.ask("status"), pico.ask("profile"), pico.events


def test_misses_cost_time_and_the_short_cuts_change_nothing(image):
    status, profile, _ = fast = start(image)
    assert status["miss_cycles"] == 120
    assert sum(profile["misses"].values()) == status["cache_misses"] > 1000
    symbols = Symbols(image.elf)
    assert "z_cstart" in {symbols.name_at(int(address)) for address in profile["misses"]}
    assert start(image, "--no-shortcuts") == fast

    ideal, _, _ = start(image, "--no-cache")
    assert ideal["cache_misses"] == 0
    assert ideal["cycles"] < status["cycles"]
