"""`make bench-avr`: cycles, stack and code on an 8-bit AVR."""
