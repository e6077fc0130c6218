"""`make bench-pico`: latency and drain rate on the virtual Pico."""
