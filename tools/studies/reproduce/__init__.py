"""`make reproduce`: four papers' tables beside ours, as docs/papers.md describes."""
