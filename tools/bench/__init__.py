"""Measures this project's own speed and size, against its targets."""
