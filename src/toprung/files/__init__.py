"""Moving in and out: reading a studio's files or sorted sets, and writing exports."""
