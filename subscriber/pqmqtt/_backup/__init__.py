"""The backup file, and making a site from it."""
