"""Ways in for results other than a call."""
