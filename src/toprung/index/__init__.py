"""Indexes keep players in order of their keys. They know nothing of operators, ties, periods or friends."""
