"""`make load`: simulated devices against Mosquitto and the real subscriber."""
