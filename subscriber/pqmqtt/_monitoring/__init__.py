"""Prometheus metrics and the health endpoint, as docs/guide/integrations.md describes them."""
