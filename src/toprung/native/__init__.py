"""What compiled code stands on: Numba decorators, raw memory and hashing."""
