"""Sends verified samples on to a second broker, as docs/guide/integrations.md describes."""
