"""The chips that the code runs on here: a cycle counter, the virtual Pico and an AVR."""
