"""What the tools and tests share: paths, host builds, servers and Markdown tables."""
