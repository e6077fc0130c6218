"""The evidence file, and its audit with no site."""
