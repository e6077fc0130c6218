"""Measures the post-quantum families side by side: see docs/results/families.md."""
