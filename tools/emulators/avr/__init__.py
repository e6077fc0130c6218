"""Builds for an 8-bit AVR with avr-gcc, and runs the result under simavr."""
