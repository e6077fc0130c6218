"""Measures the post-quantum families side by side: see docs/families.md."""
