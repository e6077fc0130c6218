"""`make bench`: Cortex-M0+ cycles, stack and code, as docs/design/performance.md describes."""
