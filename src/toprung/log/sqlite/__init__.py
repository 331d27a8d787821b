"""The embedded log: one SQLite file, held by one process."""
