"""Sets this project beside other schemes and published figures."""
