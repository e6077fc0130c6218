"""`make reproduce`: four papers' tables beside ours, as docs/results/papers.md describes."""
