"""Firmware images and their keys, which have nothing to do with a site."""
