"""Compares what callers can read with the model."""

import oracle
from test_oracle import check_ranking, rows

SEGMENTS = {"country": ["DE", "FR"]}


def check_board(rng, t, model, board_id, players):
    """Every ranking is read whole, and one by every kind of read, alone and among friends."""
    assert t.board(board_id) == model.boards[board_id]
    views = list(_views(t, model, board_id))
    for view, _, right in views:
        assert rows(t.ranking(board_id, **view).top().entries) == right, view
    if filled := [it for it in views if it[2]]:
        (view, board, right), me = rng.choice(filled), rng.choice(players)
        if rng.random() < 0.5:
            circle = me, *model.friends.get(me, ())
            view, right = view | {"friends_of": me}, oracle.numbered(board, [it[1:] for it in right if it[1] in circle])
        check_ranking(rng, board, t.ranking(board_id, **view), right, players)


def _views(t, model, board_id):
    """(parameters, settings, rows) for each ranking that has ever had a result."""
    board, counted = model.boards[board_id], model.rankings(board_id)
    segments = [None, *(f"{name}:{value}" for name in board.segments for value in SEGMENTS[name])]
    for key in sorted(model.periods[board_id]):
        revisions = model.finals[board_id, key]
        stored = (t.periods(board_id).get(key).revision or 0) if revisions else 0
        for segment in segments:
            view = {"period": key, "segment": segment}
            if not revisions:
                yield view, board, counted.get((key, segment), [])
            for number, (then, rankings) in enumerate(revisions[: stored or 1], 1):
                yield view | {"revision": number if number < stored else None}, then, rankings.get(segment, [])


def check_histories(t, model, board_id, players):
    for player in players:
        found = [(it.match_id, it.score, it.finished_at, it.flag) for it in t.history(player, board_id).results]
        assert found == model.history(board_id, player), player
        assert t.friends(player) == model.friends.get(player, [])
