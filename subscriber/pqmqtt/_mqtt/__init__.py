"""Where a broker is, one connection to it, and when to try again."""
