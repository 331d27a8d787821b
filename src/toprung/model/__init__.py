"""Boards, results, scores, periods and answers. Pure: no clock, no I/O, no compiled code."""
