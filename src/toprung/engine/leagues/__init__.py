"""Leagues. A group is a view: some players, ranked by their standings in the period like a board of friends.

All that a league adds to the index is one ranking, of each player's latest seat.
"""
