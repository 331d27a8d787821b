"""Real PostgreSQL, Redis and Kafka servers on loopback, for the tests and the benchmark. See scripts/services."""
