"""What keeps boards honest: checks on arrival, flags, voids, bans, verification and erasure."""
