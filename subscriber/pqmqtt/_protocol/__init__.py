"""The protocol with no I/O: bytes, a clock and randomness go in, and frozen events come out."""
