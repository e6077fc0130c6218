"""`pqmqtt bridge`: carries a board's stream between a serial port and the broker."""
