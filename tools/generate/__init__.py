"""Writes pqcrypto's generated assembly and tables."""
