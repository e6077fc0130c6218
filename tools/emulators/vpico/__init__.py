"""The virtual Pico: rp2040js with an ESP-AT modem. docs/guide/emulators.md is its manual."""

from tools.emulators.vpico.launch import command
from tools.emulators.vpico.remote import Event, VirtualPico

__all__ = ["Event", "VirtualPico", "command"]
