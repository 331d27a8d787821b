"""The tables of moderation and privacy. They name a player by a keyed hash; see subjects.py."""
