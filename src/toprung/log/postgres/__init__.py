"""The shared log: a schema in PostgreSQL, written and followed by any number of nodes."""
